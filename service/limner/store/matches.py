"""Stores pairs of pictures that share a block or are duplicates, and the verdicts on them."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, delete, select, update

from limner.sdk import Match
from limner.store import change_log
from limner.store.database import iter_chunks, upsert_rows
from limner.store.tables import decisions, labels, matched_pictures, matches, reviews

_KEY_COLUMNS = ["picture_id", "other_id"]


def save_matches(
    connection: Connection,
    picture_id: int,
    provenance: Mapping[str, int],
    match_by_picture_id: Mapping[int, Match],
) -> None:
    """Store a picture's matches in both directions.

    `provenance` holds the `plugin_id` and `recipe_id` of the matcher.
    """
    rows = [
        {
            **dict(zip(_KEY_COLUMNS, pair, strict=True)),
            **provenance,
            "score": match.score,
            "inliers": match.inliers,
            "mirrored": match.mirrored,
            "created_at": int(time.time()),
        }
        for other_id, match in match_by_picture_id.items()
        for pair in ((picture_id, other_id), (other_id, picture_id))
    ]
    if rows:
        upsert_rows(connection, matches, _KEY_COLUMNS, rows)
        apply_match_verdicts(connection, [picture_id])
        _mark_pictures_changed(connection, [picture_id, *match_by_picture_id])


def erase_matches(connection: Connection, picture_ids: Collection[int]) -> None:
    """Delete the matches of `picture_ids` in both directions. Decisions on them are kept."""
    connection.execute(
        delete(matched_pictures).where(matched_pictures.c.picture_id.in_(picture_ids))
    )
    statement = (
        delete(matches).where(_involves_pictures(picture_ids)).returning(matches.c.picture_id)
    )
    _mark_pictures_changed(connection, set(connection.scalars(statement)))


def apply_match_verdicts(connection: Connection, picture_ids: Collection[int]) -> None:
    """Copy the latest decision on each pair, made from either side, to its `matches` rows."""
    query = select(decisions, labels.c.picture_id.label("other_id"), labels.c.plugin_id)
    query = query.add_columns(reviews.c.time, reviews.c.undone_at).join_from(decisions, labels)
    query = query.join(reviews).where(labels.c.picture_id.is_not(None))
    history = [
        row
        for side in (decisions.c.picture_id, labels.c.picture_id)
        for row in connection.execute(query.where(side.in_(picture_ids)))
    ]
    if not history:
        return
    latest_decisions = {
        pair: row
        for row in sorted(history, key=lambda row: (row.time, row.review_id))
        for pair in ((row.picture_id, row.other_id), (row.other_id, row.picture_id))
        if row.undone_at is None and row.picture_id != row.other_id
    }
    is_affected = _involves_pictures(picture_ids)
    connection.execute(delete(matches).where(is_affected, matches.c.recipe_id.is_(None)))
    connection.execute(update(matches).where(is_affected).values(accepted=None))
    for pair, row in latest_decisions.items():
        key = dict(zip(_KEY_COLUMNS, pair, strict=True))
        update_result = connection.execute(
            update(matches).filter_by(**key).values(accepted=row.accepted)
        )
        if row.accepted and not update_result.rowcount:
            added_values = {"plugin_id": row.plugin_id, "score": 1.0, "accepted": True}
            connection.execute(matches.insert().values(**key, **added_values))
    _mark_pictures_changed(
        connection, {key for row in history for key in (row.picture_id, row.other_id)}
    )


def _involves_pictures(picture_ids: Collection[int]) -> ColumnElement[bool]:
    return matches.c.picture_id.in_(picture_ids) | matches.c.other_id.in_(picture_ids)


def _mark_pictures_changed(connection: Connection, picture_ids: Collection[int]) -> None:
    for chunk in iter_chunks(picture_ids):
        change_log.mark_tags_changed(connection, change_log.get_canvas_ids(connection, chunk))
