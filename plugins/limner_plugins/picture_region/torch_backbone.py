"""The backbone for GPUs: DINOv2 in torch, one batch at a time."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from limner.sdk import count_usable_cores
from limner_plugins.picture_region.checkpoint import (
    ATTENTION_HEAD_COUNT,
    BLOCK_COUNT,
    LAYER_NORM_EPSILON,
    OUTPUT_BLOCK_INDEXES,
    BackboneCheckpoint,
    Layer,
)
from limner_plugins.picture_region.inputs import (
    GRID_SIZE,
    PATCH_SIZE_PIXELS,
    PIXEL_MEAN,
    PIXEL_STD,
    compute_cell_features,
    resize_page,
)


class TorchBackbone:
    """Computes the same features as `Backbone`. On CUDA, matrix products run in fp16."""

    def __init__(self, path: Path, device: torch.device) -> None:
        def copy_to_device(layer: Layer) -> tuple[Tensor, Tensor]:
            return torch.tensor(layer[0], device=device), torch.tensor(layer[1], device=device)

        checkpoint = BackboneCheckpoint(path)
        self._device = device
        self._pixel_mean, self._pixel_std = copy_to_device((PIXEL_MEAN, PIXEL_STD))
        self._patch_weight, self._token_biases = copy_to_device(checkpoint.build_patch_embedding())
        self._blocks = [
            {name: copy_to_device(layer) for name, layer in layers.items()}
            for layers in map(checkpoint.build_block_layers, range(BLOCK_COUNT))
        ]

    def __call__(self, pages: Sequence[NDArray[np.uint8]]) -> Tensor:
        """Map RGB pages (H, W, 3) to float32 features (N, GRID_SIZE, GRID_SIZE, CHANNEL_COUNT)."""
        # The head was trained on OpenCV's area resampling, which torch does not reproduce.
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            resized_pages = np.stack(list(pool.map(resize_page, pages)))
            cell_features = np.stack(list(pool.map(compute_cell_features, pages)))
        pixels = torch.from_numpy(resized_pages).to(self._device)
        # Autocast keeps the residual stream and the layer norms in float32.
        with torch.autocast(self._device.type, torch.float16, self._device.type == "cuda"):
            tokens = self._compute_tokens((pixels - self._pixel_mean) / self._pixel_std)
        token_features = tokens[:, 1:].unflatten(1, (GRID_SIZE, GRID_SIZE))  # type: ignore[no-untyped-call]
        return torch.cat([token_features, torch.from_numpy(cell_features).to(self._device)], -1)

    def _compute_tokens(self, pixels: Tensor) -> Tensor:
        """Map normalized pixels (N, S, S, 3) to the normalized states of the output blocks."""
        grid = pixels.reshape(-1, GRID_SIZE, PATCH_SIZE_PIXELS, GRID_SIZE, PATCH_SIZE_PIXELS, 3)
        patches = grid.permute(0, 1, 3, 5, 2, 4).reshape(len(pixels), GRID_SIZE**2, -1)
        x = functional.linear(functional.pad(patches, (0, 0, 1, 0)), self._patch_weight)
        x = x + self._token_biases
        outputs = []
        for index, layers in enumerate(self._blocks):
            x = _apply_block(x, layers)
            if index in OUTPUT_BLOCK_INDEXES:
                outputs.append(functional.layer_norm(x, x.shape[-1:]))
        return torch.cat(outputs, -1)


def _apply_block(x: Tensor, layers: Mapping[str, tuple[Tensor, Tensor]]) -> Tensor:
    """Apply one pre-norm transformer block to hidden states (N, tokens, width)."""
    normalized = functional.layer_norm(
        x, x.shape[-1:], *layers["attention_norm"], LAYER_NORM_EPSILON
    )
    head_shape = (*x.shape[:2], ATTENTION_HEAD_COUNT, -1)
    query, key, value = (
        functional.linear(normalized, *layers[name]).view(head_shape).transpose(1, 2)
        for name in ("query", "key", "value")
    )
    attention = functional.scaled_dot_product_attention(query, key, value)
    x = x + functional.linear(attention.transpose(1, 2).flatten(2), *layers["output_projection"])
    normalized = functional.layer_norm(x, x.shape[-1:], *layers["mlp_norm"], LAYER_NORM_EPSILON)
    hidden = functional.gelu(functional.linear(normalized, *layers["up_projection"]))
    return x + functional.linear(hidden, *layers["down_projection"])
