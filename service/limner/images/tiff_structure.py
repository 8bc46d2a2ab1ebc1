"""Finds the pages and pyramid levels of a TIFF file, from its image file directories (IFDs) alone.

A TIFF library walks the whole chain of IFDs each time that it opens a file, which makes a long
document quadratic. This module walks it once for each version of a file.
"""

import io
import os
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from typing import IO

from limner import limits
from limner.errors import SourceError
from limner.images.stored_image import build_damage_error

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
JPEG_COMPRESSION = 7

_MAX_FRAMES = 4 * limits.MAX_DOCUMENT_PAGES
_MAX_ENTRIES_PER_IFD = 4096
_MAX_TOTAL_ENTRIES = 32 * _MAX_FRAMES
_MAX_VALUES_PER_TAG = 64
_MAX_CACHED_FILES = 4
_REDUCED_FLAG, _PAGE_FLAG, _MASK_FLAG = 1, 2, 4
_REDUCED_SUBFILE_TYPE = 2
_VALUE_FORMATS = {1: "B", 3: "H", 4: "I", 5: "I", 8: "h", 9: "i", 11: "f", 12: "d", 13: "I"}
_VALUE_FORMATS |= {16: "Q", 18: "Q"}
_RATIONAL_TYPE = 5


class Tag(IntEnum):
    """The TIFF tags that Limner reads."""

    NEW_SUBFILE_TYPE = 254
    SUBFILE_TYPE = 255
    WIDTH = 256
    HEIGHT = 257
    BITS_PER_SAMPLE = 258
    COMPRESSION = 259
    PHOTOMETRIC = 262
    STRIP_OFFSETS = 273
    ORIENTATION = 274
    SAMPLES_PER_PIXEL = 277
    ROWS_PER_STRIP = 278
    STRIP_BYTE_COUNTS = 279
    MAX_SAMPLE_VALUE = 281
    X_RESOLUTION = 282
    Y_RESOLUTION = 283
    PLANAR_CONFIGURATION = 284
    WHITE_POINT = 318
    TILE_WIDTH = 322
    TILE_HEIGHT = 323
    TILE_OFFSETS = 324
    TILE_BYTE_COUNTS = 325
    SUB_IFDS = 330
    EXTRA_SAMPLES = 338
    SAMPLE_FORMAT = 339
    TYPED_MAX_SAMPLE_VALUE = 341
    YCBCR_SUBSAMPLING = 530
    PHOTOSHOP = 34377
    ICC_PROFILE = 34675


class Photometric(IntEnum):
    """Values of the tag PhotometricInterpretation."""

    WHITE_IS_ZERO = 0
    BLACK_IS_ZERO = 1
    RGB = 2
    PALETTE = 3
    MASK = 4
    SEPARATED = 5
    YCBCR = 6
    CIELAB = 8
    ICCLAB = 9
    COLOUR_FILTER_ARRAY = 32803


Entry = tuple[int, int, int, bytes]
"""The tag, the field type, the number of values, and the field that holds or locates them."""


@dataclass(frozen=True, slots=True)
class Frame:
    """One image of a TIFF file."""

    offset: int
    """The position of its IFD in the file."""
    width: int
    height: int
    is_reduced: bool
    is_tiled: bool
    is_marked_as_page: bool


Page = tuple[Frame, ...]
"""A full-resolution frame, followed by its pyramid levels in descending size."""


