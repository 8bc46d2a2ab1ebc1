"""The rotated rectangle of a text line. Points are complex numbers x + yj, in pixels."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True, slots=True)
class LineBox:
    """A rectangle around the segment from `start` to `end`, which is the reading direction."""

    start: complex
    end: complex
    height: float

    @property
    def length(self) -> float:
        return abs(self.end - self.start)

    @property
    def center(self) -> complex:
        return (self.start + self.end) / 2

    @property
    def direction(self) -> complex:
        return (self.end - self.start) / self.length

    def reverse(self) -> "LineBox":
        """Return the box rotated by 180 degrees."""
        return LineBox(self.end, self.start, self.height)

    def add_margin(self, margin: float) -> "LineBox":
        """Return the box lengthened at both ends by `margin` times its height."""
        offset = margin * self.height * self.direction
        return LineBox(self.start - offset, self.end + offset, self.height)

    def select_span(self, start_fraction: float, end_fraction: float) -> "LineBox":
        """Return the part of the box between two fractions of its length."""
        vector = self.end - self.start
        start, end = (self.start + fraction * vector for fraction in (start_fraction, end_fraction))
        return LineBox(start, end, self.height)

    def compute_bounds(self) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom of the enclosing upright rectangle."""
        cosine, sine = abs(self.direction.real), abs(self.direction.imag)
        half_width = (self.length * cosine + self.height * sine) / 2
        half_height = (self.length * sine + self.height * cosine) / 2
        x, y = self.center.real, self.center.imag
        return x - half_width, y - half_height, x + half_width, y + half_height


def resize_image(image: Image, width: float, height: float) -> Image:
    """Resize the image without aliasing. Each side is rounded, to at least one pixel."""
    size = max(1, round(width)), max(1, round(height))
    interpolation = cv2.INTER_AREA if size[1] < image.shape[0] else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, size, interpolation=interpolation), np.uint8)


def crop_line(image: Image, box: LineBox, height: int, stretch: float = 1.0) -> Image:
    """Return the box's pixels upright, `height` high, with the width multiplied by `stretch`."""
    # An affine warp does not filter, so a large box is warped at its own size and then reduced.
    warp_height = height if box.height < 1.3 * height else round(box.height)
    width = max(1, round(stretch * box.length * height / box.height))
    warp_width = max(1, round(width * warp_height / height))
    step_x = (box.end - box.start) / warp_width
    step_y = 1j * box.direction * box.height / warp_height
    origin = box.start + step_x / 2 - step_y * (warp_height - 1) / 2 - (0.5 + 0.5j)
    columns = np.array([step_x, step_y, origin])
    crop = cv2.warpAffine(
        image,
        np.stack([columns.real, columns.imag]),
        (warp_width, warp_height),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return resize_image(np.asarray(crop, np.uint8), width, height)


def crop_dark_on_light(
    gray_image: Image, box: LineBox, height: int, context: int, stretch: float = 1.0
) -> Image:
    """Return `crop_line` of a grayscale image, inverted if the text is lighter than its ground.

    The crop has `context` more rows above and below the box, at least an eighth of `height`.
    """
    full_height = height + 2 * context
    full_box = LineBox(box.start, box.end, box.height * full_height / height)
    crop = crop_line(gray_image, full_box, full_height, stretch)
    margin = height // 8
    rows = crop[context - margin : context + height + margin, ::2]
    row_means = rows.mean(axis=1)
    ground = np.median([*row_means[: margin + 1], *row_means[-margin - 1 :]])
    # Ink is concentrated in the middle rows, and covers less area than its ground.
    contrast = row_means[height // 2 : -height // 2].mean() - ground
    return ~crop if contrast + rows.mean() - np.median(rows) > 0 else crop


class BoxArray:
    """Line boxes as parallel arrays."""

    def __init__(self, boxes: Sequence[LineBox]) -> None:
        self.centers = np.array([box.center for box in boxes])
        self.directions = np.array([box.direction for box in boxes])
        self.lengths = np.array([box.length for box in boxes])
        self.heights = np.array([box.height for box in boxes])

    def compute_containment(self, points: NDArray[np.complexfloating]) -> NDArray[np.bool_]:
        """Return whether each point is in each box, as an array (points, boxes)."""
        offsets = (points[:, None] - self.centers) / self.directions
        is_along = abs(offsets.real) < self.lengths / 2
        return np.asarray(is_along & (abs(offsets.imag) < self.heights / 2))


def estimate_direction(boxes: Sequence[LineBox]) -> complex:
    """Return the direction of most of the text, up to a rotation by 180 degrees."""
    # A false box around a part of a picture is large, but not elongated.
    weights = np.array([max(box.length / box.height - 1.5, 0.01) for box in boxes])
    # Squaring a direction makes it equal to its opposite.
    squares = np.array([box.direction for box in boxes]) ** 2
    mean_square = complex(weights @ squares) or 1
    deviations = np.angle(squares / mean_square)
    median = np.quantile(deviations, 0.5, weights=weights, method="inverted_cdf")
    return cmath.rect(1, cmath.phase(mean_square * cmath.rect(1, median)) / 2)
