"""Measures the rules, gaps and type sizes of a page, which are finer than DINOv2's patches."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

MAP_HEIGHT, MAP_WIDTH = 256, 176
INK_CHANNEL_COUNT = 12

_CELL_SIZE_PIXELS = 4
_LINE_LENGTH_PIXELS = 25


def compute_ink_features(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Map an RGB page (H, W, 3) to features (MAP_HEIGHT, MAP_WIDTH, INK_CHANNEL_COUNT)."""
    size = MAP_WIDTH * _CELL_SIZE_PIXELS, MAP_HEIGHT * _CELL_SIZE_PIXELS
    gray = cv2.resize(cv2.cvtColor(page, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    # Dividing by the local paper tone removes the uneven exposure of microfilm.
    paper = cv2.blur(cv2.dilate(gray, _build_kernel(31, 31)), (31, 31))
    ink = cv2.normalize(
        255 - cv2.divide(gray, cv2.max(paper, 32), scale=255), None, 0, 255, cv2.NORM_MINMAX
    )

    def open_ink(height: int, width: int, tolerance: tuple[int, int] = (1, 1)) -> MatLike:
        widened = cv2.dilate(ink, _build_kernel(*tolerance))
        return cv2.morphologyEx(widened, cv2.MORPH_OPEN, _build_kernel(height, width))

    def find_gaps(height: int, width: int) -> MatLike:
        filled = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, _build_kernel(height, width))
        return cv2.erode(filled, _build_kernel(min(width, 3), min(height, 3)))

    def measure_gradient(dx: int, dy: int) -> MatLike:
        return cv2.convertScaleAbs(cv2.Sobel(ink, cv2.CV_16S, dx, dy, ksize=1), alpha=2)

    solid_ink = open_ink(5, 5)
    channels = [
        cv2.normalize(gray, None, 0, 255, cv2.NORM_MINMAX),
        ink,
        cv2.dilate(ink, _build_kernel(3, 3)),
        measure_gradient(1, 0),
        measure_gradient(0, 1),
        # Horizontal and vertical rules. The tolerance allows for skew.
        cv2.subtract(open_ink(1, _LINE_LENGTH_PIXELS, (2, 1)), solid_ink),
        cv2.subtract(open_ink(_LINE_LENGTH_PIXELS, 1, (1, 2)), solid_ink),
        find_gaps(1, _LINE_LENGTH_PIXELS),
        find_gaps(_LINE_LENGTH_PIXELS, 1),
        # The tall and the thick strokes of display type.
        cv2.subtract(open_ink(5, 1), solid_ink),
        cv2.subtract(open_ink(2, 2), solid_ink),
        solid_ink,
    ]
    map_size = MAP_WIDTH, MAP_HEIGHT
    return np.dstack([cv2.resize(c, map_size, interpolation=cv2.INTER_AREA) for c in channels])


def _build_kernel(height: int, width: int) -> MatLike:
    return np.ones((height, width), np.uint8)