class TiffReader:
    """Reads IFDs of a classic TIFF or BigTIFF file. Raises `SourceError` if one is damaged."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.file_size = file.seek(0, io.SEEK_END)
        signature = self._read_bytes(0, 4)
        self.byte_order = "<" if signature.startswith(b"II") else ">"
        is_big = b"+" in signature
        self.offset_struct = struct.Struct(self.byte_order + ("Q" if is_big else "I"))
        self.count_struct = struct.Struct(self.byte_order + ("Q" if is_big else "H"))
        self.entry_struct = struct.Struct(self.byte_order + ("HHQ8s" if is_big else "HHI4s"))
        self.first_pointer_offset = 8 if is_big else 4

    def read_ifd(self, offset: int) -> "Ifd":
        """Read the entries of the IFD at `offset`."""
        (entry_count,) = self.count_struct.unpack(self._read_bytes(offset, self.count_struct.size))
        if entry_count > _MAX_ENTRIES_PER_IFD:
            raise build_damage_error(f"the IFD at byte {offset:,} has {entry_count:,} entries")
        start = offset + self.count_struct.size
        content = self._read_bytes(start, entry_count * self.entry_struct.size)
        entries = {entry[0]: entry for entry in self.entry_struct.iter_unpack(content)}
        return Ifd(self, entries, start + len(content))

    def read_pointer(self, offset: int) -> int:
        """Read the IFD offset that is stored at `offset`, or 0 if the file ends there."""
        if offset + self.offset_struct.size > self.file_size:
            return 0
        return int(self.offset_struct.unpack(self._read_bytes(offset, self.offset_struct.size))[0])

    def read_value_bytes(self, field: bytes, byte_count: int) -> bytes:
        """Return the value of an entry: its `field`, or what that points to if it is longer."""
        if byte_count <= len(field):
            return field[:byte_count]
        return self._read_bytes(self.offset_struct.unpack(field)[0], byte_count)

    def _read_bytes(self, offset: int, byte_count: int) -> bytes:
        if offset + byte_count > self.file_size:
            raise build_damage_error(f"it is truncated before byte {offset + byte_count:,}")
        self._file.seek(offset)
        return self._file.read(byte_count)


@dataclass(frozen=True, slots=True)
class Ifd:
    """The tags of one frame."""

    reader: TiffReader
    entries: dict[int, Entry]
    next_pointer_offset: int

    def read_values(self, tag: Tag) -> Sequence[float]:
        """Return the numeric values of `tag`, or none if it is absent or unreadable."""
        if tag not in self.entries:
            return ()
        _, value_type, count, field = self.entries[tag]
        if value_type not in _VALUE_FORMATS or count > _MAX_VALUES_PER_TAG:
            return ()
        is_rational = value_type == _RATIONAL_TYPE
        number_count = 2 * count if is_rational else count
        layout = f"{self.reader.byte_order}{number_count}{_VALUE_FORMATS[value_type]}"
        try:
            content = self.reader.read_value_bytes(field, struct.calcsize(layout))
        except SourceError:
            return ()
        values = struct.unpack(layout, content)
        if is_rational:
            return [a / b if b else 0 for a, b in zip(values[::2], values[1::2], strict=True)]
        return values

    def read_bytes(self, tag: Tag, max_bytes: int) -> bytes | None:
        """Return the bytes of `tag`, or None if it is absent, unreadable or too long."""
        if tag in self.entries:
            _, _, count, field = self.entries[tag]
            with suppress(SourceError):
                return self.reader.read_value_bytes(field, count) if count <= max_bytes else None
        return None

    def read_integer(self, tag: Tag, default: int = 0) -> int:
        """Return the first value of `tag`, or `default` if that is not an integer."""
        values = self.read_values(tag)
        return values[0] if values and isinstance(values[0], int) else default


_cached_pages: dict[tuple[int, ...], list[Page]] = {}
_cache_lock = threading.Lock()


def list_pages(file: IO[bytes]) -> list[Page]:
    """List the pages of the TIFF `file`. Raises `SourceError` if it is damaged or too long."""
    key = _compute_cache_key(file)
    with _cache_lock:
        pages = _cached_pages.get(key)
    if pages:
        return pages
    pages = _group_frames(list(_read_frames(TiffReader(file))))
    if not pages:
        raise build_damage_error("it has no frame with pixels")
    if len(pages) > limits.MAX_DOCUMENT_PAGES:
        raise _build_page_limit_error()
    if key and len(pages) > 1:
        with _cache_lock:
            _cached_pages[key] = pages
            if len(_cached_pages) > _MAX_CACHED_FILES:
                del _cached_pages[next(iter(_cached_pages))]
    return pages


def _compute_cache_key(file: IO[bytes]) -> tuple[int, ...]:
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _build_page_limit_error() -> SourceError:
    return SourceError(
        f"it has more than {limits.MAX_DOCUMENT_PAGES:,} pages. Split it into smaller files."
    )


def _read_frames(reader: TiffReader) -> Iterator[Frame]:
    """Yield the frames in file order, each followed by its SubIFDs. A loop ends the chain."""
    pending = [(reader.read_pointer(reader.first_pointer_offset), False)]
    visited = {0}
    entry_count = full_frame_count = 0
    while pending:
        offset, is_sub_ifd = pending.pop()
        if offset in visited:
            continue
        visited.add(offset)
        ifd = reader.read_ifd(offset)
        entry_count += len(ifd.entries)
        if len(visited) > _MAX_FRAMES or entry_count > _MAX_TOTAL_ENTRIES:
            raise _build_page_limit_error()
        pending.append((reader.read_pointer(ifd.next_pointer_offset), is_sub_ifd))
        if not is_sub_ifd:
            children = [value for value in ifd.read_values(Tag.SUB_IFDS) if isinstance(value, int)]
            pending.extend((child, True) for child in reversed(children) if child > 0)
        if frame := _build_frame(offset, ifd):
            full_frame_count += not (frame.is_reduced or frame.is_tiled)
            if full_frame_count > limits.MAX_DOCUMENT_PAGES:
                raise _build_page_limit_error()
            yield frame


def _build_frame(offset: int, ifd: Ifd) -> Frame | None:
    """Return None for a mask, and for an IFD that has no pixels."""
    flags = ifd.read_integer(Tag.NEW_SUBFILE_TYPE)
    width, height = ifd.read_integer(Tag.WIDTH), ifd.read_integer(Tag.HEIGHT)
    photometric = ifd.read_integer(Tag.PHOTOMETRIC)
    is_image = photometric not in (Photometric.MASK, Photometric.COLOUR_FILTER_ARRAY)
    if flags & _MASK_FLAG or not is_image or min(width, height) <= 0:
        return None
    is_reduced = (
        bool(flags & _REDUCED_FLAG) or ifd.read_integer(Tag.SUBFILE_TYPE) == _REDUCED_SUBFILE_TYPE
    )
    is_tiled = Tag.TILE_WIDTH in ifd.entries
    return Frame(offset, width, height, is_reduced, is_tiled, bool(flags & _PAGE_FLAG))


def _group_frames(frames: list[Frame]) -> list[Page]:
    """Assign each frame to a page as its full frame or a level. Drop other reduced copies."""
    if len(frames) > 2 and all(map(_is_unmarked_halving, frames, frames[1:])):
        return [tuple(frames)]
    # Some writers mark every frame as reduced. The largest frames are then the pages.
    has_full_frame = not all(frame.is_reduced for frame in frames)
    max_width = max((frame.width for frame in frames), default=0)
    pages: list[list[Frame]] = []
    for frame in frames:
        is_reduced = frame.is_reduced and (has_full_frame or 2 * frame.width <= max_width + 2)
        factor = _compute_reduction_factor(pages[-1][-1], frame) if pages else None
        if factor and frame.is_tiled and (is_reduced or pages[-1][0].is_tiled):
            pages[-1].append(frame)
        elif not is_reduced:
            pages.append([frame])
        elif factor == 2:
            pages[-1].append(frame)
    if len(pages) > 1:
        # An untiled copy between two pages may belong to either.
        return [(page[0], *(level for level in page[1:] if level.is_tiled)) for page in pages]
    return [tuple(page) for page in pages]


def _is_unmarked_halving(larger: Frame, smaller: Frame) -> bool:
    return not smaller.is_marked_as_page and _compute_reduction_factor(larger, smaller) == 2


def _compute_reduction_factor(larger: Frame, smaller: Frame) -> int | None:
    """Return the integer above 1 by which `smaller` is a downscaled `larger`, if there is one."""
    factor = round(max(larger.width, larger.height) / max(smaller.width, smaller.height))
    is_scaled = factor > 1 and (
        abs(larger.width / factor - smaller.width) <= 1
        and abs(larger.height / factor - smaller.height) <= 1
    )
    return factor if is_scaled else None
