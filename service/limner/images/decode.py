"""Decodes image files to upright sRGB images, at the lowest resolution that is sufficient.

TIFF and PNG go to libvips, and the other formats to Pillow. docs/images.md describes the results.
"""

import io
import math
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import IO

from PIL import Image, UnidentifiedImageError

from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Size
from limner.images.pillow_decoder import PillowImage, is_allocation_failure, read_webp_size
from limner.images.stored_image import (
    PNG_SIGNATURE,
    StoredImage,
    build_damage_error,
    build_pixel_limit_error,
    check_pixel_limit,
)
from limner.images.stored_image import crop_image as crop_image
from limner.images.tiff_structure import TIFF_SIGNATURES, list_pages
from limner.sdk import Box

IMAGE_FORMATS = ("JPEG", "PNG", "TIFF", "JPEG2000", "WEBP", "GIF", "BMP")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".ptif", ".webp", ".gif", ".bmp"}
    | {".jp2", ".j2k", ".jpx", ".jpf"}
)
LARGE_IMAGE_PIXELS = 30_000_000

# Downscaling inside a decoder is coarse, so it stops at this multiple of the required size.
_OVERSAMPLING_FACTOR = 2
_FILE_HEADER_BYTES = 64
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""
_RIGHT_TO_LEFT_ORIENTATIONS = (2, 3, 7, 8)
"""The EXIF orientations that reverse the stored rows."""
_BOTTOM_TO_TOP_ORIENTATIONS = (3, 4, 6, 7)
"""The EXIF orientations that reverse the stored columns."""

# Bounds peak memory: only one large image is held in memory at a time.
_large_image_lock: AbstractContextManager[object] = threading.Lock()


class ImageMemoryError(SourceError):
    """Memory ran out while an image was decoded. The file may be intact."""


@dataclass(frozen=True, slots=True)
class DecodedImage:
    """An RGB image, which may be downscaled and cropped."""

    image: Image.Image
    full_size: Size
    """The upright size of the whole image in the file, in square pixels."""


def decode_image(
    file: IO[bytes], minimum_size: MinimumSize, crop: Box | None = None, page_index: int = 0
) -> DecodedImage:
    """Decode a page, or its `crop`, to at least `minimum_size`. It never exceeds its full size.

    Raises `SourceError` if the file is damaged, too large or in an unsupported format, and its
    subclass `ImageMemoryError` if memory runs out.
    """
    source = None
    try:
        source = open_stored_image(file, page_index)
        return _decode_stored_image(source, minimum_size, crop)
    # Decoders raise many different exception types for a damaged file.
    except Exception as error:
        raise _translate_error(error, file, source) from error


def open_stored_image(file: IO[bytes], page_index: int = 0) -> StoredImage:
    """Read a page's header with the decoder for its signature. Errors are not translated."""
    file.seek(0)
    signature = file.read(len(PNG_SIGNATURE))
    # These imports load libvips, which a process that reads only JPEG files does not need.
    if signature.startswith(TIFF_SIGNATURES):
        from limner.images.tiff_decoder import TiffImage

        return TiffImage(file, page_index)
    if page_index:
        raise SourceError(f"it has no page {page_index + 1:,}, only 1. Sync its source.")
    if signature == PNG_SIGNATURE:
        from limner.images.png_decoder import PngImage

        return PngImage(file)
    return PillowImage(file)


def count_pages(file: IO[bytes]) -> int:
    """Count the full-resolution frames of a TIFF, and rewind `file`. Other formats have one page.

    Raises `SourceError` if a TIFF is damaged or has more than `limits.MAX_DOCUMENT_PAGES` pages.
    """
    try:
        file.seek(0)
        return len(list_pages(file)) if file.read(4) in TIFF_SIGNATURES else 1
    finally:
        file.seek(0)


def read_image_size(file: IO[bytes], page_index: int = 0) -> Size:
    """Read a page's full size from its header, and rewind `file`. Raises like `decode_image`."""
    try:
        return _compute_full_size(open_stored_image(file, page_index))
    except Exception as error:
        raise _translate_error(error, file, None) from error
    finally:
        file.seek(0)


def is_image(content: bytes) -> bool:
    """Return whether `content` starts with the header of a supported image format."""
    if content.startswith((*TIFF_SIGNATURES, PNG_SIGNATURE)):
        return True
    try:
        read_image_size(io.BytesIO(content))
    except SourceError:
        return False
    return True


