"""Sorts the lines of a page into reading order."""

import heapq
import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from limner_plugins.ocr.geometry import LineBox

# Distances are in line heights. Boxes of adjacent columns can overlap by this much.
_OVERLAP_TOLERANCE = 0.5
_MIN_COLUMN_WIDTH = 4.0
_CELL_SEARCH_DISTANCE = 5.0
_MIN_CELL_COUNT = 3
_MIN_BAND_GAP = 0.6
_MAX_HEADER_HEIGHT = 2.8


def sort_lines(boxes: Sequence[LineBox], direction: complex, is_right_to_left: bool) -> list[int]:
    """Return the indexes of `boxes` in reading order, for text that runs in `direction`.

    A line follows every line above it that it overlaps horizontally. Of the lines that may come
    next, the leftmost does, which completes a column before the next one starts.
    """
    if not boxes:
        return []
    rotated_boxes = [
        LineBox(box.start / direction, box.end / direction, box.height) for box in boxes
    ]
    lefts, tops, rights, bottoms = np.array([box.compute_bounds() for box in rotated_boxes]).T
    if is_right_to_left:
        lefts, rights = -rights, -lefts
    heights = np.array([box.height for box in boxes])
    rows = (tops + bottoms) / 2
    rights = _connect_table_cells(lefts, rights, rows, heights)
    margins = np.minimum(_OVERLAP_TOLERANCE * heights, (rights - lefts) / 2.5) / 2
    lefts, rights = lefts + margins, rights - margins
    precedes = (lefts[:, None] < rights) & (rights[:, None] > lefts)
    # Lines of one row have no order here, which also keeps the relation acyclic.
    precedes &= (rows + 0.2 * heights)[:, None] < rows - 0.2 * heights
    keys = list(zip(_assign_bands(tops, bottoms, heights), lefts, range(len(boxes)), strict=True))
    predecessor_counts = precedes.sum(axis=0)
    ready = sorted(keys[index] for index in np.flatnonzero(predecessor_counts == 0))
    order = []
    while ready:
        index = heapq.heappop(ready)[-1]
        order.append(index)
        predecessor_counts -= precedes[index]
        for successor in np.flatnonzero(precedes[index] & (predecessor_counts == 0)):
            heapq.heappush(ready, keys[successor])
    return order


def _connect_table_cells(
    lefts: NDArray[np.float64],
    rights: NDArray[np.float64],
    rows: NDArray[np.float64],
    heights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return `rights`, extended over the following cells of a row with a narrow column.

    A list number, a page number in a table of contents or a price is then read with its row.
    """
    is_narrow = rights - lefts < _MIN_COLUMN_WIDTH * heights
    next_cells: dict[int, int] = {}
    for index in np.flatnonzero(is_narrow).tolist():
        distances = abs(rows - rows[index]) / heights[index]
        is_in_column = (
            (distances < _CELL_SEARCH_DISTANCE) & (lefts < rights[index]) & (rights > lefts[index])
        )
        is_adjacent = is_in_column & (distances < _CELL_SEARCH_DISTANCE / 2)
        if (is_in_column & is_narrow).sum() < _MIN_CELL_COUNT or (is_adjacent & ~is_narrow).any():
            continue
        row = sorted(np.flatnonzero(distances < 0.4).tolist(), key=lambda cell: lefts[cell])
        position = row.index(index)
        next_cells.update(itertools.pairwise(row[max(position - 1, 0) : position + 2]))
    extended_rights = rights.copy()
    for cell in sorted(next_cells, key=lambda cell: -lefts[cell]):
        extended_rights[cell] = max(rights[cell], extended_rights[next_cells[cell]])
    return extended_rights


def _assign_bands(
    tops: NDArray[np.float64], bottoms: NDArray[np.float64], heights: NDArray[np.float64]
) -> list[int]:
    """Number the page's headers, its body and its footer, which are read in that order.

    A header or a footer is a short band with blank space across the page below or above it.
    """
    order = np.argsort(tops)
    gaps = tops[order][1:] - np.maximum.accumulate(bottoms[order])[:-1]
    bands = np.split(order, np.flatnonzero(gaps > _MIN_BAND_GAP * np.median(heights)) + 1)
    numbers = np.zeros(len(tops), int)
    number = 0
    is_in_header = True
    for band in bands:
        band_height = (bottoms[band].max() - tops[band].min()) / heights[band].max()
        is_in_header &= band_height < _MAX_HEADER_HEIGHT
        is_footer = band is bands[-1] and band_height < _MAX_HEADER_HEIGHT / 2
        numbers[band] = number + is_footer
        number += is_in_header
    return list(numbers.tolist())
