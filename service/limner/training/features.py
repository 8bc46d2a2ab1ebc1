"""Loads the stored features of training examples, and groups the examples for cross-validation."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Row, func, select

from limner import limits
from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import PluginError, UsageError
from limner.ml.dataset import UNKNOWN_TARGET, Dataset
from limner.ml.similarity import Float32Array, group_near_duplicates, merge_groups
from limner.sdk import Patches, Plugin, unit
from limner.store import identifiers
from limner.store.database import iter_chunks
from limner.store.findings import load_patches
from limner.store.jobs import JobRequest
from limner.store.models import TrainingExample
from limner.store.recipes import find_recipe_id
from limner.store.records import load_vectors
from limner.store.tables import canvases, manifests, pictures, results, vectors
from limner.store.visibility import (
    Audience,
    parent_pictures,
    select_present_pictures,
    select_visible_pictures,
)
from limner.training.examples import JobRunner, LabeledExamples

PictureLocation = Row[*tuple[Any, ...]]
"""A picture's canvas, manifest and library. `load_picture_locations` lists the columns."""
Grouping = Literal["books", "near-duplicates", "pictures"]
"""What cross-validation keeps within one fold."""

_COLLECTION_SAMPLE_SIZE = 3000
# Manifests and directories count as books only if this fraction of the examples stays testable.
_MIN_TESTABLE_FRACTION = 0.8


@dataclass(frozen=True)
class GroupedDataset:
    """A dataset, the kind of its groups, and any warnings about leakage between folds."""

    dataset: Dataset
    grouping: Grouping
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExampleFeatures:
    """Parallel sequences with one entry per example."""

    examples: Sequence[TrainingExample]
    locations: Sequence[PictureLocation]
    vectors: Float32Array
    """The encoder's unit vectors. There are no columns if the encoder was not requested."""
    patches: Sequence[Patches] = ()
    """Empty unless `with_patches` has loaded them."""
    warnings: tuple[str, ...] = ()
    """Why some examples were excluded."""

    @property
    def picture_ids(self) -> list[int]:
        """The picture ID of each example."""
        return [example.picture_id for example in self.examples]

    def select_rows(self, rows: Sequence[int]) -> Self:
        """Return a copy with only the examples at the indices `rows`."""
        return replace(
            self,
            examples=[self.examples[row] for row in rows],
            locations=[self.locations[row] for row in rows],
            vectors=self.vectors[list(rows)],
            patches=[self.patches[row] for row in rows] if self.patches else (),
        )

    def with_patches(self, connection: Connection, plugin_name: str) -> Self:
        """Return a copy with the patches from `plugin_name`, without the pages that have none."""
        patches = load_patches(connection, plugin_name, self.picture_ids)
        rows = [row for row, picture_id in enumerate(self.picture_ids) if picture_id in patches]
        features = self.select_rows(rows)
        warnings = self.warnings
        if excluded_count := len(self.examples) - len(rows):
            warnings += (f"Pages excluded for having too little text: {excluded_count:,}.",)
        return replace(
            features,
            patches=[patches[picture_id] for picture_id in features.picture_ids],
            warnings=warnings,
        )

    def compute_image_checksums(self) -> list[int]:
        """Return a checksum of each image. Copies of a file have the same checksum."""
        return [
            identifiers.compute_digest(location.digest, location.crop)
            for location in self.locations
        ]

    def get_book_keys(self, *, include_directories: bool) -> list[Hashable | None]:
        """Return each example's book name, or else its manifest ID, or None for no book."""
        keys: list[Hashable | None] = []
        for example, location in zip(self.examples, self.locations, strict=True):
            is_book = include_directories or location.kind != "folder"
            manifest_id = location.manifest_id if is_book else None
            keys.append(example.book or manifest_id)
        return keys

    def build_book_dataset(self, slugs: Sequence[str]) -> GroupedDataset:
        """Build a single-label dataset that is grouped by book, even if it cannot be split."""
        book_keys = self.get_book_keys(include_directories=True)
        groups = merge_groups(book_keys, self.compute_image_checksums())
        return GroupedDataset(Dataset(self._build_targets(slugs), groups), "books")

    def build_dataset(self, slugs: Sequence[str], multi_label: bool) -> GroupedDataset:
        """Build a dataset with the strictest grouping that can still be split into folds."""
        canvas_ids = [location.canvas_id for location in self.locations]
        duplicate_groups = group_near_duplicates(self.vectors).tolist()
        by_picture = Dataset(
            self._build_targets(slugs),
            merge_groups(canvas_ids, self.compute_image_checksums()),
            multi_label,
        )
        has_named_books = any(example.book for example in self.examples)
        min_testable = _MIN_TESTABLE_FRACTION * by_picture.testable_mask.mean()
        for include_directories in (True, False):
            book_keys = self.get_book_keys(include_directories=include_directories)
            known_keys = [key for key in book_keys if key]
            has_shared_book = len(set(known_keys)) < len(known_keys)
            groups = merge_groups(book_keys, duplicate_groups, canvas_ids)
            by_book = replace(by_picture, groups=groups)
            is_testable = has_named_books or by_book.testable_mask.mean() >= min_testable
            if has_shared_book and by_book.is_splittable and is_testable:
                return GroupedDataset(by_book, "books")

        warnings = []
        by_duplicate = replace(by_picture, groups=merge_groups(duplicate_groups, canvas_ids))
        if by_duplicate.is_splittable:
            if has_shared_book:
                warnings.append(
                    "The metrics may be optimistic: pictures of one book are on both sides of the "
                    "split. Give each label examples from two books or more."
                )
            return GroupedDataset(by_duplicate, "near-duplicates", tuple(warnings))
        if by_picture.is_splittable:
            warnings.append(
                "The metrics may be optimistic: the examples are near-duplicates of each other."
            )
        return GroupedDataset(by_picture, "pictures", tuple(warnings))

    def _build_targets(self, slugs: Sequence[str]) -> NDArray[np.int8]:
        columns = {slug: column for column, slug in enumerate(slugs)}
        targets = np.zeros((len(self.examples), len(slugs)), np.int8)
        for row, example in zip(targets, self.examples, strict=True):
            if example.negative_labels is not None:
                row[:] = UNKNOWN_TARGET
                row[[columns[slug] for slug in example.negative_labels if slug in columns]] = 0
            row[[columns[slug] for slug in example.positive_labels if slug in columns]] = 1
        return targets


