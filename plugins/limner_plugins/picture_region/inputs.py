"""Converts a page to the detector's inputs: a resized image and grey-level statistics."""

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

GRID_SIZE = 32
PATCH_SIZE_PIXELS = 14
CELLS_PER_PATCH_SIDE = 4
"""The factor by which the resolution of the output masks exceeds that of the patch grid."""
TOKEN_CHANNEL_COUNT = 2 * 384
CHANNEL_COUNT = TOKEN_CHANNEL_COUNT + 3 * CELLS_PER_PATCH_SIDE**2
"""The hidden states of two blocks, and three statistics for each cell of the patch."""
PIXEL_MEAN = np.array([124, 116, 104], np.float32)
PIXEL_STD = np.array([58.4, 57.1, 57.4], np.float32)

_CELL_SIZE_PIXELS = 4


def resize_page(page: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Resize an RGB page (H, W, 3) to GRID_SIZE x GRID_SIZE patches."""
    size = GRID_SIZE * PATCH_SIZE_PIXELS
    return np.asarray(cv2.resize(page, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def compute_cell_features(page: NDArray[np.uint8]) -> Floats:
    """Return each cell's mean, standard deviation and minimum, grouped by patch.

    They are normalized for the page, and resolve gaps that are narrower than a patch.
    """
    cell_count = GRID_SIZE * CELLS_PER_PATCH_SIDE
    size = cell_count * _CELL_SIZE_PIXELS
    gray = cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
    gray = cv2.resize(gray, (size, size), interpolation=cv2.INTER_AREA)
    grid = gray.reshape(cell_count, _CELL_SIZE_PIXELS, cell_count, _CELL_SIZE_PIXELS)
    # NumPy reduces over the first axis several times faster than over a short last axis.
    cells = grid.transpose(1, 3, 0, 2).reshape(-1, cell_count, cell_count).astype(np.float32)
    paper_level = np.median(cells[0])
    page_std = max(float(gray.std()), 12.0)
    statistics = [cells.mean(0) - paper_level, 2 * cells.std(0), cells.min(0) - paper_level]
    return split_into_patches(np.asarray(np.stack(statistics, axis=-1) / page_std, np.float32))


def split_into_patches(image: Floats) -> Floats:
    """Rearrange a square image (S, S, C) to (GRID_SIZE, GRID_SIZE, values per patch)."""
    patch_size = len(image) // GRID_SIZE
    patches = image.reshape(GRID_SIZE, patch_size, GRID_SIZE, patch_size, -1)
    return patches.transpose(0, 2, 4, 1, 3).reshape(GRID_SIZE, GRID_SIZE, -1)
