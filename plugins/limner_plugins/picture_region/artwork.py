"""The mask of a page's artwork, including initials. `motif` extracts keypoints only inside it."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from limner.sdk import Box, Features, Finding

MASK_SIZE = 128
ArtworkMask = NDArray[np.bool_]


def rasterize_boxes(boxes: Sequence[Box]) -> ArtworkMask:
    """Return a mask that is true inside the boxes."""
    mask = np.zeros((MASK_SIZE, MASK_SIZE), bool)
    for box in boxes:
        x, y, width, height = box.to_pixels((0, 0, MASK_SIZE, MASK_SIZE))
        mask[y : y + height, x : x + width] = True
    return mask


def encode_artwork_mask(mask: ArtworkMask) -> Features:
    """Compress the mask into a finding."""
    return Features(zlib.compress(np.packbits(mask).tobytes()))


def decode_artwork_mask(findings: Sequence[Finding]) -> ArtworkMask:
    """Return the mask from the findings of `picture-region` for one page."""
    (data,) = (finding.data for finding in findings if isinstance(finding, Features))
    bits = np.unpackbits(np.frombuffer(zlib.decompress(data), np.uint8))
    return bits.reshape(MASK_SIZE, MASK_SIZE).astype(bool)
