"""Computes the fraction of a picture's area that lines of text cover."""

from collections.abc import Iterable, Sequence

import numpy as np

from limner.sdk import Box

TEXT_SHARE_DECIMALS = 4
_GRID_BOUNDS = (0, 0, 2000, 2000)


def compute_text_shares(line_boxes: Sequence[Box], crops: Iterable[Box | None]) -> list[float]:
    """Return the covered fraction of each crop, where None is the whole page.

    The lines are drawn on a grid, so that an area under several of them counts once.
    """
    is_covered = np.zeros(_GRID_BOUNDS[2:], bool)
    for box in line_boxes:
        is_covered[_get_grid_slices(box)] = True
    areas = (is_covered[_get_grid_slices(crop)] if crop else is_covered for crop in crops)
    return [round(int(np.count_nonzero(area)) / area.size, TEXT_SHARE_DECIMALS) for area in areas]


def _get_grid_slices(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box.to_pixels(_GRID_BOUNDS)
    return slice(y, y + height), slice(x, x + width)
