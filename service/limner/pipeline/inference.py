"""Runs one plugin on stored pictures, without saving its findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from limner import limits
from limner.application import Application
from limner.pipeline.executor import PluginExecutor
from limner.pipeline.stored_images import load_stored_images
from limner.sdk import (
    Batch,
    Layout,
    Metadata,
    PageLayout,
    PictureInfo,
    Pixels,
    Plugin,
    Skip,
    Tag,
    VocabularyClassifier,
)
from limner.sdk.validation import get_pixels_need
from limner.store.database import iter_chunks
from limner.store.findings import load_findings
from limner.store.pipeline_pictures import PipelinePicture, load_pictures_by_id
from limner.store.recipes import find_recipe_id, load_recipes
from limner.store.text_inputs import load_layouts

if TYPE_CHECKING:
    import torch


def run_inference(
    application: Application, plugin: Plugin, picture_ids: Sequence[int]
) -> dict[str, NDArray[np.float64]]:
    """Return each label's scores, in the order of `picture_ids`.

    The findings of the plugin's upstream plugins must already be stored. Of a vocabulary with more
    than MAX_LABEL_COUNT labels, only the tags that would be stored have a score.
    """
    executor = PluginExecutor(application.settings.device)
    scores: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(len(picture_ids)))
    for rows, batch in _iter_batches(application, plugin, picture_ids, executor):
        if (
            isinstance(plugin, VocabularyClassifier)
            and len(plugin.labels) <= limits.MAX_LABEL_COUNT
        ):
            with executor.use_plugin(plugin):
                for label, column in zip(plugin.labels, plugin.score_batch(batch).T, strict=True):
                    scores[label.slug][rows] = column
            continue
        for row, findings in zip(rows, executor.run_plugin(plugin, batch), strict=True):
            for tag in findings:
                if isinstance(tag, Tag):
                    scores[tag.label][row] = max(scores[tag.label][row], tag.score)
    return dict(scores)


def _iter_batches(
    application: Application, plugin: Plugin, picture_ids: Sequence[int], executor: PluginExecutor
) -> Iterator[tuple[list[int], Batch]]:
    """Yield batches with their indexes in `picture_ids`, omitting pictures skipped upstream."""
    need = get_pixels_need(plugin)
    with application.database.read() as connection:
        pictures = load_pictures_by_id(
            connection, picture_ids, with_metadata=Metadata() in plugin.needs
        )
        recipe_ids = [
            find_recipe_id(connection, upstream) or 0 for upstream in plugin.upstream.values()
        ]
        upstream_recipes = load_recipes(connection, recipe_ids)
    images = load_stored_images(application, list(pictures.values()), need) if need else iter(())
    for rows in iter_chunks(range(len(picture_ids)), plugin.batch_size):
        batch_ids = [picture_ids[row] for row in rows]
        outputs = {}
        with application.database.read() as connection:
            for recipe in upstream_recipes:
                findings = load_findings(connection, recipe, batch_ids)
                outputs[recipe.name] = [findings[picture_id] for picture_id in batch_ids]
            batch_pictures = [pictures[picture_id] for picture_id in batch_ids]
            layouts = [PageLayout()] * len(rows)
            if Layout() in plugin.needs:
                layouts = load_layouts(connection, batch_pictures)
        infos = list(map(_build_picture_info, batch_pictures, layouts))
        tensors = _convert_images(islice(images, len(rows)), need, executor) if need else ()
        batch = Batch(infos, tensors, outputs)
        indexes = [index for index in range(len(rows)) if not _is_skipped_upstream(batch, index)]
        if indexes:
            yield [rows[index] for index in indexes], batch.select_pictures(indexes)


def _build_picture_info(picture: PipelinePicture, layout: PageLayout) -> PictureInfo:
    return PictureInfo(picture.uid, bool(picture.crop), picture.label, picture.metadata, layout)


def _is_skipped_upstream(batch: Batch, index: int) -> bool:
    return any(
        isinstance(finding, Skip) for output in batch.outputs.values() for finding in output[index]
    )


def _convert_images(
    images: Iterable[Image], need: Pixels, executor: PluginExecutor
) -> "list[torch.Tensor]":
    from limner.images.tensors import convert_image_to_tensors

    return [convert_image_to_tensors(image, [need], executor.device)[need] for image in images]
