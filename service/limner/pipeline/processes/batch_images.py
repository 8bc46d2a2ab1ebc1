"""Copies the images of a batch from shared memory to the plugins' device."""

from collections.abc import Sequence

import torch

from limner.child_processes.shared_memory import SharedMemory
from limner.images.tensors import copy_to_device
from limner.pipeline.processes.analysis_messages import AnalysisRequest
from limner.sdk import Pixels


class BatchImages:
    """Gives each call its own copies, so that a plugin may keep or modify them."""

    def __init__(self, request: AnalysisRequest, memory: SharedMemory) -> None:
        self._request = request
        self._memory = memory
        self._prefetched: dict[Pixels, dict[int, torch.Tensor]] = {}

    def prefetch_images(self, device: torch.device) -> None:
        """Start to copy every image to `device`, for the first call that takes it."""
        for need, blocks in self._request.blocks.items():
            images = self._copy_images(need, list(blocks), device)
            self._prefetched[need] = dict(zip(blocks, images, strict=True))

    def take_images(
        self, need: Pixels, rows: Sequence[int], device: torch.device
    ) -> Sequence[torch.Tensor]:
        """Return the images of `rows` at the size of `need`, on `device`."""
        prefetched = self._prefetched.get(need, {})
        if all(row in prefetched for row in rows):
            return [prefetched.pop(row) for row in rows]
        return self._copy_images(need, rows, device)

    def _copy_images(
        self, need: Pixels, rows: Sequence[int], device: torch.device
    ) -> Sequence[torch.Tensor]:
        blocks = self._request.blocks[need]
        arrays = [self._memory.get_pixels(self._request.slot, blocks[row]) for row in rows]
        return copy_to_device(arrays, device)
