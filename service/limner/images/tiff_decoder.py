"""Decodes one page of a TIFF with libvips, or with Pillow if libvips lacks its compression.

The decoder gets a view of the file that has a single frame, with only the tags that describe
pixels. It therefore neither walks the other pages nor parses any metadata.
"""

import io
import math
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import IO

from PIL import Image, UnidentifiedImageError

from limner import limits
from limner.errors import SourceError
from limner.iiif.model import Size
from limner.images import vips_images
from limner.images.pillow_decoder import render_pillow_image
from limner.images.spliced_file import SplicedFile
from limner.images.stored_image import (
    UPRIGHT_ORIENTATION,
    StoredImage,
    build_damage_error,
    compute_reduction_factor,
    count_reduced_pixels,
)
from limner.images.tiff_structure import (
    JPEG_COMPRESSION,
    Entry,
    Ifd,
    Photometric,
    Tag,
    TiffReader,
    list_pages,
)
from limner.images.vips_images import ColourModel, SampleFormat, VipsImage
from limner.sdk import Box

# libvips returns black pixels for a compression that it was built without.
_VIPS_COMPRESSIONS = {1, 2, 3, 4, 5, 7, 8, 32771, 32773, 32946, 50001}
"""None, CCITT, LZW, JPEG, Deflate, PackBits and WebP."""
_PILLOW_COMPRESSIONS = {6, 32809, 34925, 50000}
"""The original JPEG scheme, ThunderScan, LZMA and Zstandard."""
_VIPS_BIT_DEPTHS = (1, 2, 4, 8, 16, 32)
_PACKED_BIT_DEPTH = 12
_PIXEL_TAGS = frozenset(
    {256, 257, 258, 259, 262, 266, 273, 277, 278, 279, 284, 292, 293, 317, 320, 322, 323, 324, 325}
    | {332, 338, 339, 347, 512, 513, 514, 515, 517, 518, 519, 520, 521, 529, 530, 531, 532}
)
_CHUNK_TAGS = {Tag.STRIP_OFFSETS, Tag.STRIP_BYTE_COUNTS, Tag.TILE_OFFSETS, Tag.TILE_BYTE_COUNTS}
_COLOUR_MODELS: dict[int, ColourModel] = {
    Photometric.WHITE_IS_ZERO: "L",
    Photometric.BLACK_IS_ZERO: "L",
    Photometric.RGB: "RGB",
    Photometric.PALETTE: "RGB",
    Photometric.SEPARATED: "CMYK",
    Photometric.YCBCR: "RGB",
    Photometric.CIELAB: "LAB",
    Photometric.ICCLAB: "LAB",
}
_ALPHA_SAMPLE_TYPES = (1, 2)
_SEPARATE_PLANES = 2
_SHORT_TYPE = 3
_INTEGER_BYTES = {3: 2, 4: 4, 16: 8}
"""By field type."""
_MAX_SAMPLES_PER_PIXEL = 16
# Other ratios are mostly errors in the resolution tags. A fax has 204 x 196 or 204 x 98 dpi.
_MIN_BITONAL_STRETCH, _MIN_STRETCH, _MAX_STRETCH = 1.02, 1.4, 2.2
_MIN_PLAUSIBLE_RESOLUTION = 30
_MAX_D65_WHITE_X = 0.33


