"""Loads plugins onto a device and calls them, in the current process."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from limner.errors import PluginError, format_error
from limner.sdk import Batch, Finding, Plugin, Vector, VectorMatrix
from limner.sdk.matrices import BatchFindings, TagMatrix, convert_to_lists
from limner.sdk.plugin import returns_matrices
from limner.sdk.validation import validate_matrix, validate_results

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)


class PluginExecutor:
    """The loaded plugins of one device. It is not thread-safe."""

    def __init__(self, device: str) -> None:
        self._device_name = device
        # Weak references, so that a model is freed when a newer version replaces it.
        self._loaded_plugins: WeakSet[Plugin] = WeakSet()
        self._vector_dimensions: WeakKeyDictionary[Plugin, int] = WeakKeyDictionary()
        self._batch_size_limits: WeakKeyDictionary[Plugin, int] = WeakKeyDictionary()

    @cached_property
    def device(self) -> "torch.device":
        """The device that plugins run on. The first access imports torch."""
        from limner.images.tensors import select_device

        return select_device(self._device_name)

    @contextmanager
    def use_plugin(self, plugin: Plugin) -> Iterator[None]:
        """Load `plugin` and enter inference mode. A load error is raised."""
        import torch

        if load_error := self.load_plugin(plugin, {}):
            raise PluginError(load_error)
        with torch.inference_mode():
            yield

    def run_plugin(self, plugin: Plugin, batch: Batch) -> list[list[Finding]]:
        """Return the validated findings for each picture. Any plugin error is raised."""
        results: list[list[Finding]] = []
        indexes = range(len(batch))
        batch_size = self.get_batch_size(plugin)
        with self.use_plugin(plugin):
            for start in indexes[::batch_size]:
                chunk = batch.select_pictures(indexes[start : start + batch_size])
                results += map(list, convert_to_lists(self.call_plugin(plugin, chunk)))
        return results

    def call_plugin(self, plugin: Plugin, batch: Batch) -> BatchFindings:
        """Call the loaded `plugin` once, and return its validated findings."""
        findings: BatchFindings
        if returns_matrices(plugin):
            findings = validate_matrix(plugin.analyze_matrix(batch), len(batch))
        else:
            findings = validate_results(plugin, plugin.analyze(batch), len(batch))
        for actual in _list_vector_lengths(findings):
            expected = self._vector_dimensions.setdefault(plugin, actual)
            if actual != expected:
                raise PluginError(
                    f"its vectors must all have the same length, got {expected} and {actual}"
                )
        return findings

    def is_loaded(self, plugin: Plugin) -> bool:
        """Return whether `load_plugin` has succeeded for `plugin`."""
        return plugin in self._loaded_plugins

    def load_plugin(self, plugin: Plugin, load_errors: dict[str, str]) -> str | None:
        """Load `plugin` if necessary, and return its load error or None.

        A failure is added to `load_errors`. A plugin that is listed there is not tried again.
        """
        if plugin not in self._loaded_plugins and plugin.name not in load_errors:
            try:
                plugin.load(self.device)
                self._loaded_plugins.add(plugin)
            except (Exception, SystemExit) as error:
                log.debug("Plugin %s cannot load", plugin.name, exc_info=True)
                cause = format_error(error)
                load_errors[plugin.name] = f"Plugin {plugin.name} cannot load: {cause}"
        return load_errors.get(plugin.name)

    def get_batch_size(self, plugin: Plugin) -> int:
        """Return the out-of-memory limit if there is one, or else the configured batch size."""
        limit = self._batch_size_limits.get(plugin)
        return limit or plugin.settings.batch_size or plugin.batch_size

    def limit_batch_size(self, plugin: Plugin, limit: int) -> None:
        """Keep all later batches of `plugin` at or below `limit` pictures."""
        self._batch_size_limits[plugin] = min(limit, self.get_batch_size(plugin))


def _list_vector_lengths(findings: BatchFindings) -> list[int]:
    if isinstance(findings, VectorMatrix):
        return [findings.values.shape[1]]
    if isinstance(findings, TagMatrix):
        return []
    return [len(item.values) for row in findings for item in row if isinstance(item, Vector)]
