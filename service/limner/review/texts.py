"""Selects the text that a review concerns, and lists a picture's texts for reviewers."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from limner import limits
from limner.errors import ConflictError, NextStep, NotFoundError, UsageError
from limner.iiif.values import Rect
from limner.publish.schemas import SCORE_DECIMALS
from limner.review.label_lookup import get_primary_captioner
from limner.store.anchors import Anchor
from limner.store.line_corrections import LINE_SEPARATOR, normalize_whitespace
from limner.store.line_matching import compute_similarity
from limner.store.record_findings import list_text_reader_names
from limner.store.records import PictureRecord, ReviewStatus
from limner.store.reviewed_texts import ReviewedText, load_reviewed_texts
from limner.store.tables import pictures
from limner.text import replace_invalid_characters

# A correction identifies its text if it resembles that one this much, and every other far less.
_MIN_SIMILARITY = 0.75
_MAX_OTHER_SIMILARITY = 0.5


class ReviewedTextView(BaseModel):
    """A text on which a reviewer can decide. `box` is in canvas coordinates."""

    plugin: str
    line: int = Field(description="Its number among the plugin's texts on the picture.")
    value: str
    original: str = Field(description="What the plugin wrote.")
    score: float
    box: Rect | None
    published: bool
    review: ReviewStatus | None


@dataclass(frozen=True)
class TextSelector:
    """How a reviewer names one of the texts of a picture."""

    line: int | None = None
    replaces: str | None = None
    """The text as the reviewer saw it. With `line`, it guards against a concurrent change."""

    def __bool__(self) -> bool:
        return self.line is not None or self.replaces is not None


def list_text_views(connection: Connection, record: PictureRecord) -> list[ReviewedTextView]:
    """List the texts of `record` for staff, including rejected and unpublished ones."""
    return [
        ReviewedTextView(
            plugin=text.plugin,
            line=text.number,
            value=text.value,
            original=text.machine_value,
            score=round(text.score, SCORE_DECIMALS),
            box=text.box.to_pixels(record.area) if text.box and record.area else None,
            published=text.is_published,
            review=text.review,
        )
        for text in load_reviewed_texts(connection, record.id)
    ]


def find_edited_plugin(
    connection: Connection, picture_id: int, selector: TextSelector, edited_text: str
) -> str:
    """Return the name of the plugin whose text an edit replaces, if the edit names none.

    An edit of a picture without any text writes a caption.
    """
    texts = load_reviewed_texts(connection, picture_id)
    if any(text.is_line for text in texts):
        # A copy of a line is derived again after the line is corrected.
        reader_names = list_text_reader_names(connection)
        texts = [text for text in texts if text.is_line or text.plugin not in reader_names]
    if selector.replaces is not None and (equal := _filter_equal(texts, selector.replaces)):
        texts = equal
    if selector.line is not None:
        texts = [text for text in texts if text.is_line] or texts
    captioner = get_primary_captioner(connection)
    plugin_names = {text.plugin for text in texts}
    if len(plugin_names) <= 1:
        return next(iter(plugin_names), captioner)
    if not selector and (similar := _find_similar_text(texts, edited_text)):
        return similar.plugin
    if captioner in plugin_names:
        return captioner
    usable_names = {text.plugin for text in texts if text.is_usable}
    if len(usable_names) == 1:
        return usable_names.pop()
    uid = _get_uid(connection, picture_id)
    raise UsageError(
        f"Picture {uid} has texts of the plugins {', '.join(sorted(plugin_names))}. "
        "Name the plugin whose text is to be replaced.",
        next_step=NextStep("list_texts", uid),
    )


def resolve_text_decision(
    connection: Connection,
    plugin_name: str,
    picture_id: int,
    selector: TextSelector,
    *,
    is_accepted: bool,
    edited_text: str | None,
) -> tuple[str | None, Anchor]:
    """Return the text that a decision accepts, and its anchor.

    Without `selector`, an acceptance or a rejection covers all texts of the plugin.
    """
    if not (is_accepted or selector):
        return None, Anchor(line_count=0)
    uid = _get_uid(connection, picture_id)
    texts = load_reviewed_texts(connection, picture_id)
    texts = [text for text in texts if text.plugin == plugin_name]
    if edited_text is not None:
        edited_text = normalize_edited_text(edited_text, uid)
    if selector:
        target = _select_text(texts, selector, uid, plugin_name)
        if edited_text and selector.replaces is not None and target.review == "rejected":
            raise ConflictError(
                f"Line {target.number} of picture {uid} has been rejected. Accept it first."
            )
    elif len(texts) == 1:
        target = texts[0]
    elif edited_text and texts:
        target = _infer_edited_text(texts, edited_text, uid)
    elif edited_text:
        return edited_text, Anchor(line=1, line_count=0)
    elif texts:
        shown = [text for text in texts if text.review != "rejected"] or texts
        values = (normalize_whitespace(text.value) for text in shown)
        return LINE_SEPARATOR.join(values), Anchor(line_count=len(texts))
    else:
        raise UsageError(f"Picture {uid} has no text of {plugin_name} to accept. Edit it instead.")
    is_unique = [text.machine_value for text in texts].count(target.machine_value) == 1
    anchor = Anchor(target.box, target.number, len(texts), target.machine_value, is_unique)
    return (edited_text or target.value) if is_accepted else None, anchor


def normalize_edited_text(text: str, picture_name: str) -> str:
    """Collapse the whitespace of a reviewer's text, and check its length."""
    normalized = normalize_whitespace(replace_invalid_characters(text))
    if not normalized:
        raise UsageError(
            f"Picture {picture_name} would have no caption or line. Give a text, or reject it."
        )
    if len(normalized) > limits.MAX_CAPTION_CHARACTERS:
        raise UsageError(
            f"A text may have {limits.MAX_CAPTION_CHARACTERS:,} characters at most, "
            f"got {len(normalized):,}."
        )
    return normalized


