"""Extracts RootSIFT keypoints from the artwork on a page."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
GrayImage = NDArray[Any]

MIRROR_PERMUTATION = np.arange(128).reshape(4, 4, 8)[::-1][..., -np.arange(8)].ravel()
"""Indexing a descriptor with this gives the descriptor of the mirror image."""

# Artwork is downscaled to this area. Finer detail is mostly hatching, which varies between prints.
_MAX_ARTWORK_AREA_PIXELS = 200_000
# Enlarges the area that a descriptor covers, because small parts of line art all look similar.
_DESCRIPTOR_SCALE = 1.6
_CROP_PADDING_PIXELS = 8


def find_keypoints(
    page: NDArray[np.uint8], artwork_mask: NDArray[np.bool_], max_count: int
) -> tuple[Floats, Floats]:
    """Return the geometry (x, y, size, angle) and descriptors of the strongest keypoints.

    `page` is RGB (H, W, 3). `artwork_mask` covers the page at any resolution.
    """
    # The maximum over channels suppresses hand colouring: only ink is dark in all of them.
    gray = np.maximum(np.maximum(page[..., 0], page[..., 1]), page[..., 2])
    mask = cv2.resize(
        artwork_mask.astype(np.uint8), gray.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rectangles = [cv2.boundingRect(contour) for contour in contours]
    areas = [width * height for _, _, width, height in rectangles]
    scale = min(1.0, (_MAX_ARTWORK_AREA_PIXELS / max(sum(areas), 1)) ** 0.5)
    total_side_length = sum(area**0.5 for area in areas)

    parts = [(np.empty((0, 4), np.float32), np.empty((0, 128), np.float32), np.empty(0))]
    for contour, (x, y, width, height) in zip(contours, rectangles, strict=True):
        left, top = max(x - _CROP_PADDING_PIXELS, 0), max(y - _CROP_PADDING_PIXELS, 0)
        right, bottom = x + width + _CROP_PADDING_PIXELS, y + height + _CROP_PADDING_PIXELS
        crop = np.s_[top:bottom, left:right]
        contour_mask = cv2.drawContours(np.zeros_like(mask), [contour], -1, 1, cv2.FILLED) * mask
        # The budget is split by side length, not area, so that small illustrations get enough.
        budget_fraction = (width * height) ** 0.5 / total_side_length
        geometry, descriptors, strengths = _extract_from_crop(
            gray[crop], contour_mask[crop], scale, int(max_count * budget_fraction)
        )
        geometry[:, :2] += left, top
        parts.append((geometry, descriptors, strengths))
    geometry, descriptors, strengths = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-strengths, kind="stable")
    return geometry[order], descriptors[order]


def _extract_from_crop(
    gray: GrayImage, mask: GrayImage, scale: float, max_count: int
) -> tuple[Floats, Floats, NDArray[np.float64]]:
    """Run SIFT at `scale`, and return unscaled geometry, RootSIFT descriptors and strengths."""
    scaled_size = max(round(gray.shape[1] * scale), 1), max(round(gray.shape[0] * scale), 1)
    scaled_gray = _stretch_contrast(cv2.resize(gray, scaled_size, interpolation=cv2.INTER_AREA))
    scaled_mask = cv2.resize(mask, scaled_size, interpolation=cv2.INTER_NEAREST)
    sift = cv2.SIFT.create(enable_precise_upscale=True)
    candidates = sift.detect(scaled_gray, scaled_mask)
    keypoints = sorted(candidates, key=_compute_strength, reverse=True)[:max_count]
    strengths = np.array([_compute_strength(keypoint) for keypoint in keypoints])

    rows = [(*keypoint.pt, keypoint.size, keypoint.angle) for keypoint in keypoints]
    geometry = np.array(rows, np.float32).reshape(-1, 4)
    geometry[:, :2] = (geometry[:, :2] + 0.5) * gray.shape[::-1] / scaled_size
    geometry[:, 2] /= scale
    geometry[:, 3] *= np.pi / 180
    if not keypoints:
        return geometry, np.empty((0, 128), np.float32), strengths

    for keypoint in keypoints:
        keypoint.size *= _DESCRIPTOR_SCALE
    _, histograms = sift.compute(scaled_gray, keypoints)
    descriptors = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    return geometry, descriptors, strengths


def _compute_strength(keypoint: cv2.KeyPoint) -> float:
    """Weight the response by size, because wear and uneven inking alter small shapes first."""
    return float(keypoint.response * keypoint.size)


def _stretch_contrast(gray: GrayImage) -> GrayImage:
    """Stretch to the full range. The gain is limited, so that paper grain is not amplified."""
    black, white = np.percentile(gray[::2, ::2], [1, 99])
    gain = 255 / max(white - black, 64)
    return np.asarray(cv2.addWeighted(gray, gain, gray, 0, -black * gain))
