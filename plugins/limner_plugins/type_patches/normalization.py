"""Normalizes the size, contrast, stroke width and line spacing of text patches."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

PATCH_SIZE_PIXELS = 192
STROKE_PITCH_PIXELS = 12.0
"""The distance between adjacent strokes in a normalized patch."""

_STROKE_WIDTH_PIXELS = 0.38 * STROKE_PITCH_PIXELS
_BLUR_SIGMA_PIXELS = 1.7
_LINE_GAP_PIXELS = 14
_STROKE_SAMPLE_PATCH_COUNT = 8

Uint8Image = NDArray[np.uint8]
Float32Array = NDArray[np.float32]


def compute_ink_density(lightness: Uint8Image, ink_level: float) -> Float32Array:
    """Resize a crop to a patch, and map its grey levels to 0 for paper and 1 for `ink_level`."""
    size = (PATCH_SIZE_PIXELS, PATCH_SIZE_PIXELS)
    interpolation = cv2.INTER_AREA if len(lightness) > PATCH_SIZE_PIXELS else cv2.INTER_CUBIC
    resized = cv2.resize(lightness.astype(np.float32), size, interpolation=interpolation)
    paper_level = max(float(np.percentile(resized, 75)), ink_level + 30)
    density = ((paper_level - resized) / (paper_level - ink_level)).clip(0, 1)
    return np.asarray(cv2.GaussianBlur(density, (0, 0), _BLUR_SIGMA_PIXELS), np.float32)


def normalize_stroke_width(densities: Float32Array) -> Float32Array:
    """Soft-threshold a page's patches at the density that gives the standard stroke width.

    Inking changes stroke width more than the typeface does. The steep threshold also removes
    show-through, and makes greyscale and bitonal scans look the same.
    """

    def compute_width_error(threshold: float) -> float:
        ink_mask = densities[:_STROKE_SAMPLE_PATCH_COUNT] > threshold
        edge_count = sum(np.count_nonzero(np.diff(ink_mask, axis=axis)) for axis in (1, 2))
        # On average, pixel edges overestimate the length of a curve by a factor of 4 / pi.
        perimeter = np.pi / 4 * edge_count + 1
        stroke_width = 2 * np.count_nonzero(ink_mask) / perimeter
        return float(abs(stroke_width - _STROKE_WIDTH_PIXELS))

    threshold = min(np.linspace(0.25, 0.8, 12).tolist(), key=compute_width_error)
    return np.asarray(((densities - threshold) / 0.25 + 0.5).clip(0, 1), np.float32)


def normalize_line_spacing(patch: Float32Array) -> Float32Array:
    """Give the lines, or vertical columns, a fixed spacing, which is independent of typeface."""
    row_profile = np.convolve(patch.sum(axis=1), np.ones(5), "same")
    column_profile = np.convolve(patch.sum(axis=0), np.ones(5), "same")
    is_vertical = _measure_flatness(column_profile) < _measure_flatness(row_profile)
    rows, profile = (patch.T, column_profile) if is_vertical else (patch, row_profile)
    text_line_density = np.percentile(profile, 85)
    gap_indexes, _ = find_peaks(
        -profile,
        height=-0.3 * text_line_density,
        distance=1.8 * STROKE_PITCH_PIXELS,
        prominence=0.3 * text_line_density,
    )
    gap = np.zeros((_LINE_GAP_PIXELS, PATCH_SIZE_PIXELS), np.float32)
    parts = []
    lines, line_profiles = np.split(rows, gap_indexes), np.split(profile, gap_indexes)
    for line, line_profile in zip(lines, line_profiles, strict=True):
        parts += [line[line_profile > 0.02 * text_line_density], gap]
    respaced = np.concatenate([*parts, np.zeros_like(patch)])[:PATCH_SIZE_PIXELS]
    return respaced.T if is_vertical else respaced


def _measure_flatness(profile: NDArray[np.floating]) -> float:
    """Return a value that is low if the projection profile alternates between text and gaps."""
    low, high = np.percentile(profile, [20, 85])
    return float(low / (high + 1e-3) - profile.std() / (profile.mean() + 1e-3))


def augment_patches(densities: Float32Array) -> Float32Array:
    """Return four normalized variants of the patches: original, smaller, blurred and sparse.

    None of these changes the typeface, so training projects out their effect on the vectors.
    """
    size = (PATCH_SIZE_PIXELS, PATCH_SIZE_PIXELS)
    scaling = cv2.getRotationMatrix2D((PATCH_SIZE_PIXELS / 2, PATCH_SIZE_PIXELS / 2), 0, 0.88)
    smaller = np.array([cv2.warpAffine(patch, scaling, size) for patch in densities], np.float32)
    blurred = np.array([cv2.GaussianBlur(patch, (0, 0), 1.5) for patch in densities], np.float32)
    original = normalize_stroke_width(densities)
    generator = np.random.default_rng(0)
    sparse = []
    for patch in original:
        # Erase a random half of the glyphs.
        glyph_mask = cv2.dilate((patch > 0.02).astype(np.uint8), np.ones((3, 3)))
        component_count, component_ids = cv2.connectedComponents(glyph_mask)
        is_kept = generator.random(component_count) < 0.5
        sparse.append(patch * is_kept[np.asarray(component_ids, np.intp)])
    variants = [original, normalize_stroke_width(smaller), normalize_stroke_width(blurred), sparse]
    return np.array(variants, np.float32)
