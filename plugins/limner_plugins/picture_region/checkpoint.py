"""Reads the DINOv2 parameters that both implementations of the backbone use."""

from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file

from limner_plugins.picture_region.inputs import GRID_SIZE, Floats

ATTENTION_HEAD_COUNT = 6
LAYER_NORM_EPSILON = 1e-6
# Later blocks take time and do not improve the segmentation.
OUTPUT_BLOCK_INDEXES = (3, 7)
BLOCK_COUNT = max(OUTPUT_BLOCK_INDEXES) + 1

Layer = tuple[Floats, Floats]


class BackboneCheckpoint:
    """The parameters in a DINOv2 safetensors file, as pairs of weight and bias."""

    def __init__(self, path: Path) -> None:
        self._tensors = load_file(path)

    def build_patch_embedding(self) -> Layer:
        """Return a linear layer for flattened patches, with one row of biases for each token.

        The biases include the position embeddings. A leading patch of zeros gives the class token.
        """
        weight, bias = self._get_layer("embeddings.patch_embeddings.projection")
        embeddings = self._tensors["embeddings.position_embeddings"][0]
        class_position, patch_positions = np.split(embeddings, [1])
        class_token = class_position + self._tensors["embeddings.cls_token"][0]
        # Interpolate the embeddings from the grid size of pretraining to GRID_SIZE.
        trained_size = round(len(patch_positions) ** 0.5)
        channels = patch_positions.reshape(trained_size, trained_size, -1).transpose(2, 0, 1).copy()
        resized_channels = [
            cv2.resize(channel, (GRID_SIZE, GRID_SIZE), interpolation=cv2.INTER_CUBIC)
            for channel in channels
        ]
        resized_positions = np.stack(resized_channels, axis=-1).reshape(GRID_SIZE**2, -1)
        token_biases = np.concatenate([class_token, resized_positions + bias])
        return weight.reshape(len(weight), -1), token_biases

    def build_block_layers(self, index: int) -> dict[str, Layer]:
        """Return the layers of one block, keyed by the field names of `TransformerBlock`."""
        prefix = f"encoder.layer.{index}"
        # The second norm's scale and shift are folded into the next layer. Otherwise int8
        # quantization lowers the cosine similarity to the fp32 output by 0.07.
        scale, shift = self._get_layer(f"{prefix}.norm2")
        weight, bias = self._get_layer(f"{prefix}.mlp.fc1")
        return {
            "attention_norm": self._get_layer(f"{prefix}.norm1"),
            "query": self._get_layer(f"{prefix}.attention.attention.query"),
            "key": self._get_layer(f"{prefix}.attention.attention.key"),
            "value": self._get_layer(f"{prefix}.attention.attention.value"),
            "output_projection": self._get_layer(
                f"{prefix}.attention.output.dense", f"{prefix}.layer_scale1"
            ),
            "mlp_norm": (np.ones_like(scale), np.zeros_like(shift)),
            "up_projection": (weight * scale, bias + weight @ shift),
            "down_projection": self._get_layer(f"{prefix}.mlp.fc2", f"{prefix}.layer_scale2"),
        }

    def _get_layer(self, name: str, layer_scale_name: str | None = None) -> Layer:
        """Return a layer's weight and bias, with the following LayerScale folded in."""
        weight, bias = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
        if layer_scale_name is None:
            return weight, bias
        factors = self._tensors[f"{layer_scale_name}.lambda1"]
        return weight * factors[:, None], bias * factors
