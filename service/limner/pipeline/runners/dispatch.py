"""Runs a job locally or submits it to the cluster, depending on the settings."""

import time
from contextlib import suppress

from limner.application import Application
from limner.errors import ServiceUnavailableError
from limner.pipeline.runners.local import run_local_job
from limner.pipeline.runners.threaded_job import ProgressCallback
from limner.pipeline.signals import defer_keyboard_interrupt
from limner.store import jobs
from limner.store.jobs import Job, JobRequest

_POLL_INTERVAL_SECONDS = 0.2


def run_job_and_wait(
    application: Application, request: JobRequest, on_progress: ProgressCallback
) -> Job:
    """Return the job once it has ended. If `redis_url` is set, the workers run it."""
    if not application.settings.redis_url:
        return run_local_job(application, request, on_progress)
    with application.database.write() as connection:
        job = jobs.create_job(connection, request)
    while not job.has_ended:
        time.sleep(_POLL_INTERVAL_SECONDS)
        with defer_keyboard_interrupt(), suppress(ServiceUnavailableError):
            on_progress(job)
            with application.database.read() as connection:
                job = jobs.find_job(connection, job.uid)
    return job
