"""Selects the tags to store from the scores of a multi-label vocabulary."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limner.sdk.hierarchy import Indexes, LabelHierarchy
from limner.sdk.scorers import Scores

_MAX_SELECTED_LABELS = 16
_MIN_SELECTED_SCORE = 0.5


@dataclass(frozen=True)
class SelectedTags:
    """Tags as parallel arrays, ordered by row and then by descending score."""

    rows: Indexes
    labels: Indexes
    scores: NDArray[np.float64]


def select_tags(scores: Scores, hierarchy: LabelHierarchy, top: int) -> SelectedTags:
    """Select each row's `top` labels, its other probable labels, and their broader labels.

    A broader label gets at least the score of a probable narrower one, which precedes it.
    """
    row_count, label_count = scores.shape
    count = min(max(top, _MAX_SELECTED_LABELS), label_count)
    candidates = np.argpartition(scores, -count, axis=1)[:, -count:]
    candidate_scores = np.take_along_axis(scores, candidates, axis=1).ravel()
    is_probable = candidate_scores >= _MIN_SELECTED_SCORE
    labels = candidates.ravel()
    rows = np.repeat(np.arange(row_count), count)
    implied, positions = hierarchy.expand_labels(labels[is_probable])
    rows = np.r_[rows, rows[is_probable][positions]]
    labels = np.r_[labels, implied]
    values = np.r_[candidate_scores, candidate_scores[is_probable][positions]].astype(np.float64)

    order = np.lexsort((labels, -hierarchy.implied_counts[labels], -values, rows))
    _, first_positions = np.unique((rows * label_count + labels)[order], return_index=True)
    order = order[np.sort(first_positions)]
    rows, labels, values = rows[order], labels[order], values[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    is_kept = (ranks < top) | (values >= _MIN_SELECTED_SCORE)
    return SelectedTags(rows[is_kept], labels[is_kept], values[is_kept])
