"""A plugin process: loads plugins onto one device, and runs them on one batch at a time."""

import gc
import threading
import traceback
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import torch

from limner.child_processes.child_runtime import ParentConnection, exit_immediately
from limner.errors import LimnerError, PluginError, format_error
from limner.images.tensors import list_devices
from limner.pipeline.executor import PluginExecutor
from limner.pipeline.processes.analysis_messages import (
    AnalysisJob,
    CallStarted,
    LoadFinished,
    LoadProgress,
    QueryReply,
    RequestFinished,
    SpecQuery,
)
from limner.pipeline.processes.batch_images import BatchImages
from limner.pipeline.processes.step_runner import HostedPlugin, StepRunner
from limner.registry import PluginSpec
from limner.sdk import Plugin, count_usable_cores
from limner.sdk.prompt_vectors import observe_embedding

_GC_THRESHOLD = 50_000


class PluginHost:
    """Runs the requests in order. A second thread receives the next and copies it to the GPU."""

    def __init__(self, parent: ParentConnection) -> None:
        self._parent = parent
        self._jobs: SimpleQueue[tuple[AnalysisJob, BatchImages]] = SimpleQueue()
        self._replies: SimpleQueue[QueryReply] = SimpleQueue()
        self._query_lock = threading.Lock()
        self._executor: PluginExecutor | None = None
        self._plugins: dict[str, HostedPlugin] = {}

    def serve_requests(self) -> None:
        """Run requests until the parent exits."""
        threading.Thread(target=self._receive_messages, name="receive", daemon=True).start()
        while True:
            try:
                self._parent.send(self._run_job(*self._jobs.get()))
            except LimnerError as error:
                self._parent.send(error)

    def query_parent(self, query: object) -> Any:
        """Send `query`, from any thread, and return the reply or raise it."""
        with self._query_lock:
            self._parent.send(query)
            value = self._replies.get().value
        if isinstance(value, Exception):
            raise value
        return value

    def _receive_messages(self) -> None:
        try:
            while True:
                message = self._parent.receive()
                if isinstance(message, QueryReply):
                    self._replies.put(message)
                    continue
                images = BatchImages(message.request, self._parent.memory)
                if self._executor and self._executor.device.type == "cuda":
                    # The plugin's call copies the images again, and handles the error.
                    with suppress(RuntimeError, MemoryError):
                        images.prefetch_images(self._executor.device)
                self._jobs.put((message, images))
        except BaseException:
            traceback.print_exc()
            exit_immediately(1)

    def _run_job(self, job: AnalysisJob, images: BatchImages) -> RequestFinished:
        devices = list_devices(job.device)
        if self._executor is None:
            if devices[0].startswith("cuda"):
                torch.cuda.set_device(devices[0])
            self._executor = PluginExecutor(devices[0])
        analysis_seconds = 0.0
        for step in job.request.steps:
            runner = StepRunner(job, step, images, self._executor, self._parent, self.query_parent)
            rows = runner.select_runnable_rows()
            if not rows and not job.request.must_load:
                continue
            if hosted := self._load_plugin(step.name, job, self._executor):
                analysis_seconds += runner.analyze_rows(hosted, rows)
            else:
                runner.fail_rows(rows, job.load_errors[step.name])
        return RequestFinished(devices, analysis_seconds)

    def _load_plugin(
        self, name: str, job: AnalysisJob, executor: PluginExecutor
    ) -> HostedPlugin | None:
        """Return the loaded plugin, or else record its error in `job.load_errors`."""
        if name in job.load_errors:
            return None
        hosted = self._plugins.get(name)
        if hosted and hosted.key == job.plugin_keys[name] and executor.is_loaded(hosted.plugin):
            return hosted
        del hosted
        self._parent.send(CallStarted(name, ()))
        try:
            with observe_embedding(lambda *counts: self._parent.send(LoadProgress(*counts))):
                executor.load_plugin(self._get_plugin(name, job), job.load_errors)
        except (Exception, SystemExit) as error:
            job.load_errors[name] = f"Plugin {name} cannot load: {format_error(error)}"
        self._parent.send(LoadFinished(name, job.load_errors.get(name)))
        return None if name in job.load_errors else self._plugins[name]

    def _get_plugin(self, name: str, job: AnalysisJob) -> Plugin:
        """Return this process's instance of the job's plugin, creating it and its upstream."""
        key = job.plugin_keys[name]
        if name not in self._plugins or self._plugins[name].key != key:
            # First, so that the earlier version's model is freed before the new one loads.
            self._plugins.pop(name, None)
            spec: PluginSpec = self.query_parent(SpecQuery(name))
            plugin = spec.create_plugin()
            plugin.upstream = {other: self._get_plugin(other, job) for other in spec.upstream}
            if plugin.fingerprint != spec.fingerprint:
                raise PluginError(
                    "its fingerprint differs between two processes. If its code, weights or "
                    "vocabulary changed, restart Limner. Otherwise make `recipe()` deterministic."
                )
            self._plugins[name] = HostedPlugin(key, plugin)
        return self._plugins[name].plugin


def serve_parent(parent: ParentConnection) -> None:
    """Serve requests until the parent exits."""
    # PyTorch counts the machine's cores, and ignores a CPU quota.
    torch.set_num_threads(min(torch.get_num_threads(), count_usable_cores()))
    # Otherwise each full collection traverses all of PyTorch's modules.
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    PluginHost(parent).serve_requests()
