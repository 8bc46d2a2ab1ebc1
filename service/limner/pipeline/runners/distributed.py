"""The runner for a cluster: runs the stages of jobs in time slices, on notifications from RQ."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.errors import LimnerError, PluginError, format_error
from limner.http.client import RequestCancelledError
from limner.pipeline.job_context import JobContext
from limner.pipeline.plan import Plan
from limner.pipeline.processes.analysis_messages import AnalysisRequest, StepRequest
from limner.pipeline.runners.core import JobStage, Runner
from limner.pipeline.runners.reconciler import Reconciler
from limner.pipeline.runners.rq_queues import (
    ANALYZE_QUEUE,
    FETCH_QUEUE,
    READ_QUEUE,
    NotificationQueues,
    SharedRateLimiter,
    connect_redis,
    get_analysis_queue_name,
)
from limner.pipeline.stages.analysis_loop import run_analysis_stage
from limner.pipeline.stages.fetch_loop import run_fetch_stage
from limner.pipeline.stages.read import read_sources
from limner.pipeline.steps import Step
from limner.pipeline.worker import RETRY_INTERVAL_SECONDS
from limner.store import change_log, jobs, recipes
from limner.store.jobs import Job
from limner.store.workers import WorkerCapabilities

log = logging.getLogger(__name__)

TIME_SLICE_SECONDS = 5
"""How long a thread fetches or analyzes for one job before it takes the next notification."""
_THREAD_COUNTS: dict[JobStage, int] = {"read": 4, "fetch": 4, "analyze": 1}
_MAX_CACHED_CONTEXTS = 64
_RECONCILE_INTERVAL_SECONDS = 0.2
_MONITOR_INTERVAL_SECONDS = 1


def run_distributed_worker(
    application: Application,
    queue_kinds: Collection[str],
    plugin_names: Sequence[str],
    shutdown_event: threading.Event,
    report_liveness: Callable[[], None],
) -> None:
    """Consume notifications until `shutdown_event` is set.

    `queue_kinds` holds "fetch", "analyze" or both. A worker that fetches also reads sources.
    """
    settings = application.settings
    redis = connect_redis(str(settings.redis_url))
    with application.database.read() as connection:
        queues = NotificationQueues(redis, change_log.get_store_id(connection))
    runner = Runner(
        application,
        is_service=True,
        shutdown_event=shutdown_event,
        rate_limiter=SharedRateLimiter(settings.get_host_rate, redis),
    )
    dispatcher = _NotificationDispatcher(runner, queues, queue_kinds, plugin_names)
    # Before the worker registers, so that its first heartbeat lists its plugins.
    dispatcher.refresh_plugins()
    with runner:
        reconciler = Reconciler(application, queues)
        runner.worker.run_as_leader(
            "reconciler", reconciler.reconcile_jobs, _RECONCILE_INTERVAL_SECONDS
        )
        threads = dispatcher.start_consumers()
        log.info(
            "Worker ready", extra={"queues": sorted(queue_kinds), "plugins": list(dispatcher.steps)}
        )
        while all(thread.is_alive() for thread in threads):
            report_liveness()
            if shutdown_event.wait(_MONITOR_INTERVAL_SECONDS):
                break
            try:
                if dispatcher.refresh_plugins():
                    runner.worker.send_heartbeat(remove_expired=False)
            except LimnerError as error:
                log.error("%s", error)
    log.info("Worker stopped")


class _NotificationDispatcher:
    """Takes notifications from the queues and runs the matching stage of each job."""

    def __init__(
        self,
        runner: Runner,
        queues: NotificationQueues,
        queue_kinds: Collection[str],
        plugin_names: Sequence[str],
    ) -> None:
        self._runner = runner
        self._worker = runner.worker
        self._queues = queues
        self._queue_kinds = queue_kinds
        self._plugin_names = plugin_names
        self._active_model_ids: Mapping[str, int] | None = None
        self._contexts: OrderedDict[str, JobContext] = OrderedDict()
        self._running_stages: set[tuple[JobStage, str]] = set()
        self._lock = threading.Lock()
        self.steps: dict[str, Step] = {}
        self._worker.capabilities = WorkerCapabilities(queue_kinds, {})

    def refresh_plugins(self) -> bool:
        """Load the plugins at first, and after a training or rollback. Return whether it did."""
        if ANALYZE_QUEUE not in self._queue_kinds:
            return False
        registry = self._worker.app.registry
        active_model_ids = registry.get_active_model_ids()
        if active_model_ids == self._active_model_ids:
            return False
        # Before any plugin is created, so that a wrong device is not reported as its failure.
        self._worker.processes.validate_device()
        plugin_names = list(self._plugin_names)
        # Trained classifiers read the encoder's vectors, so they run on the encoder's workers.
        if DEFAULT_ENCODER in registry.select_plugins(plugin_names).plugins:
            plugin_names.extend(active_model_ids)
        steps = _load_plugins(self._runner, plugin_names)
        with self._lock:
            self.steps = steps
            self._active_model_ids = active_model_ids
            self._contexts.clear()
        recipe_ids = {name: step.recipe.id for name, step in steps.items()}
        self._worker.capabilities = WorkerCapabilities(self._queue_kinds, recipe_ids)
        return True

    def start_consumers(self) -> list[threading.Thread]:
        """Start the consumer threads of every stage that this worker runs."""
        stages: list[JobStage] = []
        if ANALYZE_QUEUE in self._queue_kinds:
            stages.append("analyze")
        if FETCH_QUEUE in self._queue_kinds:
            stages += ["read", "fetch"]
        # A download is cheap to repeat, so shutdown waits only for analysis.
        return [
            self._runner.start_thread(
                partial(self._consume_notifications, stage), join_on_shutdown=stage == "analyze"
            )
            for stage in stages
            for _ in range(_THREAD_COUNTS[stage])
        ]

    def _consume_notifications(self, stage: JobStage) -> None:
        shutdown_event = self._runner.shutdown_event
        last_queue_name = None
        while not shutdown_event.is_set():
            try:
                queue_names = _rotate_after(self._list_queue_names(stage), last_queue_name)
                if notification := self._queues.dequeue_notification(queue_names):
                    last_queue_name, job_uid = notification
                    self._handle_notification(stage, job_uid)
            except Exception as error:
                unexpected = None if isinstance(error, LimnerError) else error
                log.error("%s", format_error(error), exc_info=unexpected)
                shutdown_event.wait(RETRY_INTERVAL_SECONDS)

    def _list_queue_names(self, stage: JobStage) -> list[str]:
        if stage == "analyze":
            return [get_analysis_queue_name(name) for name in self.steps]
        return [READ_QUEUE if stage == "read" else FETCH_QUEUE]

    def _handle_notification(self, stage: JobStage, job_uid: str) -> None:
        # Only one thread runs a stage of a job, so that recovery can release all of its leases.
        with self._lock:
            if (stage, job_uid) in self._running_stages:
                return
            self._running_stages.add((stage, job_uid))
        try:
            with self._worker.database.read() as connection:
                job = jobs.find_job(connection, job_uid)
            if job.state == "running":
                with self._runner.supervise_job(job, [stage]), suppress(RequestCancelledError):
                    self._run_stage(stage, job)
        except LimnerError as error:
            log.error("%s", error, extra={"job": job_uid})
        finally:
            self._running_stages.discard((stage, job_uid))

    def _run_stage(self, stage: JobStage, job: Job) -> None:
        """Fetch or analyze for one time slice, or read the job's sources to their end."""
        deadline = time.monotonic() + TIME_SLICE_SECONDS

        def should_continue() -> bool:
            return time.monotonic() < deadline and not self._runner.shutdown_event.is_set()

        context = self._get_context(job)
        if stage == "analyze":
            run_analysis_stage(context, should_continue)
        elif stage == "fetch":
            run_fetch_stage(context, should_continue)
        elif self._claim_read_stage(job):
            read_sources(context)

    def _claim_read_stage(self, job: Job) -> bool:
        with self._worker.database.write() as connection:
            return job.is_reading and jobs.claim_job(connection, job.id, self._worker.id)

    def _get_context(self, job: Job) -> JobContext:
        """Return the job's context from an LRU cache, to reuse connections and host state."""
        with self._lock:
            if job.uid not in self._contexts:
                self._contexts[job.uid] = self._worker.create_context(
                    job, self._build_job_plan(job), self._runner.shutdown_event
                )
                if len(self._contexts) > _MAX_CACHED_CONTEXTS:
                    self._contexts.popitem(last=False)
            self._contexts.move_to_end(job.uid)
            return self._contexts[job.uid]

    def _build_job_plan(self, job: Job) -> Plan:
        """Plan with this worker's version of each plugin, so a job survives a rolling upgrade."""
        with self._worker.database.read() as connection:
            job_recipes = recipes.load_recipes(connection, job.recipe_ids or ())
        required_names = {recipe.name for recipe in job_recipes}
        for step in reversed(self.steps.values()):
            if step.name in required_names:
                required_names.update(step.upstream)
        local_steps = [step for step in self.steps.values() if step.name in required_names]
        remote_steps = [Step(recipe) for recipe in job_recipes if recipe.name not in self.steps]
        return Plan(local_steps + remote_steps)


def _load_plugins(runner: Runner, plugin_names: Sequence[str]) -> dict[str, Step]:
    """Return the steps that load. Only these are advertised, so a broken plugin gets no tasks."""
    plan, problems = runner.build_plan(plugin_names)
    causes = [problem.cause for problem in problems if problem.outcome == "failed"]
    loaded_steps: dict[str, Step] = {}
    session = runner.worker.create_session(plan)
    for step in plan.local_steps:
        if any(name not in loaded_steps for name in step.upstream):
            continue
        request = AnalysisRequest([StepRequest(step.name, rows=())], must_load=True)
        runner.worker.processes.plugins.run_request(request, session)
        if load_error := session.load_errors.get(step.name):
            causes.append(load_error)
        else:
            loaded_steps[step.name] = step
    if not loaded_steps:
        raise PluginError("\n".join(causes))
    for cause in causes:
        log.error("%s", cause)
    return loaded_steps


def _rotate_after(queue_names: list[str], last_name: str | None) -> list[str]:
    """Rotate `last_name` to the end, so that a busy queue cannot starve the others."""
    if last_name is None or last_name not in queue_names:
        return queue_names
    start = queue_names.index(last_name) + 1
    return queue_names[start:] + queue_names[:start]
