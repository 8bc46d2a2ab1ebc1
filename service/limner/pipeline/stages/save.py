"""Commits the findings of a batch and the new state of its tasks in one transaction."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from limner.pipeline.job_context import JobContext
from limner.pipeline.plan import Plan, get_image_host
from limner.pipeline.processes.step_output import StepOutput
from limner.pipeline.stages.batch import BatchItem, StepWork, TaskBatch
from limner.sdk import Region
from limner.sdk.matrices import FindingMatrix
from limner.store import change_log
from limner.store.finding_writer import FindingWriter
from limner.store.pipeline_pictures import PictureReference, find_taken_down_ids
from limner.store.tasks import (
    NEW_PROGRESS,
    QueueKey,
    Task,
    TaskProgress,
    finish_tasks,
    requeue_tasks,
)
from limner.store.text_copies import save_text_source

_MAX_CACHE_MISSES = 3
_DONE_PROGRESS = TaskProgress(worked=True)


@dataclass
class _Outcomes:
    """What the plugins did, by row of the batch."""

    completed_rows: set[int] = field(default_factory=set)
    productive_rows: set[int] = field(default_factory=set)
    """The rows with a result other than a skip."""
    region_rows: set[int] = field(default_factory=set)
    """The rows in which a plugin has detected a region."""
    skip_reasons: dict[int, str] = field(default_factory=dict)


def save_batch(context: JobContext, batch: TaskBatch) -> None:
    """Save the findings of `batch`, and finish each task or move it to its next queue."""
    cache = context.app.cache
    outcomes = _collect_outcomes(batch)
    requeued_tasks, finished_tasks = _route_tasks(batch, outcomes)
    changed_canvas_ids = {batch.items[row].task.canvas_id for row in outcomes.completed_rows}
    used_entries = {item.cache_entry for item in batch.items if item.cache_entry}
    # A corrupt download must not be reused by the next job.
    invalid_entries = {
        item.cache_entry
        for item in batch.items
        if item.cache_entry and (item.is_damaged or item.is_cache_miss)
    }
    with context.app.database.write(concurrent=True) as connection:
        change_log.lock_canvases(connection, [task.canvas_id for task in batch.tasks])
        pictures = [item.picture for item in batch.items]
        save_findings(connection, pictures, batch.work, batch.outputs)
        _save_text_sources(connection, batch)
        cache.delete_entries(connection, invalid_entries)
        cache.touch_entries(connection, used_entries)
        change_log.mark_canvases_changed(connection, changed_canvas_ids)
        requeue_tasks(connection, context.worker_id, requeued_tasks)
        finish_tasks(connection, context.job.id, context.worker_id, finished_tasks)
    cache.delete_files(invalid_entries)


def save_findings(
    connection: Connection,
    pictures: Sequence[PictureReference],
    step_work: Iterable[StepWork],
    outputs: Mapping[str, StepOutput],
) -> None:
    """Store the new findings in `outputs`, whose rows are indexes into `pictures`."""
    # A picture may have been taken down while the plugins ran.
    taken_down_ids = find_taken_down_ids(connection, [picture.id for picture in pictures])
    allowed_rows = {row for row, picture in enumerate(pictures) if picture.id not in taken_down_ids}
    writer = FindingWriter(connection)
    for work in step_work:
        output = outputs[work.step.name]
        new_rows = allowed_rows.intersection(output.completed_rows, work.fingerprints)
        for rows, findings in output.iter_merged_chunks(new_rows):
            fingerprints = [work.fingerprints[row] for row in rows]
            writer.replace_findings(
                work.step.recipe, [pictures[row] for row in rows], fingerprints, findings
            )
    writer.finish_pictures()


def _save_text_sources(connection: Connection, batch: TaskBatch) -> None:
    """Record whose lines each new result used, so that its texts are no more public than those."""
    for work in batch.work:
        if not work.step.follows_transcriber:
            continue
        ids_by_source = defaultdict(list)
        for row in batch.outputs[work.step.name].completed_rows.intersection(work.fingerprints):
            picture = batch.items[row].picture
            if source := work.step.find_text_source(picture):
                ids_by_source[source.id].append(picture.id)
        for source_id, picture_ids in ids_by_source.items():
            save_text_source(connection, work.step.recipe.plugin_id, picture_ids, source_id)


def _collect_outcomes(batch: TaskBatch) -> _Outcomes:
    outcomes = _Outcomes(productive_rows={item.row for item in batch.items if item.has_new_text})
    for work in batch.work:
        output = batch.outputs[work.step.name]
        new_rows = output.completed_rows.intersection(work.fingerprints)
        outcomes.completed_rows |= new_rows
        outcomes.productive_rows |= new_rows.difference(output.skips)
        for row in new_rows.intersection(output.skips):
            outcomes.skip_reasons.setdefault(row, str(output.skips[row].reason))
        for rows, findings in output.chunks:
            if not isinstance(findings, FindingMatrix):
                outcomes.region_rows.update(
                    row
                    for row, row_findings in zip(rows, findings, strict=True)
                    if any(isinstance(finding, Region) for finding in row_findings)
                )
    return outcomes


def _route_tasks(
    batch: TaskBatch, outcomes: _Outcomes
) -> tuple[list[tuple[Task, QueueKey]], list[Task]]:
    """Return the updated tasks: those to requeue, with their queues, and the finished ones."""
    items_by_task: dict[int, list[BatchItem]] = defaultdict(list)
    for item in batch.items:
        items_by_task[item.task.id].append(item)
    requeued_tasks = []
    finished_tasks = []
    for task in batch.tasks:
        items = items_by_task[task.id]
        progress = _merge_outcomes(task.progress, items, outcomes)
        progress, queue = _select_next_queue(batch.plan, progress, items, outcomes)
        updated_task = Task(task.id, task.canvas_id, 0, progress)
        if queue:
            requeued_tasks.append((updated_task, queue))
        else:
            finished_tasks.append(updated_task)
    return requeued_tasks, finished_tasks


def _select_next_queue(
    plan: Plan, progress: TaskProgress, items: Iterable[BatchItem], outcomes: _Outcomes
) -> tuple[TaskProgress, QueueKey | None]:
    """Return a task's updated progress and its next queue, which is None if it is finished."""
    uncached_picture = remote_step = None
    has_regions = False
    deferred_names: list[str] = []
    for item in items:
        if item.steps.deferred:
            deferred_names += (step.name for step in item.steps.deferred)
        if item.is_cache_miss:
            uncached_picture = uncached_picture or item.picture
        if item.steps.remote:
            remote_step = remote_step or item.steps.remote[0]
        if item.has_regions or item.row in outcomes.region_rows:
            has_regions = True

    if uncached_picture and not progress.unfetched:
        if progress.misses < _MAX_CACHE_MISSES:
            host = get_image_host(uncached_picture)
            return replace(progress, misses=progress.misses + 1), ("fetch", host)
        cause = (
            "Its image was missing from the cache at analysis. "
            "Check that all workers share one cache."
        )
        return replace(progress, causes=(*progress.causes, cause)), None

    if remote_step or deferred_names:
        local_names = [step.name for step in plan.local_steps if step.name not in deferred_names]
        progress = replace(progress, tried=(*progress.tried, *local_names), layout=None)
        return progress, ("analyze", remote_step.name if remote_step else deferred_names[0])

    if has_regions and not progress.on_regions:
        region_steps = [step for step in plan.steps.values() if step.recipe.inputs.on_regions]
        if region_steps:
            progress = replace(progress, on_regions=True, tried=(), layout=None, misses=0)
            return progress, ("analyze", region_steps[0].name)
    return progress, None


def _merge_outcomes(
    progress: TaskProgress, items: Sequence[BatchItem], outcomes: _Outcomes
) -> TaskProgress:
    """Add this round's successes, skip reasons and failures to `progress`."""
    has_result = progress.worked
    hidden_reason = plugin_skip_reason = None
    causes = tuple(progress.causes)
    for item in items:
        has_result = has_result or item.row in outcomes.productive_rows
        hidden_reason = hidden_reason or item.skip_reason
        if plugin_skip_reason is None:
            plugin_skip_reason = outcomes.skip_reasons.get(item.row)
        causes += item.failures
    skip_reason = hidden_reason or plugin_skip_reason
    if progress is NEW_PROGRESS and has_result and skip_reason is None and not causes:
        return _DONE_PROGRESS  # The common case, for which `replace` is too slow.
    return replace(
        progress,
        worked=has_result,
        skipped=progress.skipped if skip_reason is None else skip_reason,
        causes=tuple(dict.fromkeys(causes)),
    )
