"""Describes local image files, and the ALTO files that belong to them, as canvases."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from limner.errors import SourceError
from limner.iiif.model import Canvas, LocalImage, Painting
from limner.images.local_files import build_local_image
from limner.sources.file_types import UNSUPPORTED_IMAGE_SUFFIXES, get_suffix
from limner.text import replace_invalid_characters

KeyT = TypeVar("KeyT")

# In ascending order of precedence, since a plain `.xml` file often holds other metadata.
_ALTO_SUFFIXES = (".xml", ".alto", ".alto.xml", "_alto.xml", "-alto.xml")
_ALTO_DIRECTORY_NAMES = ("alto", "ALTO", "Alto")
# In a digitization package, such a directory has the ALTO directory as a sibling.
_IMAGE_DIRECTORY_NAMES = frozenset(
    {"images", "image", "img", "scans", "master", "masters", "access"}
    | {"tif", "tiff", "jp2", "jpg", "jpeg", "png", "pdf"}
)


class LazyCanvases(Sequence[Canvas], Generic[KeyT]):
    """Builds each canvas on access, so that a million files or pages take little memory."""

    def __init__(self, keys: Sequence[KeyT], build_canvas: Callable[[KeyT], Canvas]) -> None:
        self._keys = keys
        self._build_canvas = build_canvas

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> Canvas: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Canvas]: ...
    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return LazyCanvases(self._keys[index], self._build_canvas)
        return self._build_canvas(self._keys[index])

    def __iter__(self) -> Iterator[Canvas]:
        return map(self._build_canvas, self._keys)


class LocalDirectory:
    """Inspects the files of `path`. Nothing outside the resolved path `root` is read."""

    def __init__(self, path: Path, root: Path, file_names: Iterable[str]) -> None:
        self.path = path
        self._path_prefix = str(path).rstrip(os.sep) + os.sep
        self._root = root
        self._alto_paths = _index_alto_files(path, file_names)
        for directory in self._iter_alto_directories():
            with suppress(OSError):
                self._alto_paths |= _index_alto_files(directory, os.listdir(directory))  # noqa: PTH208

    def build_canvas(self, file_name: str) -> Canvas:
        """Build the canvas of an image file. It has a skip reason if the file is not usable."""
        label = replace_invalid_characters(file_name)
        try:
            image = self.inspect_file(file_name)
        except SourceError as error:
            return Canvas(key=file_name, id=None, label=label, paintings=(), skip_reason=str(error))
        return Canvas(file_name, None, label, (Painting(image),))

    def inspect_file(self, file_name: str) -> LocalImage:
        """Describe the file, or raise `SourceError` with the reason to skip it."""
        suffix = get_suffix(file_name)
        if suffix in UNSUPPORTED_IMAGE_SUFFIXES:
            raise SourceError(
                f"Limner does not read {suffix} files; convert it to JPEG, PNG or TIFF"
            )
        image = self._inspect_path(self._path_prefix + file_name)
        if self._alto_paths:
            name = file_name.lower()
            alto_path = self._alto_paths.get(name) or self._alto_paths.get(name.rpartition(".")[0])
            if alto_path:
                return self._attach_alto(image, alto_path)
        return image

    def _attach_alto(self, image: LocalImage, alto_path: str) -> LocalImage:
        try:
            alto = self._inspect_path(alto_path)
        except SourceError:
            # The job reports the cause when it tries to read the file.
            alto = LocalImage(alto_path, "unreadable")
        return replace(image, alto_path=alto.path, text_stamp=alto.stamp)

    def _inspect_path(self, path: str) -> LocalImage:
        try:
            file_stat = os.lstat(path)
            if stat.S_ISLNK(file_stat.st_mode):
                path = os.path.realpath(path)
                if not Path(path).is_relative_to(self._root):
                    raise SourceError("it is a link to a file outside the folder")
                file_stat = Path(path).stat()
        except OSError as error:
            raise SourceError(f"it cannot be read: {error.strerror}") from error
        if not stat.S_ISREG(file_stat.st_mode):
            raise SourceError("it is not an ordinary file")
        return build_local_image(path, file_stat)

    def _iter_alto_directories(self) -> Iterator[Path]:
        parents = [self.path]
        if self.path.name.lower() in _IMAGE_DIRECTORY_NAMES and self.path != self._root:
            parents.insert(0, self.path.parent)
        return (parent / name for parent in parents for name in _ALTO_DIRECTORY_NAMES)


def _index_alto_files(directory: Path, file_names: Iterable[str]) -> dict[str, str]:
    """Map the lower-case name of an image to the path of the file that may be its ALTO."""
    candidates = [name for name in file_names if get_suffix(name) in (".xml", ".alto")]
    return {
        name.lower().removesuffix(suffix): f"{directory}{os.sep}{name}"
        for suffix in _ALTO_SUFFIXES
        for name in candidates
        if name.lower().endswith(suffix)
    }
