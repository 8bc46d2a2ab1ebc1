"""The result types that a plugin returns for a picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Floating-point error can put a score or a coordinate slightly above 1.
ROUNDING_TOLERANCE = 1e-4
_MAX_SLUG_LENGTH = 100


@lru_cache(maxsize=4096)
def validate_slug(text: str) -> str:
    """Return `text`, or raise ValueError unless it is a slug that is safe in URLs and filters."""
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", text) or len(text) > _MAX_SLUG_LENGTH:
        raise ValueError(f"{text!r} is not a lower-case slug such as 'sheet-music'")
    return text


def _normalize_score(finding: "Tag | Word | Text | Link | Region") -> None:
    """Validate `finding.score`, and convert it from any numeric type or tensor to a float."""
    score = float(finding.score)
    if not 0 <= score <= 1 + ROUNDING_TOLERANCE:
        raise ValueError(f"score must be between 0 and 1, got {score}")
    object.__setattr__(finding, "score", min(score, 1.0))


def _validate_value(finding: "Word | Text") -> None:
    if not isinstance(finding.value, str) or not finding.value.strip():
        raise ValueError(
            f"{type(finding).__name__}.value must be a non-blank string, got {finding.value!r:.80}"
        )
    # Raises for a lone surrogate, which would otherwise fail in the database.
    finding.value.encode()


def _validate_box(box: object) -> None:
    if not isinstance(box, Box):
        raise TypeError(f"box must be a limner.sdk.Box, got {type(box).__name__}")


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle in fractions of the picture's width and height, independent of resolution."""

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        for name in ("x", "y", "width", "height"):
            object.__setattr__(self, name, float(getattr(self, name)))
        for start, length in ((self.x, self.width), (self.y, self.height)):
            if not (start >= 0 and length > 0 and start + length <= 1 + ROUNDING_TOLERANCE):
                raise ValueError(f"{self} must lie within 0 to 1; for pixels use Box.from_corners")

    @classmethod
    def from_corners(
        cls, left: float, top: float, right: float, bottom: float, *, width: float, height: float
    ) -> Self:
        """Create a box from pixel coordinates, clipped to an image of `width` by `height`."""
        left, top = max(left, 0), max(top, 0)
        right, bottom = min(right, width), min(bottom, height)
        return cls(left / width, top / height, (right - left) / width, (bottom - top) / height)

    @property
    def area(self) -> float:
        return self.width * self.height

    def compute_gaps(self, other: "Box") -> tuple[float, float]:
        """Return the horizontal and vertical gaps to `other`. A negative gap is an overlap."""
        overlap_x = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        overlap_y = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return -overlap_x, -overlap_y

    def compute_intersection_area(self, other: "Box") -> float:
        """Return the area that both boxes cover."""
        gap_x, gap_y = self.compute_gaps(other)
        return min(gap_x, 0) * min(gap_y, 0)

    def compute_iou(self, other: "Box") -> float:
        """Return the intersection over union of the two boxes."""
        intersection = self.compute_intersection_area(other)
        return intersection / (self.area + other.area - intersection)

    def to_pixels(self, bounds: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
        """Return (x, y, width, height) in pixels, for a picture that covers `bounds`.

        The result lies inside `bounds` and is at least one pixel wide and high.
        """
        x, y, width, height = bounds
        left = min(round(self.x * width), width - 1)
        top = min(round(self.y * height), height - 1)
        right = min(round((self.x + self.width) * width), width)
        bottom = min(round((self.y + self.height) * height), height)
        return x + left, y + top, max(right - left, 1), max(bottom - top, 1)


FULL_IMAGE_BOX = Box(0, 0, 1, 1)


@dataclass(frozen=True, slots=True)
class Tag:
    """A scored label for the picture, or for a box in it."""

    label: str
    score: float
    box: Box | None = None

    def __post_init__(self) -> None:
        validate_slug(self.label)
        _normalize_score(self)
        if self.box is not None:
            _validate_box(self.box)


@dataclass(frozen=True, slots=True)
class Word:
    """One word of a transcribed line. Like the line's box, `box` is in fractions of the picture."""

    value: str
    box: Box
    score: float = 1.0

    def __post_init__(self) -> None:
        _validate_value(self)
        _validate_box(self.box)
        _normalize_score(self)


@dataclass(frozen=True, slots=True)
class Text:
    """Free text, such as a caption, or a line that a transcriber has read in the image."""

    value: str
    score: float = 1.0
    box: Box | None = None
    language: str | None = None
    terms: Sequence[str] = ()
    """Nouns from the text, used to explain recommendations and to name clusters."""
    words: Sequence[Word] = ()
    """The words of a transcribed line, in reading order, used to highlight search results."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "terms", tuple(map(str, self.terms)))
        object.__setattr__(self, "words", tuple(self.words))
        if not all(isinstance(word, Word) for word in self.words):
            raise TypeError(f"Text.words must be Word instances, got {self.words!r:.80}")
        _validate_value(self)
        _normalize_score(self)
        if self.box is not None:
            _validate_box(self.box)


class Vector:
    """An embedding, compared by cosine similarity. A plugin returns at most one per picture."""

    __slots__ = ("values",)

    def __init__(self, values: ArrayLike) -> None:
        # Rounded to the storage precision here, so that downstream plugins get the same values
        # in this job as they would later from the store.
        with np.errstate(over="ignore"):
            self.values: NDArray[np.float16] = np.asarray(values, dtype=np.float16)
        if self.values.ndim != 1:
            raise ValueError(f"Vector values must be 1-dimensional, got shape {self.values.shape}")
        if not np.isfinite(self.values).all() or not self.values.any():
            raise ValueError("Vector values must be finite in float16, and not all 0")

    def __repr__(self) -> str:
        return f"Vector({len(self.values)} values)"


@dataclass(frozen=True, slots=True)
class Link:
    """A relation, such as `same-block`, to the picture whose ID is `target`."""

    target: str
    relation: str
    score: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.target, str):
            raise TypeError(f"Link.target must be a picture ID string, got {self.target!r:.80}")
        validate_slug(self.relation)
        _normalize_score(self)


@dataclass(frozen=True, slots=True)
class Features:
    """Opaque bytes that Limner stores for plugins to read later."""

    data: bytes

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes):
            raise TypeError(f"Features.data must be bytes, got {type(self.data).__name__}")


@dataclass(frozen=True, slots=True)
class Region:
    """A part of an image that becomes a separate picture, with `findings` attached to it."""

    box: Box
    score: float = 1.0
    findings: Sequence[Tag | Text] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "findings", tuple(self.findings))
        if not all(isinstance(finding, Tag | Text) for finding in self.findings):
            raise TypeError(f"Region.findings must be Tag or Text, got {self.findings!r:.80}")
        _validate_box(self.box)
        _normalize_score(self)


@dataclass(frozen=True, slots=True)
class Skip:
    """The plugin does not apply to this picture. The result is stored, and not retried."""

    reason: str


@dataclass(frozen=True, slots=True)
class Fail:
    """The plugin failed on this picture. The failure is reported, and retried on the next run."""

    reason: str


Finding: TypeAlias = Tag | Text | Vector | Link | Features | Region | Skip | Fail
