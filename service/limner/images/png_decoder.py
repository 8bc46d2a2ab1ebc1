"""Decodes a PNG with libvips, from a view without the chunks that do not affect its pixels.

Text chunks can be large or numerous enough to exceed the limits of any PNG library.
"""

import io
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import ExifTags, Image

from limner import limits
from limner.iiif.model import Size
from limner.images import vips_images
from limner.images.spliced_file import SplicedFile
from limner.images.stored_image import (
    UPRIGHT_ORIENTATION,
    StoredImage,
    build_damage_error,
    compute_reduction_factor,
    count_reduced_pixels,
)
from limner.images.vips_images import SampleFormat
from limner.sdk import Box

_SIGNATURE_BYTES = 8
_CHUNK_HEADER = struct.Struct(">I4s")
_CRC_BYTES = 4
_IMAGE_HEADER = struct.Struct(">IIBBxx?")
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_METADATA_CHUNKS = (b"iCCP", b"sBIT", b"eXIf", b"iTXt")
_END_CHUNK = b"\0\0\0\0IEND\xaeB`\x82"
_COLOUR_FLAG = 2
_MAX_CHUNKS = 2**21
_MAX_METADATA_BYTES = limits.MAX_ICC_PROFILE_BYTES
_XMP_PREFIX = b"XML:com.adobe.xmp\0\0"
_XMP_ORIENTATION_PATTERN = re.compile(rb'tiff:Orientation(?:="|>)([1-8])')


class PngImage(StoredImage):
    """A PNG file. Of an animation, it is the default image."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._segments = [range(_SIGNATURE_BYTES)]
        self._metadata: dict[bytes, bytes] = {}
        for chunk_type, extent in _iter_chunks(file):
            if chunk_type in _PIXEL_CHUNKS:
                if self._segments[-1].stop == extent.start:
                    extent = range(self._segments.pop().start, extent.stop)
                self._segments.append(extent)
            elif chunk_type in _METADATA_CHUNKS and len(extent) <= _MAX_METADATA_BYTES:
                content = file.read(len(extent) - _CHUNK_HEADER.size - _CRC_BYTES)
                if chunk_type != b"iTXt" or content.startswith(_XMP_PREFIX):
                    self._metadata.setdefault(chunk_type, content)
        view = SplicedFile(file, self._segments)
        view.seek(_SIGNATURE_BYTES + _CHUNK_HEADER.size)
        header = view.read(_IMAGE_HEADER.size) or b""
        if len(header) < _IMAGE_HEADER.size or not all(_IMAGE_HEADER.unpack(header)[:2]):
            raise build_damage_error("it has no valid IHDR chunk")
        width, height, self.bit_depth, self._colour_type, self._is_interlaced = (
            _IMAGE_HEADER.unpack(header)
        )
        self.size = width, height
        self.orientation = self._read_orientation()

    def count_buffered_pixels(self, target_size: Size) -> int:
        """Count the result and the cached rows, or all pixels of an interlaced image."""
        if self._is_interlaced:
            return math.prod(self.size)
        cached_count = self.size[0] * vips_images.CACHED_ROW_COUNT
        return cached_count + count_reduced_pixels(self.size, target_size)

    def read_pixels(self, target_size: Size, crop: Box | None) -> Image.Image:
        """Decode the image."""
        factor = compute_reduction_factor(self.size, target_size)
        return vips_images.render_image(self._load_view, self.read_sample_format(), factor, crop)

    def read_sample_format(self) -> SampleFormat:
        """Read what the samples mean."""
        band_count = self._load_view().bands
        declared_bits = max(self._metadata.get(b"sBIT") or b"\0")
        return SampleFormat(
            "RGB" if self._colour_type & _COLOUR_FLAG else "L",
            alpha_band=band_count - 1 if band_count in (2, 4) else None,
            icc_profile=self._read_icc_profile(),
            declared_bits=declared_bits if 8 <= declared_bits < self.bit_depth else None,
        )

    def _load_view(self) -> vips_images.VipsImage:
        view = SplicedFile(self._file, [*self._segments, _END_CHUNK])
        return vips_images.load_image("pngload_source", view)

    def _read_icc_profile(self) -> bytes | None:
        _, _, content = self._metadata.get(b"iCCP", b"").partition(b"\0")
        try:
            return zlib.decompressobj().decompress(content[1:], _MAX_METADATA_BYTES)
        except zlib.error:
            return None

    def _read_orientation(self) -> int:
        if content := self._metadata.get(b"eXIf"):
            # Invalid EXIF data must not make the image fail.
            with suppress(Exception):
                exif = Image.Exif()
                exif.load(content)
                return int(exif[ExifTags.Base.Orientation])
        match = _XMP_ORIENTATION_PATTERN.search(self._metadata.get(b"iTXt", b""))
        return int(match[1]) if match else UPRIGHT_ORIENTATION


def _iter_chunks(file: IO[bytes]) -> Iterator[tuple[bytes, range]]:
    """Yield the type and the extent of each chunk, with `file` positioned at the chunk's data."""
    file_size = file.seek(0, io.SEEK_END)
    start = _SIGNATURE_BYTES
    for _ in range(_MAX_CHUNKS):
        if start + _CHUNK_HEADER.size > file_size:
            return
        file.seek(start)
        length, chunk_type = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
        stop = start + _CHUNK_HEADER.size + length + _CRC_BYTES
        if chunk_type == b"IEND":
            return
        if stop > file_size and chunk_type in _PIXEL_CHUNKS:
            raise build_damage_error(f"it is truncated before byte {stop:,}")
        yield chunk_type, range(start, stop)
        start = stop
    raise build_damage_error(f"it has more than {_MAX_CHUNKS:,} chunks")
