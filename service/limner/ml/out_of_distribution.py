"""Detects pictures that are unlike a classifier's training data.

Without this, a ship classifier would confidently label a page of text as some kind of ship.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from limner.ml.dataset import Dataset
from limner.ml.similarity import Float32Array
from limner.ml.zero_shot import LabelEmbeddings
from limner.sdk import unit

# These are in units of cosine similarity.
_MIN_NEGATIVE_SIMILARITY = 0.06
_DECISIVE_MARGIN = 0.015
_MIN_MARGIN_DEVIATION = 0.012
_MARGIN_TEMPERATURE = 0.004
_PRIOR_SIMILARITY_DEVIATION = 0.05
_SIMILARITY_TEMPERATURE = 0.012
# The weight of the prior deviation, as a number of examples.
_PRIOR_EXAMPLE_COUNT = 5
# How many standard deviations below the mean of the examples each threshold lies.
_MARGIN_THRESHOLD_DEVIATIONS = 3.5
_SIMILARITY_THRESHOLD_DEVIATIONS = 3


@dataclass(frozen=True)
class OutOfDistributionDetector:
    """Compares pictures with label texts and with training examples.

    `trained_plugins` maps the field names to their stored keys.
    """

    label_vectors: Float32Array
    negative_vectors: Float32Array
    """Text embeddings that describe "none of the labels"."""
    min_margin: Float32Array
    centroids: Float32Array
    """The mean vector of each label's examples."""
    min_similarities: Float32Array
    """For each centroid, the similarity below which a picture is an outlier."""

    def compute_inlier_scores(self, vectors: Float32Array) -> Float32Array:
        """Return a score from 0 to 1 for each picture.

        It is near 1 if the text margin is sufficient, and the picture is either close to a
        centroid or has a decisive margin.
        """
        margins = self.compute_margins(vectors)
        margin_scores = expit((margins - self.min_margin) / _MARGIN_TEMPERATURE)
        excess_similarities = (vectors @ self.centroids.T - self.min_similarities).max(axis=1)
        logits = np.maximum(
            excess_similarities / _SIMILARITY_TEMPERATURE,
            (margins - _DECISIVE_MARGIN) / _MARGIN_TEMPERATURE,
        )
        return np.asarray(margin_scores * expit(logits), np.float32)

    def suppress_outliers(
        self, scores: NDArray[np.float64], vectors: Float32Array
    ) -> NDArray[np.float64]:
        """Multiply each row of `scores` by the inlier score of its picture."""
        # The factor is never 0, so that the ranking of the labels is preserved.
        factors = self.compute_inlier_scores(vectors).astype(np.float64).clip(1e-6)
        return np.asarray(scores * factors[:, None])

    def compute_margins(self, vectors: Float32Array) -> Float32Array:
        """Return each picture's similarity to the best label minus that to the best negative."""
        best_label = (vectors @ self.label_vectors.T).max(axis=1)
        best_negative = (vectors @ self.negative_vectors.T).max(
            axis=1, initial=_MIN_NEGATIVE_SIMILARITY
        )
        return np.asarray(best_label - best_negative)


def build_zero_shot_detector(embeddings: LabelEmbeddings) -> OutOfDistributionDetector:
    """Build a detector that uses the text margin alone."""
    return OutOfDistributionDetector(
        label_vectors=embeddings.label_vectors,
        negative_vectors=embeddings.negative_vectors,
        min_margin=np.zeros(1, np.float32),
        # Every picture is close enough to this placeholder centroid.
        centroids=np.zeros_like(embeddings.label_vectors[:1]),
        min_similarities=np.full(1, -1, np.float32),
    )


def fit_detector(
    dataset: Dataset, vectors: Float32Array, embeddings: LabelEmbeddings
) -> OutOfDistributionDetector:
    """Fit thresholds that accept nearly all pictures from the distribution of the examples."""
    detector = build_zero_shot_detector(embeddings)
    margins = detector.compute_margins(vectors[dataset.positive_mask.any(axis=1)])
    if not len(margins):
        return detector
    margin_deviation = max(float(margins.std()), _MIN_MARGIN_DEVIATION)
    min_margin = margins.mean() - _MARGIN_THRESHOLD_DEVIATIONS * margin_deviation
    min_margin = min(min_margin, -_DECISIVE_MARGIN)
    detector = replace(detector, min_margin=np.array([min_margin], np.float32))

    similarities_by_label = [
        _compute_out_of_group_similarities(vectors[mask], dataset.groups[mask])
        for mask in dataset.positive_mask.T
    ]
    pooled = np.concatenate(similarities_by_label)
    if not len(pooled):
        return detector
    # Each label's mean is shrunk towards the pooled mean, and the variance towards the prior.
    means = np.array(
        [(values.sum() + pooled.mean()) / (len(values) + 1) for values in similarities_by_label]
    )
    sum_of_squares = sum(
        ((values - mean) ** 2).sum()
        for values, mean in zip(similarities_by_label, means, strict=True)
    )
    prior_sum_of_squares = _PRIOR_EXAMPLE_COUNT * _PRIOR_SIMILARITY_DEVIATION**2
    variance = (sum_of_squares + prior_sum_of_squares) / (len(pooled) + _PRIOR_EXAMPLE_COUNT)
    deviation = max(np.sqrt(variance), _PRIOR_SIMILARITY_DEVIATION)
    return replace(
        detector,
        centroids=unit(dataset.positive_mask.T.astype(np.float32) @ vectors),
        min_similarities=(means - _SIMILARITY_THRESHOLD_DEVIATIONS * deviation).astype(np.float32),
    )


def _compute_out_of_group_similarities(
    vectors: Float32Array, groups: NDArray[np.intp]
) -> Float32Array:
    """Return each vector's similarity to the centroid of the vectors outside its group."""
    group_ids, group_indices = np.unique(groups, return_inverse=True)
    if len(group_ids) < 2:
        return np.empty(0, np.float32)
    order = np.argsort(group_indices)
    group_starts = np.searchsorted(group_indices[order], np.arange(len(group_ids)))
    group_sums = np.add.reduceat(vectors[order], group_starts)
    other_centroids = unit(group_sums.sum(axis=0) - group_sums)
    return np.asarray((other_centroids[group_indices] * vectors).sum(axis=1))
