"""A 64-byte perceptual hash that recognizes a re-encoded or rescanned image.

The hash holds the signs of 480 low-frequency DCT coefficients. Local contrast is normalized first,
so that a page's content counts as much as the mount, ruler or frame that it shares with other
pages. `docs/evaluation.md` gives the measured error rates of the thresholds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from PIL.Image import Image

# Distances are the fraction of differing bits. Unrelated images are near 0.5.
SAME_IMAGE_DISTANCE = 0.19
SIMILAR_IMAGE_DISTANCE = 0.21
REPLACEMENT_DISTANCE = 0.30
ALIGNMENT_DISTANCE = 0.37
"""Aligning is worthwhile for a pair whose unaligned distance is at most this."""

THUMBNAIL_SIDE_PIXELS = 96
HASH_BYTES = 64
_HEADER_BYTES = 4
_BIT_COUNT = 8 * (HASH_BYTES - _HEADER_BYTES)
_WINDOW_SIDE_PIXELS = 64
_WINDOW_FRACTION = 0.9
_FREQUENCIES = np.arange(1, 23)
_DCT_BASIS = np.cos(
    np.pi / _WINDOW_SIDE_PIXELS * np.outer(_FREQUENCIES, np.arange(_WINDOW_SIDE_PIXELS) + 0.5)
).astype(np.float32)
_MIRROR_SIGNS = np.where(_FREQUENCIES % 2, -1, 1).astype(np.float32)
_BLUR_SIGMA = 4
_MAX_FLAT_RANGE = 8
_MIN_DETAIL_LEVEL = 6
_MIN_DETAIL_FRACTION = 0.01
_MAX_FLAT_COLOUR_DIFFERENCE = 32
_MAX_CHROMA_DIFFERENCE = 64
_NO_TRANSFORM = (0, 0, 0, 0, 0)
_ALIGNMENT_STEPS = (0.02, 0.02, 0.01, 0.01, 0.005)

Floats = NDArray[np.float32]


class ContentType(IntEnum):
    """The first byte of a hash. The next three are the mean colour."""

    FLAT = 0
    """One colour. Unrelated files of this kind can be identical byte for byte."""
    BLANK = 1
    """No detail except at the edges, such as a scan of an empty page."""
    DETAILED = 2


def is_flat(perceptual_hash: bytes | None) -> bool:
    """Return whether the image has a single colour."""
    return perceptual_hash is not None and perceptual_hash[0] == ContentType.FLAT


def is_blank(perceptual_hash: bytes | None) -> bool:
    """Return whether the image has too little detail to be told from other empty pages."""
    return perceptual_hash is not None and perceptual_hash[0] != ContentType.DETAILED


def stack_hashes(hashes: Sequence[bytes]) -> NDArray[np.uint8]:
    """Build the matrix that `Probe.compute_unaligned_distances` takes, with one row per hash."""
    rows = np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, HASH_BYTES)
    return np.ascontiguousarray(rows[:, _HEADER_BYTES:])


@dataclass(frozen=True)
class Probe:
    """An image that is being compared with stored hashes."""

    perceptual_hash: bytes
    thumbnail: Floats | None = None
    """The normalized pixels. Without them, shifts and rotations are not compensated."""

    def compute_unaligned_distances(self, stacked_hashes: NDArray[np.uint8]) -> NDArray[np.float64]:
        """Return the unaligned distance to each row, in the best of the eight orientations."""
        return np.asarray(self._count_differing_bits(stacked_hashes).min(axis=0) / _BIT_COUNT)

    def measure_distance(self, other_hash: bytes) -> float:
        """Return the distance after the best small shift, scaling and rotation."""
        probe_colour, other_colour = (
            np.array(list(value[1:_HEADER_BYTES])) for value in (self.perceptual_hash, other_hash)
        )
        difference = probe_colour - other_colour
        if is_flat(self.perceptual_hash) and is_flat(other_hash):
            return 1.0 if np.abs(difference).max() > _MAX_FLAT_COLOUR_DIFFERENCE else 0.0
        if np.abs(difference - difference.mean()).max() > _MAX_CHROMA_DIFFERENCE:
            return 1.0
        stacked = stack_hashes([other_hash])
        counts = self._count_differing_bits(stacked)[:, 0]
        distances = [counts.min() / _BIT_COUNT]
        if self.thumbnail is not None:
            oriented = _list_orientations(self.thumbnail)
            bits = np.unpackbits(stacked[0]).astype(bool)
            distances += [
                _compute_aligned_distance(oriented[index], bits)
                for index in {0, int(counts.argmin())}
            ]
        return float(min(distances))

    def _count_differing_bits(self, stacked_hashes: NDArray[np.uint8]) -> NDArray[np.float64]:
        import numkong

        counts = numkong.cdist(self._orientations, stacked_hashes, metric="hamming", dtype="uint1")
        return np.asarray(counts).reshape(len(self._orientations), -1)

    @cached_property
    def _orientations(self) -> NDArray[np.uint8]:
        if self.thumbnail is None:
            return stack_hashes([self.perceptual_hash])
        # Mirroring negates the coefficients of odd frequencies, so one DCT gives all eight.
        upright = _compute_spectrum(self.thumbnail)
        spectra = []
        for spectrum in (upright, upright * _MIRROR_SIGNS):
            for _ in range(4):
                spectra.append(spectrum)
                spectrum = (spectrum * _MIRROR_SIGNS).T
        return np.packbits(np.reshape(spectra, (len(spectra), -1))[:, :_BIT_COUNT] > 0, axis=1)


def create_probe(image: "Image") -> Probe:
    """Hash an upright RGB `image`."""
    import cv2

    from limner.resampling import resize_image

    resized = resize_image(image, (THUMBNAIL_SIDE_PIXELS, THUMBNAIL_SIDE_PIXELS))
    grey = np.asarray(resized.convert("L"), np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), _BLUR_SIGMA)
    local_contrast = cv2.GaussianBlur(np.abs(detail), (0, 0), _BLUR_SIGMA)
    # The offset keeps noise in even areas from being amplified.
    thumbnail = (detail / (local_contrast + 0.05 * grey.std() + 1)).astype(np.float32)
    mean_colour = [round(value) for value in cv2.mean(np.asarray(resized))[:3]]
    header = bytes([_classify_content(grey), *mean_colour])
    return Probe(header + np.packbits(_compute_coefficients(thumbnail) > 0).tobytes(), thumbnail)


def _classify_content(grey: Floats) -> ContentType:
    if np.ptp(grey) <= _MAX_FLAT_RANGE:
        return ContentType.FLAT
    margin = THUMBNAIL_SIDE_PIXELS // 7
    centre = grey[margin:-margin, margin:-margin]
    gradient = np.abs(centre[2:, 2:] - centre[:-2, 2:]) + np.abs(centre[2:, 2:] - centre[2:, :-2])
    has_detail = np.mean(gradient > _MIN_DETAIL_LEVEL) >= _MIN_DETAIL_FRACTION
    return ContentType.DETAILED if has_detail else ContentType.BLANK


def _list_orientations(thumbnail: Floats) -> list[Floats]:
    """List the four rotations, upright first, and their mirror images."""
    return [
        np.ascontiguousarray(np.rot90(pixels, quarter_turns))
        for pixels in (thumbnail, thumbnail[:, ::-1])
        for quarter_turns in range(4)
    ]


def _compute_coefficients(thumbnail: Floats, transform: Sequence[float] = _NO_TRANSFORM) -> Floats:
    return _compute_spectrum(thumbnail, transform).ravel()[:_BIT_COUNT]


def _compute_spectrum(thumbnail: Floats, transform: Sequence[float] = _NO_TRANSFORM) -> Floats:
    """Compute the DCT of the central window, moved by (x, y, zoom, stretch, angle)."""
    import cv2

    shift_x, shift_y, zoom, stretch, angle = transform
    scale = THUMBNAIL_SIDE_PIXELS * _WINDOW_FRACTION / _WINDOW_SIDE_PIXELS
    cosine, sine = scale * math.cos(angle), scale * math.sin(angle)
    axes = (
        (1 + zoom + stretch, cosine, -sine, shift_x),
        (1 + zoom - stretch, sine, cosine, shift_y),
    )
    window_centre, centre = (_WINDOW_SIDE_PIXELS - 1) / 2, (THUMBNAIL_SIDE_PIXELS - 1) / 2
    matrix = [
        (
            factor * x,
            factor * y,
            centre + THUMBNAIL_SIDE_PIXELS * shift - factor * (x + y) * window_centre,
        )
        for factor, x, y, shift in axes
    ]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    window = cv2.warpAffine(thumbnail, np.array(matrix), (_WINDOW_SIDE_PIXELS,) * 2, flags=flags)
    return np.asarray(_DCT_BASIS @ window @ _DCT_BASIS.T, np.float32)


def _compute_aligned_distance(thumbnail: Floats, bits: NDArray[np.bool_]) -> float:
    """Return the distance to `bits` that a coordinate descent over the transform reaches."""

    def evaluate_transform(transform: Sequence[float]) -> tuple[float, float]:
        """Return the objective to minimize, and the distance."""
        coefficients = _compute_coefficients(thumbnail, transform)
        # Weighting by magnitude makes the objective smooth.
        weights = np.sqrt(np.abs(coefficients)) + 1e-6
        differs = (coefficients > 0) != bits
        return float(weights[differs].sum() / weights.sum()), float(differs.mean())

    best_transform = [0.0] * 5
    best = evaluate_transform(best_transform)
    for step in _ALIGNMENT_STEPS:
        for index in range(len(best_transform)):
            for offset in (step, -step):
                transform = best_transform.copy()
                transform[index] += offset
                result = evaluate_transform(transform)
                if result < best:
                    best = result
                    best_transform = transform
                    break
    _, distance = best
    return distance
