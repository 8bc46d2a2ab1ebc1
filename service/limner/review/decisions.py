"""Records, undoes and lists reviews. A review is a set of decisions on tags or texts."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, bindparam, select

from limner import limits
from limner.errors import ForbiddenError, NotFoundError, UsageError
from limner.iiif.values import Rect
from limner.review.boxes import resolve_box_anchor
from limner.review.label_lookup import (
    StoredLabel,
    build_text_tag,
    find_label,
    get_or_create_label,
    get_primary_captioner,
    has_text_slug,
    is_caption_tag,
    is_implicit_label,
)
from limner.review.texts import (
    ReviewedTextView,
    TextSelector,
    find_edited_plugin,
    list_text_views,
    resolve_text_decision,
)
from limner.sdk.slugs import make_slug
from limner.store import reviews
from limner.store.database import iter_chunks
from limner.store.line_corrections import normalize_whitespace
from limner.store.lookup import find_pictures
from limner.store.recipes import find_plugin
from limner.store.records import load_records
from limner.store.reviews import AcceptedTexts, Anchors, Decision, Review, ReviewAction
from limner.store.tables import TEXT_LABEL, decisions, matches, pictures, tags
from limner.store.tables import reviews as reviews_table
from limner.store.tokens import User
from limner.store.verdicts import Verdicts
from limner.store.visibility import Audience, select_visible_pictures
from limner.text import replace_invalid_characters


@dataclass(frozen=True)
class ReviewRequest:
    """One action on one tag of some pictures."""

    action: ReviewAction
    tag: str | None
    """Optional for `edit`, if it is clear which plugin's text is meant."""
    pictures: Sequence[str]
    replacement: str | None = None
    """For `replace`: a tag, or a label of the same plugin."""
    note: str | None = None
    new_label: bool = False
    """Whether to create the label if it does not exist."""
    text: str | None = None
    """For `edit`: the new text."""
    line: int | None = None
    """The number of one of the plugin's texts on the picture."""
    replaces: str | None = None
    """The present value of one of those texts."""
    box: Rect | None = None
    """One of the tag's boxes on the picture, in canvas coordinates."""


class ReviewView(BaseModel):
    """Who made a review and when, and whether it was undone."""

    id: str
    reviewer: str
    action: ReviewAction
    time: datetime
    note: str | None
    undone_by: str | None
    undone_at: datetime | None


class Outcome(ReviewView):
    """A review and the number of pictures that it covers."""

    pictures: int
    replaced: str | None = Field(default=None, description="For `edit`: the plugin's own text.")


class DecisionView(BaseModel):
    """One entry of the audit trail."""

    picture: str
    tag: str
    verdict: Literal["accepted", "rejected"]
    text: str | None
    line: int | None = Field(description="The number of the text, at the time of the decision.")
    original: str | None = Field(description="What the plugin had written there.")
    review: ReviewView


def submit_review(
    connection: Connection, user: User, request: ReviewRequest, language: str
) -> Outcome:
    """Store and apply a review. It raises unless the request is valid for every picture."""
    if request.action == "replace" and not request.replacement:
        raise UsageError("The action replace requires a replacement label.")
    if request.action != "replace" and request.replacement:
        raise UsageError(f"Only the action replace takes a replacement, not {request.action}.")
    picture_ids = resolve_picture_ids(connection, request.pictures)
    # With a replacement, `new_label` applies to the replacement only.
    can_create = request.new_label and not request.replacement
    tag = _resolve_tag(connection, request, picture_ids)
    label = _resolve_label(connection, tag, language, can_create=can_create)
    accepted_texts, anchors = _resolve_text_decisions(connection, request, label, picture_ids)
    if request.action in ("accept", "replace") and label.slug != TEXT_LABEL:
        _require_tag_on_pictures(connection, label, picture_ids)
    is_accepted = request.action in ("accept", "add", "edit")
    verdicts = {(picture_id, label.id): is_accepted for picture_id in picture_ids}
    if request.replacement:
        tag = request.replacement
        if ":" not in tag:
            tag = f"{label.plugin}:{tag}"
        replacement = _resolve_label(connection, tag, language, can_create=request.new_label)
        if replacement == label:
            raise UsageError(f"{label} cannot replace itself. Accept it instead.")
        if replacement.slug == TEXT_LABEL:
            raise UsageError("A text cannot replace a tag.")
        verdicts |= {(picture_id, replacement.id): True for picture_id in picture_ids}
    if request.box:
        may_be_new = request.action == "add"
        anchor = resolve_box_anchor(
            connection, label, picture_ids, request.box, may_be_new=may_be_new
        )
        anchors = dict.fromkeys(verdicts, anchor)
    review = Review(
        secrets.token_hex(6),
        user.name,
        request.action,
        reviews.get_next_time(connection),
        normalize_note(request.note),
    )
    reviews.save_review(connection, review, verdicts, accepted_texts, anchors)
    reviews.propagate_decisions(connection, verdicts)
    outcome = _build_outcome(review, verdicts)
    if request.action == "edit" and len(anchors) == 1:
        outcome.replaced = next(iter(anchors.values())).text
    return outcome


