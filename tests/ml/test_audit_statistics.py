"""The exact intervals of an audit."""

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom

from limner.ml.audit_statistics import compute_precision_interval


@pytest.mark.parametrize("correct_count", [0, 1, 180, 200])
def test_interval_of_large_population_matches_clopper_pearson(correct_count):
    expected = tuple(binomtest(correct_count, 200).proportion_ci())

    assert compute_precision_interval(correct_count, 200) == pytest.approx(expected)
    assert compute_precision_interval(correct_count, 200, 10**7) == pytest.approx(
        expected, abs=1e-4
    )


def test_interval_of_complete_population_is_its_precision():
    assert compute_precision_interval(27, 30, 30) == pytest.approx((0.9, 0.9))


@pytest.mark.parametrize("population_size", [None, 0, 50])
def test_interval_of_empty_sample_is_uninformative(population_size):
    assert compute_precision_interval(0, 0, population_size) == (0, 1)


def test_interval_covers_every_precision_with_95_percent_probability():
    population_size, sample_size = 60, 20
    counts = np.arange(sample_size + 1)
    lows, highs = np.array(
        [compute_precision_interval(count, sample_size, population_size) for count in counts]
    ).T

    for correct_total in range(population_size + 1):
        precision = correct_total / population_size
        is_covered = (lows - 1e-9 <= precision) & (precision <= highs + 1e-9)
        probabilities = hypergeom.pmf(counts, population_size, correct_total, sample_size)
        assert probabilities[is_covered].sum() >= 0.95
