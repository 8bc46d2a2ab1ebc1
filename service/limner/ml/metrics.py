"""Classification metrics, with 95% intervals that allow for correlation within groups."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from limner.ml.dataset import UNKNOWN_TARGET, Dataset

NONE_LABEL = "none"
"""The label of a picture that has none of the labels."""

Interval = tuple[float, float]
BoolArray = NDArray[np.bool_]
Float64Array = NDArray[np.float64]
_Z_95 = 1.96
# Pictures of one book are assumed to be at least this correlated, whatever the data shows.
_MIN_INTRACLASS_CORRELATION = 0.1
_CALIBRATION_BIN_COUNT = 10
_BOOTSTRAP_DRAW_COUNT = 400
_MAX_CONFUSION_COUNT = 50


class LabelMeasures(BaseModel):
    """The metrics of one label."""

    pictures: int
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None
    f1: float
    f1_interval: Interval | None


class Confusion(BaseModel):
    """How often one label was predicted in place of another."""

    label: str
    predicted: str
    count: int
    costly: bool = False


class Bin(BaseModel):
    """One bin of the reliability diagram: its size, mean score and precision."""

    guesses: int
    score: float
    right: float


class Published(BaseModel):
    """The metrics of the tags that the current thresholds would publish."""

    tags: int
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None


class Metrics(BaseModel):
    """The metrics of a set of predictions."""

    pictures: int
    groups: int
    accuracy: float
    accuracy_interval: Interval
    top_5: float
    macro_f1: float
    macro_f1_interval: Interval
    per_label: dict[str, LabelMeasures]
    confusions: list[Confusion]
    calibration_error: float
    calibration: list[Bin]
    published: Published


class Misclassification(NamedTuple):
    """An incorrectly classified row."""

    row: int
    true_label: str
    predicted_label: str
    confidence: float


class _Proportion(NamedTuple):
    """Both fields are None if there were no trials."""

    value: float | None
    interval: Interval | None


class Predictions:
    """A model's scores for a dataset. The masks have the shape of the scores, unless noted."""

    def __init__(self, dataset: Dataset, scores: Float64Array, labels: Sequence[str]) -> None:
        self.dataset = dataset
        self.scores = scores
        self.labels = list(labels)
        self.known_mask: BoolArray = dataset.targets != UNKNOWN_TARGET
        self.predicted_mask = self._compute_predicted_mask()
        self.false_positives = self.predicted_mask & self.known_mask & ~dataset.positive_mask
        self.false_negatives = dataset.positive_mask & ~self.predicted_mask
        has_error = (self.false_positives | self.false_negatives).any(axis=1)
        self.correct_mask: BoolArray = ~np.asarray(has_error)
        """One flag per row."""

    def _compute_predicted_mask(self) -> BoolArray:
        if self.dataset.multi_label:
            return self.scores >= 0.5
        is_best = np.arange(len(self.labels)) == self.scores.argmax(axis=1)[:, None]
        # "None" competes with the labels only if some example has it.
        has_none_class = (self.dataset.class_indices == len(self.labels)).any()
        none_scores = 1 - self.scores.sum(axis=1) if has_none_class else 0
        exceeds_none = self.scores.max(axis=1) > np.maximum(none_scores, 0)
        return np.asarray(is_best & exceeds_none[:, None])

    def list_misclassifications(self) -> list[Misclassification]:
        """List the incorrect rows by descending confidence, each with its worst error."""
        misclassifications = []
        for row in np.flatnonzero(~self.correct_mask).tolist():
            scores = self.scores[row]
            false_negatives = self.false_negatives[row]
            false_positives = self.false_positives[row]
            true_label = NONE_LABEL
            if false_negatives.any():
                true_label = self.labels[np.where(false_negatives, scores, np.inf).argmin()]
            if false_positives.any():
                predicted_label = self.labels[np.where(false_positives, scores, -np.inf).argmax()]
                confidence = scores[false_positives].max()
            else:
                predicted_label = NONE_LABEL
                confidence = 1 - scores[false_negatives].max()
            misclassifications.append(
                Misclassification(row, true_label, predicted_label, round(float(confidence), 4))
            )
        return sorted(misclassifications, key=lambda mistake: -mistake.confidence)

    def compute_metrics(self, thresholds: Float64Array) -> Metrics:
        """Compute all metrics. `thresholds` has each label's publishing threshold."""
        groups = self.dataset.groups
        positive_mask = self.dataset.positive_mask
        accuracy = _estimate_proportion(self.correct_mask, groups)
        macro_f1, macro_f1_interval = self._compute_macro_f1()
        calibration_error, calibration_bins = self._compute_calibration()
        confusion_counts = Counter(
            (mistake.true_label, mistake.predicted_label)
            for mistake in self.list_misclassifications()
        )
        fifth_scores = np.sort(self.scores, axis=1)[:, -min(5, len(self.labels)), None]
        is_in_top_5 = positive_mask & (self.scores >= fifth_scores) & (self.scores > 0)
        return Metrics(
            pictures=len(groups),
            groups=len(np.unique(groups)),
            accuracy=accuracy.value or 0,
            accuracy_interval=accuracy.interval or (0, 1),
            top_5=round(float((is_in_top_5.any(axis=1) | self.correct_mask).mean()), 4),
            macro_f1=macro_f1,
            macro_f1_interval=macro_f1_interval,
            per_label={
                label: self._compute_label_metrics(column)
                for column, label in enumerate(self.labels)
                if positive_mask[:, column].any() or self.false_positives[:, column].any()
            },
            confusions=[
                Confusion(label=label, predicted=predicted, count=count)
                for (label, predicted), count in confusion_counts.most_common(_MAX_CONFUSION_COUNT)
            ],
            calibration_error=calibration_error,
            calibration=calibration_bins,
            published=self._compute_published_metrics(thresholds),
        )

    def _compute_label_metrics(self, column: int) -> LabelMeasures:
        groups = self.dataset.groups
        is_positive = self.dataset.positive_mask[:, column]
        is_predicted = self.predicted_mask[:, column] & self.known_mask[:, column]
        precision = _estimate_proportion(is_positive[is_predicted], groups[is_predicted])
        recall = _estimate_proportion(is_predicted[is_positive], groups[is_positive])
        # F1 is a monotonic function of the Jaccard index, so their intervals correspond.
        is_either = is_positive | is_predicted
        jaccard = _estimate_proportion((is_positive & is_predicted)[is_either], groups[is_either])
        low, high = jaccard.interval or (0, 1)
        return LabelMeasures(
            pictures=int(is_positive.sum()),
            precision=precision.value,
            precision_interval=precision.interval,
            recall=recall.value,
            recall_interval=recall.interval,
            f1=_convert_jaccard_to_f1(jaccard.value or 0),
            f1_interval=(_convert_jaccard_to_f1(low), _convert_jaccard_to_f1(high)),
        )

    def _compute_macro_f1(self) -> tuple[float, Interval]:
        """Average F1 over the labels that occur, with a Bayesian bootstrap over the groups."""
        positive_mask = self.dataset.positive_mask
        occurs = positive_mask.any(axis=0)
        positives = positive_mask[:, occurs].astype(np.float32)
        true_positives = (positive_mask & self.predicted_mask)[:, occurs].astype(np.float32)
        errors = (self.false_positives | self.false_negatives)[:, occurs].astype(np.float32)

        def compute_weighted_f1(row_weights: NDArray[np.float32]) -> float:
            numerators = 2 * row_weights @ true_positives
            f1_scores = numerators / (numerators + row_weights @ errors).clip(1e-9)
            f1_scores = f1_scores[row_weights @ positives > 0]
            return round(float(f1_scores.mean()), 4) if len(f1_scores) else 0.0

        group_ids, group_indices = np.unique(self.dataset.groups, return_inverse=True)
        rng = np.random.default_rng(0)
        draws = []
        for _ in range(_BOOTSTRAP_DRAW_COUNT):
            group_weights = rng.exponential(size=len(group_ids)).astype(np.float32)
            draws.append(compute_weighted_f1(group_weights[group_indices]))
        macro_f1 = compute_weighted_f1(np.ones(len(group_indices), np.float32))
        low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        # The bootstrap interval is too narrow when there are no errors or few groups.
        sample_size = _compute_effective_sample_size(self.correct_mask, self.dataset.groups)
        wilson_low, wilson_high = _compute_wilson_interval(macro_f1, sample_size)
        return macro_f1, (round(min(low, wilson_low), 4), round(max(high, wilson_high), 4))

    def _compute_calibration(self) -> tuple[float, list[Bin]]:
        """Return the expected calibration error and its bins.

        It covers each row's highest known score, and every other predicted label.
        """
        best_columns = np.where(self.known_mask, self.scores, -1).argmax(axis=1)
        is_best = np.arange(len(self.labels)) == best_columns[:, None]
        is_counted = self.known_mask & (is_best | self.predicted_mask)
        scores = self.scores[is_counted]
        is_correct = self.dataset.positive_mask[is_counted]
        bin_indices = np.minimum(
            (scores * _CALIBRATION_BIN_COUNT).astype(int), _CALIBRATION_BIN_COUNT - 1
        )
        bins = []
        for index in np.unique(bin_indices):
            is_in_bin = bin_indices == index
            score_bin = Bin(
                guesses=int(is_in_bin.sum()),
                score=round(scores[is_in_bin].mean(), 4),
                right=round(is_correct[is_in_bin].mean(), 4),
            )
            bins.append(score_bin)
        total_gap = sum(item.guesses * abs(item.score - item.right) for item in bins)
        return round(total_gap / max(len(scores), 1), 4), bins

    def _compute_published_metrics(self, thresholds: Float64Array) -> Published:
        is_published = self.known_mask & (self.scores >= thresholds)
        is_positive = self.dataset.positive_mask
        groups = np.broadcast_to(self.dataset.groups[:, None], is_positive.shape)
        precision = _estimate_proportion(is_positive[is_published], groups[is_published])
        recall = _estimate_proportion(is_published[is_positive], groups[is_positive])
        return Published(
            tags=int(is_published.sum()),
            precision=precision.value,
            precision_interval=precision.interval,
            recall=recall.value,
            recall_interval=recall.interval,
        )


