"""The state that one worker shares between the stages of one job."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import Connection

from limner.application import Application
from limner.http.client import HttpClient, RequestCancelledError
from limner.identity.candidates import DecidedImageIndex
from limner.pipeline.batch_sizer import BatchSizer
from limner.pipeline.plan import Plan
from limner.pipeline.processes.plugin_pool import AnalysisSession
from limner.pipeline.processes.supervisor import ProcessSupervisor
from limner.store import jobs
from limner.store.jobs import Job


@dataclass(frozen=True)
class JobContext:
    """A job, with its plan and the resources that its stages use on this worker."""

    app: Application
    job: Job
    worker_id: int
    plan: Plan
    client: HttpClient
    stop_event: threading.Event
    processes: ProcessSupervisor
    session: AnalysisSession
    sizer: BatchSizer = field(default_factory=BatchSizer)
    decided_images: DecidedImageIndex = field(default_factory=DecidedImageIndex)


@contextmanager
def open_reader_transaction(
    context: JobContext, *, concurrent: bool = True
) -> Iterator[Connection]:
    """Open a write transaction for the read stage.

    Raises `RequestCancelledError` if the job was stopped or this worker no longer owns it.
    """
    with context.app.database.write(concurrent=concurrent) as connection:
        if context.stop_event.is_set():
            raise RequestCancelledError
        if not jobs.is_job_owner(connection, context.job.id, context.worker_id):
            raise RequestCancelledError
        yield connection
