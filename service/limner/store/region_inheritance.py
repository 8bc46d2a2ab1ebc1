"""Passes reviews and take-downs on when regions are merged or split."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, select, update

from limner.store import reviews, rules
from limner.store.bulk import is_in_integers
from limner.store.database import insert_rows
from limner.store.rule_effects import refresh_canvases
from limner.store.tables import decisions, labels, region_merges, rule_pictures
from limner.store.tables import reviews as reviews_table

IdPair = tuple[int, int]
"""The IDs of a region that passes something on, and of the region that inherits it."""


def transfer_decisions(
    connection: Connection,
    *,
    added_ids: Collection[int],
    splits: Iterable[IdPair],
    merges: Iterable[IdPair],
) -> None:
    """Copy review decisions along `splits` and `merges`, and record the merges.

    `added_ids` are the regions that were not present before. One that had been merged gets only
    the decisions made since then, and its target loses those that it got from it.
    """
    changed_pairs: set[tuple[int, int]] = set()
    is_reverted = is_in_integers(region_merges.c.picture_id, added_ids)
    statement = delete(region_merges).where(is_reverted).returning(*region_merges.c)
    reverted_merges = {row.picture_id: row for row in connection.execute(statement)}
    for merge in reverted_merges.values():
        for label_id, review_id in merge.copied_decisions:
            key = {"picture_id": merge.target_id, "label_id": label_id, "review_id": review_id}
            connection.execute(delete(decisions).filter_by(**key))
            changed_pairs.add((merge.target_id, label_id))
    for source_id, target_id in splits:
        conditions = []
        if target_id in reverted_merges:
            conditions.append(reviews_table.c.time >= reverted_merges[target_id].merged_at)
        keys = _copy_decisions(connection, source_id, target_id, *conditions)
        changed_pairs.update((target_id, label_id) for label_id, _ in keys)
    for source_id, target_id in merges:
        keys = _copy_decisions(connection, source_id, target_id)
        changed_pairs.update((target_id, label_id) for label_id, _ in keys)
        _record_merge(connection, source_id, target_id, keys)
    if changed_pairs:
        reviews.apply_decisions(connection, changed_pairs)


def transfer_takedowns(connection: Connection, canvas_id: int, pairs: Collection[IdPair]) -> None:
    """Link the take-downs of each pair's first region to its second region."""
    links = rules.load_links(connection, rule_pictures, {source_id for source_id, _ in pairs})
    inherited_rules = [
        (rule, target_id) for source_id, target_id in pairs for rule in links[source_id]
    ]
    for rule, target_id in inherited_rules:
        rules.save_links(connection, rule_pictures, rule, [target_id])
    if inherited_rules:
        refresh_canvases(connection, [canvas_id])


def find_merged_ids(connection: Connection, region_ids: Collection[int]) -> set[int]:
    """Return those of `region_ids` that have become part of another region."""
    is_requested = is_in_integers(region_merges.c.picture_id, region_ids)
    return set(connection.scalars(select(region_merges.c.picture_id).where(is_requested)))


def _record_merge(
    connection: Connection, source_id: int, target_id: int, copied_keys: list[tuple[int, int]]
) -> None:
    # The regions that were merged into the source follow it, so that no lookup needs a chain.
    statement = update(region_merges).filter_by(target_id=source_id)
    connection.execute(statement.values(target_id=target_id, copied_decisions=[]))
    row = {
        "picture_id": source_id,
        "target_id": target_id,
        "merged_at": reviews.get_next_time(connection),
        "copied_decisions": copied_keys,
    }
    insert_rows(connection, region_merges, [row])


def _copy_decisions(
    connection: Connection, source_id: int, target_id: int, *conditions: ColumnElement[bool]
) -> list[tuple[int, int]]:
    """Copy the decisions that the target lacks. Return the label and review ID of each.

    Decisions on matches concern one pair of pictures, and are not copied.
    """
    # "+ 0" stops SQLite from using the index on picture_id, which would visit every label.
    query = select(decisions).join(labels).join(reviews_table)
    query = query.where((labels.c.picture_id + 0).is_(None))
    existing_keys = {
        (row.label_id, row.review_id)
        for row in connection.execute(query.where(decisions.c.picture_id == target_id))
    }
    rows: list[dict[str, Any]] = [
        row._asdict() | {"picture_id": target_id}
        for row in connection.execute(query.where(decisions.c.picture_id == source_id, *conditions))
        if (row.label_id, row.review_id) not in existing_keys
    ]
    insert_rows(connection, decisions, rows)
    return [(row["label_id"], row["review_id"]) for row in rows]