def undo_review(connection: Connection, user: User, uid: str | None) -> Outcome:
    """Undo the review `uid`, by default the user's latest. Earlier decisions apply again."""
    if uid:
        review = reviews.find_review(connection, uid)
    else:
        review = reviews.find_latest_review(connection, user.name)
    if user.role != "administrator" and review.reviewer != user.name:
        raise ForbiddenError(f"Only {review.reviewer} or an administrator can undo this review.")
    verdicts = reviews.load_review_verdicts(connection, review.uid)
    if review.undone_at is None:
        review = replace(review, undone_by=user.name, undone_at=reviews.get_next_time(connection))
        reviews.save_review(connection, review, {})
        reviews.propagate_decisions(connection, verdicts)
    return _build_outcome(review, verdicts)


def list_decisions(
    connection: Connection,
    *,
    picture: str | None,
    tag: str | None,
    reviewer: str | None,
    offset: int = 0,
    limit: int,
) -> list[DecisionView]:
    """List the audit trail entries that match the filters, newest first."""
    conditions: list[ColumnElement[bool]] = []
    if picture:
        # Inlined, because a manifest can have more pages than a statement can have parameters.
        picture_ids = resolve_picture_ids(connection, [picture])
        conditions.append(
            decisions.c.picture_id.in_(bindparam("ids", picture_ids, literal_execute=True))
        )
    if tag:
        conditions.append(decisions.c.label_id == find_label(connection, tag).id)
    if reviewer:
        conditions.append(reviews_table.c.reviewer == replace_invalid_characters(reviewer))
    audit_log = reviews.iter_audit_log(
        connection, conditions, newest_first=True, offset=offset, limit=limit
    )
    return [build_decision_view(decision) for decision in audit_log]


def list_picture_texts(connection: Connection, picture: str) -> list[ReviewedTextView]:
    """List the texts of the one picture that the name `picture` stands for."""
    picture_ids = resolve_picture_ids(connection, [picture])
    if len(picture_ids) > 1:
        raise UsageError(f"{picture[:300]} has {len(picture_ids):,} pictures. Name one of them.")
    is_named = pictures.c.id == picture_ids[0]
    (record,) = load_records(connection, Audience.STAFF, is_named, findings="none")
    return list_text_views(connection, record)


def resolve_picture_ids(connection: Connection, names: Collection[str]) -> list[int]:
    """Return the sorted IDs of the named pictures. Every name must match one that staff can see."""
    ids_by_name = find_pictures(connection, names)
    all_ids = {picture_id for ids in ids_by_name.values() for picture_id in ids}
    if len(all_ids) > limits.MAX_DECISIONS_PER_REVIEW:
        raise UsageError(
            f"One review may cover {limits.MAX_DECISIONS_PER_REVIEW:,} pictures at most, "
            f"got {len(all_ids):,}."
        )
    query = select_visible_pictures(Audience.STAFF, pictures.c.id)
    visible_ids: set[int] = set()
    for chunk in iter_chunks(all_ids):
        visible_ids.update(connection.scalars(query.where(pictures.c.id.in_(chunk))))
    for name in names:
        if visible_ids.isdisjoint(ids_by_name.get(name, ())):
            raise NotFoundError(
                f"There is no enriched picture {name[:300]}. Take an id from a search or a queue."
            )
    if not visible_ids:
        raise UsageError("Name at least one picture.")
    return sorted(visible_ids)


def normalize_note(text: str | None) -> str | None:
    """Collapse the whitespace of a note and check its length. An empty note becomes None."""
    note = normalize_whitespace(replace_invalid_characters(text or ""))
    if len(note) > limits.MAX_NOTE_CHARACTERS:
        raise UsageError(
            f"A note may have {limits.MAX_NOTE_CHARACTERS:,} characters at most, got {len(note):,}."
        )
    return note or None


