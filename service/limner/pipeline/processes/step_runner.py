"""Runs one plugin on the rows of a batch, inside a plugin process."""

import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from limner.child_processes.child_runtime import ParentConnection, exit_immediately
from limner.errors import format_error
from limner.pipeline.executor import PluginExecutor
from limner.pipeline.processes.analysis_messages import (
    AnalysisJob,
    CallStarted,
    FindingsReported,
    StepRequest,
    UsageQuery,
)
from limner.pipeline.processes.batch_images import BatchImages
from limner.pipeline.processes.step_output import StepOutput
from limner.sdk import (
    Batch,
    Fail,
    Layout,
    Metadata,
    Meter,
    PageLayout,
    PictureInfo,
    Plugin,
    Usage,
    VectorMatrix,
)
from limner.sdk.batch import VectorOutput
from limner.sdk.matrices import BatchFindings
from limner.sdk.plugin import returns_matrices

log = logging.getLogger(__name__)

# Enough for the batches that are not yet saved. The coordinator finds older vectors in the store.
_MAX_RECENT_VECTORS = 16_384
_NO_LAYOUT = PageLayout()
_OUT_OF_MEMORY_PHRASES = ("out of memory", "can't allocate memory", "Failed to allocate memory")


@dataclass
class HostedPlugin:
    """A plugin instance in a plugin process."""

    key: str
    plugin: Plugin
    recent_vectors: OrderedDict[int, NDArray[np.float16]] = field(default_factory=OrderedDict)
    """An image encoder's latest vectors, by reuse key."""


class _RemoteMeter(Meter):
    """Forwards usage to the job's meter in the coordinator."""

    def __init__(self, plugin_name: str, query_parent: Callable[[object], Any]) -> None:
        super().__init__()
        self._plugin_name = plugin_name
        self._query_parent = query_parent

    def add(self, usage: Usage, cap: float | None = None) -> bool:
        return bool(self._query_parent(UsageQuery(self._plugin_name, usage, cap)))


