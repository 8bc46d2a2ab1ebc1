"""Detects the printed text on a page, and extracts patches of it at a normalized scale.

The method does not depend on the script or the writing direction. Its unit of length is the stroke
pitch: the typical distance between adjacent strokes, which inking and line spacing do not change.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from limner_plugins.type_patches.normalization import (
    PATCH_SIZE_PIXELS,
    STROKE_PITCH_PIXELS,
    Float32Array,
    Uint8Image,
    augment_patches,
    compute_ink_density,
    normalize_line_spacing,
    normalize_stroke_width,
)

Mask = NDArray[np.bool_]

MAX_PATCH_COUNT = 32
_MIN_PATCH_COUNT = 6
_AUGMENTED_PATCH_COUNT = 3
_MIN_STROKE_PITCH_PIXELS = 3.6
_MIN_STROKE_COUNT = 500
# As a fraction of the paper's lightness.
_MAX_INK_LIGHTNESS = 0.72
# As a fraction of the stroke pitch.
_MAX_SPECK_SIZE = 0.6
_MAX_SPECK_FRACTION = 0.4
# Candidate patches are square windows on a grid of cells, with a stride of one cell.
_CELLS_PER_WINDOW_SIDE = 4
_MAX_WINDOW_OVERLAP = 0.25


class NoTextError(Exception):
    """The page has no usable text. The message gives the reason."""


@dataclass(frozen=True)
class TextPatches:
    """The normalized patches of one page."""

    images: Float32Array
    """(N, PATCH_SIZE_PIXELS, PATCH_SIZE_PIXELS), from 0 for paper to 1 for ink."""
    boxes: Float32Array
    """(N, 4): x, y, width and height, in fractions of the page."""
    augmented_images: Float32Array
    """(variants, patches, height, width): `augment_patches` applied to the first few patches."""
    margins: Float32Array
    """A flattened thumbnail of the page with its text masked out."""


def extract_patches(page: Uint8Image) -> TextPatches:
    """Return the text patches of an RGB page (3, H, W), or raise `NoTextError`."""
    # The maximum over channels suppresses coloured stamps and notes, but not black ink.
    gray = np.maximum(np.maximum(page[0], page[1]), page[2])
    if min(gray.shape) < PATCH_SIZE_PIXELS:
        raise NoTextError("the image is too small to show letter shapes")
    lightness, paper_mask = _normalize_background(gray)
    otsu_threshold, _ = cv2.threshold(lightness[paper_mask][None, ::7], 0, 1, cv2.THRESH_OTSU)
    ink_threshold = min(otsu_threshold, 255 * (1 + _MAX_INK_LIGHTNESS) / 2)
    ink_mask = (lightness <= ink_threshold) & paper_mask
    letter_mask, stroke_pitch = _detect_letters(ink_mask, lightness)
    ink_level = float(np.percentile(lightness[letter_mask][::5], 20))
    if ink_level > 255 * _MAX_INK_LIGHTNESS:
        raise NoTextError("it has no inked text")

    pitches_per_patch = PATCH_SIZE_PIXELS / STROKE_PITCH_PIXELS
    cell_size = round(pitches_per_patch * stroke_pitch / _CELLS_PER_WINDOW_SIDE)
    clutter_mask = (ink_mask & ~letter_mask) | ~paper_mask
    corners, text_cell_mask = _select_windows(letter_mask, clutter_mask, cell_size)
    if len(corners) < _MIN_PATCH_COUNT:
        raise NoTextError("it has too little text")
    window_size = cell_size * _CELLS_PER_WINDOW_SIDE
    windows = [np.s_[y : y + window_size, x : x + window_size] for y, x in corners]
    if _is_texture([letter_mask[window] for window in windows], stroke_pitch):
        raise NoTextError("it has no inked text")

    densities = np.array([compute_ink_density(lightness[window], ink_level) for window in windows])
    images = [normalize_line_spacing(patch) for patch in normalize_stroke_width(densities)]
    height, width = gray.shape
    boxes = [(x / width, y / height, window_size / width, window_size / height) for y, x in corners]
    return TextPatches(
        images=np.array(images),
        boxes=np.array(boxes, np.float32),
        augmented_images=augment_patches(densities[:_AUGMENTED_PATCH_COUNT]),
        margins=_compute_margin_features(page, text_cell_mask),
    )


def _normalize_background(gray: Uint8Image) -> tuple[Uint8Image, Mask]:
    """Return the image divided by the local paper brightness, and the mask of the paper."""
    size = gray.shape[::-1]
    scale = 256 / max(gray.shape)
    thumbnail = cv2.resize(
        cv2.dilate(gray, np.ones((3, 3))), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    background = cv2.blur(cv2.morphologyEx(thumbnail, cv2.MORPH_CLOSE, np.ones((7, 7))), (3, 3))
    bright_mask = (background > 0.55 * np.percentile(background, 85)).astype(np.uint8)
    _, component_ids, statistics, _ = cv2.connectedComponentsWithStats(bright_mask, connectivity=4)
    areas = np.r_[0, statistics[1:, cv2.CC_STAT_AREA]]
    # A ruler or a library label is a separate and smaller component.
    paper_mask = (areas > areas.max() / 2).astype(np.uint8)[component_ids]
    if not paper_mask.any():
        raise NoTextError("it has no inked text")
    lightness = cv2.divide(gray, cv2.resize(background, size), scale=255)
    full_size_mask = cv2.resize(paper_mask, size, interpolation=cv2.INTER_NEAREST) > 0
    return np.asarray(lightness, np.uint8), full_size_mask


def _detect_letters(ink_mask: Mask, lightness: Uint8Image) -> tuple[Mask, float]:
    """Return the mask of letter-sized and word-sized components, and their stroke pitch."""
    _, component_ids, statistics, _ = cv2.connectedComponentsWithStats(ink_mask.view(np.uint8))
    sizes = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]]
    short_sides, long_sides = np.sort(sizes, axis=1).T
    page_size = max(ink_mask.shape)
    is_candidate = (short_sides < page_size / 15) & (long_sides < page_size / 4) & (long_sides > 3)
    # Component 0 is the background.
    is_candidate[0] = False
    stroke_pitch = _estimate_stroke_pitch(is_candidate[component_ids], lightness)
    is_letter = (short_sides < 7 * stroke_pitch) & (long_sides < 24 * stroke_pitch)
    is_letter[0] = False
    if not is_letter.any():
        raise NoTextError("it has no inked text")
    return is_letter[component_ids], stroke_pitch


def _estimate_stroke_pitch(letter_mask: Mask, lightness: Uint8Image) -> float:
    """Measure along both axes, so that horizontal and vertical text give the same result."""
    smoothed = np.asarray(cv2.GaussianBlur(lightness, (0, 0), 0.7), np.uint8)
    stroke_masks = (
        _find_stroke_centers(smoothed[::3], letter_mask[::3]),
        _find_stroke_centers(smoothed[:, ::3].T, letter_mask[:, ::3].T),
    )
    distances = np.concatenate([np.ediff1d(np.flatnonzero(mask)) for mask in stroke_masks])
    distances = np.sort(distances[distances > 2])
    if len(distances) < _MIN_STROKE_COUNT:
        raise NoTextError("it has too little text")
    # Average the 5th to 40th percentiles. Longer distances are gaps between words and lines.
    stroke_pitch = float(distances[len(distances) // 20 : len(distances) * 2 // 5].mean()) * 1.05
    if stroke_pitch < _MIN_STROKE_PITCH_PIXELS:
        raise NoTextError("its letters are too small to show their shapes")
    return stroke_pitch


def _find_stroke_centers(lightness: Uint8Image, letter_mask: Mask) -> Mask:
    """Mark the local minima of each row. Unlike outlines, they stay distinct in a blurred scan."""
    values = lightness.astype(np.int16)
    center, left, right = values[:, 3:-3], values[:, 2:-4], values[:, 4:-2]
    neighbor_sums = np.maximum(values[:, 1:-5] + values[:, 5:-1], values[:, :-6] + values[:, 6:])
    is_prominent = neighbor_sums - 2 * center > 25
    return np.asarray((center < left) & (center <= right) & is_prominent & letter_mask[:, 3:-3])


def _select_windows(
    letter_mask: Mask, clutter_mask: Mask, cell_size: int
) -> tuple[list[tuple[int, int]], Mask]:
    """Greedily select the windows with the most text and little mutual overlap.

    Returns their top left corners as (y, x) in pixels, and the mask of the cells that hold text.
    """
    if min(letter_mask.shape) // cell_size < _CELLS_PER_WINDOW_SIDE:
        raise NoTextError("it has too little text")
    letter_fractions = _average_per_cell(letter_mask, cell_size)
    text_cell_mask = (letter_fractions > 0.02) & (letter_fractions < 0.65)
    text_coverage = _average_per_window(text_cell_mask)
    clutter_coverage = _average_per_window(_average_per_cell(clutter_mask, cell_size))
    # Random tie-breaking spreads equally good windows over the page.
    jitter = np.random.default_rng(0).random(text_coverage.shape) / 100
    scores = np.minimum(text_coverage, 0.9) + jitter
    candidates = np.argwhere((text_coverage >= 0.65) & (clutter_coverage < 0.01))
    candidates = candidates[np.argsort(-scores[tuple(candidates.T)])]

    window_size = _CELLS_PER_WINDOW_SIDE * cell_size
    min_offset = round(_CELLS_PER_WINDOW_SIDE * (1 - _MAX_WINDOW_OVERLAP))
    is_available = np.ones(text_coverage.shape, bool)
    corners = []
    for row, column in candidates.tolist():
        if not is_available[row, column]:
            continue
        y, x = row * cell_size, column * cell_size
        if not _has_text_lines(letter_mask[y : y + window_size, x : x + window_size]):
            continue
        corners.append((y, x))
        if len(corners) == MAX_PATCH_COUNT:
            break
        first_row, first_column = max(row - min_offset + 1, 0), max(column - min_offset + 1, 0)
        is_available[first_row : row + min_offset, first_column : column + min_offset] = False
    return corners, text_cell_mask


def _average_per_cell(mask: Mask, cell_size: int) -> NDArray[np.floating]:
    """Return the fraction of true pixels in each whole cell."""
    row_count, column_count = mask.shape[0] // cell_size, mask.shape[1] // cell_size
    cropped = mask[: row_count * cell_size, : column_count * cell_size]
    pixels = cropped.view(np.uint8) * np.uint8(255)
    return cv2.resize(pixels, (column_count, row_count), interpolation=cv2.INTER_AREA) / 255


def _average_per_window(cells: Mask | NDArray[np.floating]) -> NDArray[np.floating]:
    window_shape = (_CELLS_PER_WINDOW_SIDE, _CELLS_PER_WINDOW_SIDE)
    return np.asarray(sliding_window_view(cells, window_shape).mean(axis=(2, 3)))


def _has_text_lines(letter_mask: Mask) -> bool:
    """Return whether the window has gaps between lines or columns, which hatching lacks."""
    if not letter_mask.any():
        return False
    gap_ratio = min(
        np.percentile(profile, 15) / np.percentile(profile, 85).clip(1)
        for profile in (letter_mask.sum(axis=1), letter_mask.sum(axis=0))
    )
    component_count = cv2.connectedComponents(letter_mask.astype(np.uint8))[0] - 1
    return bool(gap_ratio < 0.3 and 8 <= component_count <= 250)


def _is_texture(window_masks: list[Mask], stroke_pitch: float) -> bool:
    """Detect grass, gravel or halftones: they yield few windows, which consist of specks."""

    def compute_speck_fraction(mask: Mask) -> float:
        statistics = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:]
        sizes = statistics[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
        return float(np.mean(sizes < _MAX_SPECK_SIZE * stroke_pitch))

    if len(window_masks) >= MAX_PATCH_COUNT / 2:
        return False
    speck_fractions = [compute_speck_fraction(mask) for mask in window_masks]
    return float(np.median(speck_fractions)) > _MAX_SPECK_FRACTION


def _compute_margin_features(page: Uint8Image, text_cell_mask: Mask) -> Float32Array:
    """Return a flattened 8 x 8 RGB thumbnail of the page, with the text block set to black."""
    text_block = cv2.morphologyEx(
        text_cell_mask.astype(np.float32), cv2.MORPH_CLOSE, np.ones((5, 5))
    )
    margin_weights = cv2.resize(
        1 - cv2.dilate(text_block, np.ones((3, 3))), (64, 64), interpolation=cv2.INTER_AREA
    )
    channels = [
        cv2.resize(channel[::4, ::4], (64, 64), interpolation=cv2.INTER_AREA) * margin_weights
        for channel in page
    ]
    thumbnail = np.reshape(channels, (3, 8, 8, 8, 8)).mean(axis=(2, 4))
    return np.asarray(thumbnail.ravel() / 255, np.float32)