def resolve_plugin(application: Application, name: str) -> Plugin:
    """Return the plugin `name`, connected to its upstream plugins, or raise if it cannot run."""
    application.registry.validate_names([name])
    selection = application.registry.select_plugins([name])
    if selection.failures:
        raise PluginError(" ".join(selection.failures.values()))
    return selection.plugins[name]


def load_features(
    application: Application,
    labeled: LabeledExamples,
    run_job: JobRunner | None,
    plugin_names: Sequence[str],
) -> ExampleFeatures:
    """Load the examples that have results from all of `plugin_names`.

    `run_job` computes missing results first. Without it, a missing result is an error.
    """
    if len(labeled.examples) > limits.MAX_EXAMPLE_COUNT:
        raise UsageError(
            f"There are {len(labeled.examples):,} examples, more than the limit of "
            f"{limits.MAX_EXAMPLE_COUNT:,}. Use a subset."
        )
    plugins = {name: resolve_plugin(application, name) for name in dict.fromkeys(plugin_names)}

    def load_status() -> tuple[dict[int, PictureLocation], set[int]]:
        with application.database.read() as connection:
            locations = load_picture_locations(connection, labeled.picture_ids)
            return locations, _find_analyzed_ids(connection, [*plugins.values()], [*locations])

    locations, analyzed_ids = load_status()
    failure_causes: Sequence[str] = ()
    if missing_ids := locations.keys() - analyzed_ids:
        if not run_job:
            raise UsageError(
                f"Pictures that {' and '.join(plugins)} has not analyzed yet: "
                f"{len(missing_ids):,}, such as {locations[min(missing_ids)].uid}. "
                "Enrich them first."
            )
        canvas_ids = sorted({locations[picture_id].canvas_id for picture_id in missing_ids})
        failure_causes = run_job(JobRequest((), list(plugins), stored=True, canvas_ids=canvas_ids))
        locations, analyzed_ids = load_status()

    if encoder := plugins.get(DEFAULT_ENCODER):
        with application.database.read() as connection:
            space_id = find_recipe_id(connection, encoder) or 0
            vectors_by_id = load_vectors(connection, space_id, list(analyzed_ids))
    else:
        vectors_by_id = dict.fromkeys(analyzed_ids, np.zeros(0, np.float32))

    examples = [example for example in labeled.examples if example.picture_id in vectors_by_id]
    cause = failure_causes[0] if failure_causes else "They are withdrawn or taken down."
    if not examples:
        raise UsageError(f"None of the pictures can be used. {cause}")
    excluded_count = len(labeled.examples) - len(examples)
    return ExampleFeatures(
        examples=examples,
        locations=[locations[example.picture_id] for example in examples],
        vectors=unit(np.stack([vectors_by_id[example.picture_id] for example in examples])),
        warnings=(f"Excluded examples: {excluded_count:,}. {cause}",) if excluded_count else (),
    )


