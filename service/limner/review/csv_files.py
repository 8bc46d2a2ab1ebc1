"""Exports the audit trail as CSV, and imports an export or a table of decisions."""

import csv
import json
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO, get_args

from pydantic import BaseModel
from sqlalchemy import Connection

from limner.errors import NotFoundError, UsageError
from limner.publish.change_discovery import format_timestamp
from limner.publish.export import escape_formula
from limner.review.csv_rows import COLUMNS, CsvRow, parse_anchor_cell, parse_line_number, read_rows
from limner.review.decisions import normalize_note
from limner.review.label_lookup import (
    StoredLabel,
    build_text_tag,
    find_label,
    get_or_create_label,
    has_text_slug,
    is_implicit_label,
    is_match_tag,
)
from limner.review.texts import TextSelector, normalize_edited_text, resolve_text_decision
from limner.sdk.slugs import make_slug
from limner.store import reviews
from limner.store.anchors import Anchor, serialize_anchor
from limner.store.database import iter_chunks
from limner.store.lookup import find_pictures, get_portable_addresses
from limner.store.reviewers import normalize_reviewer_name
from limner.store.reviews import Decision, Review, ReviewAction
from limner.store.tables import TEXT_LABEL
from limner.text import replace_invalid_characters

_DecisionKey = tuple[int, int]
"""A picture ID and a label ID."""

_IS_ACCEPTED_BY_VERDICT = {
    **dict.fromkeys(("accepted", "accept", "added", "add", "yes"), True),
    **dict.fromkeys(("rejected", "reject", "no"), False),
}
# Without a prefix, a spreadsheet would round an ID such as 123456 or 12e456 as a number.
_REVIEW_UID_PREFIX = "r-"
_MAX_REVIEW_UID_CHARACTERS = 32
_MAX_CLOCK_SKEW_SECONDS = 24 * 3600


class Imported(BaseModel):
    """The number of decisions that an import added, already had, or skipped."""

    decisions: int
    already_here: int
    unknown_pictures: int


def write_reviews(connection: Connection, output: TextIO) -> None:
    """Write the whole audit trail to `output`, one decision per row."""
    writer = csv.writer(output)
    writer.writerow(COLUMNS)
    for chunk in iter_chunks(reviews.iter_audit_log(connection)):
        addresses = get_portable_addresses(connection, {decision.picture_id for decision in chunk})
        for decision in chunk:
            writer.writerow(_format_row(decision, addresses.get(decision.picture_id)))


def _format_row(decision: Decision, address: str | None) -> list[str]:
    review = decision.review
    anchor = decision.anchor
    cells = {
        "picture": decision.picture_uid,
        "address": address,
        "tag": decision.tag,
        "verdict": "accepted" if decision.accepted else "rejected",
        "reviewer": review.reviewer,
        "time": format_timestamp(review.time),
        "note": review.note,
        "review": _REVIEW_UID_PREFIX + review.uid,
        "action": review.action,
        "undone_by": review.undone_by,
        "undone_at": format_timestamp(review.undone_at) if review.undone_at else None,
        "text": decision.text,
        "line": str(anchor.line) if anchor and anchor.line else None,
        "anchor": json.dumps(serialize_anchor(anchor), ensure_ascii=False) if anchor else None,
    }
    return [escape_formula(cells[column] or "") for column in COLUMNS]


def read_plugin_names(path: Path) -> set[str]:
    """Return the names of the plugins whose tags occur in the table at `path`."""
    return {make_slug(row["tag"].partition(":")[0]) for row in read_rows(path).values()}


def import_reviews(
    connection: Connection, path: Path, importer: str, language: str, *, skip_unknown: bool
) -> Imported:
    """Import the decisions in the table at `path`. Importing it again changes nothing.

    An invalid row raises UsageError, so that the caller's transaction imports nothing.
    """
    rows = read_rows(path)
    names = {row[key] for row in rows.values() for key in ("picture", "address") if row[key]}
    ids_by_name = find_pictures(connection, names)
    batch = _ImportBatch(connection, importer, language)
    for line, row in rows.items():
        picture_ids = ids_by_name.get(row["picture"]) or ids_by_name.get(row["address"])
        try:
            if picture_ids:
                batch.add_row(row, picture_ids)
            elif skip_unknown:
                batch.counts.unknown_pictures += 1
            else:
                raise UsageError(
                    f"There is no picture {(row['picture'] or row['address'])[:300]!r}. "
                    "Enrich its source first, or use `skip_unknown`."
                )
        except UsageError as error:
            # The tag of a match names a second picture, which may be unknown too.
            can_skip = skip_unknown and isinstance(error, NotFoundError)
            if can_skip and is_match_tag(connection, row["tag"]):
                batch.counts.unknown_pictures += 1
                continue
            raise UsageError(f"{path.name}, line {line}: {error} Nothing was imported.") from error
    return batch.save()


