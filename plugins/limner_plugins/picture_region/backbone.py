"""The backbone for CPUs: DINOv2 in int8 on ONNX Runtime, one page at a time."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from limner.sdk import LocalWeights
from limner_plugins.embedding.graph import GraphBuilder
from limner_plugins.embedding.sessions import Graph, load_cached_session
from limner_plugins.embedding.transformer import TransformerBlock
from limner_plugins.picture_region.checkpoint import (
    ATTENTION_HEAD_COUNT,
    BLOCK_COUNT,
    LAYER_NORM_EPSILON,
    OUTPUT_BLOCK_INDEXES,
    BackboneCheckpoint,
)
from limner_plugins.picture_region.inputs import (
    GRID_SIZE,
    PATCH_SIZE_PIXELS,
    PIXEL_MEAN,
    PIXEL_STD,
    Floats,
    compute_cell_features,
    resize_page,
    split_into_patches,
)


class Backbone:
    """Computes DINOv2 tokens and grey-level statistics for a grid of page patches."""

    def __init__(self, path: Path) -> None:
        # The cache key covers this file, but not the other modules that the graph depends on.
        sources = LocalWeights(Path(__file__).parent, ["checkpoint.py", "inputs.py"])
        self._session = load_cached_session(
            f"dinov2-{sources.digest[:8]}", LocalWeights(path), lambda: _build_graph(path)
        )

    def __call__(self, page: NDArray[np.uint8]) -> Floats:
        """Map an RGB page (H, W, 3) to features (GRID_SIZE, GRID_SIZE, CHANNEL_COUNT)."""
        patches = split_into_patches((resize_page(page) - PIXEL_MEAN) / PIXEL_STD)
        inputs = np.pad(patches.reshape(GRID_SIZE**2, -1), [(1, 0), (0, 0)])
        (hidden_states,) = self._session.run(None, {GraphBuilder.INPUT: inputs[None]})
        token_features = hidden_states[0, 1:].reshape(GRID_SIZE, GRID_SIZE, -1)
        return np.concatenate([token_features, compute_cell_features(page)], axis=-1)


def _build_graph(path: Path) -> Graph:
    checkpoint = BackboneCheckpoint(path)
    graph = GraphBuilder(1 + GRID_SIZE**2, 3 * PATCH_SIZE_PIXELS**2)
    weight, token_biases = checkpoint.build_patch_embedding()
    x = graph.add_linear(GraphBuilder.INPUT, (weight, token_biases))
    outputs = []
    for index in range(BLOCK_COUNT):
        block = TransformerBlock(**checkpoint.build_block_layers(index))
        x = block.add_to_graph(graph, x, ATTENTION_HEAD_COUNT, LAYER_NORM_EPSILON)
        if index in OUTPUT_BLOCK_INDEXES:
            outputs.append(
                graph.add_node("LayerNormalization", x, np.ones(len(weight), np.float32))
            )
    return graph.build(graph.add_node("Concat", *outputs, axis=-1))
