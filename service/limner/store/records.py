"""Loads pictures with their findings, as one audience may see them."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    String,
    bindparam,
    cast,
    func,
    null,
    select,
)

from limner.errors import NotFoundError
from limner.iiif.model import Credits
from limner.sdk import Box
from limner.store.database import Database, iter_chunks
from limner.store.lookup import find_successors
from limner.store.page_lines import split_by_text_count
from limner.store.record_findings import attach_findings
from limner.store.record_types import (
    PictureRecord,
    ReviewStatus,
    SearchHit,
    SearchHits,
    StoredFinding,
)
from limner.store.tables import canvases, manifests, pictures, vectors
from limner.store.visibility import (
    PICTURE_IS_PUBLIC,
    Audience,
    parent_pictures,
    select_visible_pictures,
)
from limner.text import replace_invalid_characters

__all__ = [
    "FindingSelection",
    "PictureRecord",
    "ReviewStatus",
    "SearchHit",
    "SearchHits",
    "StoredFinding",
    "find_record",
    "iter_records",
    "load_records",
    "load_records_by_id",
    "load_vectors",
]

FindingSelection = Literal["visible", "without_lines", "published_tags", "none"]
"""Which findings to load: all that the audience may see, those except the page's transcription,
only the published tags, or none."""

_LOOKUP_BATCH_SIZE = 1000
_PAGE_SIZE = 500

# Statements are built once, because that takes longer than executing them for a few pictures.
_MANIFEST_QUERY = select(
    *manifests.c["id", "metadata", "private_metadata"],
    *manifests.c["uid", "kind", "location", "iiif_id", "label"],
    *(manifests.c[name] for name in Credits.__slots__),
).where(manifests.c.id.in_(bindparam("ids")))
_VECTOR_QUERY = select(vectors.c.picture_id, vectors.c.data).where(
    vectors.c.recipe_id == bindparam("space_id"), vectors.c.picture_id.in_(bindparam("ids"))
)


def load_records(
    connection: Connection,
    audience: Audience,
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    findings: FindingSelection = "visible",
) -> list[PictureRecord]:
    """Load the pictures that `audience` may see and that meet `conditions`, in ID order."""
    rows = connection.execute(_select_records(audience).where(*conditions).limit(limit)).all()
    return _build_records(connection, audience, rows, findings)


def find_record(
    connection: Connection, audience: Audience, uid: str, findings: FindingSelection = "visible"
) -> PictureRecord:
    """Load a picture by its id or, if its source now has the image elsewhere, that copy."""
    valid_uid = replace_invalid_characters(uid)
    if records := _load_records_by_key(connection, audience, "uid", [valid_uid], findings):
        return records[0]
    for successor_ids in iter_chunks(find_successors(connection, valid_uid)):
        if records := _load_records_by_key(connection, audience, "id", successor_ids, findings):
            return records[0]
    raise NotFoundError(f"There is no picture {uid!r}. Take an id from a search or an export.")


def load_records_by_id(
    connection: Connection,
    audience: Audience,
    picture_ids: Collection[int],
    findings: FindingSelection = "visible",
) -> list[PictureRecord]:
    """Load those of `picture_ids` that `audience` may see, in the given order."""
    record_by_id = {
        record.id: record
        for chunk in iter_chunks(picture_ids, _LOOKUP_BATCH_SIZE)
        for record in _load_records_by_key(connection, audience, "id", chunk, findings)
    }
    return [record_by_id[picture_id] for picture_id in picture_ids if picture_id in record_by_id]


def load_vectors(
    connection: Connection, space_id: int, picture_ids: Sequence[int]
) -> dict[int, NDArray[np.float32]]:
    """Load the vectors in the space `space_id`, by picture ID. Pictures without one are omitted."""
    return {
        picture_id: np.frombuffer(data, "<f2").astype(np.float32)
        for chunk in iter_chunks(picture_ids)
        for picture_id, data in connection.execute(
            _VECTOR_QUERY, {"space_id": space_id, "ids": chunk}
        ).all()
    }


def iter_records(
    database: Database, audience: Audience, *conditions: ColumnElement[bool]
) -> Iterator[PictureRecord]:
    """Yield every visible record that meets `conditions`, using one transaction per page."""
    last_id = 0
    while True:
        with database.read() as connection:
            page = load_records(
                connection,
                audience,
                pictures.c.id > last_id,
                *conditions,
                limit=_PAGE_SIZE,
                findings="none",
            )
            page_ids = [record.id for record in page]
            del page[len(next(split_by_text_count(connection, pictures.c.id, page_ids))) :]
            attach_findings(connection, audience, page)
        if not page:
            return
        yield from page
        last_id = page[-1].id


@cache
def _select_records(audience: Audience) -> Select[*tuple[Any, ...]]:
    """Select the columns that `_build_records` unpacks. JSON is selected as text."""
    private_metadata = canvases.c.private_metadata if audience is Audience.STAFF else null()
    json_columns = (
        _select_owner_column("image"),
        _select_owner_column("placement"),
        pictures.c.crop,
        canvases.c.metadata,
        private_metadata,
        canvases.c.credits,
    )
    query = select_visible_pictures(
        audience,
        canvases.c.manifest_id,
        *(cast(column, String).label(None) for column in json_columns),
        *pictures.c["id", "uid", "canvas_id"],
        *canvases.c["uid", "iiif_id", "position", "label", "year", "year_end", "width", "height"],
        PICTURE_IS_PUBLIC,
        pictures.c.text_share,
        *map(_select_owner_column, ("id", "uid", "width", "height")),
    )
    return query.order_by(pictures.c.id)


def _select_owner_column(name: str) -> ColumnElement[Any]:
    """Select a column of the whole image: the picture itself, or a region's parent."""
    return func.coalesce(parent_pictures.c[name], pictures.c[name])


