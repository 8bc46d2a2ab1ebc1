"""Leases a job's tasks in batches, and overlaps their decoding, analysis and saving."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from limner.child_processes.child_process import AnalysisCancelledError
from limner.child_processes.shared_memory import MAX_BATCHES_PER_JOB
from limner.errors import PluginError
from limner.pipeline.job_context import JobContext
from limner.pipeline.stages.analyze import analyze_batch
from limner.pipeline.stages.batch import TaskBatch
from limner.pipeline.stages.decode import count_cells
from limner.pipeline.stages.load import complete_batch, identify_batch, load_batch
from limner.pipeline.stages.save import save_batch
from limner.store import jobs
from limner.store.tasks import QueueKey, Task, finish_tasks, lease_tasks, list_nonempty_queues

_MAX_CRASH_COUNT = 3
_POLL_INTERVAL_SECONDS = 0.1
_CANCEL_CHECK_INTERVAL_SECONDS = 0.5


def run_analysis_stage(context: JobContext, should_continue: Callable[[], bool]) -> None:
    """Process several batches at once, each in a thread that mostly waits for a child process.

    Returns when no task is waiting or `should_continue` returns False, after saving every batch
    that it has leased. If the job ends meanwhile, the batches are abandoned.
    """
    with ThreadPoolExecutor(MAX_BATCHES_PER_JOB, thread_name_prefix="batch") as pool:
        scheduler = _BatchScheduler(context, pool)
        try:
            while True:
                if should_continue() and scheduler.start_batch():
                    continue
                if not scheduler.wait_for_batch():
                    break
        finally:
            while scheduler.wait_for_batch():
                pass
    if scheduler.errors and not isinstance(scheduler.errors[0], AnalysisCancelledError):
        raise scheduler.errors[0]


class _BatchScheduler:
    """Keeps enough batches in progress that no device waits."""

    def __init__(self, context: JobContext, pool: ThreadPoolExecutor) -> None:
        self._context = context
        self._pool = pool
        self._futures: set[Future[None]] = set()
        self._last_identified_event: threading.Event | None = None
        self._is_exclusive = False
        self._next_cancel_check_time = time.monotonic() + _CANCEL_CHECK_INTERVAL_SECONDS
        self.errors: list[BaseException] = []

    def start_batch(self) -> bool:
        """Lease and start a batch. Return False if there is no task, or no capacity for one."""
        context = self._context
        device_count = context.processes.plugins.device_count
        max_count = min(context.sizer.count_concurrent_batches(device_count), MAX_BATCHES_PER_JOB)
        if self.errors or len(self._futures) >= (1 if self._is_exclusive else max_count):
            return False
        tasks = _lease_tasks(context, min(context.sizer.batch_size, count_cells(context.plan)))
        if not tasks:
            return False
        # A suspect task runs alone, because a crash is charged to every leased task.
        self._is_exclusive = tasks[0].is_suspect
        while self._is_exclusive and self.wait_for_batch():
            pass
        previous_event = self._last_identified_event
        self._last_identified_event = threading.Event()
        self._futures.add(
            self._pool.submit(
                _run_batch, context, tasks, previous_event, self._last_identified_event
            )
        )
        return True

    def wait_for_batch(self) -> bool:
        """Wait briefly for a batch to finish. Return False if none is in progress."""
        if not self._futures:
            return False
        finished, self._futures = wait(self._futures, _POLL_INTERVAL_SECONDS, FIRST_COMPLETED)
        self.errors += filter(None, (future.exception() for future in finished))
        if time.monotonic() > self._next_cancel_check_time:
            self._cancel_if_job_ended()
            self._next_cancel_check_time = time.monotonic() + _CANCEL_CHECK_INTERVAL_SECONDS
        return True

    def _cancel_if_job_ended(self) -> None:
        context = self._context
        try:
            with context.app.database.read() as connection:
                job = jobs.find_job(connection, context.job.uid)
        except Exception as error:
            self.errors.append(error)
        else:
            if job.has_ended:
                context.session.cancel_event.set()


def _run_batch(
    context: JobContext,
    tasks: Sequence[Task],
    previous_identified_event: threading.Event | None,
    identified_event: threading.Event,
) -> None:
    slots = context.processes.slots
    batch = TaskBatch(context.plan, tasks, slots.acquire_slot())
    try:
        try:
            load_batch(context, batch)
            # In the order of the source, so that the result does not depend on timing.
            if previous_identified_event:
                previous_identified_event.wait()
            identify_batch(context, batch)
        finally:
            identified_event.set()
        complete_batch(context, batch)
        analysis_seconds = analyze_batch(context, batch)
    finally:
        slots.release_slot(batch.slot)
    if not context.plan.can_run_without(context.session.load_errors):
        raise PluginError(" ".join(context.session.load_errors.values()))
    seconds = max(analysis_seconds, batch.decode_seconds)
    context.sizer.record_batch(len(tasks), seconds, uses_cuda=context.processes.plugins.uses_cuda)
    save_batch(context, batch)


def _lease_tasks(context: JobContext, limit: int) -> list[Task]:
    """Lease tasks that wait for a local plugin, and fail those at the crash limit."""
    database = context.app.database
    # The steps that follow a transcriber come first, so that canvases finish as the job proceeds.
    steps = sorted(context.plan.local_steps, key=lambda step: not step.follows_transcriber)
    with database.read() as connection:
        queue_names = list_nonempty_queues(connection, context.job.id, "analyze")
    for plugin_name in [step.name for step in steps if step.name in queue_names]:
        while True:
            with database.write(concurrent=True) as connection:
                queue: QueueKey = ("analyze", plugin_name)
                tasks = lease_tasks(connection, context.job.id, context.worker_id, queue, limit)
            if not tasks:
                break
            # A task at the limit is suspect, and so was leased alone.
            if tasks[0].crash_count < _MAX_CRASH_COUNT:
                return tasks
            _fail_crashing_task(context, tasks[0])
    return []


def _fail_crashing_task(context: JobContext, task: Task) -> None:
    cause = (
        f"Abandoned: {task.crash_count} workers crashed while analyzing this canvas. "
        "Check the image and the workers' memory, then retry the job."
    )
    failed_task = replace(task, progress=replace(task.progress, causes=[cause]))
    with context.app.database.write(concurrent=True) as connection:
        finish_tasks(connection, context.job.id, context.worker_id, [failed_task])
