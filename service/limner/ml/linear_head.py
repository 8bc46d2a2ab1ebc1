"""A linear classifier on image embeddings, for zero or more examples per label.

It is ridge regression towards the labels' text embeddings, with a smoothness penalty that gives
neighboring pictures similar scores. Ridge has a closed form, so cross-validation takes seconds.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.special import softmax

from limner.ml.calibration import compute_probabilities, fit_calibration
from limner.ml.dataset import UNKNOWN_TARGET, Dataset, RowIndices
from limner.ml.out_of_distribution import OutOfDistributionDetector
from limner.ml.similarity import Float32Array, find_mutual_neighbors
from limner.ml.zero_shot import LabelEmbeddings
from limner.sdk import unit

# The first is the default. Another is used only if its held-out error is clearly lower.
_PENALTIES = (0.7, 0.15, 4.0, 20.0)
_MAX_ERROR_RATIO_TO_SWITCH = 0.97
_MIN_EXAMPLES_TO_TUNE_PENALTY = 200
_TEXT_PRIOR_WEIGHT = 0.7
_SMOOTHNESS_WEIGHT = 15.0
_FULL_SMOOTHING_PAIR_COUNT = 400
_PRIOR_LOGIT_SCALE = 11.0
# A class's training examples outscore its other pictures by about this, divided by their count.
_OVERFITTING_GAP = 0.3

_ZERO_SHOT_LOGIT_SCALE = 100
_PROTOTYPE_PICTURE_COUNT = 20
_PROTOTYPE_WEIGHT = 20
_SELF_TRAINING_ROUNDS = 2
# With fewer labels, one label too easily absorbs the typical pictures of another.
_MIN_LABELS_FOR_SELF_TRAINING = 5


@dataclass(frozen=True)
class LinearHead:
    """Calibrated weights and biases. The field names are stored with trained models."""

    weights: Float32Array
    bias: Float32Array

    def predict_probabilities(
        self, vectors: Float32Array, label_count: int, multi_label: bool
    ) -> NDArray[np.float64]:
        """Return one row of label probabilities per vector."""
        return compute_probabilities(vectors @ self.weights.T + self.bias, label_count, multi_label)


def build_zero_shot_head(
    embeddings: LabelEmbeddings, detector: OutOfDistributionDetector, collection: Float32Array
) -> LinearHead:
    """Build a head from the label texts, refined by self-training on unlabeled `collection`."""
    text_weights = _ZERO_SHOT_LOGIT_SCALE * embeddings.label_vectors
    weights = text_weights
    inliers = collection[detector.compute_inlier_scores(collection) > 0.5]
    if len(weights) >= _MIN_LABELS_FOR_SELF_TRAINING and len(inliers):
        logits = _average_with_neighbors(inliers) @ text_weights.T
        for _ in range(_SELF_TRAINING_ROUNDS):
            weights = text_weights + _PROTOTYPE_WEIGHT * _compute_prototypes(inliers, logits)
            logits = inliers @ weights.T
    return LinearHead(np.asarray(weights, np.float32), np.zeros(len(weights), np.float32))


def _average_with_neighbors(vectors: Float32Array) -> Float32Array:
    sums = vectors.copy()
    counts = np.ones((len(vectors), 1), np.float32)
    first, second = find_mutual_neighbors(vectors).T
    for rows, neighbor_rows in ((first, second), (second, first)):
        np.add.at(sums, rows, vectors[neighbor_rows])
        np.add.at(counts, rows, 1)
    return np.asarray(sums / counts)


def _compute_prototypes(vectors: Float32Array, logits: Float32Array) -> Float32Array:
    """Return the centered mean of each label's most confident pictures, shrunk if they are few."""
    weights = softmax(logits, axis=1)
    weights *= weights == weights.max(axis=1, keepdims=True)
    top_count = min(_PROTOTYPE_PICTURE_COUNT, len(vectors))
    weights *= weights >= np.sort(weights, axis=0)[-top_count]
    support = weights.sum(axis=0)[:, None]
    centroids = unit(weights.T @ vectors)
    centered = centroids - centroids[support[:, 0] > 0].mean(axis=0)
    return np.asarray(centered * support / (support + 2))


