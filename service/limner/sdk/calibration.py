"""Turns an encoder's similarities into the probability that a label applies to a picture.

The logit has three parts: the centred similarity of label and picture, an offset for how well any
concept describes the picture, and a correction that was learned for reference concepts. A label
gets the corrections of the concepts that its text resembles. Every statistic is fixed, so a score
depends on neither the batch nor the collection.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

from limner.sdk.plugin import Plugin
from limner.sdk.vectors import unit

Floats = NDArray[np.float32]

_KERNEL_WIDTH = 0.25
_KERNEL_LINEAR_WEIGHT = 0.5
_KERNEL_CONSTANT = 0.3
_TOP_CONCEPT_COUNT = 20
_LABELS_PER_CHUNK = 4096
_KEYS_METADATA = "concept_keys"


@dataclass(frozen=True)
class Calibration:
    """The calibration of one encoder, for K reference concepts and vectors of D dimensions."""

    concept_keys: Mapping[str, int]
    """The index of the concept that a name, a URI or a list of prompts stands for."""
    concept_vectors: Floats
    """The text embedding of each concept, (K, D)."""
    wording_axes: Floats
    """Orthonormal directions of text embeddings that express wording or language, (S, D)."""
    image_mean: Floats
    """The mean vector of the reference pictures, (D,)."""
    coefficients: Floats
    """The weights of the similarity, of `image_mean`, of both picture features, and a bias."""
    corrections: Floats
    """The kernel coefficients of the correction, (K, D + 1). The last column is a bias."""

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that `save` wrote."""
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
            return cls(json.loads(file.metadata()[_KEYS_METADATA]), **arrays)

    def save(self, path: Path) -> None:
        """Write a safetensors file, with the two large arrays in half precision."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        for name in ("concept_vectors", "corrections"):
            arrays[name] = arrays[name].astype(np.float16)
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        save_file(arrays, path, {_KEYS_METADATA: json.dumps(self.concept_keys)})

    def find_concept(self, keys: Iterable[str]) -> int | None:
        """Return the index of the concept for the first of `keys` that has one."""
        return next((self.concept_keys[key] for key in keys if key in self.concept_keys), None)

    def compute_directions(self, text_vectors: Floats) -> Floats:
        """Remove from text embeddings what all concepts share, and their wording."""
        centred = text_vectors - self.concept_vectors.mean(axis=0)
        return unit(centred - centred @ self.wording_axes.T @ self.wording_axes)

    def compute_kernel(self, directions: Floats) -> Floats:
        """Return the similarity of each of `directions` to each concept, (N, K)."""
        cosines = directions @ self._concept_directions.T
        local_term = np.exp((cosines - 1) / _KERNEL_WIDTH)
        return np.asarray(local_term + _KERNEL_LINEAR_WEIGHT * cosines + _KERNEL_CONSTANT)

    def compute_picture_features(self, vectors: Floats) -> Floats:
        """Return each picture's similarity to its best concept, and the mean of its best few."""
        similarities = vectors @ self._concept_directions.T
        count = min(_TOP_CONCEPT_COUNT, similarities.shape[1])
        best = np.partition(similarities, -count, axis=1)[:, -count:]
        return np.stack([best.max(axis=1), best.mean(axis=1)], axis=1)

    def build_weights(self, text_vectors: Floats) -> Floats:
        """Return the linear classifier of each text, (N, D + 1), for `compute_logits`."""
        similarity_weight, mean_weight = self.coefficients[:2]
        weights = np.empty((len(text_vectors), self.corrections.shape[1]), np.float32)
        for start in range(0, len(weights), _LABELS_PER_CHUNK):
            directions = self.compute_directions(text_vectors[start : start + _LABELS_PER_CHUNK])
            chunk = self.compute_kernel(directions) @ self.corrections
            chunk[:, :-1] += similarity_weight * directions
            chunk[:, -1] += mean_weight * (directions @ self.image_mean)
            weights[start : start + len(chunk)] = chunk
        return weights

    def build_inputs(self, vectors: Floats) -> Floats:
        """Return the centred image vectors and a column of ones, (N, D + 1)."""
        return np.column_stack([vectors - self.image_mean, np.ones(len(vectors), np.float32)])

    def compute_offsets(self, picture_features: Floats) -> Floats:
        """Return the part of the logit that all labels of a picture share."""
        return np.asarray(picture_features @ self.coefficients[2:-1] + self.coefficients[-1])

    def compute_logits(self, vectors: Floats, weights: Floats) -> Floats:
        """Return the log-odds that each text applies to each picture, (pictures, texts)."""
        logits: Floats = self.build_inputs(vectors) @ weights.T
        logits += self.compute_offsets(self.compute_picture_features(vectors))[:, None]
        return logits

    @cached_property
    def _concept_directions(self) -> Floats:
        return self.compute_directions(self.concept_vectors)


@runtime_checkable
class CalibratedEncoder(Protocol):
    """An encoder that may have a calibration for its weights."""

    def get_calibration_path(self) -> Path | None:
        """Return the file that `Calibration.save` wrote, or None if the weights have none."""
        ...


def find_calibration_path(encoder: Plugin | None) -> Path | None:
    """Return the path of the calibration of `encoder`, if it has one."""
    return encoder.get_calibration_path() if isinstance(encoder, CalibratedEncoder) else None


def load_calibration(encoder: Plugin) -> Calibration | None:
    """Load the calibration of `encoder`, if it has one."""
    path = find_calibration_path(encoder)
    return _load_shared_calibration(path) if path else None


_load_shared_calibration = lru_cache(maxsize=1)(Calibration.load)
