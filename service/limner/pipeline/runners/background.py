"""The runner for a server without Redis: a child process that runs the submitted jobs."""

import logging
import os
import sys
import threading
from collections.abc import Collection
from functools import partial

from sqlalchemy import Connection

from limner.application import Application, open_application
from limner.child_processes.shared_memory import MAX_CONCURRENT_JOBS
from limner.errors import StorageError
from limner.logging_config import configure_service_logging
from limner.pipeline.runners.core import Runner
from limner.pipeline.runners.threaded_job import run_all_stages
from limner.pipeline.signals import install_shutdown_handlers
from limner.pipeline.worker import Worker
from limner.settings import load_settings
from limner.store import jobs
from limner.store.jobs import Job

# `__name__` is "__main__" in the child process.
log = logging.getLogger("limner.pipeline.runners.background")

_POLL_INTERVAL_SECONDS = 0.25
_STORAGE_RETRY_SECONDS = 5


def run_submitted_jobs(application: Application, shutdown_event: threading.Event) -> None:
    """Claim submitted jobs and run each in a thread, until `shutdown_event` is set."""
    threads: dict[int, threading.Thread] = {}
    with Runner(application, is_service=True, shutdown_event=shutdown_event) as runner:
        while not shutdown_event.wait(_POLL_INTERVAL_SECONDS):
            threads = {job_id: thread for job_id, thread in threads.items() if thread.is_alive()}
            if len(threads) >= MAX_CONCURRENT_JOBS:
                continue
            try:
                job = _claim_next_job(runner.worker, threads.keys())
            except StorageError as error:
                log.error("%s", error)
                shutdown_event.wait(_STORAGE_RETRY_SECONDS)
                continue
            if job:
                threads[job.id] = runner.start_thread(partial(_run_job, runner, job))


def _claim_next_job(worker: Worker, active_job_ids: Collection[int]) -> Job | None:
    """Claim and start an unowned job. Return it in its state before the claim."""
    with worker.database.read() as connection:
        job = _find_unowned_job(connection, active_job_ids)
    if job is None:
        return None
    with worker.database.write() as connection:
        if not jobs.claim_job(connection, job.id, worker.id):
            return None
        jobs.start_job(connection, job.id, None)
    return job


def _find_unowned_job(connection: Connection, active_job_ids: Collection[int]) -> Job | None:
    """Return a job to resume if there is one, or else a queued job."""
    for state in ("running", "queued"):
        for job in jobs.iter_submitted_jobs(connection, state):
            if not job.worker_id and job.id not in active_job_ids:
                return job
    return None


def _run_job(runner: Runner, job: Job) -> None:
    log.info("Job started", extra={"job": job.uid})
    with runner.supervise_job(job):
        plan, problems = runner.build_plan(job.request.plugins)
        # A resumed job has reported its plugin problems already.
        if job.state == "queued":
            with runner.worker.database.write() as connection:
                jobs.save_problems(connection, job.id, problems)
        run_all_stages(runner.worker, job, plan)


def main() -> None:
    """Run jobs until standard input closes, which happens however the server process ends."""
    configure_service_logging()
    shutdown_event = install_shutdown_handlers()

    def wait_for_server_exit() -> None:
        sys.stdin.buffer.read()
        shutdown_event.set()

    threading.Thread(target=wait_for_server_exit, daemon=True).start()
    run_submitted_jobs(open_application(load_settings()), shutdown_event)
    # Threads may be blocked in a model or a download. All finished work is committed.
    os._exit(0)


if __name__ == "__main__":
    main()
