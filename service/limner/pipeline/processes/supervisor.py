"""Owns the child processes of a worker, and the memory that they share."""

from limner.child_processes.shared_memory import SlotAllocator
from limner.pipeline.processes.analysis_messages import AnalysisRequest
from limner.pipeline.processes.decoder_pool import DecoderPool
from limner.pipeline.processes.plugin_pool import AnalysisSession, PluginPool


class ProcessSupervisor:
    """The decoder and plugin processes, which all jobs of a worker share."""

    def __init__(self, device: str) -> None:
        self.slots = SlotAllocator()
        self.decoders = DecoderPool(self.slots.memory)
        self.plugins = PluginPool(device, self.slots.memory)
        # These two always exist, so a job without stale work need not start a process.
        self._is_device_valid = device in ("auto", "cpu")

    def validate_device(self) -> None:
        """Raise `UsageError` if the configured device does not exist."""
        if not self._is_device_valid:
            self.plugins.run_request(AnalysisRequest(steps=()), AnalysisSession({}, 0))
            self._is_device_valid = True

    def close(self) -> None:
        """Kill the processes."""
        self.decoders.close()
        self.plugins.close()