def build_decision_view(decision: Decision) -> DecisionView:
    """Convert a stored decision to its JSON form."""
    return DecisionView(
        picture=decision.picture_uid,
        tag=decision.tag,
        verdict="accepted" if decision.accepted else "rejected",
        text=decision.text,
        line=decision.anchor.line if decision.anchor else None,
        original=decision.anchor.text if decision.anchor else None,
        review=_build_review_view(decision.review),
    )


def _resolve_tag(connection: Connection, request: ReviewRequest, picture_ids: Sequence[int]) -> str:
    """Check the fields that concern texts, and return the request's tag or that of its text."""
    selector = TextSelector(request.line, request.replaces)
    if (request.action == "edit") != (request.text is not None):
        raise UsageError("Only the action edit takes a text, and it requires one.")
    if selector and len(picture_ids) > 1:
        raise UsageError(
            f"`line` and `replaces` name a text of one picture, got {len(picture_ids):,} pictures."
        )
    if request.text is None and not request.tag:
        raise UsageError(f"The action {request.action} requires a tag.")
    if request.tag and request.text is None and not selector:
        return request.tag
    if request.tag:
        if not has_text_slug(request.tag):
            raise UsageError(
                "`text`, `line` and `replaces` need the tag of a plugin's texts, such as "
                f"{get_primary_captioner(connection)}:text, got {request.tag[:200]!r}."
            )
        plugin_name = make_slug(request.tag.partition(":")[0])
        if not is_caption_tag(connection, request.tag):
            find_plugin(connection, plugin_name)
        return build_text_tag(plugin_name)
    plugin_names = {
        find_edited_plugin(connection, picture_id, selector, request.text or "")
        for picture_id in picture_ids
    }
    if len(plugin_names) > 1:
        raise UsageError(
            f"The pictures have texts of the plugins {', '.join(sorted(plugin_names))}. Name one."
        )
    return build_text_tag(plugin_names.pop())


def _resolve_label(
    connection: Connection, tag: str, language: str, *, can_create: bool
) -> StoredLabel:
    if can_create or is_implicit_label(connection, tag):
        return get_or_create_label(connection, tag, language)
    return find_label(connection, tag, is_creatable=True)


def _resolve_text_decisions(
    connection: Connection, request: ReviewRequest, label: StoredLabel, picture_ids: Sequence[int]
) -> tuple[AcceptedTexts, Anchors]:
    """Return the accepted text and the anchor for each picture, if `label` stands for texts."""
    if label.slug != TEXT_LABEL:
        return {}, {}
    if request.action in ("add", "replace"):
        raise UsageError(
            f"A text is accepted, rejected or edited; the action cannot be {request.action}."
        )
    accepted_texts = {}
    anchors = {}
    for picture_id in picture_ids:
        key = picture_id, label.id
        text, anchors[key] = resolve_text_decision(
            connection,
            label.plugin,
            picture_id,
            TextSelector(request.line, request.replaces),
            is_accepted=request.action != "reject",
            edited_text=request.text,
        )
        if text:
            accepted_texts[key] = text
    return accepted_texts, anchors


def _require_tag_on_pictures(
    connection: Connection, label: StoredLabel, picture_ids: Sequence[int]
) -> None:
    """Raise UsageError unless every picture has the tag or the match that `label` stands for."""
    if label.picture_id:
        finding = select(matches.c.score).filter_by(
            picture_id=pictures.c.id, other_id=label.picture_id
        )
    else:
        # "+ 0" makes the query planner look tags up by picture, not by label.
        finding = select(tags.c.position).where(
            tags.c.picture_id == pictures.c.id, tags.c.label_id + 0 == label.id
        )
    for chunk in iter_chunks(picture_ids):
        untagged = select(pictures.c.uid).where(pictures.c.id.in_(chunk), ~finding.exists())
        if uid := connection.scalar(untagged.limit(1)):
            raise UsageError(f"Picture {uid} does not have the tag {label}. Add the tag instead.")


def _build_review_view(review: Review) -> ReviewView:
    return ReviewView(
        id=review.uid,
        reviewer=review.reviewer,
        action=review.action,
        time=datetime.fromtimestamp(review.time, UTC),
        note=review.note,
        undone_by=review.undone_by,
        undone_at=datetime.fromtimestamp(review.undone_at, UTC) if review.undone_at else None,
    )


def _build_outcome(review: Review, verdicts: Verdicts) -> Outcome:
    picture_count = len({picture_id for picture_id, _ in verdicts})
    return Outcome(**dict(_build_review_view(review)), pictures=picture_count)
