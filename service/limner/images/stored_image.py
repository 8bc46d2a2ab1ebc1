"""The interface of the format decoders, and the errors that they share."""

import math
from abc import ABC, abstractmethod

from PIL import Image

from limner import limits
from limner.errors import SourceError
from limner.iiif.model import Size
from limner.sdk import Box

UPRIGHT_ORIENTATION = 1
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


class StoredImage(ABC):
    """A page whose header has been read. Sizes and boxes refer to the pixels as they are stored."""

    size: Size
    orientation = UPRIGHT_ORIENTATION
    """The value of the EXIF orientation tag."""
    pixel_aspect_ratio = 1.0
    """The width of a pixel divided by its height."""

    def select_level(self, target_size: Size) -> Size:
        """Prepare to read the whole image at `target_size` or more. Return the size to decode."""
        return self.size

    @abstractmethod
    def count_buffered_pixels(self, target_size: Size) -> int:
        """Estimate how many pixels of the selected level are in memory at once."""

    @abstractmethod
    def read_pixels(self, target_size: Size, crop: Box | None) -> Image.Image:
        """Decode the image or its `crop` to sRGB, reduced by an integer factor. Call it once."""


def compute_reduction_factor(size: Size, target_size: Size) -> int:
    """Return the integer by which an image of `size` can be reduced to about `target_size`."""
    return max(1, size[0] // target_size[0])


def count_reduced_pixels(size: Size, target_size: Size) -> int:
    """Count the pixels of an image of `size` after its reduction to about `target_size`."""
    return math.prod(size) // compute_reduction_factor(size, target_size) ** 2


def check_pixel_limit(size: Size) -> None:
    """Raise `SourceError` if an image of `size` may not be decoded."""
    if math.prod(size) > limits.MAX_IMAGE_PIXELS:
        raise build_pixel_limit_error()
    if max(size) > limits.MAX_IMAGE_SIDE_PIXELS:
        raise SourceError(
            f"it is more than {limits.MAX_IMAGE_SIDE_PIXELS:,} pixels wide or high. "
            "Use a smaller copy."
        )


def build_pixel_limit_error() -> SourceError:
    """Build the error for an image above `limits.MAX_IMAGE_PIXELS`."""
    return SourceError(
        f"it has more than {limits.MAX_IMAGE_PIXELS:,} pixels. "
        "Use a smaller copy, or a pyramidal TIFF."
    )


def build_damage_error(cause: object) -> SourceError:
    """Build the error for a damaged image file."""
    return SourceError(f"the image is damaged ({cause}). Replace the file.")


def crop_image(image: Image.Image, box: Box) -> Image.Image:
    """Crop `image` to `box`, whose coordinates are fractions of the image's size."""
    x, y, width, height = box.to_pixels((0, 0, *image.size))
    return image.crop((x, y, x + width, y + height))
