"""Loads the tags and texts of pictures that are already known to be visible."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, Select, String, Table, and_, bindparam, cast, select

from limner.iiif.values import Rect
from limner.sdk import Box
from limner.store.database import iter_chunks
from limner.store.record_types import PictureRecord, Provenance, ReviewStatus, StoredFinding
from limner.store.tables import TEXT_ORDER, labels, plugins, recipes, results, tags, texts
from limner.store.transcriptions import is_transcriber
from limner.store.visibility import (
    TAG_IS_PUBLISHED,
    TEXT_IS_PUBLISHED,
    Audience,
    select_visible_tags,
    select_visible_texts,
)

# Statements are built once, because that takes longer than executing them for a few pictures.
_PROVENANCE_QUERY = select(
    recipes.c.id,
    plugins.c.name,
    recipes.c.version,
    recipes.c.model,
    recipes.c.revision,
    plugins.c.capabilities,
).join_from(recipes, plugins)
_LABEL_QUERY = (
    select(labels.c.id, plugins.c.name, labels.c.slug, labels.c.names, labels.c.uri)
    .join(plugins)
    .where(labels.c.id.in_(bindparam("ids")))
)


def load_provenances(connection: Connection) -> dict[int, Provenance]:
    """Load the provenance of every recipe, by recipe ID."""
    rows = connection.execute(_PROVENANCE_QUERY).all()
    return {recipe_id: Provenance(*values) for recipe_id, *values in rows}


def get_review_status(accepted: bool | None) -> ReviewStatus | None:
    """Convert a verdict to a review status. Return None if there is no verdict."""
    if accepted is None:
        return None
    return "accepted" if accepted else "rejected"


def attach_findings(
    connection: Connection,
    audience: Audience,
    records: Sequence[PictureRecord],
    *,
    with_tags: bool = True,
    with_texts: bool = True,
    with_lines: bool = True,
) -> None:
    """Append to each record the tags and texts that `audience` may see.

    Without `with_lines`, the texts exclude the page's transcription.
    """
    provenances = load_provenances(connection) if records else {}
    for chunk in iter_chunks(records):
        records_by_id = {record.id: record for record in chunk}
        if with_tags:
            _attach_tags(connection, audience, records_by_id, provenances)
        if with_texts:
            query = select_text_findings(audience, with_lines)
            for row in connection.execute(query, {"ids": list(records_by_id)}).all():
                record = records_by_id[row.picture_id]
                record.texts.append(build_text_finding(row, record, provenances))


def list_text_reader_names(connection: Connection) -> set[str]:
    """List the plugins that are given a page's lines, and whose texts may therefore repeat them."""
    rows = connection.execute(select(plugins.c.name, recipes.c.inputs).join_from(recipes, plugins))
    return {name for name, inputs in rows if inputs.get("reads_layout")}


@cache
def _select_tags(audience: Audience) -> Select[*tuple[Any, ...]]:
    columns = tags.c.label_id, TAG_IS_PUBLISHED, tags.c.accepted, tags.c.position
    return _join_results(select_visible_tags(audience, *columns), tags)


@cache
def select_text_findings(audience: Audience, with_lines: bool = True) -> Select[*tuple[Any, ...]]:
    """Select the rows for `build_text_finding`, of the pictures in the parameter `ids`."""
    query = select_visible_texts(
        audience,
        *texts.c["value", "language", "accepted", "edited", "position", "number"],
        TEXT_IS_PUBLISHED.label("published"),
        plugins.c.name,
        # As text, because it is rarely needed and parsing it for each line is slow.
        cast(plugins.c.capabilities, String).label("capabilities"),
    )
    if not with_lines:
        query = query.where(~is_transcriber())
    return _join_results(query, texts).order_by(None).order_by(*TEXT_ORDER)


def _join_results(query: Select[*tuple[Any, ...]], table: Table) -> Select[*tuple[Any, ...]]:
    """Outer-join `results`. A reviewer may tag a picture that the plugin has not analyzed."""
    is_same_result = and_(
        *(results.c[name] == table.c[name] for name in ("picture_id", "plugin_id"))
    )
    common_columns = (table.c.picture_id, results.c.recipe_id, results.c.created_at, table.c.score)
    query = query.add_columns(*common_columns, table.c.box).outerjoin(results, is_same_result)
    return query.where(table.c.picture_id.in_(bindparam("ids"))).order_by(*table.primary_key)


def _convert_to_canvas_box(box: Sequence[float] | None, record: PictureRecord) -> Rect | None:
    return Box(*box).to_pixels(record.area) if box and record.area else None


def _attach_tags(
    connection: Connection,
    audience: Audience,
    records: Mapping[int, PictureRecord],
    provenances: Mapping[int, Provenance],
) -> None:
    rows = connection.execute(_select_tags(audience), {"ids": list(records)}).all()
    label_details = _load_label_details(connection, {row[0] for row in rows})
    for label_id, published, accepted, position, picture_id, recipe_id, created, score, box in rows:
        record = records[picture_id]
        plugin, slug, names, uri = label_details[label_id]
        pixel_box = _convert_to_canvas_box(box, record) if box else None
        if position < 0:
            provenance = Provenance(plugin, None, None, None)
            tag = StoredFinding(
                provenance, slug, score, published, pixel_box, None, names, uri, review="added"
            )
        else:
            tag = StoredFinding(
                provenances[recipe_id], slug, score, published, pixel_box, created, names, uri
            )
            if accepted is not None:
                tag.review = get_review_status(accepted)
        record.tags.append(tag)


def build_text_finding(
    row: Row[*tuple[Any, ...]], record: PictureRecord, provenances: Mapping[int, Provenance]
) -> StoredFinding:
    """Convert a row of `select_text_findings`. Unpacking is faster than access by name."""
    (
        value, language, accepted, edited, position, number, is_published, plugin, capabilities,
        _, recipe_id, created_at, score, box, *_,
    ) = row  # fmt: skip
    # An unreviewed text with a negative position is what a correction has left of a line.
    if recipe_id and (position >= 0 or accepted is None):
        provenance = provenances[recipe_id]
    else:
        provenance = Provenance(plugin, None, None, None, json.loads(capabilities))
    return StoredFinding(
        provenance,
        value,
        score,
        is_published,
        _convert_to_canvas_box(box, record),
        created_at,
        language=language,
        review="edited" if edited else get_review_status(accepted),
        number=number,
    )


def _load_label_details(connection: Connection, label_ids: Collection[int]) -> dict[int, list[Any]]:
    """Load each label's plugin, slug, names and URI once, instead of once per tag."""
    return {
        label_id: details
        for chunk in iter_chunks(label_ids)
        for label_id, *details in connection.execute(_LABEL_QUERY, {"ids": chunk}).all()
    }