class TiffImage(StoredImage):
    """One page of a TIFF file."""

    def __init__(self, file: IO[bytes], page_index: int) -> None:
        pages = list_pages(file)
        if not 0 <= page_index < len(pages):
            raise SourceError(
                f"it has no page {page_index + 1:,}, only {len(pages):,}. Sync its source."
            )
        self._file = file
        self._reader = TiffReader(file)
        self._levels = pages[page_index]
        self._page_ifd = self._ifd = self._reader.read_ifd(self._levels[0].offset)
        self._level = self._levels[0]
        self.size = self._level.width, self._level.height
        self.orientation = self._ifd.read_integer(Tag.ORIENTATION, UPRIGHT_ORIENTATION)
        self.pixel_aspect_ratio = _read_pixel_aspect_ratio(self._ifd)

    def select_level(self, target_size: Size) -> Size:
        """Select the smallest sufficient pyramid level, or the largest within the pixel limit."""
        for level in self._levels[1:]:
            is_sufficient = level.width >= target_size[0] and level.height >= target_size[1]
            if is_sufficient or self._level.width * self._level.height > limits.MAX_IMAGE_PIXELS:
                self._level = level
        self._ifd = self._reader.read_ifd(self._level.offset)
        return self._level.width, self._level.height

    def count_buffered_pixels(self, target_size: Size) -> int:
        """Count the result and a strip or a row of tiles, unless Pillow decodes the whole level."""
        ifd, size = self._ifd, (self._level.width, self._level.height)
        row_count = ifd.read_integer(Tag.TILE_HEIGHT) or ifd.read_integer(Tag.ROWS_PER_STRIP)
        if self._select_decoder() == "pillow" or not 0 < row_count < size[1]:
            row_count = size[1]
        # libtiff divides an uncompressed strip itself.
        if not self._level.is_tiled and ifd.read_integer(Tag.COMPRESSION, 1) == 1:
            row_count = 1
        row_count = max(row_count, vips_images.CACHED_ROW_COUNT)
        return size[0] * row_count + count_reduced_pixels(size, target_size)

    def read_pixels(self, target_size: Size, crop: Box | None) -> Image.Image:
        """Decode the selected level."""
        samples = self.read_sample_format()
        factor = compute_reduction_factor((self._level.width, self._level.height), target_size)
        if self._select_decoder() == "pillow":
            return self._read_with_pillow(samples, factor, crop)
        return vips_images.render_image(self._load_with_vips, samples, factor, crop)

    def read_sample_format(self) -> SampleFormat:
        """Read what the samples of the selected level mean."""
        ifd = self._ifd
        photometric = _read_photometric(ifd)
        if photometric not in _COLOUR_MODELS:
            raise _build_unsupported_error(f"PhotometricInterpretation {photometric}")
        model = _COLOUR_MODELS[photometric]
        # Only a sample that is declared as alpha is one. A film scanner stores infrared there.
        extra_types = ifd.read_values(Tag.EXTRA_SAMPLES)
        stored_colour_count = 1 if photometric == Photometric.PALETTE else len(model)
        extra_count = ifd.read_integer(Tag.SAMPLES_PER_PIXEL, 1) - stored_colour_count
        alpha_bands = [
            len(model) + index
            for index, extra_type in enumerate(extra_types[: max(0, extra_count)])
            if extra_type in _ALPHA_SAMPLE_TYPES
        ]
        return SampleFormat(
            model,
            alpha_band=alpha_bands[0] if alpha_bands else None,
            icc_profile=self._page_ifd.read_bytes(Tag.ICC_PROFILE, limits.MAX_ICC_PROFILE_BYTES),
            declared_bits=_read_declared_bits(self._page_ifd),
            is_inverted=_is_inverted(ifd),
            is_d50=_is_d50(self._page_ifd),
        )

    def _select_decoder(self) -> str:
        ifd = self._ifd
        compression = ifd.read_integer(Tag.COMPRESSION, 1)
        bits = ifd.read_integer(Tag.BITS_PER_SAMPLE, 1)
        sample_count = ifd.read_integer(Tag.SAMPLES_PER_PIXEL, 1)
        if compression not in _VIPS_COMPRESSIONS | _PILLOW_COMPRESSIONS:
            raise _build_unsupported_error(f"Compression {compression}")
        if sample_count > _MAX_SAMPLES_PER_PIXEL:
            raise _build_unsupported_error(f"SamplesPerPixel {sample_count}")
        self._check_buffer_size(bits * sample_count)
        if (bits, sample_count) == (_PACKED_BIT_DEPTH, 1):
            return "pillow"
        if bits not in _VIPS_BIT_DEPTHS:
            raise _build_unsupported_error(f"BitsPerSample {bits}")
        if _read_photometric(ifd) == Photometric.PALETTE and bits > 8:
            raise _build_unsupported_error(f"a palette with BitsPerSample {bits}")
        # libvips converts YCbCr only if it is subsampled or compressed as JPEG.
        is_plain_ycbcr = (
            _read_photometric(ifd) == Photometric.YCBCR
            and compression != JPEG_COMPRESSION
            and tuple(ifd.read_values(Tag.YCBCR_SUBSAMPLING)) == (1, 1)
        )
        if is_plain_ycbcr or Tag.PHOTOMETRIC not in ifd.entries:
            return "pillow"
        return "vips" if compression in _VIPS_COMPRESSIONS else "pillow"

    def _check_buffer_size(self, bits_per_pixel: int) -> None:
        """Reject rows or tiles so large that a small file could make libvips exhaust the memory."""
        width = max(self._level.width, self._ifd.read_integer(Tag.TILE_WIDTH))
        row_count = max(vips_images.CACHED_ROW_COUNT, 2 * self._ifd.read_integer(Tag.TILE_HEIGHT))
        byte_count = width * row_count * max(8, bits_per_pixel) // 8
        if byte_count > limits.MAX_TIFF_BUFFER_BYTES:
            raise SourceError(
                f"its rows or tiles need {byte_count:,} bytes of memory, and the limit is "
                f"{limits.MAX_TIFF_BUFFER_BYTES:,}. Use a smaller copy, or smaller tiles."
            )

    def _load_with_vips(self) -> VipsImage:
        ifd = self._ifd
        sample_count = ifd.read_integer(Tag.SAMPLES_PER_PIXEL, 1)
        is_planar = ifd.read_integer(Tag.PLANAR_CONFIGURATION) == _SEPARATE_PLANES
        photometric = _read_photometric(ifd)
        has_plain_planes = photometric not in (Photometric.YCBCR, Photometric.CIELAB)
        if is_planar and sample_count > 1 and has_plain_planes:
            # libvips cannot read tiled planes, and holds a whole strip of each untiled one.
            first, *others = (
                self._load_view(self._select_plane(index, sample_count))
                for index in range(sample_count)
            )
            return first.bandjoin(others)
        image = self._load_view({})
        # libvips reads a palette of grey values as a single band.
        if photometric == Photometric.PALETTE and image.bands < 3:
            return image[0].bandjoin([image[0], image])
        return image

    def _load_view(self, replaced_entries: Mapping[int, Entry | None]) -> VipsImage:
        view = self._build_view(replaced_entries)
        # libvips reports an unreadable tile only as a warning, and leaves it black.
        fail_on = "warning" if self._level.is_tiled else "error"
        # The default limit of 50 MB of allocations rejects a large image in a single strip.
        return vips_images.load_image("tiffload_source", view, fail_on, unlimited=True)

    def _read_with_pillow(
        self, samples: SampleFormat, factor: int, crop: Box | None
    ) -> Image.Image:
        try:
            image = Image.open(io.BufferedReader(self._build_view({})), formats=["TIFF"])
        except UnidentifiedImageError:
            compression = self._ifd.read_integer(Tag.COMPRESSION, 1)
            raise _build_unsupported_error(f"such samples with Compression {compression}") from None
        if image.mode == "RGBA" and samples.alpha_band is None:
            return render_pillow_image(image.convert("RGB"), samples.icc_profile, factor, crop)
        return render_pillow_image(image, samples.icc_profile, factor, crop, samples)

    def _select_plane(self, plane_index: int, plane_count: int) -> dict[int, Entry | None]:
        """Return the entries that present one plane as a grey image."""
        ifd = self._ifd
        values = {
            Tag.SAMPLES_PER_PIXEL: 1,
            Tag.PLANAR_CONFIGURATION: 1,
            Tag.PHOTOMETRIC: Photometric.BLACK_IS_ZERO,
            Tag.BITS_PER_SAMPLE: ifd.read_integer(Tag.BITS_PER_SAMPLE, 1),
            Tag.SAMPLE_FORMAT: ifd.read_integer(Tag.SAMPLE_FORMAT, 1),
        }
        entries: dict[int, Entry | None] = {Tag.EXTRA_SAMPLES: None}
        entries |= {tag: self._build_entry(tag, value) for tag, value in values.items()}
        for tag in ifd.entries.keys() & _CHUNK_TAGS:
            _, value_type, count, field = ifd.entries[tag]
            if value_type not in _INTEGER_BYTES or count % plane_count:
                raise build_damage_error(f"tag {tag} has {count:,} values for {plane_count} planes")
            plane_bytes = count // plane_count * _INTEGER_BYTES[value_type]
            start = plane_index * plane_bytes
            if plane_bytes <= len(field):
                content = self._reader.read_value_bytes(field, plane_bytes * plane_count)
                field = content[start : start + plane_bytes]
            else:
                offset_struct = self._reader.offset_struct
                field = offset_struct.pack(offset_struct.unpack(field)[0] + start)
            entries[tag] = tag, value_type, count // plane_count, field
        return entries

    def _build_entry(self, tag: int, value: int) -> Entry:
        return tag, _SHORT_TYPE, 1, struct.pack(f"{self._reader.byte_order}H", value)

    def _build_view(self, replaced_entries: Mapping[int, Entry | None]) -> SplicedFile:
        """Build a view whose only frame is the selected level. Its IFD is rewritten in place."""
        reader, ifd, offset = self._reader, self._ifd, self._level.offset
        replacements: dict[int, Entry | None] = {}
        # `SampleFormat` describes these two, so the decoder must return the samples as they are.
        if _read_photometric(ifd) == Photometric.ICCLAB:
            replacements[Tag.PHOTOMETRIC] = self._build_entry(Tag.PHOTOMETRIC, Photometric.RGB)
        elif _is_inverted(ifd):
            replacements[Tag.PHOTOMETRIC] = self._build_entry(
                Tag.PHOTOMETRIC, Photometric.BLACK_IS_ZERO
            )
        replacements |= replaced_entries
        entries = [
            replacements.get(tag, ifd.entries[tag])
            for tag in sorted(_PIXEL_TAGS & ifd.entries.keys())
        ]
        packed = [reader.entry_struct.pack(*entry) for entry in entries if entry]
        content = b"".join(
            [reader.count_struct.pack(len(packed)), *packed, reader.offset_struct.pack(0)]
        )
        header_bytes = reader.first_pointer_offset + reader.offset_struct.size
        segments: list[bytes | range] = [
            range(reader.first_pointer_offset),
            reader.offset_struct.pack(offset),
            range(header_bytes, offset),
            content,
            range(offset + len(content), reader.file_size),
        ]
        return SplicedFile(self._file, segments)


