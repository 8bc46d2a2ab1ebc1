"""Reads from the store the changes that bring `Columns` up to date."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Integer, case, cast, func, select

from limner.capabilities import Capability
from limner.search.filters import RIGHTS_COLUMN
from limner.search.indexes.changed_pictures import iter_id_batches, load_changed_ids
from limner.search.indexes.columns import (
    ATTRIBUTE_NAMES,
    TAG_DTYPE,
    TEXT_SHARE_FACTOR,
    UNDATED,
    UNKNOWN_MEASURE,
    Columns,
    ColumnUpdate,
)
from limner.store.array_queries import (
    IdArray,
    fetch_integer_columns,
    is_in_sorted,
    scale_to_integer,
)
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import fetch_rows
from limner.store.picture_measures import MEASURE_COLUMNS
from limner.store.providers import list_providers
from limner.store.recipes import find_plugin
from limner.store.tables import canvases, manifests, pictures, results, tags, texts, vectors
from limner.store.visibility import (
    PICTURE_IS_PUBLIC,
    Audience,
    select_visible_pictures,
    select_visible_tags,
    select_visible_text_vectors,
)

_BATCH_SIZE = 20_000
_SCORE_FACTOR = 2**53


def get_analyzed_flag_name(plugin_id: int) -> str:
    """Return the name of the flag of the pictures that a plugin has analyzed and not skipped."""
    return f"seen-{plugin_id}"


def get_skipped_flag_name(plugin_id: int) -> str:
    """Return the name of the flag of the pictures that a plugin has skipped."""
    return f"skipped-{plugin_id}"


def get_detected_flag_name(plugin_id: int) -> str:
    """Return the name of the flag of the pictures that a region detector has tagged as a whole."""
    return f"detected-{plugin_id}"


def get_rejected_flag_name(plugin_id: int) -> str:
    """Return the name of the flag of the pictures on which such a tag was rejected instead."""
    return f"rejected-{plugin_id}"


def get_vector_flag_name(space_id: int) -> str:
    """Return the name of the flag of the pictures that have a vector in a space."""
    return f"vector-{space_id}"


def get_caption_flag_name(plugin_name: str, audience: Audience) -> str:
    """Return the name of the flag of the pictures whose caption vector `audience` may see."""
    return f"{plugin_name}-{audience.value}"


def read_update(connection: Connection, columns: Columns, latest_position: int) -> ColumnUpdate:
    """Read the current state of every picture that has changed since `columns.position`."""
    rights_codes = {rights: code for code, rights in enumerate(columns.rights)}
    captioners = list_providers(connection, Capability.CAPTIONING)
    detector_ids = [
        find_plugin(connection, name).id
        for name in list_providers(connection, Capability.REGION_DETECTION)
    ]
    id_batches = [np.zeros(0, np.int64)]
    attribute_batches = [np.zeros((0, 1 + len(ATTRIBUTE_NAMES)), np.int64)]
    tag_batches = [np.zeros(0, TAG_DTYPE)]
    flag_batches: dict[str, list[IdArray]] = defaultdict(list)
    changed_ids = load_changed_ids(connection, columns.position, latest_position)
    for picture_ids in iter_id_batches(changed_ids, _BATCH_SIZE):
        id_batches.append(picture_ids)
        rows = _read_attributes(connection, picture_ids, rights_codes)
        visible_ids = rows[:, 0]
        is_public = rows[:, -1] == 1
        attribute_batches.append(rows[:, :-1])
        flag_batches[Audience.STAFF.value].append(visible_ids)
        flag_batches[Audience.VISITOR.value].append(visible_ids[is_public])
        for flag_name, flagged_ids in _read_flags(
            connection, picture_ids, captioners, detector_ids
        ):
            flag_batches[flag_name].append(flagged_ids)
        tag_batches.append(_read_published_tags(connection, picture_ids))
    return ColumnUpdate(
        position=latest_position,
        picture_ids=np.concatenate(id_batches).astype(np.int32),
        attributes=np.concatenate(attribute_batches),
        flags={name: np.concatenate(batches) for name, batches in flag_batches.items()},
        tags=np.concatenate(tag_batches),
        rights=list(rights_codes),
    )


def _read_attributes(
    connection: Connection, picture_ids: IdArray, rights_codes: dict[str, int]
) -> NDArray[np.int64]:
    """Return a row for each visible picture: its ID, ATTRIBUTE_NAMES, and 1 if it is public.

    Adds a code to `rights_codes` for each new rights statement.
    """
    # Rights are read once per manifest, or per canvas with its own credits. The sign tells which.
    rights_key = case((canvases.c.credits.is_(None), manifests.c.id), else_=-canvases.c.id)
    text_share = func.round(MEASURE_COLUMNS["text_share"] * TEXT_SHARE_FACTOR)
    query = select_visible_pictures(
        Audience.STAFF,
        pictures.c.id,
        manifests.c.id,
        func.coalesce(pictures.c.parent_id, pictures.c.id),
        func.coalesce(canvases.c.year, int(UNDATED)),
        func.coalesce(canvases.c.year_end, int(UNDATED)),
        func.coalesce(MEASURE_COLUMNS["width"], UNKNOWN_MEASURE),
        func.coalesce(MEASURE_COLUMNS["height"], UNKNOWN_MEASURE),
        func.coalesce(cast(text_share, Integer), UNKNOWN_MEASURE),
        rights_key,
        cast(PICTURE_IS_PUBLIC, Integer),
    )
    rows = fetch_integer_columns(
        connection, query.where(is_in_sorted(pictures.c.id, picture_ids))
    ).T
    _, first_rows, key_indices = np.unique(rows[:, -2], return_index=True, return_inverse=True)
    example_ids = rows[first_rows, 0].tolist()
    rights_query = select_visible_pictures(Audience.STAFF, pictures.c.id, RIGHTS_COLUMN)
    code_by_id = {
        picture_id: rights_codes.setdefault(rights or "", len(rights_codes))
        for picture_id, rights in fetch_rows(
            connection, rights_query.where(is_in_integers(pictures.c.id, example_ids))
        )
    }
    rows[:, -2] = np.array([code_by_id[picture_id] for picture_id in example_ids])[key_indices]
    return rows


def _read_flags(
    connection: Connection,
    picture_ids: IdArray,
    captioners: Sequence[str],
    detector_ids: Sequence[int],
) -> Iterator[tuple[str, IdArray]]:
    """Yield each flag's name with those of `picture_ids` that have it."""
    result_query = select(results.c.picture_id, results.c.plugin_id)
    queries = [
        (get_analyzed_flag_name, result_query.filter_by(skipped=None)),
        (get_skipped_flag_name, result_query.where(results.c.skipped.is_not(None))),
        (get_vector_flag_name, select(vectors.c.picture_id, vectors.c.recipe_id)),
    ]
    if detector_ids:
        tag_query = select(tags.c.picture_id, tags.c.plugin_id).where(
            tags.c.plugin_id.in_(detector_ids), tags.c.box.is_(None)
        )
        queries += [
            (get_detected_flag_name, tag_query.where(tags.c.accepted.is_not(False))),
            (get_rejected_flag_name, tag_query.where(tags.c.accepted.is_(False))),
        ]
    for get_flag_name, query in queries:
        is_requested = is_in_sorted(query.selected_columns.picture_id, picture_ids)
        flagged_ids, producer_ids = fetch_integer_columns(connection, query.where(is_requested))
        for producer_id in np.flatnonzero(np.bincount(producer_ids)).tolist():
            yield get_flag_name(producer_id), flagged_ids[producer_ids == producer_id]
    for captioner in captioners:
        for audience in Audience:
            caption_query = select_visible_text_vectors(audience, captioner)
            caption_query = caption_query.where(is_in_sorted(texts.c.picture_id, picture_ids))
            (captioned_ids,) = fetch_integer_columns(connection, caption_query)
            yield get_caption_flag_name(captioner, audience), captioned_ids


def _read_published_tags(connection: Connection, picture_ids: IdArray) -> NDArray[np.void]:
    """Return one TAG_DTYPE row per picture and label, with the highest score of its boxes."""
    query = select_visible_tags(
        Audience.VISITOR,
        tags.c.picture_id,
        tags.c.label_id,
        scale_to_integer(tags.c.score, _SCORE_FACTOR),
    )
    tagged_ids, label_ids, scores = fetch_integer_columns(
        connection, query.where(is_in_sorted(tags.c.picture_id, picture_ids))
    )
    keys, key_indices = np.unique(tagged_ids << 32 | label_ids, return_inverse=True)
    max_scores = np.zeros(len(keys), np.int64)
    np.maximum.at(max_scores, key_indices, scores)
    rows = np.empty(len(keys), TAG_DTYPE)
    rows["picture"] = keys >> 32
    rows["label"] = keys & 0xFFFFFFFF
    rows["score"] = max_scores / _SCORE_FACTOR
    return rows
