"""SigLIP's vision and text encoders ("towers") as int8 ONNX graphs."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from limner_plugins.embedding.checkpoint import Checkpoint, Floats, TowerConfig
from limner_plugins.embedding.graph import SAFE_PAIR_SUM, GraphBuilder, Layer
from limner_plugins.embedding.rotated_transformer import ResidualRotation, RotatedBlockBuilder
from limner_plugins.embedding.sessions import Graph, load_cached_session
from limner_plugins.embedding.transformer import TransformerBlock


@dataclass(frozen=True)
class Tuning:
    """Optimizations of a tower that suit only some weights."""

    max_pair_sum: int = SAFE_PAIR_SUM
    float_neuron_count: int = 0
    """How many MLP neurons of the first block, the most sensitive one, run in float32."""
    first_rotated_block: int | None = None
    """The index of the block from which the residual stream is rotated."""
    sparse_blocks: Container[int] = ()
    """The indexes of the rotated blocks in which most outputs of GELU are zero."""


# Each entry's agreement with fp32 must be measured, with `benchmarks.quality` on a CPU
# without VNNI, where `max_pair_sum` can cause saturation.
VISION_TUNINGS_BY_DIGEST = {
    # google/siglip2-base-patch16-224
    "4711e8138d732cefbb1dd6427fd2527c1aa74696151aeb4ebbb70cdc78ab7a29": Tuning(
        max_pair_sum=155, float_neuron_count=768, first_rotated_block=2, sparse_blocks=range(8, 12)
    )
}


def load_vision_session(checkpoint: Checkpoint) -> Any:
    """Return the session of `build_vision_graph`, tuned if the weights are known."""
    weights = checkpoint.weights
    tuning = VISION_TUNINGS_BY_DIGEST.get(weights.digest, Tuning())
    return load_cached_session("vision", weights, lambda: build_vision_graph(checkpoint, tuning))


def load_text_session(checkpoint: Checkpoint) -> Any:
    """Return the session of `build_text_graph`."""
    return load_cached_session("text", checkpoint.weights, lambda: build_text_graph(checkpoint))


def build_vision_graph(checkpoint: Checkpoint, tuning: Tuning) -> Graph:
    """Build the graph from normalized patches (1, tokens, 3 * patch_size²) to a vector."""
    positions = checkpoint.read_tensor("vision_model.embeddings.position_embedding.weight")
    graph = GraphBuilder(len(positions), 3 * checkpoint.vision.patch_size**2, tuning.max_pair_sum)
    tower = _TowerBuilder(graph, checkpoint, checkpoint.vision)
    weight, bias = tower.read_layer("embeddings.patch_embedding")
    x = graph.add_linear(GraphBuilder.INPUT, (weight.reshape(len(weight), -1), bias + positions))
    x = tower.add_layer_norm(tower.add_blocks(x, tuning), "post_layernorm")
    return graph.build(tower.add_attention_pooling(x))


def build_text_graph(checkpoint: Checkpoint) -> Graph:
    """Build the graph from token embeddings (1, tokens, width) to a vector."""
    positions = checkpoint.read_tensor("text_model.embeddings.position_embedding.weight")
    graph = GraphBuilder(*positions.shape)
    tower = _TowerBuilder(graph, checkpoint, checkpoint.text)
    x = graph.add_node("Add", GraphBuilder.INPUT, positions)
    x = tower.add_layer_norm(tower.add_blocks(x, Tuning()), "final_layer_norm")
    last_token = graph.add_node("Gather", x, np.int64(-1), axis=1)
    return graph.build(graph.add_linear(last_token, tower.read_layer("head")))


class _TowerBuilder:
    """Adds the layers of one tower to a graph, reading their weights from the checkpoint."""

    def __init__(self, graph: GraphBuilder, checkpoint: Checkpoint, config: TowerConfig) -> None:
        self._graph = graph
        self._checkpoint = checkpoint
        self._config = config

    def read_tensor(self, name: str) -> Floats:
        return self._checkpoint.read_tensor(f"{self._config.prefix}.{name}")

    def read_layer(self, name: str) -> Layer:
        return self.read_tensor(f"{name}.weight"), self.read_tensor(f"{name}.bias")

    def add_layer_norm(self, x: str, name: str) -> str:
        parameters = self.read_layer(name)
        epsilon = self._config.layer_norm_eps
        return self._graph.add_node("LayerNormalization", x, *parameters, epsilon=epsilon)

    def read_block(self, index: int) -> TransformerBlock:
        prefix = f"encoder.layers.{index}"
        return TransformerBlock(
            attention_norm=self.read_layer(f"{prefix}.layer_norm1"),
            query=self.read_layer(f"{prefix}.self_attn.q_proj"),
            key=self.read_layer(f"{prefix}.self_attn.k_proj"),
            value=self.read_layer(f"{prefix}.self_attn.v_proj"),
            output_projection=self.read_layer(f"{prefix}.self_attn.out_proj"),
            mlp_norm=self.read_layer(f"{prefix}.layer_norm2"),
            up_projection=self.read_layer(f"{prefix}.mlp.fc1"),
            down_projection=self.read_layer(f"{prefix}.mlp.fc2"),
        )

    def add_blocks(self, x: str, tuning: Tuning) -> str:
        graph, config = self._graph, self._config
        head_count, epsilon = config.num_attention_heads, config.layer_norm_eps
        indexes = range(config.num_hidden_layers)
        for index in indexes[: tuning.first_rotated_block]:
            float_neuron_count = tuning.float_neuron_count if index == 0 else 0
            block = self.read_block(index)
            x = block.add_to_graph(graph, x, head_count, epsilon, float_neuron_count)
        if tuning.first_rotated_block is None:
            return x
        rotation = ResidualRotation(len(self.read_tensor("encoder.layers.0.layer_norm1.bias")))
        builder = RotatedBlockBuilder(graph, rotation, head_count, epsilon)
        x = rotation.add_to_graph(graph, x)
        for index in indexes[tuning.first_rotated_block :]:
            block = self.read_block(index)
            x = builder.add_block(x, block, is_sparse=index in tuning.sparse_blocks)
        return rotation.add_to_graph(graph, x, inverse=True)

    def add_attention_pooling(self, x: str) -> str:
        """Add the pooling head.

        Its single query is a constant, so it is folded into the key weights, and the value
        projection is applied after pooling. No per-token keys or values are computed.
        """
        graph = self._graph
        head_count = self._config.num_attention_heads
        weights = self.read_tensor("head.attention.in_proj_weight")
        query_weight, key_weight, value_weight = np.split(weights, 3)
        query_bias, _, value_bias = np.split(self.read_tensor("head.attention.in_proj_bias"), 3)
        width = len(query_weight)

        query = self.read_tensor("head.probe").ravel() @ query_weight.T + query_bias
        folded_query = query.reshape(head_count, 1, -1) @ key_weight.reshape(head_count, -1, width)
        logit_weight = folded_query[:, 0] / np.float32(width / head_count) ** 0.5
        attention = graph.add_node("Softmax", graph.add_node("MatMul", x, logit_weight.T), axis=1)
        x = graph.add_node("MatMul", graph.add_node("Transpose", attention, perm=[0, 2, 1]), x)

        value_weight_by_head = value_weight.reshape(head_count, -1, width).transpose(0, 2, 1)
        x = graph.add_reshape(x, head_count, 1, width)
        x = graph.add_node("MatMul", x, value_weight_by_head)
        x = graph.add_node("Add", graph.add_reshape(x, 1, width), value_bias)
        x = graph.add_linear(x, self.read_layer("head.attention.out_proj"))

        hidden = self.add_layer_norm(x, "head.layernorm")
        hidden = graph.add_linear(hidden, self.read_layer("head.mlp.fc1"))
        hidden = graph.add_node("FastGelu", hidden)
        return graph.add_node("Add", x, graph.add_linear(hidden, self.read_layer("head.mlp.fc2")))
