"""Configures libvips, and renders its images as 8-bit sRGB. No other module imports pyvips.

Pixels are pulled through a region, strip by strip. libvips then works in the calling thread and
starts no thread of its own, so a process can fork afterwards, and one decoder uses one core.
"""

import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyvips
from numpy.typing import NDArray
from PIL import Image

from limner.images.colour import convert_to_srgb, find_srgb_transform
from limner.images.stored_image import build_damage_error
from limner.sdk import Box

VipsImage = Any
ColourModel = Literal["L", "RGB", "CMYK", "LAB"]

CACHED_ROW_COUNT = 512
"""About how many rows of the source libvips holds while it reads sequentially."""

_ALLOWED_LOADERS = ("VipsForeignLoadTiff", "VipsForeignLoadPng")
_MEMORY_ERROR_PATTERN = re.compile("out of memory|insufficient memory|no space for", re.IGNORECASE)
_STRIP_INPUT_PIXELS = 2**20
_RANGE_PROBE_SIDE_PIXELS = 512
_MAX_8_BIT, _MAX_16_BIT = 255, 65535
_MAX_UNIT_RANGE_VALUE = 4
"""Floating-point samples up to this value are taken as 0 to 1, with overexposed highlights."""
_WHITE_LEVELS = {"uchar": _MAX_8_BIT, "ushort": _MAX_16_BIT}
_SIGNED_WHITE_LEVELS = {"char": 127, "short": 32767}

pyvips.block_untrusted_set(True)
pyvips.operation_block_set("VipsForeignLoad", True)
for _loader in _ALLOWED_LOADERS:
    pyvips.operation_block_set(_loader, False)
# Cached operations would keep files and their pixels alive.
pyvips.cache_set_max(0)
# Warnings concern tags that libvips has ignored. Errors are raised.
logging.getLogger("pyvips").setLevel(logging.ERROR)


@dataclass(frozen=True, slots=True)
class SampleFormat:
    """What the bands of an image mean. The colour bands come first."""

    model: ColourModel
    alpha_band: int | None = None
    icc_profile: bytes | None = None
    declared_bits: int | None = None
    """The bits in use of each 16-bit sample, if the file declares fewer than 16."""
    is_inverted: bool = False
    is_d50: bool = False
    """For LAB: the reference white is D50, and not D65."""


