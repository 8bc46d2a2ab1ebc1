"""Simulates audits, and reports how often their interval covers the true precision.

The tags are synthetic, so no data directory is needed.
"""

from functools import cache
from itertools import product

import numpy as np

from limner.ml.audit_statistics import compute_precision_interval

RUN_COUNT = 4000
MEAN_TAGS_PER_PICTURE = 2.5
PICTURE_COUNTS = (150, 2000, 400_000)
PRECISIONS = (0.6, 0.92, 0.98)
# The second is a sample of 200 whose review was stopped early.
REVIEW_COUNTS = (200, 50)
# The correlation between the verdicts on two tags of one picture.
CORRELATIONS = (0.01, 0.9)


def simulate_tags(random, picture_count, precision, correlation):
    """Return whether each tag is correct. Each picture has its own beta-distributed precision."""
    concentration = 1 / correlation - 1
    picture_precisions = random.beta(
        precision * concentration, (1 - precision) * concentration, picture_count
    )
    tag_precisions = picture_precisions.repeat(random.poisson(MEAN_TAGS_PER_PICTURE, picture_count))
    return random.random(len(tag_precisions)) < tag_precisions


def simulate_audits(random, is_correct, review_count):
    """Return the fraction of RUN_COUNT intervals that cover the precision, and their mean width."""

    @cache
    def compute_interval(correct_count):
        return compute_precision_interval(correct_count, review_count, len(is_correct))

    intervals = []
    for _ in range(RUN_COUNT):
        sample = random.choice(len(is_correct), max(REVIEW_COUNTS), replace=False)
        intervals.append(compute_interval(int(is_correct[sample[:review_count]].sum())))
    lows, highs = np.array(intervals).T
    precision = is_correct.mean()
    is_covered = (lows - 1e-9 <= precision) & (precision <= highs + 1e-9)
    return is_covered.mean(), (highs - lows).mean()


def main():
    """Print one row for each scenario, then the range of the coverage for each review count."""
    random = np.random.default_rng(2027)
    coverages = {review_count: [] for review_count in REVIEW_COUNTS}
    print("     tags  precision  correlation  reviewed  covered  width")
    for picture_count, precision, correlation in product(PICTURE_COUNTS, PRECISIONS, CORRELATIONS):
        is_correct = simulate_tags(random, picture_count, precision, correlation)
        for review_count in REVIEW_COUNTS:
            coverage, width = simulate_audits(random, is_correct, review_count)
            coverages[review_count].append(coverage)
            print(
                f"{len(is_correct):9,}  {is_correct.mean():9.3f}  {correlation:11}  "
                f"{review_count:8}  {coverage:7.3f}  {width:5.3f}"
            )
    for review_count, values in coverages.items():
        print(
            f"{review_count} reviewed: covered {np.mean(values):.3f} "
            f"({min(values):.3f} to {max(values):.3f})"
        )


if __name__ == "__main__":
    main()
