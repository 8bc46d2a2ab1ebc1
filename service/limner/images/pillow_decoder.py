"""Decodes JPEG, JPEG 2000, WebP, GIF and BMP with Pillow.

Pillow reduces a JPEG while it decodes, at less overhead per file than libvips. The libvips wheel
reads neither JPEG 2000 nor BMP.
"""

import math
import mmap
import re
import warnings
from typing import IO, TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image, ImageOps

from limner import limits
from limner.iiif.model import Size
from limner.images.colour import convert_to_srgb
from limner.images.jpeg_end_marker import restore_end_marker
from limner.images.stored_image import (
    UPRIGHT_ORIENTATION,
    StoredImage,
    compute_reduction_factor,
    crop_image,
)
from limner.sdk import Box

if TYPE_CHECKING:
    from limner.images.vips_images import SampleFormat

# An allowlist, because every enabled decoder is attack surface for untrusted files.
_FORMATS = ("JPEG", "JPEG2000", "WEBP", "GIF", "BMP")
# The most that a codec allocates besides the decoded image: OpenJPEG has 4 bytes per sample.
_CODEC_BYTES_PER_PIXEL = 16
_WEBP_HEADER_BYTES = 64
_WEBP_SIZE_FIELDS = {b" ": (26, 16, 14, 0), b"L": (21, 14, 14, 1), b"X": (24, 24, 24, 1)}
"""By chunk type: the size's offset, the bits per field, the bits in use, and the minimum."""
_JP2_HEADER_BYTES = 2**16
_JP2_PROFILE_BOX_PATTERN = re.compile(rb"(.{4})colr[\x02\x03]..", re.DOTALL)

# Pillow warns above this setting, and raises an error only above twice the setting.
Image.MAX_IMAGE_PIXELS = limits.MAX_IMAGE_PIXELS // 2
# Blocks of this size are returned to the OS when freed. Smaller ones stay in the thread's heap.
Image.core.set_block_size(2**26)  # type: ignore[attr-defined]
warnings.filterwarnings("ignore", module=r"PIL\.")


