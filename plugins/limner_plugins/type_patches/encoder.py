"""Encodes a text patch as a vector, with the first two stages of a ResNet-18.

Their receptive field covers about one letter. Deeper stages respond to lines and spacing, which
depend on the compositor more than on the type. The layers are applied directly, because importing
torchvision's model takes seconds.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights

# The feature maps of a larger batch do not fit in the CPU cache.
_CPU_BATCH_SIZE = 4
_GPU_BATCH_SIZE = 128
_BATCH_NORM_EPSILON = 1e-5
# The name and the stride of each residual block, by stage.
_STAGES = ((("layer1.0", 1), ("layer1.1", 1)), (("layer2.0", 2), ("layer2.1", 1)))


class PatchEncoder:
    """Encodes patches (N, H, W), with 0 for paper and 1 for ink, to an array (N, D)."""

    def __init__(self, weights_path: Path, device: torch.device) -> None:
        self._device = device
        self._convolutions: dict[str, tuple[Tensor, Tensor]] = {}
        tensors = load_file(weights_path)
        names = [
            f"{block}.conv{index}" for stage in _STAGES for block, _ in stage for index in "12"
        ]
        for name in ("conv1", "layer2.0.downsample.0", *names):
            weight, bias = _fuse_batch_norm(tensors, name)
            if name == "conv1":
                # A greyscale input has three equal channels, so their weights can be summed.
                weight = weight.sum(dim=1, keepdim=True)
            weight = weight.to(device, memory_format=torch.channels_last)
            self._convolutions[name] = weight, bias.to(device)

    def __call__(self, patches: NDArray[np.float32]) -> NDArray[np.float32]:
        inputs = torch.from_numpy(patches).to(self._device)[:, None]
        batch_size = _CPU_BATCH_SIZE if self._device.type == "cpu" else _GPU_BATCH_SIZE
        vectors = [self._encode_batch(batch) for batch in torch.split(inputs, batch_size)]
        return torch.cat(vectors).cpu().numpy()

    def _encode_batch(self, ink: Tensor) -> Tensor:
        """Pool each stage's output, weighted by ink so that blank space has no effect."""
        features = self._apply_convolution("conv1", (0.55 - ink) / 0.225, stride=2)
        features = functional.max_pool2d(features, 3, stride=2, padding=1).relu_()
        pooled_features = []
        for stage in _STAGES:
            for block_name, stride in stage:
                features = self._apply_block(block_name, features, stride)
            weights = functional.adaptive_avg_pool2d(ink, (features.shape[2], features.shape[3]))
            total_weight = weights.sum((2, 3)).clamp(min=1e-6)
            pooled_features.append((features * weights).sum((2, 3)) / total_weight)
        return torch.cat(pooled_features, dim=1)

    def _apply_block(self, name: str, x: Tensor, stride: int) -> Tensor:
        hidden = self._apply_convolution(f"{name}.conv1", x, stride).relu_()
        if stride > 1:
            x = self._apply_convolution(f"{name}.downsample.0", x, stride)
        return self._apply_convolution(f"{name}.conv2", hidden, stride=1).add_(x).relu_()

    def _apply_convolution(self, name: str, x: Tensor, stride: int) -> Tensor:
        weight, bias = self._convolutions[name]
        return functional.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)


def _fuse_batch_norm(tensors: dict[str, Tensor], name: str) -> tuple[Tensor, Tensor]:
    """Return the weight and bias of the convolution `name` with its batch norm folded in."""
    norm_name = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
    mean, variance, scale, shift = (
        tensors[f"{norm_name}.{key}"].float()
        for key in ("running_mean", "running_var", "weight", "bias")
    )
    weight, bias = fuse_conv_bn_weights(
        tensors[f"{name}.weight"].float(), None, mean, variance, _BATCH_NORM_EPSILON, scale, shift
    )
    return weight.detach(), bias.detach()