def _read_photometric(ifd: Ifd) -> int:
    return ifd.read_integer(Tag.PHOTOMETRIC, Photometric.WHITE_IS_ZERO)


def _is_inverted(ifd: Ifd) -> bool:
    """Return whether white is zero. The decoders invert samples of under 8 bits themselves."""
    return (
        ifd.read_integer(Tag.PHOTOMETRIC, Photometric.BLACK_IS_ZERO) == Photometric.WHITE_IS_ZERO
        and ifd.read_integer(Tag.BITS_PER_SAMPLE, 1) >= 8
    )


def _read_declared_bits(ifd: Ifd) -> int | None:
    """Return the bits in use, if a maximum such as 4095 declares fewer than 16."""
    bits = ifd.read_integer(Tag.BITS_PER_SAMPLE)
    if bits == _PACKED_BIT_DEPTH:
        return bits
    values = ifd.read_values(Tag.MAX_SAMPLE_VALUE) or ifd.read_values(Tag.TYPED_MAX_SAMPLE_VALUE)
    with suppress(ValueError, OverflowError):
        # Any other maximum is the brightest sample of this scan.
        declared_bits = math.log2(max(values) + 1)
        is_unsigned = ifd.read_integer(Tag.SAMPLE_FORMAT, 1) == 1
        if bits == 16 and is_unsigned and declared_bits in range(8, 16):
            return int(declared_bits)
    return None


