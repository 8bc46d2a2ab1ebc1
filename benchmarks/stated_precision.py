"""Simulates publishing at a stated precision, for strong and weak classifiers.

The scores are synthetic, so no data directory is needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from limner.ml.precision_threshold import find_lowest_threshold, plan_thresholds

TARGET_PRECISION = 0.9
REVIEW_COUNT = 300
RUN_COUNT = 1000
PICTURE_COUNT = 200_000
# (class separation in standard deviations, fraction of pictures that have the label)
SCENARIOS = ((4, 0.02), (3, 0.2), (3, 0.05), (2, 0.2))
# The (slope, offset) that is applied to the true log-odds.
CALIBRATIONS = {"calibrated": (1, 0), "overconfident": (1.5, 1.5), "underconfident": (0.5, -0.5)}


class SimulationResult(NamedTuple):
    """The outcome of RUN_COUNT reviews of one classifier's tags."""

    success_rate: float
    """The fraction of runs in which the published tags reach TARGET_PRECISION."""
    published_ratio: float
    """The mean number of published tags, relative to `ideal_count`."""
    ideal_count: int
    """The largest number of tags that can be published at TARGET_PRECISION."""


def simulate_classifier(random, separation, prevalence, calibration):
    """Return scores in descending order, and whether each picture has the label.

    The classifier's feature is normally distributed, with a mean that is `separation` standard
    deviations higher for pictures that have the label.
    """
    slope, offset = calibration
    is_correct = random.random(PICTURE_COUNT) < prevalence
    feature = random.normal(size=PICTURE_COUNT) + separation * is_correct
    log_odds = separation * feature - separation**2 / 2 + logit(prevalence)
    order = np.argsort(-log_odds)
    return expit(slope * log_odds + offset)[order], is_correct[order]


def create_worst_case():
    """Return scores and labels whose precision is 0.899, just below the target, throughout."""
    scores = np.linspace(1, 0.9, PICTURE_COUNT)
    # Multiplying by 101 spreads the 101 errors of each 1,000 pictures evenly.
    is_correct = np.arange(PICTURE_COUNT) % 1000 * 101 % 1000 >= 101
    return scores, is_correct


def simulate_reviews(random, scores, is_correct):
    """Choose a threshold from each of RUN_COUNT review samples, and summarize the outcomes."""
    precision_by_count = np.r_[1, is_correct.cumsum() / np.arange(1, len(is_correct) + 1)]
    steps = plan_thresholds(scores, TARGET_PRECISION, REVIEW_COUNT)
    count_by_threshold = dict(steps)
    _, candidate_count = steps[-1]
    published_counts = []
    for _ in range(RUN_COUNT):
        sample = random.choice(candidate_count, REVIEW_COUNT, replace=False)
        threshold = find_lowest_threshold(
            steps, scores[sample], is_correct[sample], TARGET_PRECISION
        )
        published_counts.append(count_by_threshold.get(threshold, 0))
    ideal_count = np.flatnonzero(precision_by_count >= TARGET_PRECISION)[-1]
    return SimulationResult(
        success_rate=(precision_by_count[published_counts] >= TARGET_PRECISION).mean(),
        published_ratio=np.mean(published_counts) / max(ideal_count, 1),
        ideal_count=ideal_count,
    )


def main():
    """Print one row for each scenario and calibration, then the worst case."""
    random = np.random.default_rng(2027)
    print("separation  prevalence  ideal recall  calibration     guarantee holds  published/ideal")
    for separation, prevalence in SCENARIOS:
        for name, calibration in CALIBRATIONS.items():
            scores, is_correct = simulate_classifier(random, separation, prevalence, calibration)
            result = simulate_reviews(random, scores, is_correct)
            ideal_recall = is_correct[: result.ideal_count].sum() / is_correct.sum()
            print(
                f"{separation:10}  {prevalence:10}  {ideal_recall:12.2f}  {name:14}  "
                f"{result.success_rate:15.3f}  {result.published_ratio:15.2f}"
            )
    result = simulate_reviews(random, *create_worst_case())
    print(f"precision 0.899 at every threshold: guarantee holds {result.success_rate:.3f}")


if __name__ == "__main__":
    main()
