"""Publishes a label at a stated precision: draw a sample, review it, and set the threshold."""

from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, Select, and_, func, select

from limner import limits
from limner.errors import NextStep, NotFoundError, UsageError
from limner.ml.precision_threshold import CONFIDENCE, compute_min_sample_size, plan_thresholds
from limner.review.label_lookup import StoredLabel
from limner.store import models, samples
from limner.store.database import iter_chunks
from limner.store.samples import Sample
from limner.store.tables import labels, pictures, plugins, results, tags
from limner.store.visibility import TAG_IS_PUBLISHED, Audience, select_visible_pictures

SampleState = Literal["reviewing", "reviewed", "in-force", "lapsed"]


class PrecisionView(BaseModel):
    """The progress and the result of a label's sample."""

    tag: str
    state: SampleState
    precision: float
    confidence: float
    drawn_by: str
    drawn: datetime
    sample: int
    accepted: int
    rejected: int
    to_review: int
    threshold: float | None
    """The lowest threshold that passes the test, given the reviews so far."""
    vouched_for: int
    """The number of tags in the sampled population that reach the threshold."""
    published: int
    """The number of pictures on which the tag is currently published."""


def draw_sample(
    connection: Connection,
    label: StoredLabel,
    precision: float,
    size: int,
    min_score: float | None,
    author: str,
) -> PrecisionView:
    """Fix the candidate thresholds, and store a random sample of the label's unreviewed tags."""
    if not 0.5 <= precision < 1:
        raise UsageError(f"`precision` must be at least 0.5 and below 1, got {precision}.")
    if not 0 < size <= limits.MAX_SAMPLE_SIZE:
        raise UsageError(f"`size` must be between 1 and {limits.MAX_SAMPLE_SIZE:,}, got {size}.")
    best_score = func.max(tags.c.score).label("score")
    rows = connection.execute(
        _select_tags(label, tags.c.picture_id, best_score, results.c.recipe_id)
        .where(tags.c.accepted.is_(None))
        .group_by(tags.c.picture_id, results.c.recipe_id)
    ).all()
    recipe_ids = {row.recipe_id for row in rows}
    apply_plugin = NextStep("apply_plugin", label.plugin)
    if len(recipe_ids) > 1 or models.find_outdated_recipe_ids(connection, recipe_ids):
        raise UsageError(f"Some tags of {label} are from an earlier model.", next_step=apply_plugin)
    scores = np.array([row.score for row in rows])
    steps = plan_thresholds(scores, precision, size, min_score) if rows else []
    if not steps:
        raise UsageError(f"There is no unreviewed tag {label} to sample.", next_step=apply_plugin)
    lowest_threshold, _ = steps[-1]
    population = np.flatnonzero(scores >= lowest_threshold)
    min_size = compute_min_sample_size(precision)
    if size < min(min_size, len(population)):
        raise UsageError(
            f"A precision of {precision} requires at least {min_size} reviews, but `size` is "
            f"{size}. Raise it."
        )
    sampled_indices = np.random.default_rng().permutation(population)[:size]
    members = [(rows[index].picture_id, float(scores[index])) for index in sampled_indices]
    samples.save_sample(connection, label.id, recipe_ids.pop(), precision, steps, members, author)
    return get_precision_status(connection, label)


def publish_threshold(connection: Connection, label: StoredLabel) -> PrecisionView:
    """Publish the label's tags from the threshold that its fully reviewed sample supports."""
    status = get_precision_status(connection, label)
    if status.state == "lapsed":
        raise UsageError(
            f"The model has changed since the sample of {label} was drawn. Draw a new one."
        )
    if status.to_review:
        raise UsageError(
            f"{status.to_review:,} tags of the sample have no verdict.",
            next_step=NextStep("review_sample", str(label)),
        )
    policy = connection.scalar(select(plugins.c.publish).filter_by(id=label.plugin_id))
    if policy in ("reviewed", "nothing"):
        raise UsageError(
            f"The policy of {label.plugin} is {policy!r}, which publishes no tag by its score.",
            next_step=NextStep("set_vouched_policy", label.plugin),
        )
    samples.activate_sample(connection, require_sample(connection, label))
    return get_precision_status(connection, label)


def get_precision_status(connection: Connection, label: StoredLabel) -> PrecisionView:
    """Return the state of the label's sample and the threshold that it supports."""
    sample = require_sample(connection, label)
    verdicts = [member.accepted for member in sample.members]
    pending_count = _count_pending_reviews(connection, sample)
    threshold = sample.compute_threshold()
    select_published_count = _select_tags(label, func.count(tags.c.picture_id.distinct())).where(
        TAG_IS_PUBLISHED
    )
    return PrecisionView(
        tag=str(label),
        state=_get_sample_state(connection, label, sample, pending_count),
        precision=sample.precision,
        confidence=CONFIDENCE,
        drawn_by=sample.drawn_by,
        drawn=datetime.fromtimestamp(int(sample.drawn_at), UTC),
        sample=len(verdicts),
        accepted=verdicts.count(True),
        rejected=verdicts.count(False),
        to_review=pending_count,
        threshold=threshold,
        vouched_for=next((count for score, count in sample.steps if score == threshold), 0),
        published=connection.scalar(select_published_count) or 0,
    )


def require_sample(connection: Connection, label: StoredLabel) -> Sample:
    """Return the label's sample, or raise NotFoundError."""
    if sample := samples.load_sample(connection, label.id):
        return sample
    raise NotFoundError(f"{label} has no sample.", next_step=NextStep("draw_sample", str(label)))


def _count_pending_reviews(connection: Connection, sample: Sample) -> int:
    """Count the sampled tags that have no verdict and can still be reviewed.

    A tag on a picture that was taken down cannot be reviewed, and counts as incorrect.
    """
    picture_ids = [member.picture_id for member in sample.members if member.accepted is None]
    query = select_visible_pictures(Audience.STAFF, func.count(pictures.c.id))
    return sum(
        connection.scalar(query.where(pictures.c.id.in_(chunk))) or 0
        for chunk in iter_chunks(picture_ids)
    )


def _get_sample_state(
    connection: Connection, label: StoredLabel, sample: Sample, pending_count: int
) -> SampleState:
    from_other_model = _select_tags(label, tags.c.position).where(
        results.c.recipe_id != sample.recipe_id
    )
    if connection.scalar(from_other_model.limit(1)) is not None:
        return "lapsed"
    if sample.in_force:
        return "in-force"
    return "reviewing" if pending_count else "reviewed"


def _select_tags(label: StoredLabel, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select `columns` from the label's tags on pictures that staff can see."""
    visible_picture = select_visible_pictures(Audience.STAFF, pictures.c.id).where(
        pictures.c.id == tags.c.picture_id
    )
    is_result_of_tag = and_(
        results.c.picture_id == tags.c.picture_id, results.c.plugin_id == tags.c.plugin_id
    )
    tables = (
        tags.join(labels)
        .join(plugins, plugins.c.id == labels.c.plugin_id)
        .outerjoin(results, is_result_of_tag)
    )
    return (
        select(*columns)
        .select_from(tables)
        .where(labels.c.id == label.id, visible_picture.correlate(tags).exists())
    )
