"""Starts and finalizes jobs, and fills the Redis queues from the database.

One elected worker does this several times a second. Nothing else enqueues, so work that Redis
lost or that a crashed worker held is enqueued by the same code as new work.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from sqlalchemy import Connection

from limner.application import Application
from limner.pipeline.runners.rq_queues import (
    FETCH_QUEUE,
    READ_QUEUE,
    NotificationQueues,
    get_analysis_queue_name,
)
from limner.pipeline.stages.finalize import finalize_job
from limner.store import change_log, jobs, recipes, tasks, workers
from limner.store.jobs import Job
from limner.store.recipes import Recipe
from limner.store.workers import WorkerCapabilities

log = logging.getLogger(__name__)

_MAX_CONCURRENT_JOBS = 32
_INDEX_TIMEOUT_SECONDS = 10


class Reconciler:
    """Brings the job states and the queues into agreement with the tasks in the database."""

    def __init__(self, application: Application, queues: NotificationQueues) -> None:
        self._application = application
        self._database = application.database
        self._queues = queues
        # By job ID: the change log position that the index must reach, and the deadline for it.
        self._index_targets: dict[int, tuple[int, float]] = {}

    def reconcile_jobs(self) -> None:
        """Start queued jobs, finalize complete ones, and enqueue the missing notifications."""
        with self._database.read() as connection:
            live_workers = workers.list_live_capabilities(connection)
            running_jobs = list(jobs.iter_submitted_jobs(connection, "running"))
            target_counts = _compute_target_counts(connection, running_jobs, live_workers)
            # A job that waits for a missing worker does not count against the limit.
            active_count = sum(
                not jobs.describe_missing_workers(job, live_workers) for job in running_jobs
            )
            startable_jobs = _list_startable_jobs(
                connection, live_workers, _MAX_CONCURRENT_JOBS - active_count
            )
        for job, recipe_ids in startable_jobs:
            with self._database.write(concurrent=True) as connection:
                jobs.start_job(connection, job.id, recipe_ids)
            log.info("Job started", extra={"job": job.uid})
            target_counts[READ_QUEUE][job.uid] = 1
        for job in running_jobs:
            if job.is_work_complete:
                self._finalize_if_indexed(job)
        for queue_name, counts in target_counts.items():
            self._queues.enqueue_missing(queue_name, counts)

    def _finalize_if_indexed(self, job: Job) -> None:
        """Finalize `job` once its results are searchable, or after a timeout if search is down."""
        with self._database.read() as connection:
            if job.id not in self._index_targets:
                self._index_targets[job.id] = (
                    change_log.get_latest_position(connection),
                    time.monotonic() + _INDEX_TIMEOUT_SECONDS,
                )
            position, deadline = self._index_targets[job.id]
            is_indexed = self._application.search.backend.is_current_at(connection, position)
            job_recipes = recipes.load_recipes(connection, job.recipe_ids or ())
        if is_indexed or time.monotonic() > deadline:
            finalize_job(self._application, job, job_recipes)
            del self._index_targets[job.id]


def _compute_target_counts(
    connection: Connection, running_jobs: Iterable[Job], live_workers: Iterable[WorkerCapabilities]
) -> defaultdict[str, dict[str, int]]:
    """Return how many notifications should be queued, by queue name and job UID.

    That is one per consuming worker. The read queue gets one, because a job has one reader.
    """
    worker_counts: Counter[str] = Counter()
    for worker in live_workers:
        if FETCH_QUEUE in worker.queues:
            worker_counts[FETCH_QUEUE] += 1
        worker_counts.update(get_analysis_queue_name(name) for name in worker.recipe_ids or ())
    target_counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for job in running_jobs:
        for queue_name in _list_queues_with_work(connection, job):
            target_counts[queue_name][job.uid] = max(1, worker_counts[queue_name])
    return target_counts


def _list_queues_with_work(connection: Connection, job: Job) -> list[str]:
    queue_names = []
    if job.is_reading and not job.worker_id:
        queue_names.append(READ_QUEUE)
    if tasks.list_nonempty_queues(connection, job.id, "fetch"):
        queue_names.append(FETCH_QUEUE)
    for plugin_name in tasks.list_nonempty_queues(connection, job.id, "analyze"):
        queue_names.append(get_analysis_queue_name(plugin_name))
    return queue_names


def _list_startable_jobs(
    connection: Connection, live_workers: Collection[WorkerCapabilities], limit: int
) -> list[tuple[Job, list[int]]]:
    """Return queued jobs whose plugins all have a worker, with recipe IDs in dependency order."""
    if limit <= 0:
        return []
    recipe_ids = list(workers.get_available_recipe_ids(live_workers).values())
    available = {recipe.name: recipe for recipe in recipes.load_recipes(connection, recipe_ids)}
    startable_jobs = (
        job
        for job in jobs.iter_submitted_jobs(connection, "queued")
        if available.keys() >= set(job.request.plugins)
    )
    return [
        (job, list(dict.fromkeys(_iter_recipe_ids(job.request.plugins, available))))
        for job in islice(startable_jobs, limit)
    ]


def _iter_recipe_ids(plugin_names: Iterable[str], available: Mapping[str, Recipe]) -> Iterator[int]:
    """Yield the recipe ID of each plugin after those of its dependencies, with duplicates."""
    for name in plugin_names:
        yield from _iter_recipe_ids(available[name].inputs.upstream, available)
        yield available[name].id
