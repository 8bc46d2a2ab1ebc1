"""Sets the novelty score from which a page is taken for the work of an untaught shop."""

import numpy as np

from limner.ml.calibration import Float64Array
from limner.ml.dataset import Dataset

# These three are in standard deviations of the novelty scores of a shop's held-out pages.
_MAX_MARGIN_DEVIATIONS = 1.7
_MIN_MARGIN_DEVIATIONS = 1.3
_TEMPERATURE_DEVIATIONS = 0.25
_MIN_STANDARD_DEVIATION = 0.05
# Converts a median absolute deviation to the standard deviation of a normal distribution.
_MAD_TO_STANDARD_DEVIATION = 1.4826


def fit_novelty_thresholds(scores: Float64Array, held_out: Dataset) -> tuple[Float64Array, float]:
    """Return each shop's rejection threshold, and the temperature of the sigmoid around it.

    `scores` has a row per page of `held_out` and a column per shop. For each shop, the other shops
    simulate untaught ones: the threshold lies halfway from its own pages to those of the most
    similar shop, within limits that keep most of its own pages accepted.
    """
    own_scores = scores[np.arange(len(scores)), held_out.class_indices]
    typical_scores, deviation = _estimate_distribution(own_scores, held_out)
    # The entry (i, j) is the median novelty of the pages of shop i for shop j.
    medians = np.full((held_out.label_count, held_out.label_count), np.inf)
    for shop in np.unique(held_out.class_indices):
        medians[shop] = np.median(scores[held_out.class_indices == shop], axis=0)
    np.fill_diagonal(medians, np.inf)
    margins = ((medians.min(axis=0) - typical_scores) / 2).clip(
        _MIN_MARGIN_DEVIATIONS * deviation, _MAX_MARGIN_DEVIATIONS * deviation
    )
    return typical_scores + margins, _TEMPERATURE_DEVIATIONS * deviation


def _estimate_distribution(
    novelty_scores: Float64Array, held_out: Dataset
) -> tuple[Float64Array, float]:
    """Return each shop's typical novelty score, and the pooled standard deviation.

    Medians are used because one book in another typeface says nothing about a shop's other books.
    The estimate for a shop with few books is shrunk towards the median of all shops.
    """
    shop_masks = held_out.positive_mask.T
    pooled_median = float(np.median(novelty_scores))
    book_counts = np.array([len(np.unique(held_out.groups[mask])) for mask in shop_masks])
    shop_medians = np.array(
        [np.median(novelty_scores[mask]) if mask.any() else 0 for mask in shop_masks]
    )
    typical_scores = (book_counts * shop_medians + pooled_median) / (book_counts + 1)
    residuals = np.abs(novelty_scores - typical_scores[held_out.class_indices])
    deviation = _MAD_TO_STANDARD_DEVIATION * np.median(residuals)
    return typical_scores, max(float(deviation), _MIN_STANDARD_DEVIATION)
