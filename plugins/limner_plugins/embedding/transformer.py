"""A pre-norm transformer block in int8, shared by SigLIP and DINOv2."""

from dataclasses import dataclass

import numpy as np

from limner_plugins.embedding.graph import GraphBuilder, Layer, build_hadamard_matrix, rotate_blocks


@dataclass(frozen=True)
class TransformerBlock:
    """The parameters of one block: self-attention followed by an MLP."""

    attention_norm: Layer
    query: Layer
    key: Layer
    value: Layer
    output_projection: Layer
    mlp_norm: Layer
    up_projection: Layer
    down_projection: Layer

    def add_to_graph(
        self,
        graph: GraphBuilder,
        x: str,
        head_count: int,
        epsilon: float,
        float_neuron_count: int = 0,
    ) -> str:
        """Add the block with the input `x`, and return the name of its output.

        The MLP's `float_neuron_count` most active neurons, judged by their bias, run in float32.
        """
        normalized = graph.add_node("LayerNormalization", x, *self.attention_norm, epsilon=epsilon)
        x = graph.add_node("Add", x, self._add_attention(graph, normalized, head_count))
        normalized = graph.add_node("LayerNormalization", x, *self.mlp_norm, epsilon=epsilon)
        return graph.add_node("Add", x, self._add_mlp(graph, normalized, float_neuron_count))

    def rotate_values(self, head_count: int) -> tuple[Layer, Layer]:
        """Return the value and output projections, with a rotation of the values between them.

        Attention is linear in each head's values, so this rotates the input of the output
        projection at no cost at run time.
        """
        value_weight, value_bias = self.value
        output_weight, output_bias = self.output_projection
        rotation = build_hadamard_matrix(len(value_bias) // head_count)
        value = rotate_blocks(value_weight.T, rotation).T, rotate_blocks(value_bias, rotation)
        return value, (rotate_blocks(output_weight, rotation), output_bias)

    def _add_attention(self, graph: GraphBuilder, x: str, head_count: int) -> str:
        value, output_projection = self.rotate_values(head_count)
        projections = graph.add_rotated_linears(x, [self.query, self.key, value])
        attention = graph.add_node("MultiHeadAttention", *projections, num_heads=head_count)
        (output,) = graph.add_int8_linears(attention, [output_projection])
        return output

    def _add_mlp(self, graph: GraphBuilder, x: str, float_neuron_count: int) -> str:
        if not float_neuron_count:
            return _add_int8_mlp(graph, x, self.up_projection, self.down_projection)
        (up_weight, up_bias), (down_weight, down_bias) = self.up_projection, self.down_projection
        _, norm_shift = self.mlp_norm
        is_float = np.zeros(len(up_bias), bool)
        is_float[np.argsort(up_bias + up_weight @ norm_shift)[-float_neuron_count:]] = True
        hidden = graph.add_linear(x, (up_weight[is_float], up_bias[is_float]))
        hidden = graph.add_node("FastGelu", hidden)
        float_output = graph.add_node("MatMul", hidden, down_weight[:, is_float].T)
        up_projection = up_weight[~is_float], up_bias[~is_float]
        int8_output = _add_int8_mlp(graph, x, up_projection, (down_weight[:, ~is_float], down_bias))
        return graph.add_node("Add", float_output, int8_output)


def _add_int8_mlp(graph: GraphBuilder, x: str, up_projection: Layer, down_projection: Layer) -> str:
    (hidden,) = graph.add_rotated_linears(x, [up_projection])
    (output,) = graph.add_rotated_linears(graph.add_node("FastGelu", hidden), [down_projection])
    return output
