"""Selects the backbone's implementation for a device, and runs a detector's head on its output."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from limner.sdk import count_usable_cores

Page = NDArray[np.uint8]
"""An RGB image (H, W, 3)."""

_Result = TypeVar("_Result")


class PageEncoder:
    """Runs the backbone in torch on `torch_device`, or in int8 on the CPU if that is None."""

    def __init__(self, backbone_file: Path, torch_device: torch.device | None) -> None:
        self._torch_device = torch_device
        if torch_device is None:
            from limner_plugins.picture_region.backbone import Backbone

            self._int8_backbone = Backbone(backbone_file)
        else:
            from limner_plugins.picture_region.torch_backbone import TorchBackbone

            self._torch_backbone = TorchBackbone(backbone_file, torch_device)

    def apply_head(
        self, head: Callable[[Sequence[Page], torch.Tensor], list[_Result]], pages: Sequence[Page]
    ) -> list[_Result]:
        """Return the result of `head` for each page. It gets some pages and their features."""
        head = torch.inference_mode()(head)
        if self._torch_device is not None:
            return head(pages, self._torch_backbone(pages)) if pages else []

        def analyze_page(page: Page) -> _Result:
            return head([page], torch.from_numpy(self._int8_backbone(page))[None])[0]

        with ThreadPoolExecutor(count_usable_cores()) as pool:
            return list(pool.map(analyze_page, pages))
