"""A BERT sentence encoder. It avoids the slow import of transformers."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from limner.sdk import PluginError, unit

if TYPE_CHECKING:
    import torch

Floats = NDArray[np.float32]

# The sequence length that these models were trained on. Longer texts are split into windows.
_WINDOW_TOKEN_COUNT = 128


class SentenceEncoder:
    """Embeds text with the BERT model in `directory`.

    It runs in torch on `torch_device`, or on ONNX Runtime if that is None.
    """

    _bert: Callable[[Sequence[Floats]], Floats]

    def __init__(self, directory: Path, torch_device: "torch.device | None") -> None:
        config = json.loads((directory / "config.json").read_bytes())
        model_type, activation = config.get("model_type"), config.get("hidden_act")
        if (model_type, activation) != ("bert", "gelu"):
            raise PluginError(
                "`encoder` must be a BERT model with GELU, such as MiniLM, "
                f"got model_type {model_type!r} and hidden_act {activation!r}."
            )
        self._tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_WINDOW_TOKEN_COUNT)
        tensors = {
            name: tensor.astype(np.float32)
            for name, tensor in load_file(directory / "model.safetensors").items()
        }
        self._token_embeddings = tensors["embeddings.word_embeddings.weight"]
        self._position_embeddings = tensors["embeddings.position_embeddings.weight"]
        self._position_embeddings += tensors["embeddings.token_type_embeddings.weight"][0]
        if torch_device is None:
            from limner_plugins.caption.onnx_bert import OnnxBert

            self._bert = OnnxBert(tensors, config)
        else:
            from limner_plugins.caption.torch_bert import TorchBert

            self._bert = TorchBert(tensors, config, torch_device)

    def __call__(self, texts: Sequence[str]) -> Floats:
        """Return the mean of the hidden states of each text's tokens, as unit vectors (N, D)."""
        sequences: list[Floats] = []
        first_window_indexes = []
        for encoding in map(self._tokenizer.encode, texts):
            first_window_indexes.append(len(sequences))
            sequences.extend(
                self._token_embeddings[window.ids] + self._position_embeddings[: len(window)]
                for window in (encoding, *encoding.overflowing)
            )
        if not sequences:
            return np.empty((0, self._token_embeddings.shape[1]), np.float32)
        return unit(np.add.reduceat(self._bert(sequences), first_window_indexes))
