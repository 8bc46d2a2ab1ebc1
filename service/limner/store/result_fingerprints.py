"""Finds the canvases whose results are all current, without loading their pictures as objects."""

import json
from collections.abc import Collection, Sequence
from itertools import compress
from operator import ne

from sqlalchemy import Connection, Text, case, cast, select

from limner.sdk import Box
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import fetch_rows
from limner.store.pipeline_pictures import find_text_plugin_id
from limner.store.recipes import Recipe
from limner.store.tables import TEXT_LABEL, labels, pictures, results, texts


def find_current_canvas_ids(
    connection: Connection, canvas_ids: Collection[int], recipes: Sequence[Recipe]
) -> set[int]:
    """Return those of `canvas_ids` that have pictures, on none of which a recipe is stale.

    It omits the canvases that need more than their images' digests to decide: those with an image
    that is unread at its current address or that has a page text or a reviewed text, and all if a
    recipe reads metadata or a transcription.
    """
    if not all(recipe.depends_only_on_image for recipe in recipes):
        return set()
    fingerprint_columns = [
        select(results.c.fingerprint)
        .filter_by(picture_id=pictures.c.id, plugin_id=recipe.plugin_id)
        .scalar_subquery()
        for recipe in recipes
    ]
    is_decidable = (pictures.c.digest_key == pictures.c.image_key) & (
        pictures.c.image["text_stamp"].as_string().is_(None)
    )
    if text_plugin_id := find_text_plugin_id(connection):
        text_results = select(results).filter_by(picture_id=pictures.c.id, plugin_id=text_plugin_id)
        is_decidable &= ~text_results.exists()
    if any(recipe.inputs.transcribes for recipe in recipes):
        is_decidable &= pictures.c.image["alto"].as_string().is_(None)
    query = select(
        pictures.c.id,
        pictures.c.canvas_id,
        pictures.c.parent_id,
        case((is_decidable, pictures.c.digest)),
        cast(pictures.c.crop, Text),
        *fingerprint_columns,
    ).where(
        is_in_integers(pictures.c.canvas_id, canvas_ids),
        ~pictures.c.gone,
        ~pictures.c.forgotten,
        ~pictures.c.withheld,
    )
    rows = fetch_rows(connection, query)
    image_rows = [row for row in rows if row[2] is None and row[3] is not None]
    if not image_rows:
        return set()
    image_ids, image_canvas_ids, _, digests, _, *stored_columns = zip(*image_rows, strict=True)
    current_ids = set(image_canvas_ids)
    for recipe, stored_column in zip(recipes, stored_columns, strict=True):
        if recipe.inputs.on_images:
            is_stale = map(ne, stored_column, recipe.compute_image_fingerprints(digests))
            current_ids.difference_update(compress(image_canvas_ids, is_stale))
    current_ids -= _find_canvases_with_reviewed_inputs(connection, current_ids, recipes)
    digest_by_id = dict(zip(image_ids, digests, strict=True))
    other_rows = (row for row in rows if row[0] not in digest_by_id)
    for _, canvas_id, parent_id, _, crop_json, *fingerprints in other_rows:
        digest = digest_by_id.get(parent_id)
        if digest is None or not _is_region_current(recipes, fingerprints, digest, crop_json):
            current_ids.discard(canvas_id)
    return current_ids


def _find_canvases_with_reviewed_inputs(
    connection: Connection, canvas_ids: Collection[int], recipes: Sequence[Recipe]
) -> set[int]:
    """Return those of `canvas_ids` that have a reviewed text of a plugin that a recipe needs."""
    ancestor_names = {name for recipe in recipes for name in recipe.inputs.ancestors}
    ancestor_ids = [recipe.plugin_id for recipe in recipes if recipe.name in ancestor_names]
    # Most upstream plugins have no texts, and only those with a label for them have reviews.
    label_query = select(labels.c.plugin_id).where(labels.c.slug == TEXT_LABEL)
    ancestor_ids = list(connection.scalars(label_query.where(labels.c.plugin_id.in_(ancestor_ids))))
    if not ancestor_ids:
        return set()
    reviewed_texts = select(texts.c.position).where(
        texts.c.picture_id == pictures.c.id,
        texts.c.plugin_id.in_(ancestor_ids),
        texts.c.accepted.is_not(None),
    )
    query = select(pictures.c.canvas_id).where(is_in_integers(pictures.c.canvas_id, canvas_ids))
    return set(connection.scalars(query.where(reviewed_texts.exists())))


def _is_region_current(
    recipes: Sequence[Recipe], fingerprints: Sequence[int | None], digest: int, crop_json: str
) -> bool:
    crop = Box(*json.loads(crop_json))
    return all(
        fingerprint == recipe.compute_result_fingerprint(digest, crop, None)
        for recipe, fingerprint in zip(recipes, fingerprints, strict=True)
        if recipe.inputs.on_regions
    )
