"""The optimizations of the int8 graphs, each against the plain computation."""

import numpy as np
import pytest

from limner_plugins.embedding.graph import GraphBuilder, quantize_weights
from limner_plugins.embedding.rotated_transformer import ResidualRotation, RotatedBlockBuilder
from limner_plugins.embedding.sparse_linear import add_sparse_linear
from limner_plugins.embedding.transformer import TransformerBlock

TOKEN_COUNT = 60
WIDTH = 96
HEAD_COUNT = 3
EPSILON = 1e-6


def run_graph(graph, output_name, x):
    inputs = {GraphBuilder.INPUT: x[None].astype(np.float32)}
    return graph.create_session(output_name).run(None, inputs)[0].reshape(len(x), -1)


def create_layer(random, output_count, input_count):
    weight = random.normal(0, input_count**-0.5, (output_count, input_count))
    return weight.astype(np.float32), random.normal(0, 0.5, output_count).astype(np.float32)


def create_block(random):
    def create_norm():
        return tuple(random.normal([[1], [0]], 0.2, (2, WIDTH)).astype(np.float32))

    attention_layers = [create_layer(random, WIDTH, WIDTH) for _ in range(4)]
    mlp_layers = create_layer(random, 2 * WIDTH, WIDTH), create_layer(random, WIDTH, 2 * WIDTH)
    return TransformerBlock(create_norm(), *attention_layers, create_norm(), *mlp_layers)


def run_float_block(block, x):
    graph = GraphBuilder(TOKEN_COUNT, WIDTH)
    normalized = graph.add_node("LayerNormalization", graph.INPUT, *block.attention_norm)
    layers = block.query, block.key, block.value
    projections = [graph.add_linear(normalized, layer) for layer in layers]
    attention = graph.add_node("MultiHeadAttention", *projections, num_heads=HEAD_COUNT)
    output = graph.add_linear(attention, block.output_projection)
    residual = graph.add_node("Add", graph.INPUT, output)
    normalized = graph.add_node("LayerNormalization", residual, *block.mlp_norm)
    hidden = graph.add_node("FastGelu", graph.add_linear(normalized, block.up_projection))
    output = graph.add_linear(hidden, block.down_projection)
    return run_graph(graph, graph.add_node("Add", residual, output), x)


@pytest.mark.parametrize("variant", ["plain", "float neurons", "rotated", "rotated and sparse"])
def test_int8_block_agrees_with_float_block(variant):
    random = np.random.default_rng(0)
    block = create_block(random)
    x = random.normal(0.5, 1, (TOKEN_COUNT, WIDTH))
    x[0, 5] = 300  # A token with one massive activation.
    graph = GraphBuilder(TOKEN_COUNT, WIDTH)
    if variant.startswith("rotated"):
        rotation = ResidualRotation(WIDTH)
        output = RotatedBlockBuilder(graph, rotation, HEAD_COUNT, EPSILON).add_block(
            rotation.add_to_graph(graph, graph.INPUT), block, is_sparse="sparse" in variant
        )
        output = rotation.add_to_graph(graph, output, inverse=True)
    else:
        float_neuron_count = 64 if variant == "float neurons" else 0
        output = block.add_to_graph(graph, graph.INPUT, HEAD_COUNT, EPSILON, float_neuron_count)

    expected = run_float_block(block, x)
    errors = np.linalg.norm(run_graph(graph, output, x) - expected, axis=1)
    assert (errors / np.linalg.norm(expected - x, axis=1)).max() < 0.03


@pytest.mark.parametrize("width", [768, 1152, 72, 32, 7])
def test_residual_rotation_is_orthogonal_and_keeps_mean(width):
    matrix = ResidualRotation(width).rotate(np.eye(width, dtype=np.float32))

    assert np.allclose(matrix @ matrix.T, np.eye(width), atol=1e-5)
    assert np.allclose(matrix.sum(axis=0), 1, atol=1e-4)


def test_residual_rotation_spreads_any_channel_without_clipping():
    matrix = ResidualRotation(768).rotate(np.eye(768, dtype=np.float32))

    assert np.abs(matrix).max() * 768**0.5 < 3.9


@pytest.mark.parametrize("density", [0, 0.002, 0.05, 1])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_linear_equals_dense_integer_product(density, seed):
    random = np.random.default_rng(seed)
    # Integer weights, and activations that are multiples of the smallest scale, quantize exactly.
    weight = random.integers(-127, 128, (16, 200)).astype(np.float32)
    weight[:, 0] = weight[0] = 127
    bias = random.normal(size=16).astype(np.float32)
    levels = random.choice([-3, -1, 1, 3, 124], (TOKEN_COUNT, 200))
    x = levels * (random.random(levels.shape) < density) * 0.17 / 3
    graph = GraphBuilder(TOKEN_COUNT, 200)
    output = add_sparse_linear(graph, graph.INPUT, (weight, bias))

    assert np.allclose(run_graph(graph, output, x), x @ weight.T + bias, rtol=1e-5, atol=1e-3)


def test_larger_pair_sum_gives_finer_weights():
    weight = np.random.default_rng(0).normal(size=(200, 768)).astype(np.float32)
    quantized, scales = quantize_weights(weight, max_pair_sum=155)

    assert np.abs(quantized.astype(int).reshape(200, -1, 2).sum(axis=2)).max() <= 156
    assert (np.abs(quantized * scales[:, None] - weight) <= scales[:, None] * 0.501).all()
    assert scales.mean() < 0.9 * quantize_weights(weight)[1].mean()