def _convert_jaccard_to_f1(jaccard: float) -> float:
    return round(2 * jaccard / (1 + jaccard), 4)


def _estimate_proportion(successes: BoolArray, groups: NDArray[np.intp]) -> _Proportion:
    if not len(successes):
        return _Proportion(None, None)
    proportion = float(successes.mean())
    sample_size = _compute_effective_sample_size(successes, groups)
    return _Proportion(round(proportion, 4), _compute_wilson_interval(proportion, sample_size))


def _compute_effective_sample_size(successes: BoolArray, groups: NDArray[np.intp]) -> float:
    """Divide the sample size by the larger of the assumed and the observed design effect."""
    _, group_indices, group_sizes = np.unique(groups, return_inverse=True, return_counts=True)
    count = len(successes)
    group_count = len(group_sizes)
    proportion = successes.mean()
    design_effect = 1 + _MIN_INTRACLASS_CORRELATION * (group_sizes @ group_sizes / count - 1)
    if 0 < proportion < 1 and group_count > 1:
        group_residuals = np.bincount(group_indices, successes - proportion)
        variance = (group_residuals**2).sum() * group_count / (group_count - 1)
        observed_effect = variance * (count - 1) / (count**2 * proportion * (1 - proportion))
        design_effect = max(design_effect, observed_effect)
    return float(count / design_effect)


def _compute_wilson_interval(proportion: float, count: float) -> Interval:
    center = proportion + _Z_95**2 / 2 / count
    radius = _Z_95 * math.sqrt(proportion * (1 - proportion) / count + _Z_95**2 / 4 / count**2)
    denominator = 1 + _Z_95**2 / count
    # abs() turns a rounded -0.0 into 0.0.
    low = abs(round((center - radius) / denominator, 4))
    return low, round((center + radius) / denominator, 4)
