"""Finds the box around each cell, by following a ray in each direction until it meets an edge."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_MAX_STOP_PROBABILITY = 0.999


def trace_boxes(edge_probabilities: Floats, survival: float) -> Floats:
    """Map edge probabilities (4, H, W) to the corners (H, W, 4) of each cell's box, in cells.

    A ray ends where its probability of having passed every edge so far falls to `survival`.
    """
    left, top, right, bottom = edge_probabilities
    height, width = left.shape
    corners = [
        width - _trace_rays(left[:, ::-1], survival)[:, ::-1],
        height - _trace_rays(top.T[:, ::-1], survival)[:, ::-1].T,
        _trace_rays(right, survival),
        _trace_rays(bottom.T, survival).T,
    ]
    return np.stack(corners, axis=-1)


def _trace_rays(stop_probabilities: Floats, survival: float) -> Floats:
    """Return the position at which the rightward ray from each cell ends."""
    row_count, length = stop_probabilities.shape
    probabilities = stop_probabilities.astype(np.float64).clip(0, _MAX_STOP_PROBABILITY)
    # Every ray ends in its own row, so one cumulative sum and one search serve all rows.
    probabilities[:, -1] = _MAX_STOP_PROBABILITY
    hazards = -np.log1p(-probabilities.ravel())
    after = hazards.cumsum()
    before = after - hazards
    stops = np.searchsorted(after, before - np.log(survival))
    survival_before, survival_after = np.exp(before - before[stops]), np.exp(before - after[stops])
    fractions = (survival_before - survival) / (survival_before - survival_after)
    positions = np.minimum(stops % length + 0.5 + fractions, length)
    return np.asarray(positions, np.float32).reshape(row_count, length)