def _get_uid(connection: Connection, picture_id: int) -> str:
    return str(connection.scalar(select(pictures.c.uid).filter_by(id=picture_id)))


def _filter_equal(texts: Sequence[ReviewedText], value: str) -> list[ReviewedText]:
    return [text for text in texts if text.value.split() == value.split()]


def _select_text(
    texts: Sequence[ReviewedText], selector: TextSelector, uid: str, plugin_name: str
) -> ReviewedText:
    next_step = NextStep("list_texts", uid)
    if selector.line is not None:
        texts = [text for text in texts if text.number == selector.line]
        if not texts:
            message = f"Picture {uid} has no line {selector.line} of {plugin_name}."
            raise NotFoundError(message, next_step=next_step)
    if selector.replaces is None:
        return texts[0]
    equal = _filter_equal(texts, selector.replaces)
    if len(equal) == 1:
        return equal[0]
    quoted = repr(selector.replaces[:200])
    if equal:
        numbers = ", ".join(str(text.number) for text in equal[:20])
        raise UsageError(f"The lines {numbers} of picture {uid} are {quoted}. Name one by `line`.")
    if selector.line is None:
        message = f"Picture {uid} has no text {quoted} of {plugin_name}."
        raise NotFoundError(message, next_step=next_step)
    raise ConflictError(
        f"Line {selector.line} of picture {uid} is now {texts[0].value[:200]!r}, not {quoted}: "
        "another review or a run has changed it. Nothing was saved.",
        next_step=next_step,
    )


def _infer_edited_text(texts: Sequence[ReviewedText], edited_text: str, uid: str) -> ReviewedText:
    if similar := _find_similar_text(texts, edited_text):
        return similar
    usable = [text for text in texts if text.is_usable]
    if len(usable) == 1:
        return usable[0]
    raise UsageError(
        f"Picture {uid} has {len(texts):,} texts of {texts[0].plugin}. "
        "Name the one to replace with `line` or `replaces`.",
        next_step=NextStep("list_texts", uid),
    )


def _find_similar_text(texts: Sequence[ReviewedText], edited_text: str) -> ReviewedText | None:
    """Return the only text that `edited_text` resembles, if there is one."""
    candidates = [
        (similarity, text)
        for text in texts
        if (similarity := compute_similarity(text.value, [edited_text])) > _MAX_OTHER_SIMILARITY
    ]
    is_unambiguous = len(candidates) == 1 and candidates[0][0] >= _MIN_SIMILARITY
    return candidates[0][1] if is_unambiguous else None
