"""Computes the verdict on a tag: the latest decision on it that was not undone.

Decisions are the source of truth. Verdicts are denormalized into `tags.accepted`, so that queries
need no join, and are copied again whenever a run replaces those tags.
"""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select, update

from limner.store import change_log
from limner.store.box_verdicts import apply_box_verdicts
from limner.store.database import insert_rows, iter_chunks
from limner.store.matches import apply_match_verdicts
from limner.store.tables import IS_TAG, decisions, labels, reviews, tags
from limner.store.text_copies import delete_outdated_copies
from limner.store.text_shares import refresh_text_shares
from limner.store.text_verdicts import apply_text_verdicts

Verdicts = Mapping[tuple[int, int], bool]
"""Whether the tag is accepted, by picture id and label id."""


def load_verdicts(connection: Connection, *conditions: ColumnElement[bool]) -> Verdicts:
    """Load the current verdicts on tags, from the decisions that meet `conditions`."""
    query = select(decisions.c.picture_id, decisions.c.label_id, decisions.c.accepted).join(reviews)
    query = query.join(labels).where(IS_TAG, reviews.c.undone_at.is_(None), *conditions)
    # A decision on one box says nothing about the picture's other boxes.
    query = query.where(decisions.c.anchor.is_(None))
    rows = connection.execute(query.order_by(reviews.c.time, reviews.c.id))
    return {(picture_id, label_id): accepted for picture_id, label_id, accepted in rows}


def load_picture_verdicts(connection: Connection, picture_ids: Collection[int]) -> Verdicts:
    """Load the current verdicts on the tags of `picture_ids`."""
    return {
        key: accepted
        for chunk in iter_chunks(picture_ids)
        for key, accepted in load_verdicts(connection, decisions.c.picture_id.in_(chunk)).items()
    }


def restore_verdicts(connection: Connection, picture_ids: Collection[int]) -> None:
    """Apply the verdicts again after a run has replaced the findings of `picture_ids`."""
    _copy_to_tags(connection, picture_ids, load_picture_verdicts(connection, picture_ids))
    apply_text_verdicts(connection, picture_ids)


def refresh_verdicts(connection: Connection, picture_ids: Collection[int]) -> None:
    """Update tags, matches and texts after decisions on `picture_ids` were made or undone."""
    _copy_to_tags(connection, picture_ids, load_picture_verdicts(connection, picture_ids))
    apply_match_verdicts(connection, picture_ids)
    with delete_outdated_copies(connection, picture_ids):
        text_picture_ids = apply_text_verdicts(connection, picture_ids)
    if text_picture_ids:
        refresh_text_shares(connection, text_picture_ids)
        change_log.mark_canvases_changed(
            connection, change_log.get_canvas_ids(connection, text_picture_ids)
        )


def _copy_to_tags(connection: Connection, picture_ids: Collection[int], verdicts: Verdicts) -> None:
    on_pictures = tags.c.picture_id.in_(picture_ids)
    connection.execute(delete(tags).where(on_pictures, tags.c.position < 0))
    connection.execute(
        update(tags).where(on_pictures, tags.c.accepted.is_not(None)).values(accepted=None)
    )
    rows = connection.execute(select(tags.c.picture_id, tags.c.label_id).where(on_pictures))
    predicted_pairs = {(picture_id, label_id) for picture_id, label_id in rows}
    updates = [
        {"picture": picture_id, "label": label_id, "accepted": verdicts[picture_id, label_id]}
        for picture_id, label_id in predicted_pairs.intersection(verdicts)
    ]
    if updates:
        # `+ 0` makes SQLite look among the picture's tags, not among the label's pictures.
        is_this_tag = (
            tags.c.picture_id == bindparam("picture"),
            tags.c.label_id + 0 == bindparam("label"),
        )
        connection.execute(update(tags).where(*is_this_tag), updates)
    added_pairs = [
        key for key, accepted in verdicts.items() if accepted and key not in predicted_pairs
    ]
    insert_rows(connection, tags, _build_added_tag_rows(connection, added_pairs))
    apply_box_verdicts(connection, picture_ids)


def _build_added_tag_rows(
    connection: Connection, added_pairs: list[tuple[int, int]]
) -> list[dict[str, Any]]:
    """Build rows for accepted tags that no plugin predicted. Their position is negative."""
    query = select(labels.c.id, labels.c.plugin_id)
    query = query.where(labels.c.id.in_({label_id for _, label_id in added_pairs}))
    plugin_id_by_label = dict(connection.execute(query).all()) if added_pairs else {}
    return [
        {
            "picture_id": picture_id,
            "plugin_id": plugin_id_by_label[label_id],
            "position": -label_id,
            "label_id": label_id,
            "score": 1.0,
            "accepted": True,
        }
        for picture_id, label_id in added_pairs
    ]
