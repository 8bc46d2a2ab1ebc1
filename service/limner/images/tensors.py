"""Converts images to the tensors that plugins receive, at their requested sizes and device."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from limner.errors import UsageError
from limner.resampling import resize_for_need
from limner.sdk import Pixels

Tensors = dict[Pixels, torch.Tensor]
"""A uint8 tensor of shape (3, height, width) for each requested size."""


def select_device(name: str) -> torch.device:
    """Return the device `name`. For `auto`, that is a GPU if there is one, and else the CPU."""
    gpu_checks: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
    }
    if name == "auto":
        for device_type, is_available in gpu_checks.items():
            if is_available():
                return torch.device(device_type)
        return torch.device("cpu")
    device = torch.device(name)
    if device.type in gpu_checks:
        is_available = gpu_checks[device.type]
        if not is_available() or (device.index or 0) >= max(torch.cuda.device_count(), 1):
            raise UsageError(f"There is no device {name} here. Set LIMNER_DEVICE to auto or cpu.")
    return device


def list_devices(name: str) -> list[str]:
    """List the devices that the setting `name` allows: every GPU, unless it names one."""
    device = select_device(name)
    if device.type == "cuda" and device.index is None:
        return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return [str(device)]


def convert_image_to_tensors(
    image: Image.Image, needs: Collection[Pixels], device: torch.device
) -> Tensors:
    """Resize `image` for each of `needs`, and copy the results to `device`."""
    return {need: copy_to_device([resize_for_need(image, need)], device)[0] for need in needs}


def copy_to_device(arrays: Sequence[NDArray[np.uint8]], device: torch.device) -> list[torch.Tensor]:
    """Copy `arrays` to `device` in one transfer, which on CUDA is asynchronous."""
    sizes = [array.size for array in arrays]
    is_cuda = device.type == "cuda"
    # PyTorch reuses this pinned buffer only after the transfer has completed.
    buffer = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=is_cuda)
    np.concatenate([array.reshape(-1) for array in arrays], out=buffer.numpy())
    buffer = buffer.to(device, non_blocking=is_cuda)
    if len({array.shape for array in arrays}) == 1:
        return list(buffer.view(len(arrays), *arrays[0].shape).unbind())
    return [
        part.view(array.shape)
        for part, array in zip(torch.split(buffer, sizes), arrays, strict=True)
    ]
