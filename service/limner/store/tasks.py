"""The task queue: one task per canvas of a job, leased to one worker at a time.

A queue is identified by a stage and a name. The name is the host to fetch from in the `fetch`
stage, and the next plugin to run in the `analyze` stage.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import Literal

from sqlalchemy import Connection, bindparam, delete, func, select, update

from limner.store import jobs
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import bulk_insert_rows
from limner.store.jobs import Outcome, Problem
from limner.store.tables import canvases, manifests, tasks
from limner.store.workers import is_registered

Stage = Literal["fetch", "analyze"]
QueueKey = tuple[Stage, str]

# `+ 0` keeps SQLite from choosing the index on workers, where most rows match.
_IS_UNLEASED = (tasks.c.worker_id + 0).is_(None)


@dataclass(frozen=True, slots=True)
class TaskProgress:
    """The state that a task carries between workers. Field names are stored in `tasks.progress`."""

    on_regions: bool = False
    """The whole images are finished, and the task is now processing their regions."""
    tried: Sequence[str] = ()
    """The names of the plugins that have already run in this phase."""
    worked: bool = False
    """At least one plugin produced a new result."""
    skipped: str | None = None
    """The reason why the canvas was skipped."""
    causes: Sequence[str] = ()
    """The error messages. The task has failed if there are any."""
    unfetched: bool = False
    """The fetch stage skipped an image or failed on it."""
    failed_host: str | None = None
    misses: int = 0
    """How often the task was requeued for fetching because of an image cache miss."""
    was_deferred: bool = False
    """Its image redirects, so it has waited for the job's other downloads."""
    layout: str | None = None
    """The canvas's encoded ALTO page, passed from the fetch stage to analysis."""


NEW_PROGRESS = TaskProgress()


@dataclass(slots=True)
class Task:
    """A leased unit of work on one canvas. Not frozen, which would make it slow to create."""

    id: int
    canvas_id: int
    crash_count: int
    """How many workers have died while they held its lease."""
    progress: TaskProgress = NEW_PROGRESS

    @property
    def is_suspect(self) -> bool:
        """Whether it may kill workers. One death is no evidence: a worker holds thousands."""
        return self.crash_count > 1


def add_tasks(
    connection: Connection, job_id: int, queue_key_by_canvas: Mapping[int, QueueKey]
) -> None:
    """Add a task for each canvas ID, in its queue."""
    rows = [
        {"job_id": job_id, "canvas_id": canvas_id, "stage": stage, "queue_name": queue_name}
        for canvas_id, (stage, queue_name) in queue_key_by_canvas.items()
    ]
    bulk_insert_rows(connection, tasks, rows)


def list_nonempty_queues(connection: Connection, job_id: int, stage: Stage) -> list[str]:
    """List the names of the job's queues that have unleased tasks, with one index seek each."""
    first_queue = (
        select(tasks.c.queue_name).filter_by(job_id=job_id, stage=stage).where(_IS_UNLEASED)
    )
    first_queue = first_queue.order_by(tasks.c.queue_name).limit(1)
    queue_names = []
    queue_name = connection.scalar(first_queue)
    while queue_name is not None:
        queue_names.append(queue_name)
        queue_name = connection.scalar(first_queue.where(tasks.c.queue_name > queue_name))
    return queue_names


def lease_tasks(
    connection: Connection, job_id: int, worker_id: int, queue_key: QueueKey, limit: int
) -> list[Task]:
    """Lease up to `limit` tasks from a queue to `worker_id`, oldest first.

    A suspect task is leased alone, so that a further crash identifies it.
    """
    if not is_registered(connection, worker_id):
        return []
    stage, queue_name = queue_key
    query = (
        select(tasks.c.id, tasks.c.canvas_id, tasks.c.crash_count, tasks.c.progress)
        .where(_IS_UNLEASED)
        .filter_by(job_id=job_id, stage=stage, queue_name=queue_name)
        .order_by(tasks.c.id)
        .limit(limit)
        .with_for_update(skip_locked=True, key_share=True)
    )
    candidates = [
        Task(
            task_id, canvas_id, crash_count, TaskProgress(**progress) if progress else NEW_PROGRESS
        )
        for task_id, canvas_id, crash_count, progress in connection.execute(query).all()
    ]
    leased_tasks = list(takewhile(lambda task: not task.is_suspect, candidates)) or candidates[:1]
    if leased_tasks:
        statement = update(tasks).where(
            is_in_integers(tasks.c.id, [task.id for task in leased_tasks])
        )
        connection.execute(statement.values(worker_id=worker_id))
    return leased_tasks


