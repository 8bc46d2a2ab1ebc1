"""Remembers which TIFF files have one page, so that a sync opens no file that is unchanged.

Opening a master can take milliseconds on a file server, or recall it from tape.
"""

from collections.abc import Set
from contextlib import suppress
from pathlib import Path

import numpy as np

from limner.files import write_atomically
from limner.iiif.model import LocalImage
from limner.store import identifiers


class SinglePageCache:
    """Keeps a file in `cache_directory` for each source directory. It may be deleted or None."""

    def __init__(self, cache_directory: Path | None = None) -> None:
        self._cache_directory = cache_directory

    def load_keys(self, directory: Path) -> set[int]:
        """Load the keys of the single-page files in `directory`."""
        with suppress(OSError, ValueError):
            if path := self._get_path(directory):
                return set(np.frombuffer(path.read_bytes(), "<i8").tolist())
        return set()

    def save_keys(self, directory: Path, keys: Set[int]) -> None:
        """Replace the keys of `directory`."""
        with suppress(OSError):
            if path := self._get_path(directory):
                write_atomically(path, np.fromiter(keys, "<i8").tobytes())

    def _get_path(self, directory: Path) -> Path | None:
        name = identifiers.compute_uid(directory)
        return self._cache_directory and self._cache_directory / name[:2] / name


def compute_file_key(image: LocalImage) -> int:
    """Compute a key that changes with the file."""
    return identifiers.compute_digest(image.path, image.stamp, image.ctime_ns)
