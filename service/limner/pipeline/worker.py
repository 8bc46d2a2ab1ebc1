"""Registers this process as a worker: heartbeat, leader election and job contexts."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self

from limner.application import Application
from limner.errors import LimnerError, StorageError, format_error
from limner.http.rate_limiter import RateLimiter
from limner.pipeline.job_context import JobContext
from limner.pipeline.job_requests import create_http_client
from limner.pipeline.plan import Plan
from limner.pipeline.processes.plugin_pool import AnalysisSession
from limner.pipeline.processes.supervisor import ProcessSupervisor
from limner.search.derived_data import embed_reviewed_captions
from limner.store import jobs, source_registry, workers
from limner.store.jobs import Job
from limner.store.usage import JobMeter

log = logging.getLogger(__name__)

INDEXER_ROLE = "indexer"
RETRY_INTERVAL_SECONDS = 1.0
_INDEXER_INTERVAL_SECONDS = 0.5
_HEARTBEATS_PER_TIMEOUT = 5


class Worker:
    """A context manager for a row in the `workers` table. Its leases end when it exits."""

    def __init__(self, application: Application, rate_limiter: RateLimiter | None = None) -> None:
        self.app = application
        self.database = application.database
        self.processes = ProcessSupervisor(application.settings.device)
        self.rate_limiter = rate_limiter or RateLimiter(application.settings.get_host_rate)
        self.capabilities = workers.WorkerCapabilities()
        self.exit_event = threading.Event()

    def __enter__(self) -> Self:
        with self.database.write() as connection:
            self.id = workers.register_worker(connection)
        self.send_heartbeat(remove_expired=False)
        threading.Thread(target=self._run_heartbeat_loop, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.exit_event.set()
        self.processes.close()
        with suppress(StorageError), self.database.write() as connection:
            jobs.release_jobs(connection, self.id)
            workers.unregister_worker(connection, self.id)

    def create_context(self, job: Job, plan: Plan, stop_event: threading.Event) -> JobContext:
        """Create the context for running `job` here. The caller closes its HTTP client."""
        request = job.request
        if request.stored:
            # Stored pictures may be on any private host that the operator has given as a source.
            with self.database.read() as connection:
                request = source_registry.build_trusted_request(connection)
        client = create_http_client(self.app.settings, request, self.rate_limiter, stop_event)
        session = replace(
            self.create_session(plan), get_meter=partial(JobMeter, self.database, job.id)
        )
        return JobContext(self.app, job, self.id, plan, client, stop_event, self.processes, session)

    def create_session(self, plan: Plan) -> AnalysisSession:
        """Create a session for running the local steps of `plan` in the plugin processes."""
        build_spec = self.app.registry.build_spec
        specs = {step.name: build_spec(step.plugin) for step in plan.local_steps if step.plugin}
        return AnalysisSession(specs, self.app.settings.analysis_timeout)

    def acquire_leadership(self, role: str) -> bool:
        """Become the leader for `role` if it has none. Return whether this worker leads it."""
        with self.database.read() as connection:
            leader_id = workers.get_leader_id(connection, role)
        if leader_id is not None:
            return leader_id == self.id
        with self.database.write() as connection:
            return workers.acquire_leadership(connection, role, self.id)

    def run_as_leader(
        self, role: str, action: Callable[[], object], interval_seconds: float
    ) -> None:
        """Start a thread that calls `action` periodically while this worker leads `role`.

        If `action` returns a true value, it has more work and is called again without delay.
        """
        threading.Thread(
            target=self._run_leader_loop,
            args=(role, action, interval_seconds),
            name=role,
            daemon=True,
        ).start()

    def update_search(self) -> None:
        """Update the search indexes now. A storage error in an index is only logged.

        A search server is skipped if another worker is its indexer.
        """
        search = self.app.search
        embed_reviewed_captions(self.database, search.encoders)
        try:
            if not self.app.settings.search_url or self.acquire_leadership(INDEXER_ROLE):
                while search.backend.apply_changes():
                    pass
            search.update_local_indexes()
        except StorageError as error:
            log.warning("%s", error)

    def start_search_indexer(self) -> None:
        """Keep the search server up to date in the background, if one is configured."""
        if self.app.settings.search_url:
            apply_changes = self.app.search.backend.apply_changes
            self.run_as_leader(INDEXER_ROLE, apply_changes, _INDEXER_INTERVAL_SECONDS)

    def send_heartbeat(self, *, remove_expired: bool) -> None:
        """Renew this worker's leases, and optionally remove workers whose heartbeat expired."""
        with self.database.write(concurrent=True) as connection:
            if self.exit_event.is_set():
                return
            workers.send_heartbeat(connection, self.id, self.capabilities)
            must_remove = remove_expired and workers.has_expired_workers(connection)
        if must_remove:
            with self.database.write() as connection:
                workers.remove_expired_workers(connection)
                jobs.end_abandoned_jobs(connection)

    def _run_leader_loop(
        self, role: str, action: Callable[[], object], interval_seconds: float
    ) -> None:
        standby_seconds = 2 * interval_seconds + 1
        delay_seconds = 0.0
        last_message = None
        while not self.exit_event.wait(delay_seconds):
            try:
                if self.acquire_leadership(role):
                    delay_seconds = 0 if action() else interval_seconds
                else:
                    delay_seconds = standby_seconds
                last_message = None
            except Exception as error:
                message = format_error(error)
                if message != last_message:
                    unexpected = None if isinstance(error, LimnerError) else error
                    log.error(
                        "The %s failed and will retry: %s", role, message, exc_info=unexpected
                    )
                last_message = message
                delay_seconds = RETRY_INTERVAL_SECONDS

    def _run_heartbeat_loop(self) -> None:
        last_heartbeat_time = time.monotonic()
        grace_deadline = 0.0
        while not self.exit_event.wait(workers.HEARTBEAT_TIMEOUT_SECONDS / _HEARTBEATS_PER_TIMEOUT):
            # After a database outage every heartbeat is late, so other workers get a grace period.
            grace_seconds = workers.HEARTBEAT_TIMEOUT_SECONDS / 2
            if time.monotonic() - last_heartbeat_time > grace_seconds:
                grace_deadline = time.monotonic() + grace_seconds
            with suppress(StorageError):
                self.send_heartbeat(remove_expired=time.monotonic() > grace_deadline)
                last_heartbeat_time = time.monotonic()
