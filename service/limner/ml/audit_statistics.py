"""Exact intervals for the precision of a set of tags, from a uniform random sample of them.

Tags are sampled one by one, not by picture. The number of correct tags in the sample is therefore
hypergeometric, however strongly the errors within a picture or a book are correlated.
"""

from bisect import bisect_left

from limner.ml.precision_threshold import CONFIDENCE, compute_hypergeometric_cdf

_TAIL_PROBABILITY = (1 - CONFIDENCE) / 2


def compute_precision_interval(
    correct_count: int, sample_size: int, population_size: int | None = None
) -> tuple[float, float]:
    """Return the exact 95% interval for the fraction of correct tags in the population.

    Without `population_size`, this is the Clopper-Pearson interval for an unlimited population.
    """
    return (
        _compute_lower_bound(correct_count, sample_size, population_size),
        1 - _compute_lower_bound(sample_size - correct_count, sample_size, population_size),
    )


def _compute_lower_bound(
    success_count: int, sample_size: int, population_size: int | None
) -> float:
    """Return the lowest success rate at which `success_count` or more is not improbable."""
    from scipy.special import betaincinv

    failure_count = sample_size - success_count
    if not success_count:
        return 0.0
    if population_size is None:
        return float(betaincinv(success_count, failure_count + 1, _TAIL_PROBABILITY))

    def is_plausible(population_successes: int) -> bool:
        probability = compute_hypergeometric_cdf(
            failure_count, sample_size, population_size - population_successes, population_size
        )
        return probability > _TAIL_PROBABILITY

    candidates = range(success_count, population_size - failure_count + 1)
    return candidates[bisect_left(candidates, True, key=is_plausible)] / population_size
