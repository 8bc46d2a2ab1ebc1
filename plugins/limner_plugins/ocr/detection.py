"""Detects text lines with PP-OCR's segmentation model, at a resolution that suits the print."""

import cmath
import itertools
import math
from concurrent.futures import Executor
from functools import cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from limner_plugins.ocr.detection_scale import estimate_detection_scale
from limner_plugins.ocr.geometry import BoxArray, Image, LineBox, resize_image
from limner_plugins.ocr.models import DETECTOR_FILENAME, open_session

_BASE_PIXELS = 450_000
_MAX_PIXELS = 16_000_000
_MAX_SCALE = 2.0
# If many lines are lower, the model has missed others, and runs again at a larger scale.
_MIN_LINE_HEIGHT_PIXELS = 10.5
_MIN_LOW_LINE_COUNT = 6
_RETRY_SCALE_FACTOR = 1.7
# The model misses headlines among small print, so they are taken from a pass at a smaller scale.
_MIN_COARSE_RATIO = 1.5
_MAX_COARSE_RATIO = 3.0
_MIN_COVERAGE = 0.9
_MIN_PARAGRAPH_LINE_COUNT = 3
_MIN_FRAGMENT_HEIGHT_RATIO = 0.45
_STRIDE_PIXELS = 32
_MAX_TILE_PIXELS = 928
_TILE_MARGIN_PIXELS = 32
_PIXEL_THRESHOLD = 0.3
_MIN_LINE_SCORE = 0.5
# The model marks the core of each line. This is PP-OCR's factor for expanding it.
_UNCLIP_RATIO = 1.6
# The axis of a less elongated shape says nothing about its direction.
_MIN_ELONGATION = 2.0


class LineDetector:
    """Finds the text lines of an image, in any direction. `executor` runs the tiles."""

    def __init__(self, executor: Executor) -> None:
        self._session = open_session(DETECTOR_FILENAME)
        self._executor = executor

    def detect_lines(self, image: Image, gray_image: Image) -> list[LineBox]:
        """Return the lines in no particular order. A box may be reversed."""
        base_scale = min(math.sqrt(_BASE_PIXELS / gray_image.size), _MAX_SCALE)
        max_scale = min(math.sqrt(_MAX_PIXELS / gray_image.size), _MAX_SCALE)
        scale = min(max(estimate_detection_scale(gray_image), base_scale), max_scale)
        detect_at_scale = cache(partial(self._detect_at_scale, image))
        boxes = detect_at_scale(scale)
        low_count = sum(box.height * scale < _MIN_LINE_HEIGHT_PIXELS for box in boxes)
        if low_count >= max(_MIN_LOW_LINE_COUNT, len(boxes) / 5) and 1.2 * scale < max_scale:
            scale = min(_RETRY_SCALE_FACTOR * scale, max_scale)
            boxes = detect_at_scale(scale)
        if scale < _MIN_COARSE_RATIO * base_scale:
            return boxes
        coarse_scale = max(base_scale, scale / _MAX_COARSE_RATIO)
        coarse_boxes = [
            box
            for box in detect_at_scale(coarse_scale)
            if box.height * coarse_scale >= _MIN_LINE_HEIGHT_PIXELS
        ]
        return _add_missed_lines(boxes, coarse_boxes)

    def _detect_at_scale(self, image: Image, scale: float) -> list[LineBox]:
        height, width = image.shape[:2]
        resized = resize_image(image, scale * width, scale * height)
        scale = max(resized.shape[:2]) / max(height, width)
        padding = [(0, -side % _STRIDE_PIXELS) for side in resized.shape[:2]]
        padded = np.pad(resized, [*padding, (0, 0)], mode="edge")
        probabilities = np.empty(padded.shape[:2], np.float32)

        def segment_tile(tile: tuple[slice, slice]) -> None:
            top, left = (max(0, span.start - _TILE_MARGIN_PIXELS) for span in tile)
            bottom, right = (span.stop + _TILE_MARGIN_PIXELS for span in tile)
            pixels = padded[top:bottom, left:right, ::-1].transpose(2, 0, 1)
            inputs = {"x": pixels[None].astype(np.float32, order="C") / 127.5 - 1}
            output = self._session.run(None, inputs)[0][0, 0]
            rows, columns = tile
            probabilities[tile] = output[
                rows.start - top : rows.stop - top, columns.start - left : columns.stop - left
            ]

        tiles = itertools.product(*map(_split_side, probabilities.shape))
        list(self._executor.map(segment_tile, tiles))
        boxes = _extract_boxes(probabilities[: resized.shape[0], : resized.shape[1]])
        return [LineBox(box.start / scale, box.end / scale, box.height / scale) for box in boxes]


def _add_missed_lines(boxes: list[LineBox], coarse_boxes: list[LineBox]) -> list[LineBox]:
    """Add the coarse boxes that `boxes` do not cover, in place of their fragments."""
    array = BoxArray(boxes)
    is_kept = np.ones(len(boxes), bool)
    missed_boxes = []
    for box in coarse_boxes:
        points = np.linspace(box.start, box.end, 20)[1:-1]
        is_inside = BoxArray([box]).compute_containment(array.centers)[:, 0]
        is_fragment = is_inside & (array.heights > _MIN_FRAGMENT_HEIGHT_RATIO * box.height)
        is_paragraph = (is_inside & ~is_fragment).sum() >= _MIN_PARAGRAPH_LINE_COUNT
        is_covered = array.compute_containment(points).any(axis=1).mean() >= _MIN_COVERAGE
        if not (is_covered or is_paragraph):
            missed_boxes.append(box)
            is_kept &= ~is_fragment
    return [*missed_boxes, *itertools.compress(boxes, is_kept)]


def _split_side(length: int) -> list[slice]:
    """Split `length` into equal spans of whole strides, of at most `_MAX_TILE_PIXELS`."""
    tile_count = math.ceil(length / _MAX_TILE_PIXELS)
    step = math.ceil(length / tile_count / _STRIDE_PIXELS) * _STRIDE_PIXELS
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _extract_boxes(probabilities: NDArray[np.float32]) -> list[LineBox]:
    """Return a box for each confident connected component of the probability map."""
    mask = (probabilities > _PIXEL_THRESHOLD).view(np.uint8)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    boxes = []
    for label, (left, top, width, height, area) in enumerate(statistics.tolist()):
        if label == 0 or area < 8:
            continue
        window = np.s_[top : top + height, left : left + width]
        rows, columns = np.nonzero(labels[window] == label)
        if probabilities[window][rows, columns].mean() >= _MIN_LINE_SCORE:
            boxes.append(_fit_box(columns + 1j * rows + complex(left + 0.5, top + 0.5)))
    return boxes


def _fit_box(points: NDArray[np.complexfloating]) -> LineBox:
    """Return the box of the line whose core consists of `points`."""
    center = complex(points.mean())
    offsets = points - center
    direction = cmath.rect(1, cmath.phase((offsets**2).sum()) / 2)
    aligned = offsets / direction
    if aligned.real.std() < _MIN_ELONGATION * aligned.imag.std():
        direction, aligned = 1, offsets
    start, end = aligned.real.min() - 0.5, aligned.real.max() + 0.5
    length = end - start
    # The height of a uniform band with this variance. It includes the bend of a curved line.
    height = math.sqrt(12 * aligned.imag.var() + 1)
    margin = _UNCLIP_RATIO * length * height / (2 * (length + height))
    return LineBox(
        complex(center + (start - margin) * direction),
        complex(center + (end + margin) * direction),
        float(height + 2 * margin),
    )
