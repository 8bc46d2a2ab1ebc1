"""Loads the texts of a picture as reviewers see them, rejected ones included."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from limner.capabilities import Capability
from limner.sdk import Box
from limner.store.record_findings import get_review_status
from limner.store.record_types import ReviewStatus
from limner.store.tables import TEXT_ORDER, plugins, texts
from limner.store.transcriptions import IS_CURRENT_TEXT, IS_USABLE_LINE
from limner.store.visibility import TEXT_IS_PUBLISHED


@dataclass(frozen=True, slots=True)
class ReviewedText:
    """A text on which a reviewer can decide. `box` is in fractions of the picture."""

    plugin: str
    number: int
    value: str
    machine_value: str
    score: float
    box: Box | None
    review: ReviewStatus | None
    is_published: bool
    is_usable: bool
    """Whether it is accepted, or is unreviewed and reaches its plugin's threshold."""
    is_line: bool
    """Whether it is part of the page's transcription."""


def load_reviewed_texts(connection: Connection, picture_id: int) -> list[ReviewedText]:
    """Load the texts of a picture that staff may see, by plugin and in reading order."""
    query = select(
        *texts.c["number", "value", "machine_value", "score", "box", "accepted", "edited"],
        *plugins.c["name", "capabilities"],
        TEXT_IS_PUBLISHED.label("is_published"),
        IS_USABLE_LINE.label("is_usable"),
    ).join_from(texts, plugins)
    query = query.where(
        texts.c.picture_id == picture_id, texts.c.concealed.is_(None), IS_CURRENT_TEXT
    )
    return [
        ReviewedText(
            row.name,
            row.number,
            row.value,
            row.machine_value or row.value,
            row.score,
            Box(*row.box) if row.box else None,
            "edited" if row.edited and row.accepted else get_review_status(row.accepted),
            bool(row.is_published),
            bool(row.is_usable),
            Capability.TRANSCRIPTION in row.capabilities,
        )
        for row in connection.execute(query.order_by(*TEXT_ORDER))
    ]
