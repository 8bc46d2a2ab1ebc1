"""Resolves the box that a review names to the anchor of its decision."""

from collections.abc import Sequence

from sqlalchemy import Connection

from limner.errors import UsageError
from limner.iiif.values import Rect
from limner.review.label_lookup import StoredLabel
from limner.sdk import Box
from limner.store.anchors import Anchor
from limner.store.box_verdicts import find_same_box, load_tag_boxes
from limner.store.records import load_records
from limner.store.tables import TEXT_LABEL, pictures
from limner.store.visibility import Audience


def resolve_box_anchor(
    connection: Connection,
    label: StoredLabel,
    picture_ids: Sequence[int],
    canvas_box: Rect,
    *,
    may_be_new: bool,
) -> Anchor:
    """Return the anchor of the label's box at `canvas_box` or, with `may_be_new`, of a new one."""
    if label.slug == TEXT_LABEL or label.picture_id:
        raise UsageError(f"`box` selects one box of a tag, but {label} is a text or a match.")
    if len(picture_ids) > 1:
        raise UsageError(f"`box` belongs to one picture, got {len(picture_ids):,} pictures.")
    is_named = pictures.c.id == picture_ids[0]
    (record,) = load_records(connection, Audience.STAFF, is_named, findings="none")
    box_text = ",".join(map(str, canvas_box))
    box = _convert_to_fractions(canvas_box, record.area) if record.area else None
    if box is None:
        raise UsageError(f"`box` must lie within picture {record.uid}, got {box_text}.")
    stored_boxes = load_tag_boxes(connection, record.id, label.id)
    position = find_same_box(box, stored_boxes)
    if position is not None:
        return Anchor(box=stored_boxes[position])
    if not may_be_new:
        raise UsageError(
            f"Picture {record.uid} has no {label} at {box_text}. Take `box` from one of its tags."
        )
    return Anchor(box=box)


def _convert_to_fractions(canvas_box: Rect, area: Rect) -> Box | None:
    x, y, width, height = canvas_box
    area_x, area_y, area_width, area_height = area
    left, top = x - area_x, y - area_y
    if not (0 <= left < left + width <= area_width and 0 <= top < top + height <= area_height):
        return None
    return Box.from_corners(
        left, top, left + width, top + height, width=area_width, height=area_height
    )