def _is_d50(ifd: Ifd) -> bool:
    """Return whether CIELAB samples are relative to D50, as Photoshop and ICC define them.

    libvips, ImageMagick and the scientific libraries, which write 16 bits, use D65.
    """
    if white_point := ifd.read_values(Tag.WHITE_POINT):
        return white_point[0] > _MAX_D65_WHITE_X
    return (
        not ifd.entries.keys().isdisjoint((Tag.PHOTOSHOP, Tag.ICC_PROFILE))
        or _read_photometric(ifd) == Photometric.ICCLAB
        or ifd.read_integer(Tag.BITS_PER_SAMPLE) == 8
    )


def _read_pixel_aspect_ratio(ifd: Ifd) -> float:
    resolutions = [*ifd.read_values(Tag.X_RESOLUTION)[:1], *ifd.read_values(Tag.Y_RESOLUTION)[:1]]
    if len(resolutions) < 2 or not min(resolutions) >= _MIN_PLAUSIBLE_RESOLUTION:
        return 1.0
    is_bitonal = ifd.read_integer(Tag.BITS_PER_SAMPLE, 1) == 1
    min_stretch = _MIN_BITONAL_STRETCH if is_bitonal else _MIN_STRETCH
    if min_stretch <= max(resolutions) / min(resolutions) <= _MAX_STRETCH:
        return resolutions[1] / resolutions[0]
    return 1.0


def _build_unsupported_error(feature: str) -> SourceError:
    return SourceError(
        f"it is a TIFF with {feature}, which is not supported. "
        "Save it with 8 or 16 bits per sample, uncompressed or with LZW or Deflate."
    )
