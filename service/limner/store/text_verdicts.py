"""Applies review decisions and take-downs of regions to the stored texts of plugins.

The rows of `texts` keep what the plugin returned, so the result depends only on those rows, the
decisions and the take-downs. An accepted text is kept verbatim.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, select, update

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.sdk import Box
from limner.store import change_log
from limner.store.anchors import parse_anchor
from limner.store.bulk import is_in_integers
from limner.store.database import insert_rows, iter_chunks
from limner.store.line_corrections import TextDecision, apply_history
from limner.store.line_matching import Line
from limner.store.tables import TEXT_LABEL, decisions, labels, pictures, plugins, reviews, texts
from limner.store.text_copies import delete_outdated_copies
from limner.store.transcriptions import is_transcriber

_TextRow = Row[*tuple[Any, ...]]
_History = list[tuple[int, TextDecision]]
"""Decisions in time order, each with the ID of the plugin that it names."""

# A text with this fraction of its box in a taken-down region may quote that region.
_MIN_TAKEN_DOWN_FRACTION = 0.15
_UPDATE_TEXT = update(texts).filter_by(
    picture_id=bindparam("picture"), plugin_id=bindparam("plugin"), position=bindparam("index")
)


@dataclass(frozen=True)
class _PluginKinds:
    """The IDs of the plugins whose texts need special treatment."""

    transcriber_ids: set[int]
    captioner_ids: set[int]


def apply_text_verdicts(connection: Connection, picture_ids: Collection[int]) -> set[int]:
    """Rebuild the texts of those `picture_ids` that have a text decision or a taken-down region.

    Return their IDs.
    """
    histories = _load_histories(connection, picture_ids)
    taken_down_boxes = load_taken_down_boxes(connection, picture_ids)
    affected_ids = {*histories, *taken_down_boxes}
    _rebuild_texts(connection, affected_ids, histories, taken_down_boxes)
    return affected_ids


def apply_region_takedowns(connection: Connection, image_ids: Collection[int]) -> None:
    """Rebuild the texts of `image_ids`, after a region of each was taken down or restored."""
    histories = _load_histories(connection, image_ids)
    taken_down_boxes = load_taken_down_boxes(connection, image_ids)
    with delete_outdated_copies(connection, image_ids):
        _rebuild_texts(connection, image_ids, histories, taken_down_boxes)


def upgrade_texts(connection: Connection) -> None:
    """Rebuild and log the texts that a store from before format 0010 published differently."""
    later_text = select(texts.c.position).filter_by(picture_id=decisions.c.picture_id)
    decided_ids = select(decisions.c.picture_id).where(
        decisions.c.anchor.is_not(None) | later_text.where(texts.c.number > 1).exists()
    )
    cropped_ids = select(pictures.c.parent_id).where(
        pictures.c.forgotten, pictures.c.parent_id.is_not(None)
    )
    changed_ids: set[int] = set()
    for chunk in iter_chunks(connection.scalars(decided_ids.union(cropped_ids)).all()):
        changed_ids |= apply_text_verdicts(connection, chunk)
    line_query = select(texts.c.picture_id).join(plugins).where(is_transcriber())
    changed_ids.update(connection.scalars(line_query.distinct()))
    change_log.mark_canvases_changed(connection, change_log.get_canvas_ids(connection, changed_ids))


def load_taken_down_boxes(
    connection: Connection, image_ids: Collection[int]
) -> dict[int, list[Box]]:
    """Load the boxes of the taken-down regions of those `image_ids` that have any."""
    images = pictures.alias("images")
    is_parent = (images.c.canvas_id == pictures.c.canvas_id) & (images.c.id == pictures.c.parent_id)
    query = select(images.c.id, pictures.c.crop).join_from(images, pictures, is_parent)
    query = query.where(
        is_in_integers(images.c.id, image_ids), ~images.c.forgotten, pictures.c.forgotten
    )
    boxes = defaultdict(list)
    for image_id, crop in connection.execute(query):
        boxes[image_id].append(Box(*crop))
    return dict(boxes)


def is_taken_down(box: Box | None, region_boxes: Sequence[Box]) -> bool:
    """Return whether a text at `box` lies in one of the taken-down `region_boxes`."""
    return box is not None and any(
        box.compute_intersection_area(region_box)
        >= _MIN_TAKEN_DOWN_FRACTION * min(box.area, region_box.area)
        for region_box in region_boxes
    )


def _load_histories(connection: Connection, picture_ids: Collection[int]) -> dict[int, _History]:
    columns = labels.c.plugin_id, reviews.c.undone_at, reviews.c.action
    query = select(decisions, *columns).join_from(decisions, labels).join(reviews)
    query = query.where(
        is_in_integers(decisions.c.picture_id, picture_ids), labels.c.slug == TEXT_LABEL
    )
    histories: dict[int, _History] = {}
    for row in connection.execute(query.order_by(reviews.c.time, reviews.c.id)):
        # Create the entry even for an undone decision, so that the text is reset.
        history = histories.setdefault(row.picture_id, [])
        # A take-down erases the accepted text, and a new text must not count as accepted.
        is_erased = row.accepted and row.text is None
        if not (row.undone_at or is_erased):
            anchor = parse_anchor(row.anchor)
            decision = TextDecision(row.accepted, row.action == "edit", row.text, anchor)
            history.append((row.plugin_id, decision))
    return histories


def _load_kinds(connection: Connection) -> _PluginKinds:
    rows = connection.execute(select(*plugins.c["id", "name", "capabilities"])).all()
    # A default provider counts before it has registered, because reviews may be imported earlier.
    transcriber_ids, captioner_ids = (
        {
            row.id
            for row in rows
            if capability in row.capabilities or row.name == DEFAULT_PROVIDERS[capability]
        }
        for capability in (Capability.TRANSCRIPTION, Capability.CAPTIONING)
    )
    return _PluginKinds(transcriber_ids, captioner_ids)


def _correct_lines(
    machine_lines: Sequence[Line], plugin_id: int, history: _History, kinds: _PluginKinds
) -> list[Line]:
    """Apply the plugin's decisions and, for a transcriber, those on other transcribers' boxes.

    A decision on a line states what is written in that area, whichever plugin has read it.
    """
    is_transcriber = plugin_id in kinds.transcriber_ids
    has_boxes = is_transcriber and any(line.box for line in machine_lines)
    applicable = [
        decision
        for decided_id, decision in history
        if decided_id == plugin_id
        or (
            has_boxes
            and decided_id in kinds.transcriber_ids
            and decision.anchor
            and decision.anchor.box
        )
    ]
    return apply_history(machine_lines, applicable, is_transcription=is_transcriber)


def _rebuild_texts(
    connection: Connection,
    picture_ids: Collection[int],
    histories: dict[int, _History],
    taken_down_boxes: dict[int, list[Box]],
) -> None:
    if not picture_ids:
        return
    kinds = _load_kinds(connection)
    is_on_pictures = is_in_integers(texts.c.picture_id, picture_ids)
    connection.execute(delete(texts).where(is_on_pictures, texts.c.position < 0))
    for picture_id in picture_ids:
        history = histories.get(picture_id, [])
        boxes = taken_down_boxes.get(picture_id, [])
        rows_by_plugin: dict[int, list[_TextRow]] = {plugin_id: [] for plugin_id, _ in history}
        query = select(texts).filter_by(picture_id=picture_id).order_by(*texts.primary_key)
        for row in connection.execute(query):
            rows_by_plugin.setdefault(row.plugin_id, []).append(row)
        for plugin_id, rows in rows_by_plugin.items():
            lines = _correct_lines(list(map(_build_machine_line, rows)), plugin_id, history, kinds)
            is_caption = plugin_id in kinds.captioner_ids
            if updates := list(_iter_updates(rows, lines, boxes, is_caption)):
                connection.execute(_UPDATE_TEXT, updates)
            shared = {"picture_id": picture_id, "plugin_id": plugin_id}
            shared_values = shared | {"outdated": is_caption or None}
            added_rows = _iter_added_rows(lines, len(rows), boxes)
            insert_rows(connection, texts, [shared_values | row for row in added_rows])


def _build_machine_line(row: _TextRow) -> Line:
    value = row.machine_value or row.value
    box = Box(*row.box) if row.box else None
    return Line(row.position, value, value, row.score, box, row.language, row.words)


def _build_review_values(line: Line, is_concealed: bool) -> dict[str, Any]:
    return {
        "value": line.value,
        "machine_value": None if line.value == line.machine_value else line.machine_value,
        "accepted": False if is_concealed else line.accepted,
        "edited": line.edited or None,
        "concealed": is_concealed or None,
    }


def _iter_updates(
    rows: Sequence[_TextRow], lines: Sequence[Line], boxes: Sequence[Box], is_caption: bool
) -> Iterator[dict[str, Any]]:
    """Yield the parameters of `_UPDATE_TEXT` for each of the plugin's rows that has changed."""
    lines_by_position = {line.position: line for line in lines}
    for row in rows:
        if line := lines_by_position.get(row.position):
            values = _build_review_values(line, is_taken_down(line.box, boxes))
        else:
            values = _build_review_values(_build_machine_line(row), is_concealed=True)
        if all(getattr(row, name) == value for name, value in values.items()):
            continue
        if is_caption and values["value"] != row.value:
            values.update(outdated=True, terms=None)
        else:
            values.update(outdated=row.outdated, terms=row.terms)
        yield {"picture": row.picture_id, "plugin": row.plugin_id, "index": row.position, **values}


def _iter_added_rows(
    lines: Sequence[Line], machine_count: int, boxes: Sequence[Box]
) -> Iterator[dict[str, Any]]:
    """Yield the values of the lines that decisions have added, ordered between their neighbours."""
    reading_order = -1.0
    for line in lines:
        if line.position >= 0:
            reading_order = line.position
            continue
        reading_order += 1 / (len(lines) + 1)
        yield {
            **_build_review_values(line, is_taken_down(line.box, boxes)),
            "position": line.position,
            "number": machine_count - line.position,
            "reading_order": reading_order,
            "score": line.score,
            "box": astuple(line.box) if line.box else None,
            "language": line.language,
            "words": line.encoded_words,
        }