def load_image(
    loader: str, file: io.RawIOBase, fail_on: str = "error", **options: object
) -> VipsImage:
    """Read the header of `file` with the libvips operation `loader`. Pixels are read on demand."""

    def read_bytes(buffer: Any) -> int:
        try:
            return file.readinto(buffer) or 0
        # An exception cannot pass through libvips, which reports -1 as a read error.
        except (OSError, ValueError):
            return -1

    file.seek(0)
    source = pyvips.SourceCustom()
    source.signal_connect("read", read_bytes)
    source.on_seek(file.seek)
    with _translate_errors():
        image = pyvips.Operation.call(
            loader, source, access="sequential", fail_on=fail_on, **options
        )
    # Derived images inherit this list, which keeps the callbacks alive as long as any of them.
    image._references.append(source)
    return image


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Raise `MemoryError` or `SourceError` for an error of libvips, with its first cause."""
    try:
        yield
    except pyvips.Error as error:
        if _MEMORY_ERROR_PATTERN.search(error.detail):
            raise MemoryError from error
        cause = error.detail.strip().partition("\n")[0].split(": ", 1)[-1]
        raise build_damage_error(cause or "its pixels cannot be decoded") from error


def wrap_array(values: NDArray[Any]) -> VipsImage:
    """Return `values`, of shape (height, width) or (height, width, bands), as a libvips image."""
    return pyvips.Image.new_from_array(values.astype(values.dtype.newbyteorder("="), copy=False))


def iter_strips(image: VipsImage, factor: int = 1) -> Iterator[tuple[int, int, Any]]:
    """Yield the top, height and bytes of each strip of `image`, which was reduced by `factor`."""
    region = pyvips.Region.new(image)
    width, height = image.width, image.height
    strip_height = max(1, _STRIP_INPUT_PIXELS // (width * factor**2))
    for top in range(0, height, strip_height):
        row_count = min(strip_height, height - top)
        with _translate_errors():
            content = region.fetch(0, top, width, row_count)
        yield top, row_count, content


@_translate_errors()
def render_image(
    load: Callable[[], VipsImage], samples: SampleFormat, factor: int, crop: Box | None
) -> Image.Image:
    """Crop the image that `load` returns, reduce it by `factor`, and convert it to sRGB."""
    black_level, white_level = 0, 0
    image = load()
    if samples.model != "LAB":
        if samples.declared_bits or image.format not in _WHITE_LEVELS:
            # A sequential image can be read only once.
            black_level, white_level = _measure_levels(image, samples)
            image = load()
        else:
            white_level = _WHITE_LEVELS[image.format]
    if crop:
        width, height = -(-image.width // factor), -(-image.height // factor)
        left, top, width, height = (
            factor * value for value in crop.to_pixels((0, 0, width, height))
        )
        image = image.crop(
            left, top, min(width, image.width - left), min(height, image.height - top)
        )
    if samples.model == "LAB":
        return _write_image(_convert_lab(image, samples, factor), "RGB", factor)
    has_transform = find_srgb_transform(samples.icc_profile, samples.model) is not None
    if (image.format, white_level) == ("ushort", _MAX_16_BIT) and not has_transform:
        # Only the reduction of 8-bit samples uses SIMD.
        image, white_level = image.cast("uchar", shift=True), _MAX_8_BIT
    paper_level = black_level if samples.is_inverted or samples.model == "CMYK" else white_level
    image = _reduce_image(_select_colour(image, samples, paper_level, white_level), factor)
    if samples.is_inverted:
        black_level, white_level = white_level, black_level
    if image.format != "uchar" and has_transform:
        # Rounding linear samples to 8 bits before the transform would posterize the shadows.
        image = _scale_samples(image, black_level, white_level, "ushort")
        return _write_image(_apply_profile(image, samples), "RGB", factor)
    image = _scale_samples(image, black_level, white_level, "uchar")
    return convert_to_srgb(_write_image(image, samples.model, factor), samples.icc_profile)


def _measure_levels(image: VipsImage, samples: SampleFormat) -> tuple[int, int]:
    """Return the black and white levels of samples whose type does not determine them."""
    sample_type = image.format
    factor = max(1, max(image.width, image.height) // _RANGE_PROBE_SIDE_PIXELS)
    colour = _replace_non_finite(image.extract_band(0, n=len(samples.model)))
    minimum = maximum = 0.0
    for _, _, content in iter_strips(_reduce_image(colour, factor).cast("float"), factor):
        values = np.frombuffer(content, np.float32)
        minimum, maximum = min(minimum, float(values.min())), max(maximum, float(values.max()))
    if samples.declared_bits:
        # Some writers declare fewer bits but scale the samples to the full range.
        declared_level = 2**samples.declared_bits - 1
        return 0, declared_level if maximum <= declared_level else _MAX_16_BIT
    if white_level := _SIGNED_WHITE_LEVELS.get(sample_type):
        return (-white_level - 1 if minimum < -white_level / 16 else 0), white_level
    if sample_type == "float" and maximum <= _MAX_UNIT_RANGE_VALUE:
        return 0, 1
    return 0, 2 ** max(8, int(maximum).bit_length()) - 1


def _replace_non_finite(image: VipsImage) -> VipsImage:
    if image.format != "float":
        return image
    return (image.abs() < float(np.finfo(np.float32).max)).ifthenelse(image, 0)


def _select_colour(
    image: VipsImage, samples: SampleFormat, paper_level: int, opaque_level: int
) -> VipsImage:
    """Keep only the colour bands, composited onto `paper_level` if there is an alpha band."""
    band_count = len(samples.model)
    image = _replace_non_finite(image)
    colour = image.extract_band(0, n=band_count) if image.bands > band_count else image
    if samples.alpha_band is None:
        return colour
    # `flatten` would start threads, to convert its background colour.
    alpha = _scale_samples(image[samples.alpha_band], 0, opaque_level, "uchar")
    return alpha.ifthenelse(colour, paper_level, blend=True)


def _reduce_image(image: VipsImage, factor: int) -> VipsImage:
    if factor == 1:
        return image
    # libvips pads an edge to a whole block, so a block is kept within the image's size.
    image = image.shrinkv(min(factor, image.height), ceil=True)
    return image.shrinkh(min(factor, image.width), ceil=True)


def _scale_samples(
    image: VipsImage, black_level: int, white_level: int, sample_type: str
) -> VipsImage:
    maximum = _WHITE_LEVELS[sample_type]
    if (image.format, black_level, white_level) == (sample_type, 0, maximum):
        return image
    gain = maximum / (white_level - black_level)
    return image.linear(gain, 0.5 - gain * black_level).cast(sample_type)


def _apply_profile(image: VipsImage, samples: SampleFormat) -> VipsImage:
    interpretation = {"L": "grey16", "RGB": "rgb16", "CMYK": "cmyk"}[samples.model]
    image = image.copy(interpretation=interpretation)
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", samples.icc_profile)
    return image.icc_transform("srgb", embedded=True, intent="perceptual", depth=8)


def _convert_lab(image: VipsImage, samples: SampleFormat, factor: int) -> VipsImage:
    if image.coding == "labq":
        image = image.LabQ2LabS()
    image = _reduce_image(image.extract_band(0, n=3), factor)
    if image.format == "short":
        image = image.LabS2Lab()
    else:
        # The ICC encoding is unsigned, with a* and b* offset by 128.
        white_level, chroma_step = (_MAX_8_BIT, 1) if image.format == "uchar" else (65280, 1 / 256)
        image = image.linear([100 / white_level, chroma_step, chroma_step], [0, -128, -128])
    image = image.copy(interpretation="lab")
    if samples.is_d50:
        return image.icc_export(output_profile="srgb", pcs="lab", intent="relative")
    return image.colourspace("srgb")


def _write_image(image: VipsImage, mode: str, factor: int) -> Image.Image:
    output = Image.new(mode, (image.width, image.height))
    for top, row_count, content in iter_strips(image, factor):
        output.paste(Image.frombytes(mode, (output.width, row_count), content), (0, top))
    return output
