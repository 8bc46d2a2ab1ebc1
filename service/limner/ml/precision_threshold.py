"""Finds the lowest score threshold at which a reviewed random sample establishes a precision.

This is fixed-sequence testing. The thresholds are fixed before any review, and tested from the
highest down, each at the 5% level, until one fails. A false claim requires the first threshold that
is really too low to pass, so the family-wise error rate is at most 5%.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

CONFIDENCE = 0.95
# Tags are not sampled beyond the point where their mean score is this far below the precision.
_PRECISION_MARGIN = 0.07
# A first test on too small a part of the sample would often fail by chance and end the sequence.
_MIN_FIRST_TEST_FRACTION = 0.3
# When every tag is reviewed there is no sampling error, so the first test can be small.
_EXHAUSTIVE_FIRST_TEST_FRACTION = 0.05
_MAX_THRESHOLD_COUNT = 30


def compute_min_sample_size(precision: float) -> int:
    """Return the smallest error-free sample that establishes `precision` in a large population."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(precision))


def plan_thresholds(
    scores: NDArray[np.floating], precision: float, sample_size: int, min_score: float | None = None
) -> list[tuple[float, int]]:
    """Return descending thresholds, each with the number of scores that reach it.

    The sample must be drawn from the tags that reach the last threshold.
    """
    ranked_scores = np.sort(scores)[::-1]
    if min_score is None:
        running_means = np.cumsum(ranked_scores) / np.arange(1, len(scores) + 1)
        plausible_count = int((running_means >= precision - _PRECISION_MARGIN).sum())
        population_size = max(plausible_count, min(sample_size, len(scores)))
    else:
        population_size = int((ranked_scores >= min_score).sum())
    if not population_size:
        return []
    if population_size > sample_size:
        required_fraction = 1.5 * compute_min_sample_size(precision) / sample_size
        first_fraction = min(1.0, max(_MIN_FIRST_TEST_FRACTION, required_fraction))
    else:
        first_fraction = _EXHAUSTIVE_FIRST_TEST_FRACTION
    fractions = np.linspace(first_fraction, 1, _MAX_THRESHOLD_COUNT)
    ranks = np.ceil(fractions * population_size).astype(int)
    thresholds = np.unique(ranked_scores[ranks - 1])[::-1]
    return [(float(threshold), int((ranked_scores >= threshold).sum())) for threshold in thresholds]


def find_lowest_threshold(
    steps: Sequence[tuple[float, int]],
    sample_scores: NDArray[np.floating],
    is_correct: NDArray[np.bool_],
    precision: float,
) -> float | None:
    """Return the last threshold of `steps` before a test fails, or None if the first fails."""
    lowest_threshold = None
    for threshold, population_size in steps:
        verdicts = is_correct[sample_scores >= threshold]
        # The null hypothesis: the fewest errors that would put the precision below the target.
        null_error_count = math.floor(round((1 - precision) * population_size, 9)) + 1
        p_value = compute_hypergeometric_cdf(
            int((~verdicts).sum()), len(verdicts), null_error_count, population_size
        )
        if p_value > 1 - CONFIDENCE:
            break
        lowest_threshold = threshold
    return lowest_threshold


def compute_hypergeometric_cdf(
    sample_errors: int, sample_size: int, population_errors: int, population_size: int
) -> float:
    """Return the probability of at most `sample_errors` in a sample without replacement.

    `scipy.stats` has this function, but importing it would make every review too slow.
    """
    from scipy.special import gammaln

    def compute_log_binomial(n: int, k: NDArray[np.intp] | int) -> NDArray[np.float64]:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    population_correct = population_size - population_errors
    error_counts = np.arange(
        max(0, sample_size - population_correct), min(sample_errors, population_errors) + 1
    )
    log_probabilities = (
        compute_log_binomial(population_errors, error_counts)
        + compute_log_binomial(population_correct, sample_size - error_counts)
        - compute_log_binomial(population_size, sample_size)
    )
    return float(np.exp(log_probabilities).sum())
