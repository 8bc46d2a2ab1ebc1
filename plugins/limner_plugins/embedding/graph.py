"""Builds an ONNX Runtime graph whose large matrix products run in int8.

Plain dynamic quantization degrades SigLIP's vectors, because a few outlier channels and tokens
have activations hundreds of times larger than the rest. Two techniques preserve accuracy without
calibration data: a Hadamard rotation spreads each outlier channel over its neighbours, and every
token has its own quantization scale.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limner_plugins.embedding.checkpoint import Floats
from limner_plugins.embedding.sessions import INPUT_NAME, Graph, Node, create_session

SAFE_PAIR_SUM = 127
"""See `quantize_weights`."""

_MAX_ROTATION_BLOCK_SIZE = 32
_OMITTED_INPUT = ""
_ZERO_POINT = np.uint8(128)
# Clipping at 3.9 standard deviations minimizes the squared error of a Gaussian in 8 bits.
_GAUSSIAN_SCALE = np.float32(3.9 / 127)

Layer = tuple[Floats, Floats]
"""The weight and bias of a layer. A linear layer's weight has the shape (outputs, inputs)."""


class GraphBuilder:
    """Builds a graph with the input (1, token_count, width).

    The batch size is always 1, so no result depends on its batch. If `token_count` is None, the
    sequence length is dynamic and the int8 layers are unavailable. The `add_*` methods take and
    return the names of tensors in the graph.
    """

    INPUT = INPUT_NAME

    def __init__(
        self, token_count: int | None, width: int, max_pair_sum: int = SAFE_PAIR_SUM
    ) -> None:
        self._max_pair_sum = max_pair_sum
        self._token_count = token_count
        self._width = width
        self._nodes: list[Node] = []
        self._constants: dict[str, NDArray[Any]] = {}

    @property
    def token_count(self) -> int:
        """The sequence length, which must be static."""
        assert self._token_count
        return self._token_count

    def add_constant(self, value: ArrayLike) -> str:
        """Add a constant and return its name."""
        name = f"constant_{len(self._constants)}"
        self._constants[name] = np.asarray(value)
        return name

    def add_node(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        """Add an ONNX operator and return the name of its output. Arrays become constants."""
        input_names = [
            value if isinstance(value, str) else self.add_constant(value) for value in inputs
        ]
        output_name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(Node(operator, input_names, output_name, attributes))
        return output_name

    def add_reshape(self, x: str, *shape: int) -> str:
        """Add a reshape of `x` to `shape`."""
        return self.add_node("Reshape", x, np.array(shape, np.int64))

    def add_linear(self, x: str, layer: Layer) -> str:
        """Add a float32 linear layer."""
        weight, bias = layer
        return self.add_node("Add", self.add_node("MatMul", x, weight.T), bias)

    def add_rotated_linears(
        self, x: str, layers: Sequence[Layer], max_block_size: int = _MAX_ROTATION_BLOCK_SIZE
    ) -> list[str]:
        """Add int8 linear layers that share the input `x`, rotating both it and their weights."""
        first_weight, _ = layers[0]
        width = first_weight.shape[1]
        rotation = build_hadamard_matrix(width, max_block_size)
        x = self.add_node("MatMul", self.add_reshape(x, -1, len(rotation)), rotation)
        x = self.add_reshape(x, 1, self.token_count, width)
        rotated_layers = [(rotate_blocks(weight, rotation), bias) for weight, bias in layers]
        return self.add_int8_linears(x, rotated_layers)

    def add_int8_linears(self, x: str, layers: Sequence[Layer]) -> list[str]:
        """Add int8 linear layers that share the input `x`, quantized with a scale per token."""
        last_axis = np.array([-1], np.int64)
        # Two reductions are faster than one reduction of a copy that holds the magnitudes.
        max_magnitudes = self.add_node(
            "Max",
            self.add_node("ReduceMax", x, last_axis),
            self.add_node("Neg", self.add_node("ReduceMin", x, last_axis)),
            np.float32(1e-18),
        )
        token_scales = self.add_node("Mul", max_magnitudes, np.float32(1 / 127))
        zero_points = np.full(self.token_count, _ZERO_POINT)
        flat_scales = self.add_reshape(token_scales, -1)
        quantized_x = self.add_node("QuantizeLinear", x, flat_scales, zero_points, axis=1)
        outputs = []
        for weight, bias in layers:
            product = self._add_int8_product(quantized_x, np.float32(1), weight)
            outputs.append(self.add_node("Add", self.add_node("Mul", product, token_scales), bias))
        return outputs

    def add_gaussian_linears(self, x: str, layers: Sequence[Layer]) -> list[str]:
        """Add int8 linear layers that share the input `x`, whose values are standard normal."""
        quantized_x = self.add_node("QuantizeLinear", x, _GAUSSIAN_SCALE, _ZERO_POINT)
        return [self._add_int8_product(quantized_x, _GAUSSIAN_SCALE, *layer) for layer in layers]

    def build(self, output_name: str) -> Graph:
        """Return the graph that computes `output_name`."""
        input_shape = (1, self._token_count, self._width)
        return Graph(input_shape, self._nodes, self._constants, output_name)

    def create_session(self, output_name: str) -> Any:
        """Compile the graph that computes `output_name`, without caching it."""
        return create_session(self.build(output_name))

    def _add_int8_product(
        self, x: str, x_scale: np.float32, weight: Floats, bias: Floats | None = None
    ) -> str:
        quantized_weight, weight_scales = quantize_weights(weight, self._max_pair_sum)
        return self.add_node(
            "MatMulIntegerToFloat",
            x,
            quantized_weight.T,
            x_scale,
            weight_scales,
            _ZERO_POINT,
            _OMITTED_INPUT,
            _OMITTED_INPUT if bias is None else bias,
        )


def build_hadamard_matrix(width: int, max_size: int = _MAX_ROTATION_BLOCK_SIZE) -> Floats:
    """Return an orthonormal Hadamard matrix whose size is a power of two that divides `width`."""
    matrix = np.ones((1, 1))
    while len(matrix) < math.gcd(width, max_size):
        matrix = np.kron(matrix, [[1, 1], [1, -1]]) / math.sqrt(2)
    # Pseudo-random signs keep a mostly positive input, such as the output of GELU, from
    # accumulating in one channel.
    signs = np.where(np.arange(len(matrix)) ** 2 % 37 % 2, -1, 1)
    return np.asarray(matrix * signs[:, None], np.float32)


def rotate_blocks(values: Floats, rotation: Floats) -> Floats:
    """Multiply each consecutive block of the last axis by `rotation`."""
    return (values.reshape(-1, len(rotation)) @ rotation).reshape(values.shape)


def quantize_weights(
    weight: Floats, max_pair_sum: int = SAFE_PAIR_SUM
) -> tuple[NDArray[np.int8], Floats]:
    """Return the int8 weights and a scale for each output row.

    Without VNNI, x86 sums the products of two adjacent weights in 16 bits, which can saturate.
    Limiting each pair's sum to `SAFE_PAIR_SUM` prevents that, so every CPU computes the same
    integers. A slightly larger `max_pair_sum` gives finer weights and rare, small saturations.
    """
    max_pair_sums = np.abs(weight[:, 0:-1:2] + weight[:, 1::2]).max(axis=1)
    scales = np.maximum(np.abs(weight).max(axis=1) / 127, max_pair_sums / max_pair_sum)
    scales = np.maximum(scales, 1e-20).astype(np.float32)
    return np.rint(weight / scales[:, None]).astype(np.int8), scales
