"""Attaches to picture records the pictures that they match."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from limner.store.database import iter_chunks
from limner.store.record_findings import get_review_status, load_provenances
from limner.store.record_types import PictureRecord, Provenance, StoredFinding
from limner.store.records import load_records
from limner.store.tables import matches, pictures, plugins
from limner.store.visibility import MATCH_IS_PUBLISHED, Audience, select_visible_matches

_MATCHED_IDS = select(matches.c.picture_id).distinct()


def attach_matches(
    connection: Connection, audience: Audience, records: Sequence[PictureRecord]
) -> Sequence[PictureRecord]:
    """Fill `matches` of each record, oldest picture first and undated last. Return `records`."""
    record_by_id = {record.id: record for record in records}
    # Most pictures have no match, and checking that is faster than planning the full query.
    matched_ids = [
        picture_id
        for chunk in iter_chunks(record_by_id)
        for picture_id in connection.scalars(_MATCHED_IDS.where(matches.c.picture_id.in_(chunk)))
    ]
    columns = matches, plugins.c.name, MATCH_IS_PUBLISHED.label("published")
    rows = [
        row
        for chunk in iter_chunks(matched_ids)
        for row in connection.execute(
            select_visible_matches(audience, *columns).where(matches.c.picture_id.in_(chunk))
        )
    ]
    provenances = load_provenances(connection) if rows else {}
    other_records = {
        other.id: other
        for chunk in iter_chunks({row.other_id for row in rows})
        for other in load_records(connection, audience, pictures.c.id.in_(chunk), findings="none")
    }
    for row in sorted(rows, key=lambda row: get_chronological_key(other_records[row.other_id])):
        other = other_records[row.other_id]
        finding = StoredFinding(
            provenances.get(row.recipe_id) or Provenance(row.name, None, None, None),
            other.uid,
            row.score,
            bool(row.published),
            None,
            row.created_at,
            review=get_review_status(row.accepted) if row.recipe_id else "added",
            inliers=row.inliers,
            mirrored=row.mirrored,
        )
        record_by_id[row.picture_id].matches.append((finding, other))
    return records


def get_chronological_key(record: PictureRecord) -> tuple[bool, int, int]:
    """Return a sort key that orders records by year, with undated ones last."""
    return record.year is None, record.year or 0, record.id
