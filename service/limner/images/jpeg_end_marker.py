"""Tells a JPEG that lacks only its end-of-image marker from one that has lost pixels."""

import io
import re
import zlib
from collections import defaultdict
from typing import IO

from PIL import Image

from limner import limits

_END_MARKER = b"\xff\xd9"
_NOISE = bytes(151 * index % 255 for index in range(1, 255))
_ARBITRARY_DATA = b"".join(_NOISE + bytes([0xFF, 0xD0 + index]) for index in range(8))
"""Entropy-coded data, with every restart marker."""
_COMPARISON_SIZE = (2048, 2048)
_SEGMENT_MARKER_PATTERN = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_START_OF_SCAN = 0xDA
_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAMES = (0xC0, 0xC1, 0xC9), (0xC2, 0xCA)
_COEFFICIENT_COUNT = 64
_MAX_SEGMENTS = 10_000


def restore_end_marker(file: IO[bytes]) -> IO[bytes] | None:
    """Return `file` with an end marker appended, or None if it lacks more than that."""
    file.seek(0)
    content = file.read(limits.MAX_IMAGE_BYTES + 1)
    if len(content) > limits.MAX_IMAGE_BYTES or not _has_every_scan(content):
        return None
    # A final 0xFF would turn the next byte into a marker.
    content = content.removesuffix(b"\xff")
    # libjpeg fills in missing blocks with a warning, which Pillow does not report. If none is
    # missing, data after the last block cannot change the pixels.
    restored, extended = content + _END_MARKER, content + _ARBITRARY_DATA + _END_MARKER
    if _compute_pixel_checksum(restored) != _compute_pixel_checksum(extended):
        return None
    return io.BytesIO(restored)


def _compute_pixel_checksum(content: bytes) -> int:
    image = Image.open(io.BytesIO(content), formats=["JPEG"])
    image.draft(None, _COMPARISON_SIZE)
    return zlib.crc32(image.tobytes())


def _has_every_scan(content: bytes) -> bool:
    """Return whether the scans that begin in `content` cover all bits of all coefficients."""
    component_count = position = 0
    is_progressive = False
    final_coefficients: dict[int, set[int]] = defaultdict(set)
    for _ in range(_MAX_SEGMENTS):
        match = _SEGMENT_MARKER_PATTERN.search(content, position)
        if not match:
            break
        marker, start = ord(match[1]), match.end()
        position = start + int.from_bytes(content[start : start + 2])
        segment = content[start + 2 : position]
        if position > len(content):
            return False
        if marker in _SEQUENTIAL_FRAMES + _PROGRESSIVE_FRAMES:
            component_count = int.from_bytes(segment[5:6])
            is_progressive = marker in _PROGRESSIVE_FRAMES
        elif marker == _START_OF_SCAN and len(segment) > 3:
            first, last, approximation = segment[-3:] if is_progressive else (0, 63, 0)
            if not approximation & 0xF:
                for component in segment[1:-3:2]:
                    final_coefficients[component].update(range(first, last + 1))
    counts = list(map(len, final_coefficients.values()))
    return bool(counts) and counts == [_COEFFICIENT_COUNT] * component_count
