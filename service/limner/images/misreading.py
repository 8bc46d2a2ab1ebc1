"""Recognizes from its header a file that Limner may have misread before it used libvips."""

from typing import IO

from limner.images.colour import find_srgb_transform
from limner.images.decode import open_stored_image
from limner.images.pillow_decoder import PillowImage
from limner.images.png_decoder import PngImage
from limner.images.tiff_decoder import TiffImage
from limner.images.tiff_structure import JPEG_COMPRESSION, Photometric, Tag, TiffReader, list_pages
from limner.images.vips_images import SampleFormat


def may_have_been_misread(file: IO[bytes]) -> bool:
    """Return False if the former decoder certainly gave the same picture as the current one."""
    image = open_stored_image(file)
    if isinstance(image, TiffImage):
        return _is_unusual_tiff(file, image)
    if isinstance(image, PngImage):
        return _has_unusual_samples(image.read_sample_format(), image.bit_depth)
    assert isinstance(image, PillowImage)
    profile = image.read_icc_profile()
    if image.format == "JPEG2000":
        return image.mode.startswith("I") or profile is not None
    return _was_profile_ignored(profile, image.mode)


def _is_unusual_tiff(file: IO[bytes], image: TiffImage) -> bool:
    pages, reader = list_pages(file), TiffReader(file)
    first_offset = reader.read_pointer(reader.first_pointer_offset)
    ifd = reader.read_ifd(first_offset)
    samples = image.read_sample_format()
    bits = ifd.read_integer(Tag.BITS_PER_SAMPLE, 1)
    used_sample_count = len(samples.model) + (samples.alpha_band is not None)
    is_ycbcr = ifd.read_integer(Tag.PHOTOMETRIC) == Photometric.YCBCR
    return (
        len(pages) > 1
        or pages[0][0].offset != first_offset
        or image.pixel_aspect_ratio != 1
        or ifd.read_integer(Tag.SAMPLES_PER_PIXEL, 1) > used_sample_count
        or ifd.read_integer(Tag.SAMPLE_FORMAT, 1) != 1
        or (bits > 8 and ifd.read_integer(Tag.PLANAR_CONFIGURATION, 1) != 1)
        or (is_ycbcr and ifd.read_integer(Tag.COMPRESSION) != JPEG_COMPRESSION)
        or _has_unusual_samples(samples, bits)
    )


def _has_unusual_samples(samples: SampleFormat, bits: int) -> bool:
    """Deep grey samples were scaled by their maximum, and declared bits were ignored."""
    return (
        (bits > 8 and (samples.model != "RGB" or samples.alpha_band is not None))
        or samples.declared_bits is not None
        or _was_profile_ignored(samples.icc_profile, samples.model)
    )


def _was_profile_ignored(icc_profile: bytes | None, mode: str) -> bool:
    """Grey profiles were ignored, and so was any profile with sRGB in its name."""
    if not icc_profile or not find_srgb_transform(icc_profile, mode):
        return False
    # The name may be in UTF-16.
    return mode == "L" or b"srgb" in icc_profile.replace(b"\0", b"").lower()
