"""Stores random samples of a label's tags, and the stated precisions derived from them."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, delete, select, update

from limner.capabilities import Capability
from limner.store import change_log
from limner.store.database import insert_rows, upsert_rows
from limner.store.tables import (
    canvases,
    decisions,
    labels,
    pictures,
    plugins,
    sample_members,
    samples,
    tags,
)
from limner.store.verdicts import load_verdicts

ThresholdStep = tuple[float, int]
"""A threshold, and how many tags reached it when the sample was drawn."""


@dataclass(frozen=True, slots=True)
class SampleMember:
    """A sampled tag. `accepted` is None until it has been reviewed."""

    picture_id: int
    score: float
    accepted: bool | None


@dataclass(frozen=True, slots=True)
class Sample:
    """A label's random sample. `in_force` is true once it determines what is published."""

    label_id: int
    recipe_id: int
    precision: float
    steps: Sequence[ThresholdStep]
    drawn_by: str
    drawn_at: float
    in_force: bool
    members: Sequence[SampleMember]

    def compute_threshold(self) -> float | None:
        """Return the lowest threshold that reaches `precision`, or None.

        An unreviewed tag counts as incorrect.
        """
        from limner.ml.precision_threshold import find_lowest_threshold

        scores = np.array([member.score for member in self.members])
        is_correct = np.array([bool(member.accepted) for member in self.members])
        return find_lowest_threshold(self.steps, scores, is_correct, self.precision)


def save_sample(
    connection: Connection,
    label_id: int,
    recipe_id: int,
    precision: float,
    steps: Sequence[ThresholdStep],
    members: Sequence[tuple[int, float]],
    drawn_by: str,
) -> None:
    """Replace the label's sample. The previous threshold applies until this one is activated."""
    row = {"label_id": label_id, "recipe_id": recipe_id, "precision": precision, "steps": steps}
    audit_values = {"drawn_by": drawn_by, "drawn_at": time.time(), "in_force": False}
    upsert_rows(connection, samples, ["label_id"], [row | audit_values])
    connection.execute(delete(sample_members).filter_by(label_id=label_id))
    rows = [
        {"label_id": label_id, "picture_id": picture_id, "position": position, "score": score}
        for position, (picture_id, score) in enumerate(members)
    ]
    insert_rows(connection, sample_members, rows)


def load_sample(connection: Connection, label_id: int) -> Sample | None:
    """Load the label's sample with the current verdicts, or None if it has none."""
    row = connection.execute(select(samples).filter_by(label_id=label_id)).first()
    if not row:
        return None
    query = select(sample_members).filter_by(label_id=label_id).order_by(sample_members.c.position)
    verdicts = load_verdicts(connection, decisions.c.label_id == label_id)
    members = [
        SampleMember(member.picture_id, member.score, verdicts.get((member.picture_id, label_id)))
        for member in connection.execute(query)
    ]
    return Sample(**row._mapping, members=members)


def activate_sample(connection: Connection, sample: Sample) -> None:
    """Publish the label's tags from the threshold that `sample` supports."""
    connection.execute(update(samples).filter_by(label_id=sample.label_id).values(in_force=True))
    capabilities = connection.execute(
        select(plugins.c.capabilities).join(labels).where(labels.c.id == sample.label_id)
    ).scalar_one()
    # A sample of attributions says nothing about later books, which may be by an untaught shop.
    end_time = sample.drawn_at if Capability.PATCH_CLASSIFICATION in capabilities else None
    _save_vouched_threshold(
        connection, sample.label_id, sample.recipe_id, sample.compute_threshold(), end_time
    )


def delete_sample(connection: Connection, label_id: int) -> None:
    """Delete the label's sample, so that the plugin's ordinary threshold applies again."""
    for table in (sample_members, samples):
        connection.execute(delete(table).filter_by(label_id=label_id))
    _save_vouched_threshold(connection, label_id, None, None, None)


def refresh_active_samples(
    connection: Connection, decided_pairs: Collection[tuple[int, int]]
) -> None:
    """Recompute the thresholds of the active samples for (picture ID, label ID) pairs."""
    active_label_ids = set(connection.scalars(select(samples.c.label_id).filter_by(in_force=True)))
    for label_id in active_label_ids.intersection(label for _, label in decided_pairs):
        if sample := load_sample(connection, label_id):
            activate_sample(connection, sample)


def _save_vouched_threshold(
    connection: Connection,
    label_id: int,
    recipe_id: int | None,
    threshold: float | None,
    end_time: float | None,
) -> None:
    values = {"vouched_recipe_id": recipe_id, "vouched_from": threshold, "vouched_until": end_time}
    if not connection.scalar(select(labels.c.id).filter_by(id=label_id, **values)):
        connection.execute(update(labels).filter_by(id=label_id).values(values))
        canvas_ids = select(pictures.c.canvas_id).join(tags).where(tags.c.label_id == label_id)
        change_log.mark_canvases_changed_where(connection, canvases.c.id.in_(canvas_ids))
