"""The BERT encoder for GPUs: torch in float32, one padded batch at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

Floats = NDArray[np.float32]


class TorchBert:
    """Maps sequences of summed embeddings (tokens, width) to the sums of their hidden states."""

    def __init__(
        self, tensors: Mapping[str, Floats], config: Mapping[str, Any], device: torch.device
    ) -> None:
        self._tensors = {
            name: torch.tensor(tensor, device=device)
            for name, tensor in tensors.items()
            if name.startswith(("encoder.", "embeddings.LayerNorm."))
        }
        self._config = config
        self._device = device

    def __call__(self, sequences: Sequence[Floats]) -> Floats:
        inputs = pad_sequence(list(map(torch.from_numpy, sequences)), batch_first=True)
        lengths = torch.tensor([len(sequence) for sequence in sequences], device=self._device)
        token_mask = torch.arange(inputs.shape[1], device=self._device) < lengths[:, None]
        x = self._apply_layer_norm(inputs.to(self._device), "embeddings")
        for index in range(self._config["num_hidden_layers"]):
            x = self._apply_block(x, token_mask, f"encoder.layer.{index}")
        return (x * token_mask[..., None]).sum(dim=1).cpu().numpy()

    def _apply_block(self, x: Tensor, token_mask: Tensor, prefix: str) -> Tensor:
        head_shape = (*x.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._apply_linear(x, f"{prefix}.attention.self.{name}")
            .view(head_shape)
            .transpose(1, 2)
            for name in ("query", "key", "value")
        )
        attention = functional.scaled_dot_product_attention(
            query, key, value, token_mask[:, None, None]
        )
        x = self._add_residual(
            x, attention.transpose(1, 2).flatten(2), f"{prefix}.attention.output"
        )
        hidden = functional.gelu(self._apply_linear(x, f"{prefix}.intermediate.dense"))
        return self._add_residual(x, hidden, f"{prefix}.output")

    def _add_residual(self, residual: Tensor, x: Tensor, name: str) -> Tensor:
        return self._apply_layer_norm(residual + self._apply_linear(x, f"{name}.dense"), name)

    def _apply_linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, *self._get_layer(name))

    def _apply_layer_norm(self, x: Tensor, name: str) -> Tensor:
        weight, bias = self._get_layer(f"{name}.LayerNorm")
        return functional.layer_norm(x, x.shape[-1:], weight, bias, self._config["layer_norm_eps"])

    def _get_layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
