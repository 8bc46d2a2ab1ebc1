"""Patch-level features of a page, and the base class of classifiers that are trained on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from limner.sdk.arrays import Arrays, deserialize_arrays, serialize_arrays
from limner.sdk.batch import Batch
from limner.sdk.findings import Box, Features, Finding
from limner.sdk.needs import Output
from limner.sdk.plugin import Plugin, Publish

UNKNOWN_SHOP = "unknown"
"""The verdict "none of the known shops". A patch classifier never publishes a tag of this name."""

# The key under which existing stores hold `nuisance_directions`.
_NUISANCE_DIRECTIONS_KEY = "mishaps"


@dataclass(frozen=True)
class Patches:
    """The patches of one page, each with a box and a feature vector."""

    boxes: NDArray[np.float32]
    """(N, 4): x, y, width and height in fractions of the picture."""
    vectors: NDArray[np.float32]
    """(N, D): the feature vector of each patch."""
    nuisance_directions: NDArray[np.float32]
    """(M, D): the shift of the vectors under changes that training should ignore, such as blur."""
    margins: NDArray[np.float32]
    """A feature vector of the page outside the patches, used only to detect confounding."""

    def finding(self) -> Features:
        """Serialize the patches as the finding to return from `analyze`."""
        arrays: Arrays = {
            "boxes": self.boxes.astype(np.float32),
            "vectors": self.vectors.astype(np.float16),
            _NUISANCE_DIRECTIONS_KEY: self.nuisance_directions.astype(np.float16),
            "margins": self.margins.astype(np.float16),
        }
        return Features(serialize_arrays(arrays))

    @classmethod
    def from_findings(cls, findings: Sequence[Finding]) -> Self | None:
        """Deserialize the first `Features` finding, or return None if there is none."""
        for finding in findings:
            if isinstance(finding, Features):
                return cls.from_bytes(finding.data)
        return None

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Deserialize the `data` of the result of `finding`."""
        arrays = deserialize_arrays(data)
        return cls(
            boxes=arrays["boxes"].astype(np.float32),
            vectors=arrays["vectors"].astype(np.float32),
            nuisance_directions=arrays[_NUISANCE_DIRECTIONS_KEY].astype(np.float32),
            margins=arrays["margins"].astype(np.float32),
        )

    def get_box(self, index: int) -> Box:
        """Return the box of the patch at `index`."""
        return Box(*self.boxes[index])


class PatchClassifier(Plugin):
    """Classifies pages by their patches. It returns no findings until it has been trained."""

    version = "1"
    applies_to = "images"
    batch_size = 512

    @property
    def default_publish(self) -> Publish:
        """Always `vouched`: a page by an untaught shop can get a high score for a taught one."""
        return "vouched"

    @property
    def patch_plugin_name(self) -> str:
        """The name of the plugin that extracts the patches: the first `Output` need."""
        return next(need.plugin for need in self.needs if isinstance(need, Output))

    def analyze(self, batch: Batch) -> list[list[Finding]]:
        return [[] for _ in batch.pictures]
