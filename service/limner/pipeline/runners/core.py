"""Start-up, error recovery and shutdown, shared by all runners."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Literal, Self

from sqlalchemy import Connection

from limner.application import Application
from limner.errors import LimnerError, ServiceUnavailableError, StorageError, format_error
from limner.http.rate_limiter import RateLimiter
from limner.pipeline.job_requests import build_plan
from limner.pipeline.plan import Plan
from limner.pipeline.scheduler import SCHEDULER_INTERVAL_SECONDS, SCHEDULER_ROLE, queue_due_syncs
from limner.pipeline.worker import RETRY_INTERVAL_SECONDS, Worker
from limner.store import jobs, tasks
from limner.store.jobs import Job, JobState, Problem

log = logging.getLogger(__name__)

JobStage = Literal["read", "fetch", "analyze"]
ALL_STAGES: tuple[JobStage, ...] = ("read", "fetch", "analyze")
_SHUTDOWN_TIMEOUT_SECONDS = 120


class Runner:
    """A context manager for the life cycle of a process that runs jobs.

    A service runs submitted and scheduled jobs until `shutdown_event` is set, and resumes them
    after an outage. Otherwise the runner belongs to one command, and its job ends with it.
    """

    def __init__(
        self,
        application: Application,
        *,
        is_service: bool,
        shutdown_event: threading.Event | None = None,
        rate_limiter: RateLimiter | None = None,
    ) -> None:
        self.worker = Worker(application, rate_limiter)
        self.shutdown_event = shutdown_event or threading.Event()
        self._is_service = is_service
        self._planning_lock = threading.Lock()
        self._awaited_threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.worker)
            if self._is_service:
                self.worker.start_search_indexer()
                queue_syncs = partial(queue_due_syncs, self.worker.database)
                self.worker.run_as_leader(SCHEDULER_ROLE, queue_syncs, SCHEDULER_INTERVAL_SECONDS)
            else:
                # A command that was killed may have left tasks that pin images in the cache.
                self.worker.send_heartbeat(remove_expired=True)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._exit_stack:
            self.shutdown_event.set()
            for thread in self._awaited_threads:
                thread.join(_SHUTDOWN_TIMEOUT_SECONDS)

    def build_plan(self, plugin_names: Sequence[str]) -> tuple[Plan, list[Problem]]:
        """Validate the device, then return the plan for `plugin_names` and its problems."""
        # Checked first, so that a wrong device is a usage error and not a plugin failure.
        self.worker.processes.validate_device()
        with self._planning_lock:
            return build_plan(self.worker.app, plugin_names)

    def start_thread(
        self, target: Callable[[], None], *, join_on_shutdown: bool = False
    ) -> threading.Thread:
        """Start a daemon thread. With `join_on_shutdown`, it keeps its leases until it ends."""
        thread = threading.Thread(target=target, daemon=True)
        thread.start()
        if join_on_shutdown:
            self._awaited_threads.append(thread)
        return thread

    @contextmanager
    def supervise_job(self, job: Job, stages: Collection[JobStage] = ALL_STAGES) -> Iterator[None]:
        """Handle any error of a block that runs `stages` of `job`.

        After an outage, a service releases the leases of `stages`, so that the job resumes. Any
        other error fails the job. Ctrl-C marks a command's job as interrupted, and is re-raised.
        """
        try:
            yield
        except Exception as error:
            self._log_error(job, error)
            if self._is_service and isinstance(error, ServiceUnavailableError):
                self._release_stages(job, stages)
                return
            is_recorded = self._end_job(job, "failed", format_error(error))
            if not is_recorded and not self._is_service:
                # The job's report cannot show the error, for example because the disk is full.
                raise
        except BaseException:
            if not self._is_service:
                self._end_job(job, "interrupted")
            raise

    def _log_error(self, job: Job, error: Exception) -> None:
        """Log `error`, unless it is an expected one that a command prints in the job's report."""
        unexpected = None if isinstance(error, LimnerError) else error
        if unexpected or self._is_service:
            log.error("%s", format_error(error), exc_info=unexpected, extra={"job": job.uid})

    def _end_job(self, job: Job, state: JobState, cause: str | None = None) -> bool:
        return self._commit(lambda connection: jobs.end_job(connection, job.id, state, cause))

    def _release_stages(self, job: Job, stages: Collection[JobStage]) -> None:
        def release_leases(connection: Connection) -> None:
            for stage in stages:
                if stage != "read":
                    tasks.release_tasks(connection, job.id, self.worker.id, stage)
            # Last, because tasks must be locked before the job.
            if "read" in stages:
                jobs.release_jobs(connection, self.worker.id, job.id)

        # The delay keeps the job from being retried in a tight loop during the outage.
        if not self.worker.exit_event.wait(RETRY_INTERVAL_SECONDS):
            self._commit(release_leases)

    def _commit(self, write: Callable[[Connection], None]) -> bool:
        """Run `write` in a transaction, and return whether it was committed.

        A service retries until its worker exits. A command tries once.
        """
        while not self.worker.exit_event.is_set():
            try:
                with self.worker.database.write() as connection:
                    write(connection)
                return True
            except StorageError:
                if not self._is_service:
                    break
                self.worker.exit_event.wait(RETRY_INTERVAL_SECONDS)
        return False
