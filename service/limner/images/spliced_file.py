"""A read-only view of a file in which some bytes are replaced, added or left out."""

import io
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import IO, Any

Segment = bytes | range
"""Literal bytes, or a range of positions in the underlying file."""


class SplicedFile(io.RawIOBase):
    """The concatenation of `segments`. Views of one file may be read in turn, by one thread."""

    def __init__(self, file: IO[bytes], segments: Sequence[Segment]) -> None:
        self._file = file
        self._segments = [segment for segment in segments if len(segment)]
        self._starts = [0, *accumulate(map(len, self._segments))]
        self._position = 0

    def readable(self) -> bool:
        """Return True."""
        return True

    def seekable(self) -> bool:
        """Return True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Set the position, and return it."""
        self._position = max(0, (0, self._position, self._starts[-1])[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fill `buffer` unless the view ends first. Return the number of bytes read."""
        remaining = memoryview(buffer)
        start_position = self._position
        while remaining and self._position < self._starts[-1]:
            index = bisect_right(self._starts, self._position) - 1
            offset = self._position - self._starts[index]
            part = self._segments[index][offset : offset + len(remaining)]
            if isinstance(part, bytes):
                byte_count = len(part)
                remaining[:byte_count] = part
            else:
                self._file.seek(part.start)
                byte_count = self._file.readinto(remaining[: len(part)])  # type: ignore[attr-defined]
            if not byte_count:
                break
            self._position += byte_count
            remaining = remaining[byte_count:]
        return self._position - start_position
