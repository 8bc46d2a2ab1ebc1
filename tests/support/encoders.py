"""Builds each default model once for all tests in this process, not once for each application."""

import threading
from functools import cache

import numpy as np
import pytest

from limner_plugins.caption import sentence_encoder
from limner_plugins.embedding import DEFAULT_REVISION, int8_encoders
from limner_plugins.picture_region import detector


def _share_default_encoder(encoder_class):
    instances, lock = [], threading.Lock()

    def get_encoder(checkpoint):
        if checkpoint.directory.name != DEFAULT_REVISION:
            return encoder_class(checkpoint)
        with lock:
            if not instances:
                instances.append(encoder_class(checkpoint))
        return instances[0]

    return get_encoder


class _CachingTextEncoder(int8_encoders.Int8TextEncoder):
    """Every web application warms up on the same few dozen texts."""

    def __init__(self, checkpoint):
        super().__init__(checkpoint)
        self._encode = cache(super().__call__)

    def __call__(self, texts):
        return np.array(self._encode(tuple(texts)))


@pytest.fixture(scope="session", autouse=True)
def shared_encoders():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(int8_encoders, "Int8TextEncoder", _share_default_encoder(_CachingTextEncoder))
        patch.setattr(
            int8_encoders,
            "Int8ImageEncoder",
            _share_default_encoder(int8_encoders.Int8ImageEncoder),
        )
        patch.setattr(detector, "Detector", cache(detector.Detector))
        patch.setattr(sentence_encoder, "SentenceEncoder", cache(sentence_encoder.SentenceEncoder))
        yield