class LinearHeadFitter:
    """Fits heads to subsets of one dataset, sharing the preprocessing between them."""

    def __init__(
        self,
        dataset: Dataset,
        vectors: Float32Array,
        embeddings: LabelEmbeddings,
        collection: Float32Array,
    ) -> None:
        self._dataset = dataset
        self._smoothing = _compute_smoothing_matrix(collection, vectors)
        self._inputs = vectors @ self._smoothing
        self._targets = dataset.targets
        competing_vectors = embeddings.label_vectors
        if dataset.multi_label:
            competing_vectors = np.r_[competing_vectors, embeddings.negative_vectors]
        text_directions = embeddings.label_vectors - competing_vectors.mean(axis=0)
        is_none = dataset.class_indices == len(text_directions)
        if not dataset.multi_label and is_none.any():
            # "None" becomes one more class, without a text direction.
            is_unknown = dataset.class_indices == UNKNOWN_TARGET
            self._targets = np.c_[dataset.targets, np.where(is_unknown, UNKNOWN_TARGET, is_none)]
            text_directions = np.r_[text_directions, np.zeros_like(text_directions[:1])]
        self._text_directions = text_directions @ self._smoothing

    def fit(self, rows: RowIndices) -> LinearHead:
        """Fit a head to `rows`. Inner cross-validation selects the penalty and calibrates it."""
        subset = self._dataset[rows]
        column_count = self._targets.shape[1]
        penalties = _PENALTIES if len(rows) >= _MIN_EXAMPLES_TO_TUNE_PENALTY else _PENALTIES[:1]
        penalty_index = 0
        scales = np.full(column_count, _PRIOR_LOGIT_SCALE)
        shifts = np.zeros(column_count)

        def predict_fold(train_indices: RowIndices, test_indices: RowIndices) -> Float32Array:
            """Return uncalibrated outputs of shape (test rows, penalties, columns)."""
            weights, bias = self._fit_ridge(rows[train_indices], penalties)
            test_inputs = self._inputs[rows[test_indices]]
            return np.asarray(np.tensordot(test_inputs, weights, (1, 2)) + bias)

        if subset.is_splittable:
            outputs = subset.predict_out_of_fold(predict_fold)[subset.testable_mask]
            test_rows = rows[subset.testable_mask]
            penalty_index = _select_penalty(outputs, self._targets[test_rows])
            class_counts = (self._targets[rows] == 1).sum(axis=0)
            scales, shifts = fit_calibration(
                self._dataset[test_rows],
                outputs[:, penalty_index],
                _PRIOR_LOGIT_SCALE,
                class_counts,
            )
        weights, bias = self._fit_ridge(rows, [penalties[penalty_index]])
        return LinearHead(
            np.asarray(scales[:, None] * weights[0] @ self._smoothing, np.float32),
            np.asarray(scales * bias[0] + shifts, np.float32),
        )

    def _fit_ridge(
        self, rows: RowIndices, penalties: Sequence[float]
    ) -> tuple[Float32Array, Float32Array]:
        """Return weights (penalties, columns, dimensions) and biases (penalties, columns)."""
        targets = self._targets[rows]
        multi_label = self._dataset.multi_label
        if multi_label:
            sample_weights = np.ones(len(rows), np.float32)
        else:
            sample_weights = _compute_balanced_weights(targets)
        weights = np.zeros((len(penalties), *self._text_directions.shape), np.float32)
        bias = np.zeros(weights.shape[:2], np.float32)
        # Labels whose targets are known for the same rows share one linear solve.
        columns_by_mask: dict[bytes, list[int]] = defaultdict(list)
        for column, is_known in enumerate((targets != UNKNOWN_TARGET).T):
            columns_by_mask[is_known.tobytes()].append(column)
        for columns in columns_by_mask.values():
            is_known = targets[:, columns[0]] != UNKNOWN_TARGET
            if not is_known.any():
                continue
            inputs = self._inputs[rows[is_known]]
            known_targets = targets[is_known][:, columns]
            column_weights, column_bias = _solve_ridge(
                inputs,
                known_targets,
                sample_weights[is_known],
                self._text_directions[columns],
                penalties,
            )
            if multi_label:
                column_weights, column_bias = _normalize_class_gap(
                    column_weights, inputs, known_targets
                )
            weights[:, columns] = column_weights
            bias[:, columns] = column_bias
        bias += _OVERFITTING_GAP / (targets == 1).sum(axis=0).clip(1)
        if multi_label:
            bias -= _OVERFITTING_GAP / (targets == 0).sum(axis=0).clip(1)
        return weights, bias


