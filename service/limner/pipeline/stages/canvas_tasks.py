"""Adds stored canvases to a job: a task for each one with stale work, a count for the rest."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection

from limner.iiif.model import Canvas
from limner.pipeline.job_context import JobContext
from limner.store import conflicts, jobs, picture_slots, tasks
from limner.store.decided_images import has_any_decision
from limner.store.result_fingerprints import find_current_canvas_ids
from limner.store.tables import pictures

TAKEN_DOWN_REASON = "it has been taken down"


def create_canvas_tasks(
    context: JobContext, connection: Connection, canvas_ids: Sequence[int], skipped_count: int = 0
) -> None:
    """Create the tasks for `canvas_ids`, and update the job's counts.

    `skipped_count` is the number of other canvases that the caller has reported as skipped.
    """
    if context.job.request.check_images:
        picture_slots.request_image_check(connection, canvas_ids)
    recipes = [step.recipe for step in context.plan.steps.values()]
    current_ids = find_current_canvas_ids(connection, canvas_ids, recipes)
    other_ids = [canvas_id for canvas_id in canvas_ids if canvas_id not in current_ids]
    pictures_by_canvas = {}
    if other_ids:
        pictures_by_canvas = context.plan.load_pictures(connection, other_ids)
    queues = {
        canvas_id: queue
        for canvas_id, canvas_pictures in pictures_by_canvas.items()
        if (queue := context.plan.get_first_queue(canvas_pictures))
    }
    tasks.add_tasks(connection, context.job.id, queues)
    empty_ids = [canvas_id for canvas_id in other_ids if not pictures_by_canvas[canvas_id]]
    skip_reasons = get_skip_reasons(connection, empty_ids)
    tasks.report_skipped_canvases(connection, context.job.id, skip_reasons)
    jobs.increment_counts(
        connection,
        context.job.id,
        pending=len(queues),
        unchanged=len(canvas_ids) - len(queues) - len(skip_reasons),
        skipped=skipped_count + len(skip_reasons),
    )


def create_new_canvas_tasks(
    context: JobContext,
    connection: Connection,
    canvas_by_id: Mapping[int, Canvas],
    skipped_count: int = 0,
) -> None:
    """Do the same as `create_canvas_tasks` for canvases that this transaction has inserted."""
    get_queue = partial(
        context.plan.get_new_image_queue, needs_identity=has_any_decision(connection)
    )
    queues = {
        canvas_id: queue
        for canvas_id, canvas in canvas_by_id.items()
        if (queue := get_queue(canvas.paintings[0].image))
    }
    tasks.add_tasks(connection, context.job.id, queues)
    jobs.increment_counts(
        connection,
        context.job.id,
        pending=len(queues),
        unchanged=len(canvas_by_id) - len(queues),
        skipped=skipped_count,
    )


def get_skip_reasons(connection: Connection, canvas_ids: Collection[int]) -> dict[int, str]:
    """Return the reason, by canvas ID, for each canvas that has a taken-down or withheld image."""
    if not canvas_ids:
        return {}
    on_canvases = pictures.c.canvas_id.in_(canvas_ids)
    taken_down = pictures.select().with_only_columns(pictures.c.canvas_id)
    taken_down = taken_down.where(on_canvases, pictures.c.forgotten, ~pictures.c.gone)
    return dict.fromkeys(connection.scalars(taken_down), TAKEN_DOWN_REASON) | {
        conflict.canvas_id: conflict.format_message()
        for conflict in conflicts.list_open_conflicts(connection, on_canvases)
    }
