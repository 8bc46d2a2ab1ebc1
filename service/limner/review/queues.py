"""Review queues. Each lists tags or captions that have no verdict yet, most useful first."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from limner.errors import UsageError
from limner.ml.metrics import NONE_LABEL
from limner.publish.schemas import PictureView, build_picture_view
from limner.publish.urls import UrlBuilder
from limner.review.label_lookup import (
    CAPTION_SLUG,
    StoredLabel,
    find_label,
    is_caption_tag,
    list_labels,
)
from limner.review.precision import require_sample
from limner.sdk.slugs import make_slug
from limner.store import models
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.recipes import find_plugin
from limner.store.records import load_records
from limner.store.tables import examples, labels, pictures, plugins, tags, texts
from limner.store.verdicts import load_picture_verdicts
from limner.store.visibility import (
    IS_UNKNOWN_SHOP,
    TAG_IS_PUBLISHED,
    Audience,
    select_visible_pictures,
)

QueueKind = Literal["uncertain", "label", "suspect", "costly", "sample"]
# Most scores are far from their threshold, so a narrow range is queried first.
_THRESHOLD_DISTANCES = (0.002, 0.02, 0.1, 1.0)
_MIN_PROTECTED_LABEL_SCORE = 0.02
_MIN_MISCLASSIFICATION_SCORE = 0.5


class QueueItem(BaseModel):
    """A tag or caption that awaits a decision."""

    tag: str
    score: float | None
    reason: str | None
    picture: PictureView


@dataclass(frozen=True, slots=True)
class _Entry:
    picture_id: int
    tag: str
    score: float | None
    reason: str | None = None


def list_queue_items(
    connection: Connection, kind: QueueKind, subject: str, urls: UrlBuilder, offset: int, limit: int
) -> list[QueueItem]:
    """Return one page of the queue `kind`. `subject` is a plugin name or a tag."""
    end = offset + limit
    entries = list(islice(_iter_entries(connection, kind, subject, end), offset, end))
    is_listed = pictures.c.id.in_([entry.picture_id for entry in entries])
    records = {record.id: record for record in load_records(connection, Audience.STAFF, is_listed)}
    return [
        QueueItem(
            tag=entry.tag,
            score=None if entry.score is None else round(entry.score, 4),
            reason=entry.reason,
            picture=build_picture_view(records[entry.picture_id], urls, Audience.STAFF),
        )
        for entry in entries
    ]


def _iter_entries(
    connection: Connection, kind: QueueKind, subject: str, limit: int
) -> Iterator[_Entry]:
    plugin_name = make_slug(subject.partition(":")[0])
    label = subject.partition(":")[2] or CAPTION_SLUG
    if kind in ("uncertain", "label") and is_caption_tag(connection, f"{plugin_name}:{label}"):
        return _iter_captions(connection, plugin_name, limit)
    selected_label = find_label(connection, subject) if ":" in subject else None
    if kind == "suspect":
        return _iter_suspect_examples(connection, plugin_name, selected_label)
    if selected_label:
        selected_labels = [selected_label]
    elif kind in ("label", "sample"):
        raise UsageError(
            f"The queue {kind} is for one tag, got {subject[:100]!r}. Write it as PLUGIN:LABEL."
        )
    else:
        selected_labels = list_labels(connection, find_plugin(connection, plugin_name).name)
    return _TAG_QUEUES[kind](connection, selected_labels, limit)


def _iter_captions(connection: Connection, captioner: str, limit: int) -> Iterator[_Entry]:
    plugin_id = find_plugin(connection, captioner).id
    rows = connection.execute(
        select_visible_pictures(Audience.STAFF, pictures.c.id, texts.c.value)
        .join(texts, texts.c.picture_id == pictures.c.id)
        .where(texts.c.plugin_id == plugin_id, texts.c.accepted.is_(None))
        .order_by(pictures.c.id)
        .limit(limit)
    ).all()
    tag = f"{captioner}:{CAPTION_SLUG}"
    return (_Entry(picture_id, tag, None, caption) for picture_id, caption in rows)


def _select_unreviewed_tags(
    selected_labels: Sequence[StoredLabel], *columns: Any
) -> Select[*tuple[Any, ...]]:
    """Select the picture ID, tag, score and `columns`, once per picture and label.

    If a picture has several boxes with the same label, the first represents them all.
    """
    other_tags = tags.alias()
    earlier_box = select(other_tags.c.position).where(
        other_tags.c.picture_id == tags.c.picture_id,
        other_tags.c.plugin_id == tags.c.plugin_id,
        other_tags.c.position < tags.c.position,
        other_tags.c.accepted.is_(None),
        # "+ 0" stops the query planner from using the index on label_id, which is far slower here.
        other_tags.c.label_id + 0 == tags.c.label_id,
    )
    visible_picture = select_visible_pictures(Audience.STAFF, pictures.c.id).where(
        pictures.c.id == tags.c.picture_id
    )
    return (
        select(tags.c.picture_id, plugins.c.name + ":" + labels.c.slug, tags.c.score, *columns)
        .select_from(tags.join(labels).join(plugins, plugins.c.id == labels.c.plugin_id))
        .where(is_in_integers(labels.c.id, (label.id for label in selected_labels)))
        .where(tags.c.accepted.is_(None), ~IS_UNKNOWN_SHOP)
        .where(
            visible_picture.correlate(tags).exists(), tags.c.box.is_(None) | ~earlier_box.exists()
        )
    )


def _iter_uncertain_tags(
    connection: Connection, selected_labels: Sequence[StoredLabel], limit: int
) -> Iterator[_Entry]:
    """Order tags by the distance between their score and their publishing threshold."""
    policy_threshold = case(
        (labels.c.threshold > plugins.c.threshold, labels.c.threshold), else_=plugins.c.threshold
    )
    threshold: ColumnElement[float] = func.coalesce(labels.c.vouched_from, policy_threshold)
    query = _select_unreviewed_tags(selected_labels).order_by(
        func.abs(tags.c.score - threshold), tags.c.picture_id
    )
    for distance in _THRESHOLD_DISTANCES:
        is_in_range = tags.c.score.between(threshold - distance, threshold + distance)
        rows = connection.execute(query.where(is_in_range).limit(limit)).all()
        if len(rows) == limit:
            break
    return (_Entry(*row) for row in rows)


def _iter_tags_by_score(
    connection: Connection, selected_labels: Sequence[StoredLabel], limit: int
) -> Iterator[_Entry]:
    query = _select_unreviewed_tags(selected_labels).order_by(
        tags.c.score.desc(), tags.c.picture_id.desc()
    )
    return (_Entry(*row) for row in connection.execute(query.limit(limit)).all())


def _iter_costly_confusions(
    connection: Connection, selected_labels: Sequence[StoredLabel], limit: int
) -> Iterator[_Entry]:
    """List published tags on pictures that also score for a label whose `never_as` names them."""
    pairs = _list_costly_pairs(connection, selected_labels)
    if not pairs:
        raise UsageError(
            "The vocabulary names no costly confusion here. Add `never_as` to a label."
        )
    protected_tags = tags.alias()
    scored_entries = []
    for protected_label, mistaken_label in pairs:
        is_protected_tag = (protected_tags.c.picture_id == tags.c.picture_id) & (
            protected_tags.c.label_id + 0 == protected_label.id
        )
        query = (
            _select_unreviewed_tags([mistaken_label], protected_tags.c.score)
            .join(protected_tags, is_protected_tag)
            .where(
                TAG_IS_PUBLISHED,
                protected_tags.c.score >= _MIN_PROTECTED_LABEL_SCORE,
                protected_tags.c.accepted.is_not(False),
            )
            .order_by(protected_tags.c.score.desc())
            .limit(limit)
        )
        for picture_id, tag, score, protected_score in connection.execute(query):
            reason = f"It may be {protected_label} ({protected_score:.2f})."
            scored_entries.append((protected_score, _Entry(picture_id, tag, score, reason)))
    return (entry for _, entry in sorted(scored_entries, key=lambda pair: -pair[0]))


def _list_costly_pairs(
    connection: Connection, selected_labels: Sequence[StoredLabel]
) -> list[tuple[StoredLabel, StoredLabel]]:
    """List the pairs (label, entry of its `never_as`) that involve a selected label."""
    if not selected_labels:
        return []
    first_label = selected_labels[0]
    query = select(labels.c.slug, labels.c.never_as).where(
        labels.c.plugin_id == first_label.plugin_id, labels.c.never_as.is_not(None)
    )
    selected_slugs = {label.slug for label in selected_labels}
    return [
        (
            find_label(connection, f"{first_label.plugin}:{slug}"),
            find_label(connection, f"{first_label.plugin}:{other_slug}"),
        )
        for slug, never_as in connection.execute(query).all()
        for other_slug in never_as
        if slug in selected_slugs or other_slug in selected_slugs
    ]


def _iter_sampled_tags(
    connection: Connection, selected_labels: Sequence[StoredLabel], limit: int
) -> Iterator[_Entry]:
    """List the sample in its random order and without scores, which would bias the reviewer."""
    (label,) = selected_labels
    entries = [
        _Entry(member.picture_id, str(label), None)
        for member in require_sample(connection, label).members
        if member.accepted is None
    ]
    return _filter_visible_entries(connection, entries)


def _iter_suspect_examples(
    connection: Connection, model_name: str, selected_label: StoredLabel | None
) -> Iterator[_Entry]:
    """List the training examples that were misclassified while they were held out."""
    version = models.find_version(connection, model_name)
    rows = connection.execute(
        select(
            examples.c.picture_id, examples.c.positive_labels, examples.c.guess, examples.c.doubt
        )
        .where(examples.c.model_id == version.id, examples.c.doubt >= _MIN_MISCLASSIFICATION_SCORE)
        .order_by(examples.c.doubt.desc(), examples.c.picture_id)
    ).all()
    verdicts = load_picture_verdicts(connection, [row.picture_id for row in rows])
    label_ids = {label.slug: label.id for label in list_labels(connection, version.name)}
    entries = []
    for picture_id, true_slugs, predicted_slug, confidence in rows:
        involved_slugs = [*true_slugs, predicted_slug]
        if selected_label and selected_label.slug not in involved_slugs:
            continue
        if any((picture_id, label_ids.get(slug)) in verdicts for slug in involved_slugs):
            continue
        reason = (
            f"Labelled {', '.join(true_slugs) or NONE_LABEL}, "
            f"but it looks like {predicted_slug} ({confidence:.2f})."
        )
        entries.append(_Entry(picture_id, f"{version.name}:{involved_slugs[0]}", None, reason))
    return _filter_visible_entries(connection, entries)


def _filter_visible_entries(connection: Connection, entries: Sequence[_Entry]) -> Iterator[_Entry]:
    query = select_visible_pictures(Audience.STAFF, pictures.c.id)
    for chunk in iter_chunks(entries):
        is_in_chunk = pictures.c.id.in_([entry.picture_id for entry in chunk])
        visible_ids = set(connection.scalars(query.where(is_in_chunk)))
        yield from (entry for entry in chunk if entry.picture_id in visible_ids)


_TagQueue = Callable[[Connection, Sequence[StoredLabel], int], Iterator[_Entry]]
_TAG_QUEUES: dict[QueueKind, _TagQueue] = {
    "uncertain": _iter_uncertain_tags,
    "label": _iter_tags_by_score,
    "costly": _iter_costly_confusions,
    "sample": _iter_sampled_tags,
}
