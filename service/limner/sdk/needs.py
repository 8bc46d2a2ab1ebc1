"""The inputs that a plugin can request in `needs`.

The `repr` of each need is part of the plugin's fingerprint. Renaming a class or a field here
invalidates stored results.
"""

from dataclasses import dataclass
from typing import TypeAlias

# Without a limit, `shortest_side` would enlarge a one-pixel strip to an unbounded length.
_MAX_ASPECT_RATIO = 32


@dataclass(frozen=True, kw_only=True, slots=True)
class Pixels:
    """The picture's image, resized. Exactly one of the three fields must be set.

    `longest_side` only downscales. `shortest_side` scales in either direction, for a model that
    crops. `shape` is (height, width) and ignores the aspect ratio, so that a batch can be stacked.
    """

    longest_side: int | None = None
    shortest_side: int | None = None
    shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        options = (self.longest_side, self.shortest_side, self.shape)
        provided_options = [option for option in options if option is not None]
        if len(provided_options) != 1:
            raise ValueError(
                f"Pixels takes exactly one of longest_side, shortest_side and shape, got {self}"
            )
        sides = self.shape or provided_options
        if not all(isinstance(side, int) and side > 0 for side in sides):
            raise ValueError(f"Pixels takes positive integers, got {self}")

    def compute_size(self, width: int, height: int) -> tuple[int, int]:
        """Return the (width, height) at which the plugin receives an image of this size."""
        if self.shape:
            return self.shape[1], self.shape[0]
        if self.longest_side:
            scale = min(1.0, self.longest_side / max(width, height))
            max_side = self.longest_side
        else:
            assert self.shortest_side
            scale = self.shortest_side / min(width, height)
            max_side = _MAX_ASPECT_RATIO * self.shortest_side
        scaled_width, scaled_height = max(1, round(width * scale)), max(1, round(height * scale))
        return min(scaled_width, max_side), min(scaled_height, max_side)


@dataclass(frozen=True, slots=True)
class Output:
    """Another plugin's findings for the same picture."""

    plugin: str


@dataclass(frozen=True, slots=True)
class Metadata:
    """The labels and metadata of the picture's canvas and manifest."""


@dataclass(frozen=True, slots=True)
class Layout:
    """The lines of the page's transcription, and the illustration blocks of its ALTO file."""


Need: TypeAlias = Pixels | Output | Metadata | Layout