def release_tasks(connection: Connection, job_id: int, worker_id: int, stage: Stage) -> None:
    """Release the worker's leases on the job's tasks in `stage`, without changing them."""
    statement = update(tasks).filter_by(worker_id=worker_id, job_id=job_id, stage=stage)
    connection.execute(statement.values(worker_id=None))


def requeue_tasks(
    connection: Connection, worker_id: int, moves: Sequence[tuple[Task, QueueKey]]
) -> None:
    """Store each task's progress, release its lease, and move it to its next queue."""
    if moves:
        statement = update(tasks).where(
            tasks.c.id == bindparam("task"), tasks.c.worker_id == worker_id
        )
        rows = [
            {
                "task": task.id,
                "stage": stage,
                "queue_name": queue_name,
                "progress": None if task.progress == NEW_PROGRESS else asdict(task.progress),
            }
            for task, (stage, queue_name) in moves
        ]
        connection.execute(statement.values(worker_id=None, crash_count=0), rows)


def finish_tasks(
    connection: Connection, job_id: int, worker_id: int, finished_tasks: Sequence[Task]
) -> None:
    """Delete tasks and add their outcomes to the job. A task whose lease was lost is ignored."""
    if not finished_tasks:
        return
    is_listed = is_in_integers(tasks.c.id, [task.id for task in finished_tasks])
    is_leased = tasks.c.worker_id + 0 == worker_id
    deleted_tasks = finished_tasks
    query = select(tasks.c.id).where(is_listed, is_leased)
    # The lock keeps the leases from expiring between the two statements.
    leased_ids = query.with_for_update().subquery()
    if connection.scalar(select(func.count()).select_from(leased_ids)) != len(finished_tasks):
        deleted_ids = set(connection.scalars(query))
        deleted_tasks = [task for task in finished_tasks if task.id in deleted_ids]
    connection.execute(delete(tasks).where(is_listed, is_leased))
    outcomes = [_get_outcome(task.progress) for task in deleted_tasks]
    progress_by_canvas = {
        task.canvas_id: task.progress
        for task, outcome in zip(deleted_tasks, outcomes, strict=True)
        if outcome in ("failed", "skipped")
    }
    if progress_by_canvas:
        jobs.save_problems(connection, job_id, _build_problems(connection, progress_by_canvas))
    jobs.increment_counts(connection, job_id, pending=-len(deleted_tasks), **Counter[str](outcomes))


def report_skipped_canvases(connection: Connection, job_id: int, causes: Mapping[int, str]) -> None:
    """Report why each of these canvas ids gets no task."""
    if causes:
        skipped = {canvas_id: TaskProgress(skipped=cause) for canvas_id, cause in causes.items()}
        jobs.save_problems(connection, job_id, _build_problems(connection, skipped))


def _get_outcome(progress: TaskProgress) -> Outcome:
    if progress.causes:
        return "failed"
    if progress.worked:
        return "done"
    return "unchanged" if progress.skipped is None else "skipped"


def _build_problems(
    connection: Connection, progress_by_canvas: Mapping[int, TaskProgress]
) -> list[Problem]:
    canvas_name = func.coalesce(canvases.c.iiif_id, canvases.c.label)
    query = select(canvases.c.id, manifests.c.location, canvas_name).join(manifests)
    rows = connection.execute(
        query.where(canvases.c.id.in_(progress_by_canvas)).order_by(canvases.c.id)
    )
    problems = []
    for canvas_id, source, canvas in rows:
        progress = progress_by_canvas[canvas_id]
        if progress.causes:
            cause = " ".join(progress.causes)
            problem = Problem(source, canvas, cause, "failed", canvas_id, progress.failed_host)
        else:
            problem = Problem(source, canvas, str(progress.skipped), "skipped")
        problems.append(problem)
    return problems


def get_queue_depths(connection: Connection) -> dict[str, int]:
    """Count waiting and leased tasks: by plugin name, and together under `fetch`."""
    query = select(tasks.c.stage, tasks.c.queue_name, func.count()).group_by(
        tasks.c.stage, tasks.c.queue_name
    )
    depths: Counter[str] = Counter()
    for stage, queue_name, task_count in connection.execute(query):
        depths[queue_name if stage == "analyze" else stage] += task_count
    return depths