def set_large_image_lock(lock: AbstractContextManager[object]) -> None:
    """Hold `lock` while decoding a large image. A file lock bounds several processes together."""
    global _large_image_lock
    _large_image_lock = lock


def build_memory_error(size: Size | None) -> ImageMemoryError:
    """Build the error for an image of `size` that does not fit in memory."""
    dimensions = f" of {size[0]:,} x {size[1]:,} pixels" if size else ""
    return ImageMemoryError(
        f"memory ran out while decoding the image{dimensions}. "
        "Give Limner more memory, or use a smaller copy."
    )


def encode_jpeg(image: Image.Image, quality: int = 90) -> bytes:
    """Encode `image` as JPEG, without the source file's comment."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, comment=b"")
    return buffer.getvalue()


def _decode_stored_image(
    source: StoredImage, minimum_size: MinimumSize, crop: Box | None
) -> DecodedImage:
    full_size = _compute_full_size(source)
    aspect_ratio = source.pixel_aspect_ratio
    stretch = max(aspect_ratio, 1 / aspect_ratio)
    scale = min(1.0, stretch * _compute_decode_scale(full_size, minimum_size, crop))
    target_size = math.ceil(source.size[0] * scale), math.ceil(source.size[1] * scale)
    check_pixel_limit(source.select_level(target_size))
    is_large = source.count_buffered_pixels(target_size) > LARGE_IMAGE_PIXELS
    with _large_image_lock if is_large else nullcontext():
        image = source.read_pixels(target_size, crop and _unrotate_box(crop, source.orientation))
    if stretch != 1:
        image = image.resize(_stretch_size(image.size, aspect_ratio), Image.Resampling.BILINEAR)
    if source.orientation in _TRANSPOSE_BY_ORIENTATION:
        image = image.transpose(_TRANSPOSE_BY_ORIENTATION[source.orientation])
    return DecodedImage(image, full_size)


def _compute_full_size(source: StoredImage) -> Size:
    width, height = _stretch_size(source.size, source.pixel_aspect_ratio)
    return (height, width) if source.orientation in _TRANSPOSED_ORIENTATIONS else (width, height)


def _stretch_size(size: Size, pixel_aspect_ratio: float) -> Size:
    """Return `size` in square pixels, at the higher of its two resolutions."""
    width, height = size
    if pixel_aspect_ratio < 1:
        return width, round(height / pixel_aspect_ratio)
    return round(width * pixel_aspect_ratio), height


def _compute_decode_scale(size: Size, minimum_size: MinimumSize, crop: Box | None) -> float:
    """Return the scale in (0, 1] to decode at. With no minimum size, that gives a single pixel."""
    cropped_size = crop.to_pixels((0, 0, *size))[2:] if crop else size
    scale = min(1.0, _OVERSAMPLING_FACTOR * minimum_size.compute_scale(cropped_size))
    return scale if scale > 0 else 1 / max(size)


def _unrotate_box(box: Box, orientation: int) -> Box:
    """Map `box` from the upright image to the stored one."""
    x, y, width, height = box.x, box.y, box.width, box.height
    if orientation in _TRANSPOSED_ORIENTATIONS:
        x, y, width, height = y, x, height, width
    if orientation in _RIGHT_TO_LEFT_ORIENTATIONS:
        x = max(0, 1 - x - width)
    if orientation in _BOTTOM_TO_TOP_ORIENTATIONS:
        y = max(0, 1 - y - height)
    return Box(x, y, width, height)


def _translate_error(error: Exception, file: IO[bytes], source: StoredImage | None) -> SourceError:
    """Return the error to report for the exception that a decoder raised."""
    if isinstance(error, SourceError):
        return SourceError(str(error))
    if isinstance(error, Image.DecompressionBombError):
        return build_pixel_limit_error()
    if isinstance(error, UnidentifiedImageError):
        file.seek(0)
        cause = _describe_unidentified_file(file.read(_FILE_HEADER_BYTES))
        return SourceError(f"{cause}. Check the image.")
    size = source.size if source else read_webp_size(file)
    if isinstance(error, MemoryError) or is_allocation_failure(error, size):
        return build_memory_error(size)
    return build_damage_error(error)


def _describe_unidentified_file(header: bytes) -> str:
    if not header:
        return "it is empty"
    if header.lstrip().startswith(b"<"):
        return "it is a web page (HTML or XML), not an image"
    return f"it is damaged, or in none of the formats {', '.join(IMAGE_FORMATS)}"