def _compute_smoothing_matrix(collection: Float32Array, examples: Float32Array) -> Float32Array:
    """Return a linear map that shrinks the directions in which neighbors in `collection` differ."""
    pairs = find_mutual_neighbors(collection)
    differences = collection[pairs[:, 0]] - collection[pairs[:, 1]]
    # In a small collection, neighbors often differ in class, so the smoothing is weaker.
    pair_count = max(len(pairs), _FULL_SMOOTHING_PAIR_COUNT)
    total_variance = max(float(examples.var(axis=0).sum()), 1e-3)
    scatter = differences.T @ differences / pair_count / total_variance
    eigenvalues, eigenvectors = np.linalg.eigh(scatter)
    divisors = np.sqrt(1 + _SMOOTHNESS_WEIGHT / _PENALTIES[0] * eigenvalues.clip(0))
    return np.asarray(eigenvectors / divisors @ eigenvectors.T)


def _compute_balanced_weights(targets: NDArray[np.int8]) -> Float32Array:
    """Return sample weights that give every class the same total weight."""
    is_positive = targets == 1
    class_sizes = is_positive @ is_positive.sum(axis=0)
    mean_size = is_positive.sum() / max(is_positive.any(axis=0).sum(), 1)
    return np.where(class_sizes, mean_size / np.maximum(class_sizes, 1), 1).astype(np.float32)


def _solve_ridge(
    inputs: Float32Array,
    targets: NDArray[np.int8],
    sample_weights: Float32Array,
    text_directions: Float32Array,
    penalties: Sequence[float],
) -> tuple[Float32Array, Float32Array]:
    """Solve weighted ridge regression for each penalty, shrinking towards `text_directions`."""
    input_mean = sample_weights @ inputs / sample_weights.sum()
    target_mean = sample_weights @ targets / sample_weights.sum()
    root_weights = np.sqrt(sample_weights)[:, None]
    x = (inputs - input_mean) * root_weights
    y = (targets - target_mean) * root_weights
    # A least-squares coefficient gives no weight to uninformative names, such as "type-3".
    text_outputs = x @ text_directions.T
    text_coefficient = max(0, (text_outputs * y).sum() / ((text_outputs**2).sum() + 1e-12))
    prior_weights = text_directions * _TEXT_PRIOR_WEIGHT * text_coefficient
    residuals = y - x @ prior_weights.T
    # The dual form is cheaper when there are fewer examples than dimensions.
    use_dual = len(x) < x.shape[1]
    gram = x @ x.T if use_dual else x.T @ x
    right_hand_side = residuals if use_dual else x.T @ residuals
    regularizer = np.eye(len(gram), dtype=np.float32) * max(np.trace(gram) / len(x), 1e-2)
    solutions = []
    for penalty in penalties:
        solution = solve(
            gram + penalty * regularizer, right_hand_side, assume_a="pos", check_finite=False
        )
        solutions.append(prior_weights + (solution.T @ x if use_dual else solution.T))
    weights = np.stack(solutions, dtype=np.float32)
    return weights, target_mean - weights @ input_mean


def _normalize_class_gap(
    weights: Float32Array, inputs: Float32Array, targets: NDArray[np.int8]
) -> tuple[Float32Array, Float32Array]:
    """Return weights and biases whose mean output is 0.5 for positives and -0.5 for negatives."""

    def compute_mean_outputs(mask: NDArray[np.bool_]) -> NDArray[np.floating]:
        output_sums = (weights * (mask.T.astype(np.float32) @ inputs)).sum(axis=2)
        return np.asarray(output_sums / mask.sum(axis=0).clip(1))

    positive_means = compute_mean_outputs(targets == 1)
    negative_means = compute_mean_outputs(targets == 0)
    has_both_classes = targets.any(axis=0) & ~targets.all(axis=0)
    gaps = np.where(has_both_classes, (positive_means - negative_means).clip(1e-3), np.inf)
    bias = -(positive_means + negative_means) / 2 / gaps
    return np.asarray(weights / gaps[..., None], np.float32), np.asarray(bias)


def _select_penalty(outputs: NDArray[np.float64], targets: NDArray[np.int8]) -> int:
    """Return the index of the penalty whose held-out outputs explain the most target variance."""
    is_known = targets != UNKNOWN_TARGET
    y = targets[is_known] - targets[is_known].mean()
    unexplained_fractions = []
    for penalty_outputs in outputs.transpose(1, 0, 2):
        x = penalty_outputs[is_known] - penalty_outputs[is_known].mean()
        unexplained_fractions.append(1 - max(x @ y, 0) ** 2 / (x @ x * (y @ y) + 1e-12))
    unexplained_fractions[0] *= _MAX_ERROR_RATIO_TO_SWITCH
    return int(np.argmin(unexplained_fractions))