class PillowImage(StoredImage):
    """An image in one of Pillow's allowed formats. Of an animation, it is the first frame."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._image = Image.open(file, formats=_FORMATS)
        self.format, self.mode, self.size = self._image.format, self._image.mode, self._image.size
        self.orientation = _read_orientation(self._image)

    def select_level(self, target_size: Size) -> Size:
        """Select the scale at which a JPEG is decoded."""
        self._image.draft("RGB" if self.mode == "RGB" else None, target_size)
        return self._image.size

    def count_buffered_pixels(self, target_size: Size) -> int:
        """Count all pixels, since Pillow decodes a whole image."""
        return math.prod(self._image.size)

    def read_pixels(self, target_size: Size, crop: Box | None) -> Image.Image:
        """Decode the image."""
        icc_profile = self.read_icc_profile()
        image: Image.Image = self._image
        # The caller keeps this object, which must not keep the full-size pixels.
        del self._image
        if self.format == "JPEG2000":
            reduction_level = compute_reduction_factor(self.size, target_size).bit_length() - 1
            image = _load_jpeg2000(self._file, self.size, reduction_level)
        elif self.format in ("JPEG", "MPO"):
            image = self._load_jpeg(image, target_size)
        factor = compute_reduction_factor(image.size, target_size)
        return render_pillow_image(image, icc_profile, factor, crop)

    def read_icc_profile(self) -> bytes | None:
        """Read the embedded ICC profile, if there is one."""
        if self.format != "JPEG2000":
            return self._image.info.get("icc_profile")
        # Pillow does not report the profile in a JP2 file's colour specification box.
        self._file.seek(0)
        header = self._file.read(_JP2_HEADER_BYTES).partition(b"jp2c")[0]
        if not (match := _JP2_PROFILE_BOX_PATTERN.search(header)):
            return None
        self._file.seek(match.end())
        byte_count = int.from_bytes(match[1]) - len(match[0])
        return self._file.read(max(0, min(byte_count, limits.MAX_ICC_PROFILE_BYTES)))

    def _load_jpeg(self, image: Image.Image, target_size: Size) -> Image.Image:
        try:
            image.load()
        except OSError as error:
            if "truncated" not in str(error) or not (restored := restore_end_marker(self._file)):
                raise
            image = Image.open(restored, formats=["JPEG"])
            image.draft("RGB" if self.mode == "RGB" else None, target_size)
        return image


def render_pillow_image(
    image: Image.Image,
    icc_profile: bytes | None,
    factor: int,
    crop: Box | None,
    samples: "SampleFormat | None" = None,
) -> Image.Image:
    """Reduce `image` by `factor`, crop it and convert it to sRGB. `samples` is that of a TIFF."""
    if image.mode.startswith(("I", "F")):
        from limner.images import vips_images

        source = vips_images.wrap_array(np.asarray(image))
        samples = samples or vips_images.SampleFormat("L", icc_profile=icc_profile)
        return vips_images.render_image(lambda: source, samples, factor, crop)
    if image.has_transparency_data:
        if image.mode not in ("RGBA", "LA"):
            image = image.convert("RGBA")
    elif image.mode == "1":
        image = image.convert("L")
    elif image.mode in ("P", "YCbCr"):
        image = image.convert("RGB")
    if factor > 1:
        image = image.reduce(factor)
    if samples and samples.is_inverted and image.mode == "L":
        image = ImageOps.invert(image)
    image.load()
    return convert_to_srgb(crop_image(image, crop) if crop else image, icc_profile)


def read_webp_size(file: IO[bytes]) -> Size | None:
    """Read the size from a WebP header. Pillow allocates the pixels before it reports the size."""
    file.seek(0)
    header = file.read(_WEBP_HEADER_BYTES)
    if header[8:15] != b"WEBPVP8":
        return None
    offset, field_bits, size_bits, minimum = _WEBP_SIZE_FIELDS.get(header[15:16], (0, 0, 0, 0))
    fields = int.from_bytes(header[offset:], "little")
    return fields % 2**size_bits + minimum, (fields >> field_bits) % 2**size_bits + minimum


def is_allocation_failure(error: Exception, size: Size | None) -> bool:
    """Return whether Pillow's `error`, raised for an image of `size`, is due to a lack of memory.

    Most codecs report a failed allocation as broken data, so the allocation is tried again.
    """
    if not size or not isinstance(error, OSError) or "truncated" in str(error):
        return False
    try:
        mmap.mmap(-1, max(1, math.prod(size) * _CODEC_BYTES_PER_PIXEL)).close()
    except (OSError, MemoryError):
        return True
    return False


def _read_orientation(image: Image.Image) -> int:
    # The orientation is in one of these segments, which most files lack.
    if image.info.keys().isdisjoint(("exif", "xmp")):
        return UPRIGHT_ORIENTATION
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, UPRIGHT_ORIENTATION))
    # Invalid EXIF data must not make the image fail.
    except Exception:
        return UPRIGHT_ORIENTATION


def _load_jpeg2000(file: IO[bytes], size: Size, reduction_level: int) -> Image.Image:
    """Load a JPEG 2000 image at 1 / 2**`reduction_level` of its size, or the nearest above."""
    image = Image.open(file, formats=["JPEG2000"])
    factor = 2**reduction_level
    # Pillow rounds the reduced size but the codec takes its ceiling, and a mismatch fails.
    image._size = (math.ceil(size[0] / factor) * factor, math.ceil(size[1] / factor) * factor)
    image.reduce = reduction_level  # type: ignore[method-assign, assignment]
    try:
        image.load()
    except OSError:
        if not reduction_level:
            raise
        # The file has fewer resolution levels, which Pillow does not report in advance.
        return _load_jpeg2000(file, size, reduction_level - 1)
    # The number would hide the method of the same name.
    image.reduce = 0  # type: ignore[method-assign, assignment]
    return image
