"""Reads the files of a SigLIP model. It avoids the slow import of transformers."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from limner.sdk import LocalWeights, PluginError

MODEL_FILES = (
    "config.json",
    "preprocessor_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "model.safetensors",
)

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class TowerConfig:
    """The configuration of the vision or text encoder, with the keys and defaults of SigLIP."""

    prefix: str
    """The prefix of the encoder's tensor names."""
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"
    image_size: int = 224
    patch_size: int = 16
    max_position_embeddings: int = 64


class Checkpoint:
    """A directory with a SigLIP or fixed-resolution SigLIP 2 model."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.weights = LocalWeights(directory, MODEL_FILES)
        config = self.read_json("config.json")
        if config.get("model_type") != "siglip":
            raise PluginError(
                f"the model is of type {config.get('model_type')!r}. "
                "Choose a SigLIP model, or a SigLIP 2 model that is not NaFlex."
            )
        self.vision = _parse_tower_config("vision_model", config.get("vision_config", {}))
        self.text = _parse_tower_config("text_model", config.get("text_config", {}))
        preprocessing = self.read_json("preprocessor_config.json")
        # Per-channel statistics, scaled to pixel values from 0 to 255.
        self.mean = np.array(preprocessing.get("image_mean", [0.5] * 3), np.float32) * 255
        self.std = np.array(preprocessing.get("image_std", [0.5] * 3), np.float32) * 255

    def read_json(self, filename: str) -> dict[str, Any]:
        """Parse one of the model's JSON files."""
        return dict(json.loads((self.directory / filename).read_bytes()))

    def read_tensor(self, name: str) -> Floats:
        """Read one tensor as float32."""
        # Reopened for each tensor: the pages of an open memory map count as resident memory.
        with safe_open(self.directory / "model.safetensors", framework="numpy") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def read_token_vectors(self, token_ids: list[int]) -> Floats:
        """Read these rows of the token embedding table, which is too large to load whole."""
        table = self._mapped_file.get_slice("text_model.embeddings.token_embedding.weight")
        rows = {token_id: table[token_id : token_id + 1] for token_id in set(token_ids)}
        return np.concatenate([rows[token_id] for token_id in token_ids], dtype=np.float32)

    @cached_property
    def _mapped_file(self) -> Any:
        return safe_open(self.directory / "model.safetensors", framework="numpy")


def _parse_tower_config(prefix: str, config: dict[str, Any]) -> TowerConfig:
    known_values = {key: config[key] for key in config if key in TowerConfig.__annotations__}
    tower = TowerConfig(prefix, **known_values)
    if tower.hidden_act != TowerConfig.hidden_act:
        raise PluginError(
            f"the model's hidden_act must be {TowerConfig.hidden_act!r}, got {tower.hidden_act!r}."
        )
    return tower
