"""Runs all stages of one job as threads of this process."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from limner.http.client import RequestCancelledError
from limner.pipeline.plan import Plan
from limner.pipeline.signals import defer_keyboard_interrupt
from limner.pipeline.stages.analysis_loop import run_analysis_stage
from limner.pipeline.stages.fetch_loop import run_fetch_stage
from limner.pipeline.stages.finalize import finalize_job
from limner.pipeline.stages.read import read_sources
from limner.pipeline.worker import Worker
from limner.store import jobs
from limner.store.jobs import Job

ProgressCallback = Callable[[Job], None]
_POLL_INTERVAL_SECONDS = 0.05
_IDLE_POLL_INTERVAL_SECONDS = 0.5


def run_all_stages(
    worker: Worker, job: Job, plan: Plan, on_progress: ProgressCallback = lambda _: None
) -> None:
    """Read, fetch and analyze concurrently, then finalize `job`.

    The first error stops all stages and is raised.
    """
    stop_event = threading.Event()
    errors: list[Exception] = []
    context = worker.create_context(job, plan, stop_event)

    def should_continue() -> bool:
        return not stop_event.is_set()

    def iter_polls() -> Iterator[None]:
        """Yield soon after each write of this process, and at long intervals otherwise."""
        poll_time = -_IDLE_POLL_INTERVAL_SECONDS
        while not stop_event.is_set():
            now = time.monotonic()
            is_due = now > poll_time + _IDLE_POLL_INTERVAL_SECONDS
            if is_due or worker.database.last_write_time >= poll_time:
                poll_time = now
                yield
            stop_event.wait(_POLL_INTERVAL_SECONDS)

    def run_stage_loop(stage: Callable[[], None], repeat: bool) -> None:
        try:
            for _ in iter_polls() if repeat else [None]:
                stage()
        except RequestCancelledError:
            pass
        except Exception as error:
            errors.append(error)
            stop_event.set()

    def start_stage(stage: Callable[[], None], *, repeat: bool) -> None:
        threading.Thread(target=run_stage_loop, args=(stage, repeat), daemon=True).start()

    def wait_for_completion(raise_if_interrupted: Callable[[], None]) -> Job:
        """Poll until the job has no work left, or this worker no longer owns it."""
        for _ in iter_polls():
            raise_if_interrupted()
            with worker.database.read() as connection:
                current_job = jobs.find_job(connection, job.uid)
            on_progress(current_job)
            if current_job.worker_id != worker.id or current_job.is_work_complete:
                return current_job
        raise_if_interrupted()
        raise errors[0]

    try:
        with defer_keyboard_interrupt() as raise_if_interrupted:
            if job.is_reading:
                start_stage(partial(read_sources, context), repeat=False)
            start_stage(partial(run_fetch_stage, context, should_continue), repeat=True)
            start_stage(partial(run_analysis_stage, context, should_continue), repeat=True)
            final_job = wait_for_completion(raise_if_interrupted)
        if final_job.worker_id == worker.id:
            finalize_job(worker.app, final_job, [step.recipe for step in plan.steps.values()])
    finally:
        stop_event.set()
        context.session.cancel_event.set()
        context.client.close()