@cache
def _select_records_by_key(audience: Audience, key_name: str) -> Select[*tuple[Any, ...]]:
    return _select_records(audience).where(pictures.c[key_name].in_(bindparam("keys")))


def _load_records_by_key(
    connection: Connection,
    audience: Audience,
    key_name: str,
    keys: Sequence[int | str],
    findings: FindingSelection,
) -> list[PictureRecord]:
    rows = connection.execute(_select_records_by_key(audience, key_name), {"keys": keys}).all()
    return _build_records(connection, audience, rows, findings)


def _build_records(
    connection: Connection,
    audience: Audience,
    rows: Sequence[Row[*tuple[Any, ...]]],
    findings: FindingSelection,
) -> list[PictureRecord]:
    """Convert rows of `_select_records`. Unpacking is several times faster than access by name."""
    descriptions = _load_manifest_descriptions(connection, audience, {row[0] for row in rows})
    # One call parses all images three times as fast as a call for each.
    images = json.loads(f"[{','.join([row[1] for row in rows])}]")
    records = []
    for row, image in zip(rows, images, strict=True):
        (
            manifest_id, _, placement, crop, metadata, private_metadata, credits,
            picture_id, uid, canvas_id,
            canvas_uid, canvas_iiif_id, position, label, year, year_end, width, height,
            is_public, text_share,
            owner_id, owner_uid, owner_width, owner_height,
        ) = row  # fmt: skip
        if not width:
            width, height = owner_width, owner_height
        crop = Box(*json.loads(crop)) if crop else None
        area = (0, 0, width, height) if width else None
        if placement:
            area = placement = tuple(json.loads(placement))
        manifest_fields, manifest_metadata, manifest_private, manifest_credits = descriptions[
            manifest_id
        ]
        values: tuple[Any, ...] = (
            picture_id, uid,
            *manifest_fields,
            canvas_uid, canvas_iiif_id, position, label, year, year_end, is_public, canvas_id,
            [*(json.loads(metadata) if metadata else ()), *manifest_metadata],
            [*(json.loads(private_metadata) if private_metadata else ()), *manifest_private],
            replace(manifest_credits, **json.loads(credits)) if credits else manifest_credits,
            (width, height) if width else None,
            owner_id, owner_uid, image, placement, crop,
            crop.to_pixels(area) if crop and area else area,
            text_share,
        )  # fmt: skip
        records.append(PictureRecord(*values))
    if findings != "none":
        finding_audience = Audience.VISITOR if findings == "published_tags" else audience
        attach_findings(
            connection,
            finding_audience,
            records,
            with_texts=findings != "published_tags",
            with_lines=findings == "visible",
        )
    return records


def _load_manifest_descriptions(
    connection: Connection, audience: Audience, manifest_ids: Collection[int]
) -> dict[int, tuple[Any, ...]]:
    """Load each manifest's record fields, metadata, private metadata (for staff) and credits."""
    descriptions = {}
    credit_count = len(Credits.__slots__)
    for chunk in iter_chunks(manifest_ids):
        rows = connection.execute(_MANIFEST_QUERY, {"ids": chunk}).all()
        for manifest_id, metadata, private_metadata, *values in rows:
            descriptions[manifest_id] = (
                values[:-credit_count],
                metadata or (),
                (private_metadata or ()) if audience is Audience.STAFF else (),
                Credits(*values[-credit_count:]),
            )
    return descriptions
