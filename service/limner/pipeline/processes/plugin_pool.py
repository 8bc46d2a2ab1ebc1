"""Runs requests in the plugin processes, one for each device, and recovers from their crashes."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from limner.child_processes.child_process import (
    IDLE_TIMEOUT_SECONDS,
    AnalysisCancelledError,
    ChildExitError,
    ChildProcess,
)
from limner.child_processes.shared_memory import SharedMemory
from limner.errors import LimnerError, PluginError
from limner.pipeline.embedding_progress import EmbeddingProgressLog
from limner.pipeline.processes.analysis_messages import (
    AnalysisJob,
    AnalysisRequest,
    CallStarted,
    FindingsReported,
    LoadFinished,
    LoadProgress,
    QueryReply,
    RequestFinished,
    SpecQuery,
    UsageQuery,
)
from limner.pipeline.processes.step_output import StepOutput
from limner.registry import PluginSpec
from limner.sdk import Fail, Meter

log = logging.getLogger(__name__)

_MAX_UNEXPLAINED_EXITS = 3
# A call's vectors fit, so the process need not wait for the coordinator to read them.
_PIPE_BYTES = 2**20


@dataclass(frozen=True)
class AnalysisSession:
    """What the requests of one job share."""

    specs: Mapping[str, PluginSpec]
    timeout_seconds: float
    get_meter: Callable[[str], Meter] = lambda _: Meter()
    cancel_event: threading.Event = field(default_factory=threading.Event)
    load_errors: dict[str, str] = field(default_factory=dict)
    """The error of each plugin that failed to load, by name. The job does not retry these."""
    batch_size_limits: dict[str, int] = field(default_factory=dict)
    """By plugin name, after a batch crashed or timed out and none of its pictures did alone."""


@dataclass
class _DeviceQueue:
    """The process of one device, and the requests that were sent to it."""

    device: str
    process: ChildProcess | None = None
    request_count: int = 0
    send_lock: threading.Lock = field(default_factory=threading.Lock)
    last_finished_event: threading.Event | None = None


class PluginPool:
    """The plugin processes of a worker. Each starts when it is first needed."""

    def __init__(self, device: str, memory: SharedMemory) -> None:
        self._memory = memory
        # The first process reports the other devices, so that this one need not import torch.
        self._queues = [_DeviceQueue(device)]
        self._lock = threading.Lock()
        self._is_closed = False
        self.uses_cuda = False
        """It is False until the first request has finished."""

    @property
    def device_count(self) -> int:
        """The number of devices in use. It is 1 until the first request has finished."""
        return len(self._queues)

    def start_process(self) -> None:
        """Start the first process now, so that it imports torch while the first batch loads."""
        self._get_process(self._queues[0])

    def run_request(self, request: AnalysisRequest, session: AnalysisSession) -> float:
        """Add the steps' findings to `request.outputs`, and return the seconds spent in plugins.

        A call that crashes or times out is repeated for each of its pictures, and then fails only
        the picture that causes it.
        """
        exit_count = 0
        failed_calls: list[CallStarted] = []
        while True:
            conversation = _Conversation(request, session)
            try:
                with self._send_request(request, session) as process:
                    if process.has_exited:  # During the request before this one.
                        continue
                    finished = conversation.receive_events(process)
                break
            except ChildExitError as error:
                if self._is_closed:
                    raise AnalysisCancelledError from None
                if conversation.call:
                    failed_calls.append(conversation.call)
                    _handle_failed_call(conversation.call, error, request, session)
                elif (exit_count := exit_count + 1) == _MAX_UNEXPLAINED_EXITS:
                    raise PluginError(f"The plugins' process {error} outside any plugin.") from None
        for name, rows in failed_calls:
            if len(rows) > 1 and request.outputs[name].failures.keys().isdisjoint(rows):
                log.warning("Plugin %s cannot analyze %d pictures at once", name, len(rows))
                session.batch_size_limits[name] = len(rows) // 2
        with self._lock:
            self._queues += map(_DeviceQueue, finished.devices[len(self._queues) :])
            self.uses_cuda = finished.devices[0].startswith("cuda")
        return finished.analysis_seconds

    def close(self) -> None:
        """Kill the processes. Requests in progress raise `AnalysisCancelledError`."""
        with self._lock:
            self._is_closed = True
            for queue in self._queues:
                if queue.process:
                    queue.process.kill()

    def _get_process(self, queue: _DeviceQueue) -> ChildProcess:
        with self._lock:
            if self._is_closed:
                raise AnalysisCancelledError
            if queue.process is None or queue.process.has_exited:
                module_name = "limner.pipeline.processes.plugin_host"
                queue.process = ChildProcess(module_name, self._memory, {}, _PIPE_BYTES)
            return queue.process

    @contextmanager
    def _send_request(
        self, request: AnalysisRequest, session: AnalysisSession
    ) -> Iterator[ChildProcess]:
        """Send `request` to the least busy device, and wait until its events are the next ones."""
        if session.cancel_event.is_set():
            raise AnalysisCancelledError
        with self._lock:
            queue = min(self._queues, key=lambda queue: queue.request_count)
            queue.request_count += 1
        plugin_keys = {name: spec.key for name, spec in session.specs.items()}
        limits, load_errors = dict(session.batch_size_limits), dict(session.load_errors)
        finished_event = threading.Event()
        try:
            with queue.send_lock:
                process = self._get_process(queue)
                process.send(AnalysisJob(request, queue.device, plugin_keys, limits, load_errors))
                previous_event = queue.last_finished_event
                queue.last_finished_event = finished_event
            if previous_event:
                previous_event.wait()
            try:
                yield process
            except BaseException:
                # Its remaining events would be taken for those of the next request.
                process.kill()
                raise
        finally:
            finished_event.set()
            with self._lock:
                queue.request_count -= 1


class _Conversation:
    """Receives the events of one attempt at a request."""

    def __init__(self, request: AnalysisRequest, session: AnalysisSession) -> None:
        self._request = request
        self._session = session
        self.call: CallStarted | None = None
        """The call in progress."""

    def receive_events(self, process: ChildProcess) -> RequestFinished:
        """Record results and answer queries until the request has finished."""
        session = self._session
        log_progress = EmbeddingProgressLog(self._log_load_message)
        while True:
            timeout_seconds = session.timeout_seconds
            if not (self.call and self.call.rows):
                timeout_seconds = max(timeout_seconds, IDLE_TIMEOUT_SECONDS)
            match process.receive(timeout_seconds, session.cancel_event):
                case RequestFinished() as finished:
                    return finished
                case CallStarted() as call:
                    self.call = call
                case FindingsReported(name, rows, findings):
                    self._request.outputs.setdefault(name, StepOutput()).add_findings(
                        rows, findings
                    )
                    self.call = None
                case LoadProgress(done_count, total_count):
                    log_progress(done_count, total_count)
                case LoadFinished(name, error):
                    if error:
                        session.load_errors[name] = error
                    self.call = None
                case query:
                    process.send(QueryReply(self._answer_query(query)))

    def _log_load_message(self, message: str) -> None:
        # A command shows only warnings.
        log.warning("Plugin %s: %s", self.call and self.call.name, message)

    def _answer_query(self, query: SpecQuery | UsageQuery) -> object:
        try:
            if isinstance(query, SpecQuery):
                return self._session.specs[query.name].include_weights()
            return self._session.get_meter(query.name).add(query.usage, query.cap)
        except LimnerError as error:
            return error


def _handle_failed_call(
    call: CallStarted, error: ChildExitError, request: AnalysisRequest, session: AnalysisSession
) -> None:
    output = request.outputs.setdefault(call.name, StepOutput())
    if not call.rows:
        session.load_errors[call.name] = f"Plugin {call.name} cannot load: its process {error}."
    elif len(call.rows) == 1:
        output.add_findings(call.rows, [[Fail(f"its process {error}.")]])
    else:
        step = next(step for step in request.steps if step.name == call.name)
        step.isolated_rows.update(call.rows)