def sample_collection_vectors(
    connection: Connection, encoder: Plugin, dimension: int
) -> Float32Array:
    """Return a deterministic random sample of the encoder's stored vectors."""
    max_id = connection.scalar(select(func.max(pictures.c.id))) or 0
    sample_size = min(max_id, _COLLECTION_SAMPLE_SIZE)
    picture_ids = np.random.default_rng(0).choice(max_id, sample_size, replace=False) + 1
    blobs = connection.scalars(
        select_visible_pictures(Audience.STAFF, vectors.c.data)
        .join(vectors, vectors.c.picture_id == pictures.c.id)
        .where(vectors.c.recipe_id == find_recipe_id(connection, encoder))
        .where(pictures.c.id.in_(picture_ids.tolist()))
        .order_by(pictures.c.id)
    )
    return unit(np.frombuffer(b"".join(blobs), "<f2").reshape(-1, dimension).astype(np.float32))


def load_picture_locations(
    connection: Connection, picture_ids: Sequence[int]
) -> dict[int, PictureLocation]:
    """Return locations by picture ID, omitting pictures that are withdrawn or taken down."""
    provider = func.coalesce(canvases.c.credits["provider"].as_string(), manifests.c.provider)
    query = select_present_pictures(
        Audience.STAFF,
        pictures.c.id,
        pictures.c.uid,
        pictures.c.canvas_id,
        pictures.c.crop,
        func.coalesce(parent_pictures.c.digest, pictures.c.digest).label("digest"),
        canvases.c.manifest_id,
        manifests.c.kind,
        canvases.c.year,
        provider.label("provider"),
        manifests.c.location,
        manifests.c.label.label("title"),
    )
    return {
        row.id: row
        for chunk in iter_chunks(picture_ids)
        for row in connection.execute(query.where(pictures.c.id.in_(chunk)))
    }


def _find_analyzed_ids(
    connection: Connection, plugins: Sequence[Plugin], picture_ids: Sequence[int]
) -> set[int]:
    """Return those of `picture_ids` that have a current result from every plugin."""
    recipe_ids = [find_recipe_id(connection, plugin) for plugin in plugins]
    query = (
        select(results.c.picture_id)
        .where(results.c.recipe_id.in_(recipe_ids))
        .group_by(results.c.picture_id)
        .having(func.count() == len(plugins))
    )
    return {
        picture_id
        for chunk in iter_chunks(picture_ids)
        for picture_id in connection.scalars(query.where(results.c.picture_id.in_(chunk)))
    }
