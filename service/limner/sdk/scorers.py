"""Computes the scores of a vocabulary's labels from image vectors."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from limner.sdk.calibration import Calibration, Floats
from limner.sdk.hierarchy import LabelHierarchy
from limner.sdk.vocabulary import Vocabulary

Scores = NDArray[np.floating[Any]]

# Tuned on judged tags of the built-in vocabularies; docs/evaluation.md has the data.
_SOFTMAX_WEIGHT = 0.7
_SOFTMAX_SATURATION_LOGIT = 3.0
_PRESENCE_WEIGHT = 0.6
_MIN_PRESENCE_LOGIT = -3.0
_BIAS = 1.05
_GROUP_SHARPNESS = 2.3
_MIN_SOFTMAX_FRACTION = 0.2
"""Keeps the runners-up of a group among the top predictions."""
_MEDIUM_SHARPNESS = 200
_MAIN_PRESENCE_WEIGHT = 0.46
_MAIN_SIMILARITY_WEIGHT = 20.0
_MAIN_CONTEXT_WEIGHT = -19.0
_MAIN_BIAS = -0.25

_MAX_LOGIT = 30.0


def _apply_sigmoid(logits: Scores) -> Scores:
    """Convert `logits` to probabilities, in place."""
    np.negative(logits, out=logits)
    np.exp(np.minimum(logits, _MAX_LOGIT, out=logits), out=logits)
    logits += 1
    return np.reciprocal(logits, out=logits)


class Scorer(Protocol):
    """Scores every label of a vocabulary."""

    def score_vectors(self, vectors: Floats) -> Scores:
        """Return a new array (pictures, labels) of scores from 0 to 1."""
        ...


class IndependentScorer:
    """Scores each label by itself, with one matrix product."""

    def __init__(self, calibration: Calibration, label_vectors: Floats) -> None:
        self._calibration = calibration
        self._weights = calibration.build_weights(label_vectors)

    def score_vectors(self, vectors: Floats) -> Scores:
        """Return the probability of each label, regardless of its narrower labels."""
        return _apply_sigmoid(self._calibration.compute_logits(vectors, self._weights))


class MainSubjectScorer:
    """Scores independent labels by how specific they are to a picture, not only by presence.

    In a large thesaurus, background concepts such as trees would otherwise outrank the subject.
    """

    def __init__(self, calibration: Calibration, label_vectors: Floats) -> None:
        self._calibration = calibration
        self._presence_weights = calibration.build_weights(label_vectors)
        self._weights = _MAIN_PRESENCE_WEIGHT * self._presence_weights
        self._weights[:, -1] += _MAIN_BIAS
        self._weights[:, :-1] += _MAIN_SIMILARITY_WEIGHT * calibration.compute_directions(
            label_vectors
        )

    def score_vectors(self, vectors: Floats) -> Scores:
        """Return the score of each label, regardless of its narrower labels."""
        inputs = self._calibration.build_inputs(vectors)
        features = self._calibration.compute_picture_features(vectors)
        offsets = self._calibration.compute_offsets(features)
        logits = inputs @ self._weights.T
        logits += (_MAIN_PRESENCE_WEIGHT * offsets + _MAIN_CONTEXT_WEIGHT * features[:, 1])[:, None]
        # A score exceeds 0.5 only as far as the label is probably present at all.
        rows, labels = np.divmod(np.flatnonzero(logits > 0), logits.shape[1])
        columns, column_indexes = np.unique(labels, return_inverse=True)
        presence = (inputs @ self._presence_weights[columns].T)[rows, column_indexes] + offsets[
            rows
        ]
        logits[rows, labels] = np.minimum(logits[rows, labels], np.logaddexp(0, presence))
        return _apply_sigmoid(logits)


class SoftmaxScorer:
    """Scores labels that compete with each other and with "none of these"."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        hierarchy: LabelHierarchy,
        prompt_vectors: Floats,
        prompt_counts: Sequence[int],
        none_vectors: Floats,
        calibration: Calibration | None,
    ) -> None:
        """`prompt_vectors` has `prompt_counts[i]` consecutive rows for label i."""
        self._vocabulary = vocabulary
        self._hierarchy = hierarchy
        self._prompt_vectors = prompt_vectors
        self._prompt_offsets = np.cumsum([0, *prompt_counts[:-1]])
        self._none_vectors = none_vectors
        self._calibration = calibration
        if calibration:
            self._presence_weights = calibration.build_weights(prompt_vectors)
        groups = [entry.group for entry in vocabulary.labels.values()]
        _, self._group_indexes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._group_order = np.argsort(self._group_indexes, kind="stable")
        self._group_offsets = np.cumsum(sizes) - sizes

    def score_vectors(self, vectors: Floats) -> Scores:
        """Return the score of each label, which includes its narrower labels."""
        softmax, group_shares = self.compute_softmax(vectors)
        if not self._calibration:
            return softmax
        log_odds = np.log(softmax.clip(1e-300) / (1 - softmax).clip(1e-12))
        # Far ahead of its rivals, a label may still be wrong: the right one may be missing.
        saturated = _SOFTMAX_SATURATION_LOGIT * np.tanh(log_odds / _SOFTMAX_SATURATION_LOGIT)
        logits = _SOFTMAX_WEIGHT * np.where(log_odds > 0, saturated, log_odds) + _BIAS
        logits += _PRESENCE_WEIGHT * self.compute_presence(vectors)
        # The limit keeps the labels of a group mutually exclusive.
        shares, rival_shares = group_shares**_GROUP_SHARPNESS, (1 - group_shares).clip(0)
        limits = shares / (shares + rival_shares**_GROUP_SHARPNESS)
        limits += _MIN_SOFTMAX_FRACTION * (group_shares - limits)
        scores = np.minimum(_apply_sigmoid(logits), limits)
        return np.asarray(np.maximum(scores, _MIN_SOFTMAX_FRACTION * softmax))

    def compute_softmax(self, vectors: Floats) -> tuple[Scores, Scores]:
        """Return each label's weighted softmax, and its share within its own group.

        Labels in other groups are down-weighted in the denominator, so a picture can score high
        as both a building and a crowd.
        """
        vocabulary = self._vocabulary
        similarities = self._select_best_prompts(vectors @ self._prompt_vectors.T)
        none_similarities = (vectors @ self._none_vectors.T).max(axis=1, initial=vocabulary.floor)
        logits = vocabulary.sharpness * np.c_[similarities, none_similarities].astype(np.float64)
        exponentials = np.exp(logits - logits.max(axis=1, keepdims=True))
        terms, none_terms = exponentials[:, :-1], exponentials[:, -1:]
        numerators = self._hierarchy.reduce_narrower(np.add, terms)
        group_sums = numerators if vocabulary.multi_label else self._sum_groups(terms)
        other_sums = (terms.sum(axis=1, keepdims=True) - group_sums).clip(0)
        other_weight = np.exp(-vocabulary.sharpness * vocabulary.overlap)
        denominators = group_sums + other_weight * other_sums + none_terms
        return numerators / denominators.clip(1e-300), numerators / group_sums.clip(1e-300)

    def compute_presence(self, vectors: Floats) -> Scores:
        """Return the calibrated log-odds that a prompt of each label applies."""
        assert self._calibration
        logits = self._calibration.compute_logits(vectors, self._presence_weights)
        logits = self._hierarchy.reduce_narrower(np.maximum, self._select_best_prompts(logits))
        # The calibration knows little about labels for styles and forms, so it has no full veto.
        return np.maximum(logits, _MIN_PRESENCE_LOGIT)

    def _select_best_prompts(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self._prompt_offsets, axis=1)

    def _sum_groups(self, terms: Scores) -> Scores:
        """Return, for each label, the sum of `terms` over its group."""
        sums: Scores = np.add.reduceat(terms[:, self._group_order], self._group_offsets, axis=1)
        return sums[:, self._group_indexes]


