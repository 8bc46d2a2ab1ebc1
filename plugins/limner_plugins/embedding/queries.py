"""Embeds search queries, and decides whether a picture matches a query."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from limner.sdk import unit
from limner_plugins.embedding.checkpoint import Floats

# Some pictures (hubs) are similar to every text. Subtracting a fraction of the mean of these
# generic queries lowers their rank.
_GENERIC_QUERY_WEIGHT = 0.3
_GENERIC_QUERIES = (
    *("people", "a place", "a town", "the countryside", "a building", "work", "an event"),
    *("an object", "an animal", "history", "a document", "an old photograph"),
)

# The model reads an unknown word as a name, a brand or printed text, so some pictures are similar
# to any nonsense. A match must exceed its similarity to all of these by `_MATCH_MARGIN`.
_NULL_QUERIES = (
    *("qzxv", "blorptang", "sdfkjh wqeoiu", "xkcd9 zzyx", "flimber wozzle", "aaaa bbbb", "mnbvcxz"),
    *("lorem ipsum", "123456", "the", "a picture", "text", "a word", "a page"),
)
_MATCH_MARGIN = 0.022
_MIN_MATCH_SIMILARITY = 0.09
_LOGIT_SCALE = 100


class QueryEncoder:
    """Adds prompt templates and hubness correction to the text encoder `embed_texts`."""

    def __init__(self, embed_texts: Callable[[Sequence[str]], Floats]) -> None:
        self._embed_texts = embed_texts
        self._embed_cached = lru_cache(maxsize=64)(self._embed_with_templates)

    def embed_query(self, query: str) -> Floats:
        """Return the unit vector to rank pictures by."""
        return unit(self._embed_cached(query) - _GENERIC_QUERY_WEIGHT * self._generic_vector)

    def score_matches(self, query: str, image_vectors: Floats) -> Floats:
        """Return the sigmoid of each picture's similarity above its own match threshold."""
        null_similarities = (image_vectors @ self._null_vectors.T).max(axis=1)
        thresholds = np.maximum(null_similarities + _MATCH_MARGIN, _MIN_MATCH_SIMILARITY)
        logits = _LOGIT_SCALE * (image_vectors @ self._embed_cached(query) - thresholds)
        return np.asarray(1 / (1 + np.exp(-logits)), np.float32)

    def _embed_with_templates(self, query: str) -> Floats:
        return np.asarray(self._embed_texts([query, f"a photo of {query}."]).mean(axis=0))

    @cached_property
    def _generic_vector(self) -> Floats:
        return np.asarray(self._embed_texts(_GENERIC_QUERIES).mean(axis=0))

    @cached_property
    def _null_vectors(self) -> Floats:
        return np.stack([self._embed_with_templates(query) for query in _NULL_QUERIES])
