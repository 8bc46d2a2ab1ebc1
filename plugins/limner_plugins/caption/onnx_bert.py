"""The BERT encoder for CPUs: ONNX Runtime in float32, one sequence per thread."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.sdk import count_usable_cores
from limner_plugins.embedding.graph import GraphBuilder, Layer

Floats = NDArray[np.float32]


class OnnxBert:
    """Maps sequences of summed embeddings (tokens, width) to the sums of their hidden states."""

    def __init__(self, tensors: Mapping[str, Floats], config: Mapping[str, Any]) -> None:
        self._session = _create_bert_session(tensors, config)

    def __call__(self, sequences: Sequence[Floats]) -> Floats:
        with ThreadPoolExecutor(count_usable_cores()) as pool:
            return np.stack(list(pool.map(self._sum_hidden_states, sequences)))

    def _sum_hidden_states(self, sequence: Floats) -> Floats:
        (hidden_states,) = self._session.run(None, {GraphBuilder.INPUT: sequence[None]})
        return np.asarray(hidden_states[0].sum(axis=0), np.float32)


def _create_bert_session(tensors: Mapping[str, Floats], config: Mapping[str, Any]) -> Any:
    """Compile the encoder, from summed embeddings (1, tokens, width) to hidden states."""
    graph = GraphBuilder(None, config["hidden_size"])

    def get_layer(name: str) -> Layer:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def add_layer_norm(x: str, name: str) -> str:
        parameters = get_layer(f"{name}.LayerNorm")
        epsilon = config["layer_norm_eps"]
        return graph.add_node("LayerNormalization", x, *parameters, epsilon=epsilon)

    def add_residual_output(residual: str, x: str, name: str) -> str:
        projected = graph.add_linear(x, get_layer(f"{name}.dense"))
        return add_layer_norm(graph.add_node("Add", residual, projected), name)

    x = add_layer_norm(GraphBuilder.INPUT, "embeddings")
    for index in range(config["num_hidden_layers"]):
        prefix = f"encoder.layer.{index}"
        projections = [
            graph.add_linear(x, get_layer(f"{prefix}.attention.self.{name}"))
            for name in ("query", "key", "value")
        ]
        attention = graph.add_node(
            "MultiHeadAttention", *projections, num_heads=config["num_attention_heads"]
        )
        x = add_residual_output(x, attention, f"{prefix}.attention.output")
        hidden = graph.add_linear(x, get_layer(f"{prefix}.intermediate.dense"))
        x = add_residual_output(x, graph.add_node("Gelu", hidden), f"{prefix}.output")
    return graph.create_session(x)