class MediumScorer:
    """Lowers the scores of labels by the probability of the media that they are unsuited to."""

    def __init__(
        self,
        scorer: Scorer,
        vocabulary: Vocabulary,
        hierarchy: LabelHierarchy,
        prompt_vectors: Floats,
    ) -> None:
        """`prompt_vectors` has a row for each prompt of `vocabulary.media`, in order."""
        self._scorer = scorer
        self._prompt_vectors = prompt_vectors
        self._prompt_offsets = np.cumsum([0, *map(len, vocabulary.media.values())])[:-1]
        entries = vocabulary.labels.values()
        declared = np.array([[name in e.unsuited_to for name in vocabulary.media] for e in entries])
        # A narrower label would otherwise raise the score of the unsuited label again.
        implied, labels = hierarchy.expand_labels(np.arange(len(entries)))
        is_unsuited = np.zeros_like(declared)
        np.logical_or.at(is_unsuited, labels, declared[implied])
        self._columns = np.flatnonzero(is_unsuited.any(axis=1))
        self._is_suited = ~is_unsuited[self._columns]

    def score_vectors(self, vectors: Floats) -> Scores:
        """Return the scores of the wrapped scorer, times the probability of a suited medium."""
        similarities = (vectors @ self._prompt_vectors.T).astype(np.float64)
        logits = _MEDIUM_SHARPNESS * np.maximum.reduceat(similarities, self._prompt_offsets, axis=1)
        terms = np.exp(logits - logits.max(axis=1, keepdims=True))
        scores = self._scorer.score_vectors(vectors)
        scores[:, self._columns] *= (terms / terms.sum(axis=1, keepdims=True)) @ self._is_suited.T
        return scores
