"""Runs classifiers on stored vectors in large batches, without tasks or images."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, and_, func, or_, select

from limner.defaults import DEFAULT_ENCODER
from limner.pipeline.job_context import JobContext
from limner.pipeline.plan import Plan
from limner.pipeline.processes.analysis_messages import AnalysisRequest, StepRequest
from limner.pipeline.processes.step_output import StepOutput
from limner.pipeline.stages.batch import StepWork
from limner.pipeline.stages.save import save_findings
from limner.pipeline.steps import Step
from limner.sdk import Box, VectorMatrix, VocabularyClassifier
from limner.store import change_log
from limner.store.jobs import JobRequest
from limner.store.pipeline_pictures import PictureReference
from limner.store.sources import is_under_source
from limner.store.tables import canvases, pictures, results, vectors
from limner.store.visibility import (
    Audience,
    parent_pictures,
    select_visible_canvases,
    select_visible_pictures,
)

_CANVAS_BATCH_SIZE = 4000
VectorRow = Row[*tuple[Any, ...]]


@dataclass
class ScoringResult:
    """The unsaved classifier results for a batch of canvases."""

    remaining_canvas_ids: Sequence[int]
    """The canvases that need regular tasks."""
    pictures: Sequence[PictureReference] = ()
    work: Sequence[StepWork] = ()
    outputs: dict[str, StepOutput] = field(default_factory=dict)
    changed_canvas_ids: set[int] = field(default_factory=set)

    def save(self, connection: Connection) -> None:
        """Save the results, except for pictures that were taken down in the meantime."""
        save_findings(connection, self.pictures, self.work, self.outputs)
        change_log.mark_tags_changed(connection, self.changed_canvas_ids)


def list_next_canvas_ids(
    connection: Connection, request: JobRequest, after_id: int
) -> Sequence[int]:
    """Return the next batch of the request's enriched canvases, in ID order."""
    if request.canvas_ids is not None:
        return sorted(canvas_id for canvas_id in request.canvas_ids if canvas_id > after_id)[
            :_CANVAS_BATCH_SIZE
        ]
    canvas_pictures = select(pictures.c.id).filter_by(canvas_id=canvases.c.id)
    query = select_visible_canvases(Audience.STAFF, canvases.c.id).where(
        canvases.c.id > after_id,
        canvas_pictures.where(pictures.c.enriched_at.is_not(None)).exists(),
    )
    if request.sources:
        query = query.where(or_(*map(is_under_source, request.sources)))
    return connection.scalars(query.order_by(canvases.c.id).limit(_CANVAS_BATCH_SIZE)).all()


def score_vectors(
    context: JobContext, connection: Connection, canvas_ids: Sequence[int]
) -> ScoringResult:
    """Score the canvases whose vectors are all current, and list the others as remaining."""
    classifiers = _list_vector_classifiers(context.plan)
    if not classifiers:
        return ScoringResult(canvas_ids)
    encoder = context.plan.steps[DEFAULT_ENCODER]
    rows = _load_vector_rows(connection, encoder, classifiers, canvas_ids)
    remaining_ids = {
        row.canvas_id
        for row in rows
        if not row.data or _compute_fingerprint(encoder, row) != row.encoder_fingerprint
    }
    remaining_ids |= set(canvas_ids).difference(row.canvas_id for row in rows)
    rows = [row for row in rows if row.canvas_id not in remaining_ids]
    work = []
    for column_index, step in enumerate(classifiers, start=-len(classifiers)):
        fingerprints = {index: _compute_fingerprint(step, row) for index, row in enumerate(rows)}
        stale = {
            key: value for key, value in fingerprints.items() if value != rows[key][column_index]
        }
        if stale:
            work.append(StepWork(step, stale))
    if not work:
        return ScoringResult(sorted(remaining_ids))
    outputs = _run_classifiers(context, rows, work)
    if any(output.failures for output in outputs.values()):
        # Regular tasks report the failures.
        return ScoringResult(canvas_ids)
    references = [PictureReference(*row[:3]) for row in rows]
    changed_ids = {references[index].canvas_id for item in work for index in item.fingerprints}
    return ScoringResult(sorted(remaining_ids), references, work, outputs, changed_ids)


def _list_vector_classifiers(plan: Plan) -> list[Step]:
    """Return the steps other than the encoder, if all are local and need only its vectors."""
    classifiers = [step for step in plan.steps.values() if step.name != DEFAULT_ENCODER]
    reads_only_vectors = all(
        isinstance(step.plugin, VocabularyClassifier)
        and step.plugin.needs == VocabularyClassifier.needs
        and step.plugin.applies_to == "both"
        for step in classifiers
    )
    return classifiers if reads_only_vectors else []


def _load_vector_rows(
    connection: Connection, encoder: Step, classifiers: Sequence[Step], canvas_ids: Sequence[int]
) -> Sequence[VectorRow]:
    """Load each picture's vector. The last columns are the classifiers' stored fingerprints."""

    def select_image_column(name: str) -> Any:
        """Select a column of the picture that owns the image: for a region, its parent."""
        return func.coalesce(parent_pictures.c[name], pictures.c[name])

    def select_fingerprint(step: Step) -> Any:
        query = select(results.c.fingerprint).filter_by(plugin_id=step.recipe.plugin_id)
        return query.where(results.c.picture_id == pictures.c.id).scalar_subquery()

    columns = (pictures.c[name] for name in ("id", "uid", "canvas_id", "crop"))
    query = select_visible_pictures(
        Audience.STAFF,
        *columns,
        select_image_column("digest").label("digest"),
        vectors.c.data,
        select_fingerprint(encoder).label("encoder_fingerprint"),
        *map(select_fingerprint, classifiers),
    )
    is_current_vector = and_(
        vectors.c.picture_id == pictures.c.id,
        vectors.c.recipe_id == encoder.recipe.id,
        select_image_column("digest_key") == select_image_column("image_key"),
    )
    return connection.execute(
        query.outerjoin(vectors, is_current_vector).where(canvases.c.id.in_(canvas_ids))
    ).all()


def _compute_fingerprint(step: Step, row: VectorRow) -> int:
    crop = Box(*row.crop) if row.crop else None
    return step.recipe.compute_result_fingerprint(row.digest, crop, None)


def _run_classifiers(
    context: JobContext, rows: Sequence[VectorRow], work: Sequence[StepWork]
) -> dict[str, StepOutput]:
    """Return each plugin's output, by the index in `rows`."""
    values = np.frombuffer(b"".join(row.data for row in rows), "<f2").reshape(len(rows), -1)
    encoder_output = StepOutput()
    encoder_output.add_findings(range(len(rows)), VectorMatrix(values))
    request = AnalysisRequest(
        [StepRequest(item.step.name, list(item.fingerprints), item.step.upstream) for item in work],
        [(row.uid, bool(row.crop)) for row in rows],
        outputs={DEFAULT_ENCODER: encoder_output},
    )
    context.processes.plugins.run_request(request, context.session)
    return request.outputs
