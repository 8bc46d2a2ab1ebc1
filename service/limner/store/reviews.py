"""The audit log of reviews: who decided what, and when. Entries are undone, never deleted."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, select, update

from limner.errors import NextStep, NotFoundError
from limner.store import change_log, samples
from limner.store.anchors import Anchor, parse_anchor, serialize_anchor
from limner.store.database import iter_chunks, upsert_rows
from limner.store.shared_reviews import share_with_copies
from limner.store.tables import decisions, labels, pictures, plugins, reviews
from limner.store.verdicts import Verdicts, refresh_verdicts
from limner.text import replace_invalid_characters

ReviewAction = Literal["accept", "reject", "add", "replace", "edit"]
AcceptedTexts = Mapping[tuple[int, int], str]
"""The accepted texts, by picture id and label id."""
Anchors = Mapping[tuple[int, int], Anchor]
"""Which finding each decision concerns, by picture id and label id."""


@dataclass(frozen=True, slots=True)
class Review:
    """One review action, which may decide on many tags. Fields map to `reviews` columns."""

    uid: str
    reviewer: str
    action: ReviewAction
    time: float
    note: str | None = None
    undone_by: str | None = None
    undone_at: float | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """The verdict of one review on one tag of one picture."""

    review: Review
    picture_id: int
    picture_uid: str
    tag: str
    accepted: bool
    text: str | None
    anchor: Anchor | None


_COLUMNS = [reviews.c[name] for name in Review.__slots__]


def get_next_time(connection: Connection) -> float:
    """Return the current time in whole milliseconds, but later than every stored review.

    An imported review may come from a machine whose clock was ahead.
    """
    latest_time = connection.scalar(select(func.max(reviews.c.time))) or 0.0
    return round(max(time.time(), latest_time + 0.001), 3)


def save_review(
    connection: Connection,
    review: Review,
    verdicts: Verdicts,
    accepted_texts: AcceptedTexts | None = None,
    anchors: Anchors | None = None,
) -> None:
    """Store a review and its decisions. Call `propagate_decisions` in the same transaction."""
    upsert_rows(connection, reviews, ["uid"], [asdict(review)])
    review_id = connection.scalar(select(reviews.c.id).filter_by(uid=review.uid))
    rows = [
        {
            "picture_id": picture_id,
            "label_id": label_id,
            "review_id": review_id,
            "accepted": accepted,
            "text": (accepted_texts or {}).get((picture_id, label_id)),
            "anchor": serialize_anchor((anchors or {}).get((picture_id, label_id))),
        }
        for (picture_id, label_id), accepted in verdicts.items()
    ]
    upsert_rows(connection, decisions, ["picture_id", "label_id", "review_id"], rows)


def propagate_decisions(connection: Connection, decided_pairs: Collection[tuple[int, int]]) -> None:
    """Copy decisions to the copies of their pictures, then apply them with `apply_decisions`."""
    copied_pairs = share_with_copies(connection, {picture_id for picture_id, _ in decided_pairs})
    apply_decisions(connection, {*decided_pairs, *copied_pairs})


def apply_decisions(connection: Connection, decided_pairs: Collection[tuple[int, int]]) -> None:
    """Update tags, stated precisions and the change log for (picture ID, label ID) pairs."""
    for chunk in iter_chunks(sorted({picture_id for picture_id, _ in decided_pairs})):
        refresh_verdicts(connection, chunk)
        # Update `enriched_at`, so that an incremental export includes these pictures.
        enriched = update(pictures).where(
            pictures.c.id.in_(chunk), pictures.c.enriched_at.is_not(None)
        )
        statement = enriched.values(enriched_at=int(time.time())).returning(pictures.c.canvas_id)
        change_log.mark_tags_changed(connection, set(connection.scalars(statement)))
    samples.refresh_active_samples(connection, decided_pairs)


def get_review(connection: Connection, uid: str) -> Review | None:
    """Return the review `uid`, or None."""
    row = connection.execute(
        select(*_COLUMNS).filter_by(uid=replace_invalid_characters(uid))
    ).first()
    return Review(*row) if row else None


def find_review(connection: Connection, uid: str) -> Review:
    """Return the review `uid`, or raise NotFoundError."""
    if review := get_review(connection, uid):
        return review
    raise NotFoundError(f"There is no review {uid[:100]!r}.", next_step=NextStep("list_reviews"))


def find_latest_review(connection: Connection, reviewer: str) -> Review:
    """Return the latest review by `reviewer` that was not undone, or raise NotFoundError."""
    query = select(*_COLUMNS).filter_by(reviewer=reviewer, undone_at=None)
    if row := connection.execute(query.order_by(reviews.c.time.desc()).limit(1)).first():
        return Review(*row)
    raise NotFoundError(f"{reviewer} has no review to undo.")


def load_review_verdicts(connection: Connection, uid: str) -> Verdicts:
    """Load the verdicts that the review `uid` gave."""
    query = select(decisions).join(reviews).where(reviews.c.uid == uid)
    return {(row.picture_id, row.label_id): row.accepted for row in connection.execute(query)}


def iter_audit_log(
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]] = (),
    *,
    newest_first: bool = False,
    offset: int = 0,
    limit: int | None = None,
) -> Iterator[Decision]:
    """Yield the decisions that meet `conditions` in time order, including undone ones."""
    tag = plugins.c.name + ":" + func.ltrim(labels.c.slug, "_")
    query = (
        select(*_COLUMNS, *pictures.c["id", "uid"], tag, *decisions.c["accepted", "text", "anchor"])
        .select_from(decisions.join(reviews).join(pictures).join(labels).join(plugins))
        .where(*conditions)
    )
    order = [column.desc() if newest_first else column for column in (reviews.c.time, reviews.c.id)]
    query = query.order_by(*order, pictures.c.id, decisions.c.accepted).offset(offset).limit(limit)
    for row in connection.execute(query):
        values: list[Any] = [*row[len(_COLUMNS) : -1], parse_anchor(row.anchor)]
        yield Decision(Review(*row[: len(_COLUMNS)]), *values)