class _ImportBatch:
    """Groups rows into reviews and checks them for contradictions before any is saved."""

    def __init__(self, connection: Connection, importer: str, language: str) -> None:
        self._connection = connection
        self._importer = importer
        self._language = language
        self._import_time = reviews.get_next_time(connection)
        self._labels_by_tag: dict[str, StoredLabel] = {}
        self._reviews: dict[object, Review] = {}
        # These four are keyed by review UID.
        self._stored_verdicts: dict[str, dict[_DecisionKey, bool]] = {}
        self._new_verdicts: dict[str, dict[_DecisionKey, bool]] = defaultdict(dict)
        self._texts: dict[str, dict[_DecisionKey, str]] = defaultdict(dict)
        self._anchors: dict[str, dict[_DecisionKey, Anchor]] = defaultdict(dict)
        self._verdicts_without_uid: dict[tuple[object, ...], bool] = {}
        self.counts = Imported(decisions=0, already_here=0, unknown_pictures=0)

    def add_row(self, row: CsvRow, picture_ids: Sequence[int]) -> None:
        """Record the row's verdict for each of the pictures."""
        is_accepted = _IS_ACCEPTED_BY_VERDICT.get(row["verdict"].casefold())
        if is_accepted is None:
            raise UsageError(
                f"The verdict must be accepted or rejected, not {row['verdict'][:50]!r}."
            )
        anchor = parse_anchor_cell(row["anchor"])
        label = self._resolve_label(row, anchor)
        review = self._resolve_review(row, is_accepted)
        stored_verdicts = self._stored_verdicts[review.uid]
        new_verdicts = self._new_verdicts[review.uid]
        for picture_id in picture_ids:
            key = (picture_id, label.id)
            if row["review"]:
                previous = stored_verdicts.get(key, new_verdicts.get(key, is_accepted))
            else:
                subject = key, row["time"], row["line"], anchor
                previous = self._verdicts_without_uid.setdefault(subject, is_accepted)
            if previous != is_accepted:
                raise UsageError(
                    "It contradicts an earlier row, or the review that it names. "
                    "To change a verdict, leave its review and time empty, and give it once."
                )
            # Migration 0010 has moved some edits of a caption to another plugin's text.
            is_moved = review.action == "edit" and label.slug == TEXT_LABEL and anchor is None
            if key in stored_verdicts or (is_moved and picture_id in dict(stored_verdicts.keys())):
                self.counts.already_here += 1
                continue
            text, picture_anchor = None, anchor
            if label.slug == TEXT_LABEL:
                text, picture_anchor = self._resolve_text(
                    row, label, picture_id, anchor, is_accepted
                )
            stored_details = self._texts[review.uid].get(key), self._anchors[review.uid].get(key)
            if key in new_verdicts and stored_details != (text, picture_anchor):
                raise UsageError(
                    "An earlier row of the same review has another text or line for this picture. "
                    "Give each line once, with an empty review."
                )
            new_verdicts[key] = is_accepted
            if text:
                self._texts[review.uid][key] = text
            if picture_anchor:
                self._anchors[review.uid][key] = picture_anchor

    def save(self) -> Imported:
        """Store the new and the changed reviews, and apply their decisions."""
        affected_keys: set[_DecisionKey] = set()
        for review in self._reviews.values():
            verdicts = self._new_verdicts[review.uid]
            self.counts.decisions += len(verdicts)
            if verdicts or review != reviews.get_review(self._connection, review.uid):
                details = self._texts[review.uid], self._anchors[review.uid]
                reviews.save_review(self._connection, review, verdicts, *details)
                affected_keys.update(verdicts, self._stored_verdicts[review.uid])
        reviews.propagate_decisions(self._connection, affected_keys)
        return self.counts

    def _resolve_text(
        self,
        row: CsvRow,
        label: StoredLabel,
        picture_id: int,
        anchor: Anchor | None,
        is_accepted: bool,
    ) -> tuple[str | None, Anchor | None]:
        """Return the row's accepted text and anchor. An exported row is taken as it is."""
        # An exported decision has no text if its picture was taken down.
        text = (row["text"] or None) if is_accepted else None
        if not (anchor or row["review"]):
            return resolve_text_decision(
                self._connection,
                label.plugin,
                picture_id,
                TextSelector(parse_line_number(row["line"])),
                is_accepted=is_accepted,
                edited_text=text,
            )
        if is_accepted and not row["review"]:
            text = text or (anchor and anchor.text) or " "
        if text and anchor and not anchor.line:
            return replace_invalid_characters(text), anchor
        return text and normalize_edited_text(text, row["picture"][:300]), anchor

    def _resolve_label(self, row: CsvRow, anchor: Anchor | None) -> StoredLabel:
        """Return the row's label, creating it only for an exported row, a text or a match.

        An exported tag may belong to a plugin that has not run here. Another may be a typo.
        """
        tag = row["tag"]
        if row["line"] or (anchor and anchor.line_count is not None):
            if not has_text_slug(tag):
                raise UsageError(f"A line needs a tag such as PLUGIN:text, got {tag[:200]!r}.")
            tag = build_text_tag(tag.partition(":")[0])
        if tag not in self._labels_by_tag:
            if row["review"] or is_implicit_label(self._connection, tag):
                label = get_or_create_label(self._connection, tag, self._language)
            else:
                label = find_label(self._connection, tag)
            self._labels_by_tag[tag] = label
        return self._labels_by_tag[tag]

    def _resolve_review(self, row: CsvRow, is_accepted: bool) -> Review:
        """Return the row's review. Rows without a review ID share one if their details match."""
        key: object = row["review"] or (row["reviewer"], row["time"], row["note"], is_accepted)
        # A review has one decision for each picture and tag.
        if not row["review"] and (row["line"] or row["anchor"]):
            key = key, row["line"], row["anchor"], bool(row["text"])
        if key in self._reviews:
            return self._reviews[key]
        uid = row["review"].casefold().removeprefix(_REVIEW_UID_PREFIX) or secrets.token_hex(6)
        if not (uid.isascii() and uid.isalnum() and len(uid) <= _MAX_REVIEW_UID_CHARACTERS):
            raise UsageError(f"{row['review'][:50]!r} is not the id of a review. Leave it empty.")
        review = reviews.get_review(self._connection, uid)
        if review is None:
            review = self._build_review(uid, row, is_accepted)
        if row["undone at"] and review.undone_at is None:
            review = replace(
                review,
                undone_by=normalize_reviewer_name(row["undone by"] or self._importer),
                undone_at=self._parse_time(row["undone at"]),
            )
        self._reviews[key] = review
        self._stored_verdicts[uid] = dict(reviews.load_review_verdicts(self._connection, uid))
        return review

    def _build_review(self, uid: str, row: CsvRow, is_accepted: bool) -> Review:
        default_action: ReviewAction = "accept" if is_accepted else "reject"
        if is_accepted and row["line"] and row["text"]:
            default_action = "edit"
        action = next(
            (name for name in get_args(ReviewAction) if name == row["action"].casefold()),
            default_action,
        )
        reviewer = normalize_reviewer_name(row["reviewer"] or self._importer)
        time = self._parse_time(row["time"])
        return Review(uid, reviewer, action, time, normalize_note(row["note"]))

    def _parse_time(self, text: str) -> float:
        """Convert an ISO 8601 time (UTC by default) to Unix time. An empty text means now."""
        if not text:
            return self._import_time
        try:
            parsed = datetime.fromisoformat(text)
        except ValueError as error:
            raise UsageError(f"Write the time {text[:50]!r} as 2027-01-31T14:00:00Z.") from error
        timestamp = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        if not 0 < timestamp <= self._import_time + _MAX_CLOCK_SKEW_SECONDS:
            raise UsageError(f"The time {text} is in the future, or before 1970.")
        return timestamp
