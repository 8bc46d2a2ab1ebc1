"""Corrects detected lines: joins the pieces of one line, and splits lines that cross a gutter.

A gap is a gutter if it has a rule, or if the text beside it is aligned in several rows and no text
crosses it between them. Distances are in line heights.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from limner_plugins.ocr.geometry import BoxArray, Image, LineBox, crop_dark_on_light

_MAX_ANGLE_RADIANS = 0.1
_MAX_HEIGHT_RATIO = 1.5
_MAX_WORD_GAP = 0.5
# In justified text, where the line above or below spans the gap.
_MAX_JUSTIFIED_GAP = 3.0

_CROP_HEIGHT_PIXELS = 24
# How far the ink of a line is searched beyond its detected ends.
_MAX_END_SHIFT = 0.4
# Tesseract invents punctuation in a wider margin.
_END_MARGIN = 0.1
_MIN_GUTTER_WIDTH = 0.33
# As a fraction of the threshold for ink.
_MIN_RULE_CONTRAST = 0.6
# A list number is narrower, and stays in its line.
_MIN_PIECE_WIDTH = 2.0
_ALIGNMENT_TOLERANCE = 0.17
_SEARCH_DISTANCE = 14
_MIN_ALIGNED_ROWS = 6


class _InkRun(NamedTuple):
    """A part of a line without a gap that could be a gutter."""

    box: LineBox
    follows_rule: bool = False


class _RunIndex:
    """The ink runs of a page, in coordinates along and across its text direction."""

    def __init__(self, boxes: Sequence[LineBox], direction: complex) -> None:
        self._direction = direction
        starts = np.array([box.start for box in boxes]) / direction
        ends = np.array([box.end for box in boxes]) / direction
        rows = (starts + ends).imag / 2
        order = np.argsort(rows)
        self._lefts, self._rights, self._rows = starts.real[order], ends.real[order], rows[order]

    def count_aligned_rows(self, first: LineBox, second: LineBox) -> int:
        """Return how many runs end where `first` ends, or start where `second` starts."""
        end, start = first.end / self._direction, second.start / self._direction
        distance = _SEARCH_DISTANCE * first.height
        window = slice(*np.searchsorted(self._rows, (end.imag - distance, end.imag + distance)))
        lefts, rights = self._lefts[window], self._rights[window]
        rows = self._rows[window] - end.imag
        tolerance = _ALIGNMENT_TOLERANCE * first.height
        counts = []
        for edges, x, side in ((rights, end.real, 1), (lefts, start.real, -1)):
            gap_x = x + side * 1.2 * tolerance
            crossing_rows = rows[(lefts < gap_x) & (rights > gap_x)]
            top = crossing_rows[crossing_rows < 0].max(initial=-np.inf)
            bottom = crossing_rows[crossing_rows > 0].min(initial=np.inf)
            counts.append(((abs(edges - x) < tolerance) & (rows > top) & (rows < bottom)).sum())
        return int(max(counts))


def correct_lines(gray_image: Image, boxes: Sequence[LineBox], direction: complex) -> list[LineBox]:
    """Return one box for each line of each column. Lines in other directions are unchanged."""
    aligned_boxes = [box for box in boxes if _is_aligned(box, direction)]
    lines = [box for box in boxes if not _is_aligned(box, direction)]
    if not aligned_boxes:
        return lines
    line_runs = [_find_ink_runs(gray_image, box) for box in _join_pieces(aligned_boxes, direction)]
    index = _RunIndex([run.box for runs in line_runs for run in runs], direction)
    for runs in line_runs:
        start, end, height = runs[0].box.start, runs[-1].box.end, runs[0].box.height
        for (box, _), (next_box, follows_rule) in itertools.pairwise(runs):
            if follows_rule or (
                abs(box.end - start) >= _MIN_PIECE_WIDTH * height
                and index.count_aligned_rows(box, next_box) >= _MIN_ALIGNED_ROWS
            ):
                lines.append(LineBox(start, box.end, height).add_margin(_END_MARGIN))
                start = next_box.start
        lines.append(LineBox(start, end, height).add_margin(_END_MARGIN))
    return _remove_duplicates(lines)


def _remove_duplicates(boxes: list[LineBox]) -> list[LineBox]:
    """Remove each box of a letter or two that reaches into a larger line, which reads them too."""
    array = BoxArray(boxes)

    def is_duplicate(box: LineBox) -> bool:
        points = np.linspace(box.start, box.end, 5)[1:-1]
        is_larger = (array.heights > box.height) & (array.lengths > 2 * box.length)
        return bool(array.compute_containment(points)[:, is_larger].any())

    return [
        box for box in boxes if box.length > _MIN_PIECE_WIDTH * box.height or not is_duplicate(box)
    ]


def _is_aligned(box: LineBox, direction: complex) -> bool:
    return bool(abs(np.angle(box.direction / direction)) < _MAX_ANGLE_RADIANS)


def _join_pieces(boxes: Sequence[LineBox], direction: complex) -> list[LineBox]:
    """Join the boxes that continue each other."""
    boxes = sorted(boxes, key=lambda box: (box.start / direction).real)
    starts = np.array([box.start for box in boxes]) / direction
    ends = np.array([box.end for box in boxes]) / direction
    heights = np.array([box.height for box in boxes])
    lines = dict(enumerate(boxes))
    # A joined line has the index of its last piece.
    for index, box in enumerate(boxes):
        has_similar_height = abs(np.log(heights / box.height)) < np.log(_MAX_HEIGHT_RATIO)
        offsets = (starts[index] - ends[:index]) / box.height
        is_candidate = has_similar_height[:index] & (abs(offsets.imag) < 0.3)
        is_candidate &= (abs(offsets.real) < _MAX_JUSTIFIED_GAP) & (
            ends[:index].real < ends[index].real
        )
        for other in np.flatnonzero(is_candidate).tolist():
            is_spanning = (starts.real < ends[other].real) & (ends.real > starts[index].real)
            is_spanning &= abs((starts + ends).imag / 2 - starts[index].imag) < 1.7 * box.height
            is_joined = (
                offsets[other].real < _MAX_WORD_GAP or (is_spanning & has_similar_height).any()
            )
            if is_joined and other in lines:
                line = lines.pop(other)
                lines[index] = LineBox(line.start, box.end, max(line.height, box.height))
                break
    return list(lines.values())


def _find_ink_runs(gray_image: Image, box: LineBox) -> list[_InkRun]:
    """Return the parts of the line between gaps of `_MIN_GUTTER_WIDTH`, fitted to their ink."""
    size = _CROP_HEIGHT_PIXELS
    wide_box = box.add_margin(_MAX_END_SHIFT)
    crop = crop_dark_on_light(gray_image, wide_box, size, context=size // 2).astype(np.int16)
    # A rule continues above or below the line, so it counts as background and not as ink.
    upper, lower = (np.sort(rows, axis=0)[-3] for rows in (crop[: -size // 2], crop[size // 2 :]))
    ink = (np.minimum(upper, lower) - crop[5 * size // 8 : -5 * size // 8]).clip(0)
    threshold, _ = cv2.threshold(ink.astype(np.uint8), 0, 1, cv2.THRESH_OTSU)
    is_rule = _find_dark_stripes(np.maximum(upper, lower), _MIN_RULE_CONTRAST * threshold)
    # The edges of a blurred or slanted rule would pass for ink.
    is_near_rule = _find_dark_stripes(np.minimum(upper, lower), _MIN_RULE_CONTRAST * threshold)
    is_near_rule = maximum_filter1d(is_near_rule, 5)
    columns = np.flatnonzero(((ink > threshold).sum(axis=0) > 1) & ~is_near_rule)
    width, margin = crop.shape[1], _MAX_END_SHIFT * size
    spans = [
        [int(run[0]), int(run[-1] + 1)]
        for run in np.split(
            columns, np.flatnonzero(np.diff(columns) > _MIN_GUTTER_WIDTH * size) + 1
        )
        if len(run) and run[-1] > margin and run[0] < width - margin
    ]
    if not spans:
        return [_InkRun(box)]
    rule_flags = [False] + [
        bool(is_rule[end:start].any()) for (_, end), (start, _) in itertools.pairwise(spans)
    ]
    # The threshold can miss the faint end of a sign.
    spans[0][0] = min(spans[0][0], round(2.5 * margin))
    spans[-1][1] = max(spans[-1][1], round(width - 2.5 * margin))
    return [
        _InkRun(wide_box.select_span(start / width, end / width), follows_rule)
        for (start, end), follows_rule in zip(spans, rule_flags, strict=True)
    ]


def _find_dark_stripes(profile: NDArray[np.int16], min_contrast: float) -> NDArray[np.bool_]:
    """Return where a brightness profile is darker than on both sides."""
    distance = _CROP_HEIGHT_PIXELS // 4
    padded = np.pad(profile, distance, mode="reflect")
    return np.minimum(padded[: -2 * distance], padded[2 * distance :]) - profile > min_contrast
