"""Gives every copy of an image the review decisions that were made on any of them."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from limner.store.database import insert_rows, iter_chunks
from limner.store.image_copies import ensure_region, find_copy_groups, list_regions
from limner.store.tables import decisions, labels, pictures

DecidedPairs = set[tuple[int, int]]
"""Pairs of picture id and label id."""


def share_with_copies(connection: Connection, picture_ids: Collection[int]) -> DecidedPairs:
    """Copy decisions among the copies of these pictures. Return the pairs that were added."""
    image_id = func.coalesce(pictures.c.parent_id, pictures.c.id)
    image_ids = {
        parent_id
        for chunk in iter_chunks(picture_ids)
        for parent_id in connection.scalars(select(image_id).where(pictures.c.id.in_(chunk)))
    }
    added_pairs: DecidedPairs = set()
    for group in find_copy_groups(connection, image_ids):
        added_pairs |= copy_decisions(connection, group, group)
    return added_pairs


def copy_decisions(
    connection: Connection, source_ids: Collection[int], target_ids: Collection[int]
) -> DecidedPairs:
    """Copy the decisions on whole images and their regions. Return the pairs that were added.

    Decisions on matches concern one pair of pictures, and are not copied.
    """
    regions = {row.id: row for row in list_regions(connection, source_ids)}
    # "+ 0" stops SQLite from using the index on picture_id, which would visit every label.
    query = select(decisions).join(labels).where((labels.c.picture_id + 0).is_(None))
    originals = {
        (row.picture_id if row.picture_id in regions else None, row.label_id, row.review_id): row
        for chunk in iter_chunks([*source_ids, *regions])
        for row in connection.execute(query.where(decisions.c.picture_id.in_(chunk)))
    }
    if not originals:
        return set()
    # A picture that was never read gets them once it is identified. A taken-down one needs none.
    was_read = pictures.c.digest.is_not(None) | pictures.c.enriched_at.is_not(None)
    eligible = select(pictures.c.id).where(was_read, ~pictures.c.forgotten)
    copies = {}
    for chunk in iter_chunks(target_ids):
        for image_id in connection.scalars(eligible.where(pictures.c.id.in_(chunk))).all():
            for (region_id, label_id, review_id), row in originals.items():
                picture_id = (
                    ensure_region(connection, regions[region_id], image_id)
                    if region_id
                    else image_id
                )
                copies[picture_id, label_id, review_id] = row._asdict() | {"picture_id": picture_id}
    stored = select(decisions.c.picture_id, decisions.c.label_id, decisions.c.review_id)
    for chunk in iter_chunks({picture_id for picture_id, _, _ in copies}):
        for key in connection.execute(stored.where(decisions.c.picture_id.in_(chunk))):
            copies.pop(tuple(key), None)
    insert_rows(connection, decisions, list(copies.values()))
    return {(picture_id, label_id) for picture_id, label_id, _ in copies}
