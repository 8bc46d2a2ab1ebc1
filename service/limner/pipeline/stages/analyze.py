"""The analysis stage: has a plugin process run the stale plugins on a batch."""

from collections import defaultdict

from sqlalchemy import Connection

from limner.pipeline.job_context import JobContext
from limner.pipeline.processes.analysis_messages import AnalysisRequest, StepRequest
from limner.pipeline.processes.step_output import StepOutput
from limner.pipeline.stages.batch import BatchItem, StepSelection, StepWork, TaskBatch
from limner.pipeline.steps import Step
from limner.sdk import Skip, VectorMatrix
from limner.sdk.plugin import returns_matrices
from limner.store.findings import load_findings
from limner.store.reusable_vectors import load_reusable_vectors
from limner.store.text_inputs import load_layouts

_SUPPLIED_TEXT_SKIP = Skip("it has ALTO or a text layer, so it is not transcribed")


def analyze_batch(context: JobContext, batch: TaskBatch) -> float:
    """Run each local step where it is stale. Return the seconds that the plugins took."""
    batch.work = _list_work(batch)
    if not batch.work:
        return 0
    request = _build_request(batch, [_skip_pages_with_text(batch, work) for work in batch.work])
    with context.app.database.read() as connection:
        _load_layouts(connection, batch, request)
        _load_upstream_findings(connection, batch)
        for work in batch.work:
            if _is_image_encoder(work.step):
                _reuse_stored_vectors(connection, batch, work)
    seconds = 0.0
    if request.steps:
        seconds = context.processes.plugins.run_request(request, context.session)
    for work in batch.work:
        name = work.step.name
        for row, failure in batch.outputs.setdefault(name, StepOutput()).failures.items():
            is_load_error = failure.reason == context.session.load_errors.get(name)
            cause = failure.reason if is_load_error else f"Plugin {name} failed: {failure.reason}"
            batch.items[row].failures += (cause,)
    return seconds


def _list_work(batch: TaskBatch) -> list[StepWork]:
    items_by_selection: dict[StepSelection, list[BatchItem]] = defaultdict(list)
    for item in batch.items:
        items_by_selection[item.steps].append(item)
    work = []
    for step in batch.plan.local_steps:
        groups = [items for steps, items in items_by_selection.items() if step in steps.local]
        if items := [item for group in groups for item in group]:
            fingerprints = step.compute_fingerprints(
                [item.picture for item in items], [item.digest for item in items]
            )
            rows = [item.row for item in items]
            work.append(StepWork(step, dict(zip(rows, fingerprints, strict=True))))
    return work


def _skip_pages_with_text(batch: TaskBatch, work: StepWork) -> list[int]:
    """Give a transcriber's result for each page that has text. Return the other rows of `work`."""
    rows = sorted(work.fingerprints)
    if not work.step.is_transcriber:
        return rows
    skipped_rows = [row for row in rows if work.step in batch.items[row].steps.skipped]
    output = batch.outputs.setdefault(work.step.name, StepOutput())
    output.add_findings(skipped_rows, [[_SUPPLIED_TEXT_SKIP]] * len(skipped_rows))
    return [row for row in rows if row not in output.skips]


def _load_layouts(connection: Connection, batch: TaskBatch, request: AnalysisRequest) -> None:
    if items := [item for item in batch.items if item.steps.reads_layout]:
        layouts = load_layouts(connection, [item.picture for item in items])
        request.layouts.update(zip([item.row for item in items], layouts, strict=True))


def _load_upstream_findings(connection: Connection, batch: TaskBatch) -> None:
    """Load a step's stored findings where it will not run, but a step that depends on it will."""
    for step in batch.plan.local_steps:
        rows: set[int] = set()
        for work in batch.work:
            if step.name in work.step.upstream:
                rows.update(work.fingerprints)
        for work in batch.work:
            if work.step is step:
                rows.difference_update(work.fingerprints)
        if rows:
            ids_by_row = {row: batch.items[row].picture.id for row in sorted(rows)}
            findings = load_findings(connection, step.recipe, set(ids_by_row.values()))
            batch.outputs.setdefault(step.name, StepOutput()).add_findings(
                list(ids_by_row), [findings[picture_id] for picture_id in ids_by_row.values()]
            )


def _is_image_encoder(step: Step) -> bool:
    """Return whether equal fingerprints imply equal results, and those are costly to compute."""
    return bool(step.plugin and returns_matrices(step.plugin) and step.pixels and not step.upstream)


def _reuse_stored_vectors(connection: Connection, batch: TaskBatch, work: StepWork) -> None:
    """Take the vector of each image whose bytes have been encoded for another picture."""
    items = batch.items
    digests = {items[row].digest for row in work.fingerprints}
    vectors = load_reusable_vectors(connection, work.step.recipe, filter(None, digests))
    if rows := [row for row, key in work.fingerprints.items() if key in vectors]:
        matrix = VectorMatrix([vectors[work.fingerprints[row]] for row in rows])
        batch.outputs.setdefault(work.step.name, StepOutput()).add_findings(rows, matrix)


def _build_request(batch: TaskBatch, row_lists: list[list[int]]) -> AnalysisRequest:
    """Build the request that runs each of `batch.work` on its item of `row_lists`."""
    pictures = [(item.picture.uid, item.picture.crop is not None) for item in batch.items]
    steps = [
        StepRequest(
            work.step.name,
            rows,
            work.step.upstream,
            work.step.pixels,
            work.fingerprints if _is_image_encoder(work.step) else None,
        )
        for work, rows in zip(batch.work, row_lists, strict=True)
        if rows
    ]
    request = AnalysisRequest(steps, pictures, slot=batch.slot, outputs=batch.outputs)
    for step in steps:
        if need := step.pixels:
            blocks = request.blocks.setdefault(need, {})
            for row in step.rows:
                item = batch.items[row]
                blocks[row] = item.blocks[item.decoded_needs.index(need)]
    if batch.plan.reads_metadata:
        for item in batch.items:
            request.descriptions[item.row] = item.picture.label, item.picture.metadata
    return request
