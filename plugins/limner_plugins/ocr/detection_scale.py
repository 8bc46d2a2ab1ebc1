"""Estimates the size of a page's print, which determines the resolution for line detection."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from limner_plugins.ocr.geometry import Image, resize_image

_MAX_PIXELS = 5_000_000
_MIN_GLYPH_PIXELS = 3
_MIN_GLYPH_COUNT = 12
_MIN_CONTRAST = 18
_THRESHOLD_WINDOW_PIXELS = 31
# Halftone dots are solid.
_MAX_FILL_RATIO = 0.75
_SIZE_QUANTILE = 0.25
# The detector merges the lines of smaller print.
_TARGET_GLYPH_PIXELS = 5.0
_PIXELS_PER_COMPONENT = 110


def estimate_detection_scale(gray_image: Image) -> float:
    """Return the scale at which the detector can separate the image's lines, or 0 for any scale."""
    height, width = gray_image.shape
    scale = 1.0
    if height * width > _MAX_PIXELS:
        scale = 0.5
        gray_image = resize_image(gray_image, scale * width, scale * height)
    background = cv2.blur(gray_image, (_THRESHOLD_WINDOW_PIXELS,) * 2)
    dark_mask = cv2.subtract(background, gray_image) > _MIN_CONTRAST
    light_mask = cv2.subtract(gray_image, background) > _MIN_CONTRAST
    sizes, count = max(map(_measure_glyphs, (dark_mask, light_mask)), key=lambda item: sum(item[0]))
    # The glyphs of very small print run together, and show only in the number of components.
    density_scale = math.sqrt(count * _PIXELS_PER_COMPONENT / (height * width))
    if len(sizes) < _MIN_GLYPH_COUNT:
        return density_scale
    glyph_size = float(np.quantile(sizes, _SIZE_QUANTILE)) / scale
    return max(_TARGET_GLYPH_PIXELS / glyph_size, density_scale)


def _measure_glyphs(mask: NDArray[np.bool_]) -> tuple[list[float], int]:
    """Return the sizes of the components that are the middle of five in a row, and their total."""
    _, _, statistics, centroids = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    widths, heights, areas = statistics[1:, 2:].T
    is_glyph = np.minimum(widths, heights) >= _MIN_GLYPH_PIXELS
    is_glyph &= areas < _MAX_FILL_RATIO * widths * heights
    if is_glyph.sum() < _MIN_GLYPH_COUNT:
        return [], 0
    widths, heights, centroids = widths[is_glyph], heights[is_glyph], centroids[1:][is_glyph]
    distances, indexes = KDTree(centroids).query(centroids, k=[2, 3])
    neighbors = np.asarray(indexes)
    offsets = (centroids[neighbors] - centroids[:, None]) @ np.array([1, 1j])
    is_horizontal = abs(offsets[:, 0].real) > abs(offsets[:, 0].imag)
    sizes = np.where(is_horizontal, heights, widths)
    is_in_row = abs(np.angle(-offsets[:, 0] * offsets[:, 1].conj())) < 0.5
    is_in_row &= np.asarray(distances)[:, 1] < 2.5 * sizes
    is_in_row &= (abs(np.log(sizes[neighbors] / sizes[:, None])) < 0.6).all(axis=1)
    return sizes[is_in_row & is_in_row[neighbors].all(axis=1)].tolist(), len(sizes)
