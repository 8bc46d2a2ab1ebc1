"""The inputs of one call to `Plugin.analyze`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from limner.defaults import DEFAULT_ENCODER
from limner.errors import PluginError
from limner.sdk.findings import Box, Finding, Vector
from limner.sdk.matrices import VectorMatrix
from limner.sdk.meter import Meter

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, slots=True)
class PageLayout:
    """A picture's illustration blocks and transcribed lines. `lines` is in reading order."""

    illustrations: Sequence[Box] = ()
    lines: Sequence[tuple[Box, str]] = ()


@dataclass(frozen=True, slots=True)
class PictureInfo:
    """A picture's identity. `label` and `metadata` are set only for a `Metadata` need."""

    id: str
    is_region: bool = False
    label: str = ""
    metadata: Sequence[tuple[str, str]] = ()
    layout: PageLayout = PageLayout()
    """Set for a `Layout` need. A region has the lines that lie in it, in its own fractions."""


class VectorOutput(Sequence[Sequence[Finding]]):
    """An upstream `VectorMatrix` in `Batch.outputs`. It creates `Vector`s only if it is indexed."""

    def __init__(self, matrix: VectorMatrix) -> None:
        self.matrix = matrix

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, index: Any) -> Any:
        return self._findings[index]

    @cached_property
    def _findings(self) -> list[list[Finding]]:
        return self.matrix.to_findings()


@dataclass(frozen=True, slots=True)
class Batch:
    """Pictures and the inputs that the plugin's `needs` request, all in the same order.

    `images` are uint8 RGB tensors (3, H, W) on the worker's device.
    """

    pictures: Sequence[PictureInfo]
    images: Sequence["Tensor"] = ()
    outputs: Mapping[str, Sequence[Sequence[Finding]]] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)

    def __len__(self) -> int:
        return len(self.pictures)

    def stacked(self) -> "Tensor":
        """Return the images as one uint8 tensor (N, 3, H, W). Requires `Pixels(shape=…)`."""
        import torch

        if not self.images:
            return torch.empty((0, 3, 0, 0), dtype=torch.uint8)
        return torch.stack(list(self.images))

    def vectors(self, plugin: str = DEFAULT_ENCODER) -> NDArray[np.float32]:
        """Return the vectors of an `Output(plugin)` need as an array (N, D)."""
        output = self.outputs[plugin]
        if isinstance(output, VectorOutput):
            return output.matrix.values.astype(np.float32)
        rows = [
            finding.values
            for findings in output
            for finding in findings
            if isinstance(finding, Vector)
        ]
        if len(rows) != len(self):
            raise PluginError(
                f"plugin {plugin} returned {len(rows)} vectors for {len(self)} pictures"
            )
        return np.stack(rows, dtype=np.float32) if rows else np.empty((0, 0), np.float32)

    def select_pictures(self, indexes: Sequence[int]) -> "Batch":
        """Return a batch with only the pictures at `indexes`, in that order."""
        pictures = [self.pictures[index] for index in indexes]
        images = [self.images[index] for index in indexes] if self.images else ()
        outputs = {
            plugin_name: [results[index] for index in indexes]
            for plugin_name, results in self.outputs.items()
        }
        return Batch(pictures, images, outputs, self.meter)
