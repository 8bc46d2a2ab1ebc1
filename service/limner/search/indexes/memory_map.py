"""Files of fixed-size rows, which processes read through a memory map while others write them."""

from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray


class MappedFile:
    """Reuses its map until the file's inode or size changes: a new map faults every page again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # One tuple, so that threads never see the map of one file with the state of another.
        self._cached: tuple[tuple[int, int], NDArray[np.uint8]] | None = None

    def get_bytes(self) -> NDArray[np.uint8]:
        """Return the file's content, or an empty array if the file does not exist."""
        stat = self._path.stat() if self._path.exists() else None
        if stat is None or stat.st_size == 0:
            self._cached = None
            return np.zeros(0, np.uint8)
        file_state = stat.st_ino, stat.st_size
        cached = self._cached
        if cached is None or cached[0] != file_state:
            cached = file_state, np.asarray(np.memmap(self._path, mode="r"))
            self._cached = cached
        return cached[1]


def write_rows(
    file: BinaryIO, sorted_ids: NDArray[Any], rows: NDArray[Any], *, offset: int = 0
) -> None:
    """Write `rows` at the row numbers `sorted_ids`, with one write per run of consecutive ones."""
    run_starts = np.flatnonzero(np.diff(sorted_ids) > 1) + 1
    for start, end in pairwise([0, *run_starts.tolist(), len(rows)]):
        file.seek(offset + int(sorted_ids[start]) * rows[0].nbytes)
        file.write(rows[start:end].ravel().data)
