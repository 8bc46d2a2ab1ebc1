"""An int8 linear layer that skips the input channels that are zero."""

import numpy as np

from limner_plugins.embedding.checkpoint import Floats
from limner_plugins.embedding.graph import GraphBuilder, Layer

_GROUP_TOKEN_COUNT = 28
_MAX_GELU_NEGATIVE_MAGNITUDE = 0.17
_ZERO_POINT = 3
# The channels that end up adjacent depend on the input, so `quantize_weights` cannot prevent the
# saturation of 16-bit sums. Activations of 7 bits do.
_MAX_QUANTIZED_VALUE = 127


def add_sparse_linear(graph: GraphBuilder, x: str, layer: Layer) -> str:
    """Add a linear layer whose input `x` is the output of GELU, quantized with a scale per token.

    Each group of tokens is multiplied only with the weights of the channels that are non-zero for
    one of its tokens. The result equals that of the dense product, whatever the input.
    """
    weight, bias = layer
    token_count = graph.token_count
    x = graph.add_reshape(x, token_count, -1)
    maxima = graph.add_node("ReduceMax", x, np.array([-1], np.int64))
    token_scales = graph.add_node(
        "Max",
        graph.add_node("Mul", maxima, np.float32(1 / (_MAX_QUANTIZED_VALUE - _ZERO_POINT))),
        np.float32(_MAX_GELU_NEGATIVE_MAGNITUDE / _ZERO_POINT),
    )
    zero_points = np.full(token_count, _ZERO_POINT, np.uint8)
    flat_scales = graph.add_reshape(token_scales, -1)
    quantized_x = graph.add_node("QuantizeLinear", x, flat_scales, zero_points, axis=0)
    product = _add_grouped_product(graph, quantized_x, weight)
    return graph.add_node("Add", graph.add_node("Mul", product, token_scales), bias)


def _add_grouped_product(graph: GraphBuilder, x: str, weight: Floats) -> str:
    weight_scales = np.maximum(np.abs(weight).max(axis=1) / 127, 1e-20).astype(np.float32)
    weight_rows = graph.add_constant(np.rint(weight.T / weight_scales).astype(np.int8))
    zero_point = np.uint8(_ZERO_POINT)
    group_starts = np.arange(0, graph.token_count, _GROUP_TOKEN_COUNT, dtype=np.int64)
    token_groups = np.arange(graph.token_count) // _GROUP_TOKEN_COUNT
    group_masks = np.eye(len(group_starts), dtype=np.uint8)[:, token_groups]
    # Unsigned subtraction wraps around, so a sum is zero only if all its terms are.
    sums = graph.add_node("MatMulInteger", group_masks, graph.add_node("Sub", x, zero_point))
    # Channel 0 is always selected, because ONNX Runtime may leave an empty product uninitialized.
    sums = graph.add_node("Add", sums, np.eye(1, weight.shape[1], dtype=np.int32))

    products = []
    for index, start in enumerate(group_starts[:, None]):
        channels = graph.add_node("NonZero", graph.add_node("Gather", sums, np.int64(index)))
        channels = graph.add_reshape(channels, -1)
        group = graph.add_node("Slice", x, start, start + _GROUP_TOKEN_COUNT)
        # Gathering rows between two transpositions is faster than gathering columns.
        group = graph.add_node("Gather", graph.add_node("Transpose", group), channels)
        operands = (
            graph.add_node("Transpose", group),
            graph.add_node("Gather", weight_rows, channels),
        )
        products.append(
            graph.add_node(
                "MatMulIntegerToFloat", *operands, np.float32(1), weight_scales, zero_point
            )
        )
    return graph.add_node("Concat", *products, axis=0)
