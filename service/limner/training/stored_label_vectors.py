"""Computes the label vectors that a multi-label model stores, so that no worker embeds a label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.application import Application
from limner.defaults import DEFAULT_ENCODER
from limner.ml.trained_plugins import LABEL_VECTORS_KEY
from limner.sdk import Plugin
from limner.sdk.arrays import Arrays, deserialize_arrays
from limner.sdk.label_vectors import LabelDescription, compute_label_vectors, describe_labels
from limner.sdk.vocabulary import Vocabulary
from limner.store import models
from limner.training.features import resolve_plugin


def build_label_arrays(application: Application, model_name: str, vocabulary: Vocabulary) -> Arrays:
    """Return the arrays to store. Labels that the active version has are not embedded again."""
    encoder = resolve_plugin(application, DEFAULT_ENCODER)
    stored_vectors = _load_stored_vectors(application, model_name, encoder, vocabulary)
    vectors = compute_label_vectors(encoder, vocabulary, stored_vectors)
    return {LABEL_VECTORS_KEY: vectors.astype(np.float16)}


def _load_stored_vectors(
    application: Application, model_name: str, encoder: Plugin, vocabulary: Vocabulary
) -> dict[LabelDescription, NDArray[Any]]:
    """Load the active version's label vectors, if it has the same encoder and templates."""
    with application.database.read() as connection:
        version = models.get_active_version(connection, model_name)
        if not version or version.summary.built_on != {encoder.name: encoder.fingerprint}:
            return {}
        arrays = deserialize_arrays(models.load_weights(connection, version.id))
    previous_vocabulary = version.card.vocabulary
    if LABEL_VECTORS_KEY not in arrays or previous_vocabulary.templates != vocabulary.templates:
        return {}
    return dict(zip(describe_labels(previous_vocabulary), arrays[LABEL_VECTORS_KEY], strict=True))