class StepRunner:
    """Runs one step of a request, and reports each call to the coordinator before and after."""

    def __init__(
        self,
        job: AnalysisJob,
        step: StepRequest,
        images: BatchImages,
        executor: PluginExecutor,
        parent: ParentConnection,
        query_parent: Callable[[object], Any],
    ) -> None:
        self._job = job
        self._request = job.request
        self._step = step
        self._images = images
        self._executor = executor
        self._parent = parent
        self._meter = _RemoteMeter(step.name, query_parent)
        self._output = job.request.outputs.setdefault(step.name, StepOutput())

    def select_runnable_rows(self) -> list[int]:
        """Return the rows that have no result yet, and have all their inputs.

        An upstream skip is reported as this step's result. After an upstream failure the step stays
        stale until the next job.
        """
        finished_rows = self._output.completed_rows | self._output.failures.keys()
        rows = [row for row in self._step.rows if row not in finished_rows]
        inputs = [self._request.outputs.get(name, StepOutput()) for name in self._step.upstream]
        for upstream in inputs:
            rows = [row for row in rows if row in upstream.completed_rows]
        for upstream in inputs:
            if skipped_rows := [row for row in rows if row in upstream.skips]:
                self._report_findings(skipped_rows, [[upstream.skips[row]] for row in skipped_rows])
                rows = [row for row in rows if row not in upstream.skips]
        return rows

    def fail_rows(self, rows: Sequence[int], reason: str) -> None:
        """Report a failure for each of `rows`."""
        self._report_findings(rows, [[Fail(reason)]] * len(rows))

    def analyze_rows(self, hosted: HostedPlugin, rows: Sequence[int]) -> float:
        """Analyze `rows`, and return the duration in seconds."""
        start_time = time.perf_counter()
        if self._step.reuse_keys is None:
            self._analyze_in_chunks(hosted.plugin, rows)
        else:
            self._encode_distinct_images(hosted, rows, self._step.reuse_keys)
        return time.perf_counter() - start_time

    def _encode_distinct_images(
        self, hosted: HostedPlugin, rows: Sequence[int], keys: dict[int, int]
    ) -> None:
        recent = hosted.recent_vectors
        row_by_key = {keys[row]: row for row in reversed(rows) if keys[row] not in recent}
        distinct_rows = set(row_by_key.values())
        self._analyze_in_chunks(hosted.plugin, sorted(distinct_rows))
        for chunk_rows, findings in self._output.iter_chunks(distinct_rows):
            if isinstance(findings, VectorMatrix):
                recent.update(zip([keys[row] for row in chunk_rows], findings.values, strict=True))
        duplicate_rows = [row for row in rows if row not in distinct_rows]
        if reused_rows := [row for row in duplicate_rows if keys[row] in recent]:
            vectors = VectorMatrix([recent[keys[row]] for row in reused_rows])
            self._report_findings(reused_rows, vectors)
        # These repeat an image that failed, and get their own error.
        remaining_rows = [row for row in duplicate_rows if keys[row] not in recent]
        self._analyze_in_chunks(hosted.plugin, remaining_rows)
        while len(recent) > _MAX_RECENT_VECTORS:
            recent.popitem(last=False)

    def _analyze_in_chunks(self, plugin: Plugin, rows: Sequence[int]) -> None:
        if limit := self._job.batch_size_limits.get(plugin.name):
            self._executor.limit_batch_size(plugin, limit)
        isolated_rows = self._step.isolated_rows
        for row in isolated_rows.intersection(rows):
            self._analyze_with_bisection(plugin, [row])
        pending_rows = [row for row in rows if row not in isolated_rows]
        while pending_rows:
            batch_size = self._executor.get_batch_size(plugin)
            self._analyze_with_bisection(plugin, pending_rows[:batch_size])
            del pending_rows[:batch_size]

    def _analyze_with_bisection(self, plugin: Plugin, rows: Sequence[int]) -> None:
        """Run the plugin, and after an error retry each half of `rows`.

        This isolates a picture that the plugin fails on, and shrinks a batch that exceeds memory.
        """
        self._parent.send(CallStarted(plugin.name, rows))
        try:
            with torch.inference_mode():
                findings = self._executor.call_plugin(plugin, self._build_batch(plugin, rows))
            self._report_findings(rows, findings)
            return
        except (Exception, SystemExit) as error:
            _exit_if_device_failed(plugin, self._executor.device)
            is_out_of_memory = _is_out_of_memory(error)
            if len(rows) == 1:
                log.debug("Plugin %s failed", plugin.name, exc_info=True)
                prefix = "it ran out of memory: " if is_out_of_memory else ""
                self.fail_rows(rows, prefix + format_error(error))
                return
            if is_out_of_memory:
                self._executor.limit_batch_size(plugin, len(rows) // 2)
                log.warning("Plugin %s ran out of memory with %d pictures", plugin.name, len(rows))
        # Retried outside the handler, because the traceback keeps the failed call's tensors alive.
        middle = len(rows) // 2
        self._analyze_with_bisection(plugin, rows[:middle])
        self._analyze_with_bisection(plugin, rows[middle:])

    def _report_findings(self, rows: Sequence[int], findings: BatchFindings) -> None:
        self._parent.send(FindingsReported(self._step.name, rows, findings))
        self._output.add_findings(rows, findings)

    def _build_batch(self, plugin: Plugin, rows: Sequence[int]) -> Batch:
        need = self._step.pixels
        images = self._images.take_images(need, rows, self._executor.device) if need else []
        outputs: dict[str, Any] = {}
        for name in self._step.upstream:
            output = self._request.outputs[name]
            vectors = output.get_vectors(rows) if returns_matrices(plugin) else None
            outputs[name] = VectorOutput(vectors) if vectors else output.get_lists(rows)
        return Batch(self._list_pictures(plugin, rows), images, outputs, self._meter)

    def _list_pictures(self, plugin: Plugin, rows: Sequence[int]) -> list[PictureInfo]:
        """Describe the pictures, with metadata and layout only if the plugin declares the need."""
        descriptions = self._request.descriptions if Metadata() in plugin.needs else {}
        layouts = self._request.layouts if Layout() in plugin.needs else {}
        if plugin.transcribes_text:
            # The page's transcription may be its own earlier result.
            layouts = {row: PageLayout(layout.illustrations) for row, layout in layouts.items()}
        return [
            PictureInfo(
                *self._request.pictures[row],
                *descriptions.get(row, ("", ())),
                layouts.get(row, _NO_LAYOUT),
            )
            for row in rows
        ]


def _is_out_of_memory(error: BaseException) -> bool:
    """Recognize the errors of Python, of PyTorch on any device, and of ONNX Runtime."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
        phrase in str(error) for phrase in _OUT_OF_MEMORY_PHRASES
    )


def _exit_if_device_failed(plugin: Plugin, device: torch.device) -> None:
    """Exit after an error, such as a device-side assertion, that makes every CUDA call fail."""
    if device.type == "cuda":
        try:
            torch.cuda.synchronize(device)
        except RuntimeError as error:
            log.warning("Plugin %s caused a GPU error: %s", plugin.name, format_error(error))
            exit_immediately(1)
