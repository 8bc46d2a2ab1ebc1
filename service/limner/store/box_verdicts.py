"""Applies the decisions on single boxes of a tag. After a rerun, a box is recognized by overlap."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import astuple
from typing import Any

from sqlalchemy import Connection, select, update

from limner.sdk import Box
from limner.store.anchors import parse_anchor
from limner.store.database import insert_rows
from limner.store.tables import IS_TAG, decisions, labels, reviews, tags

_MIN_BOX_OVERLAP = 0.5
# Below the position of any added tag without a box, which is its negated label ID.
_FIRST_ADDED_POSITION = -(2**30)


def find_same_box(box: Box, boxes_by_position: Mapping[int, Box]) -> int | None:
    """Return the position of the box that overlaps `box` most, if it is nearly the same."""
    overlaps = ((box.compute_iou(other), position) for position, other in boxes_by_position.items())
    overlap, position = max(overlaps, default=(0, None))
    return position if overlap >= _MIN_BOX_OVERLAP else None


def load_tag_boxes(connection: Connection, picture_id: int, label_id: int) -> dict[int, Box]:
    """Load the boxes of one label on a picture, by position."""
    # `+ 0` makes SQLite look among the picture's tags, not among the label's pictures.
    query = select(tags.c.position, tags.c.box).where(
        tags.c.picture_id == picture_id, tags.c.label_id + 0 == label_id, tags.c.box.is_not(None)
    )
    return {position: Box(*box) for position, box in connection.execute(query)}


def apply_box_verdicts(connection: Connection, picture_ids: Collection[int]) -> None:
    """Override the verdicts on whole labels, which must have just been copied to the tags.

    An accepted box that the plugin does not predict is added.
    """
    next_position = _FIRST_ADDED_POSITION
    for key, verdicts in _load_box_verdicts(connection, picture_ids).items():
        picture_id, plugin_id, label_id = key
        predicted_boxes = load_tag_boxes(connection, picture_id, label_id)
        boxes = dict(predicted_boxes)
        verdicts_by_position = {}
        for box, is_accepted in verdicts:
            position = find_same_box(box, boxes)
            if position is None:
                next_position = position = next_position - 1
                boxes[position] = box
            verdicts_by_position[position] = is_accepted
        added_rows = []
        for position, is_accepted in verdicts_by_position.items():
            row: dict[str, Any] = {"picture_id": picture_id, "plugin_id": plugin_id}
            row["position"] = position
            if position in predicted_boxes:
                connection.execute(update(tags).filter_by(**row).values(accepted=is_accepted))
            elif is_accepted:
                row |= {"label_id": label_id, "score": 1.0, "accepted": True}
                added_rows.append(row | {"box": astuple(boxes[position])})
        insert_rows(connection, tags, added_rows)


def _load_box_verdicts(
    connection: Connection, picture_ids: Collection[int]
) -> dict[tuple[int, int, int], list[tuple[Box, bool]]]:
    """Load the decisions on boxes in time order, by picture, plugin and label ID.

    Rejecting the whole label cancels the earlier ones. Accepting it does not.
    """
    key_columns = decisions.c.picture_id, labels.c.plugin_id, decisions.c.label_id
    query = (
        select(*key_columns, decisions.c.accepted, decisions.c.anchor)
        .select_from(decisions.join(reviews).join(labels))
        .where(IS_TAG, reviews.c.undone_at.is_(None), decisions.c.picture_id.in_(picture_ids))
        .order_by(reviews.c.time, reviews.c.id)
    )
    verdicts: dict[tuple[int, int, int], list[tuple[Box, bool]]] = defaultdict(list)
    for picture_id, plugin_id, label_id, is_accepted, stored_anchor in connection.execute(query):
        anchor = parse_anchor(stored_anchor)
        if anchor and anchor.box:
            verdicts[picture_id, plugin_id, label_id].append((anchor.box, is_accepted))
        elif not is_accepted:
            verdicts.pop((picture_id, plugin_id, label_id), None)
    return verdicts
