"""Transformer blocks that run on a rotated residual stream.

After a rotation that mixes all channels, the values of every normalized token are nearly
Gaussian, with unit variance. One constant quantization scale then fits all tokens, and the norm's
parameters, the rotation and the bias all fold into the matrix products.

This loses the precision of channels that are small until the norm's weight amplifies them, so it
is accurate only for some blocks of some models.
"""

import math

import numpy as np

from limner_plugins.embedding.checkpoint import Floats
from limner_plugins.embedding.graph import GraphBuilder, Layer
from limner_plugins.embedding.sparse_linear import add_sparse_linear
from limner_plugins.embedding.transformer import TransformerBlock

_MAX_FACTOR_SIZE = 32
_HIDDEN_ROTATION_BLOCK_SIZE = 16


class ResidualRotation:
    """An orthogonal map that keeps a token's mean, so it commutes with layer normalization.

    It is the Kronecker product of two small matrices, which is cheap to apply.
    """

    def __init__(self, width: int) -> None:
        self._width = width
        column_count = math.gcd(width, _MAX_FACTOR_SIZE)
        self._left = _build_mixing_matrix(width // column_count)
        self._right = _build_mixing_matrix(column_count)

    def rotate(self, values: Floats) -> Floats:
        """Rotate the last axis of `values`."""
        matrices = values.reshape(-1, len(self._left), len(self._right))
        return (self._left @ matrices @ self._right).reshape(values.shape)

    def add_to_graph(self, graph: GraphBuilder, x: str, *, inverse: bool = False) -> str:
        """Add the rotation of `x`, or its inverse."""
        left, right = (self._left.T, self._right.T) if inverse else (self._left, self._right)
        x = graph.add_node("MatMul", graph.add_reshape(x, -1, len(right)), right)
        x = graph.add_node("MatMul", left, graph.add_reshape(x, -1, len(left), len(right)))
        return graph.add_reshape(x, 1, -1, self._width)


class RotatedBlockBuilder:
    """Adds blocks whose input and output are rotated by `rotation`."""

    def __init__(
        self, graph: GraphBuilder, rotation: ResidualRotation, head_count: int, epsilon: float
    ) -> None:
        self._graph = graph
        self._rotation = rotation
        self._head_count = head_count
        self._epsilon = epsilon

    def add_block(self, x: str, block: TransformerBlock, *, is_sparse: bool) -> str:
        """Add `block`. `is_sparse` states that most outputs of its GELU are zero."""
        graph = self._graph
        value, output_projection = block.rotate_values(self._head_count)
        projections = self._add_normalized_linears(
            x, block.attention_norm, [block.query, block.key, value]
        )
        attention = graph.add_node("MultiHeadAttention", *projections, num_heads=self._head_count)
        (output,) = graph.add_int8_linears(attention, [self._rotate_outputs(output_projection)])
        x = graph.add_node("Add", x, output)

        (hidden,) = self._add_normalized_linears(x, block.mlp_norm, [block.up_projection])
        hidden = graph.add_node("FastGelu", hidden)
        down_projection = self._rotate_outputs(block.down_projection)
        if is_sparse:
            output = add_sparse_linear(graph, hidden, down_projection)
        else:
            (output,) = graph.add_rotated_linears(
                hidden, [down_projection], _HIDDEN_ROTATION_BLOCK_SIZE
            )
        return graph.add_node("Add", x, output)

    def _add_normalized_linears(self, x: str, norm: Layer, layers: list[Layer]) -> list[str]:
        scale, shift = norm
        x = self._graph.add_node(
            "LayerNormalization", x, np.ones_like(scale), epsilon=self._epsilon
        )
        folded_layers = [
            (self._rotation.rotate(weight * scale), bias + weight @ shift)
            for weight, bias in layers
        ]
        return self._graph.add_gaussian_linears(x, folded_layers)

    def _rotate_outputs(self, layer: Layer) -> Layer:
        weight, bias = layer
        return self._rotation.rotate(weight.T).T, self._rotation.rotate(bias)


def _build_mixing_matrix(size: int) -> Floats:
    """Return an orthogonal matrix with entries of similar size, whose rows and columns sum to 1."""
    # A circulant matrix is orthogonal if its spectrum has unit magnitude, and a chirp is flat.
    spectrum = np.exp(2j * np.pi / size * np.arange(size // 2 + 1) ** 2)
    first_row = np.fft.irfft(spectrum, size)
    return np.stack([np.roll(first_row, shift) for shift in range(size)], dtype=np.float32)
