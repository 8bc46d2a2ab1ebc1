"""The broader labels of a vocabulary, as arrays for scoring."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limner.sdk.vocabulary import Vocabulary

MAX_IMPLIED_LEVELS = 3
"""A label implies this many levels of broader labels. Those above are rarely visible concepts."""

Indexes = NDArray[np.intp]


class LabelHierarchy:
    """The labels that each label implies: itself and its nearest broader labels."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        index_by_slug = {slug: index for index, slug in enumerate(vocabulary.labels)}
        parents = [
            [index_by_slug[slug] for slug in entry.broader_slugs]
            for entry in vocabulary.labels.values()
        ]
        implied_lists = []
        for index in range(len(parents)):
            implied, level = {index}, {index}
            for _ in range(MAX_IMPLIED_LEVELS):
                level = {parent for label in level for parent in parents[label]}
                implied |= level
            implied_lists.append(sorted(implied))
        self.implied_counts = np.array(list(map(len, implied_lists)), np.intp)
        self._implied = np.array([label for labels in implied_lists for label in labels], np.intp)
        self._offsets = np.cumsum(self.implied_counts) - self.implied_counts

    def expand_labels(self, labels: Indexes) -> tuple[Indexes, Indexes]:
        """Return every label that `labels` imply, and for each the position that implies it."""
        counts = self.implied_counts[labels]
        positions = np.repeat(np.arange(len(labels)), counts)
        ranks = np.arange(len(positions)) - (np.cumsum(counts) - counts)[positions]
        return self._implied[self._offsets[labels][positions] + ranks], positions

    def reduce_narrower(self, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """Combine each column of `values` with the columns of the labels that imply it."""
        columns, offsets = self._implying
        return function.reduceat(values[:, columns], offsets, axis=1)

    @cached_property
    def _implying(self) -> tuple[Indexes, Indexes]:
        """The labels that imply each label, concatenated, and the offset of each label's run."""
        implied, sources = self.expand_labels(np.arange(len(self.implied_counts)))
        counts = np.bincount(implied)
        return sources[np.argsort(implied, kind="stable")], np.cumsum(counts) - counts
