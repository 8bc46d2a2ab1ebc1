"""Finds the local files that a cell of a table names."""

import os
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from limner.errors import SourceError
from limner.http.address_guard import is_url
from limner.sdk.table_reader import Line
from limner.sources.directories import iter_local_files
from limner.sources.file_types import LISTED_SUFFIXES, get_suffix
from limner.store import identifiers

_ANY_SEPARATOR = re.compile(r"[|;,\s]")
_LIST_SEPARATOR = re.compile(r"\s*[|;]\s*")
_SEPARATOR_AFTER_NAME = re.compile(r"\.\w{3,4}(\s*[|;,][|;,\s]*)")
_SPACE_AFTER_NAME = re.compile(r"\.\w{3,4}(\s+)")
_PUNCTUATION_SEPARATOR = re.compile(r"\s*[|;,]\s*")
_URL_SEPARATOR = re.compile(r"(?:\s*\|\s*|[;,]?\s+|;)(?=https?://)")

_NameForm = Callable[[str], str]
"""Derives from a normalized file name the text that a cell may have for it."""


def normalize_name(name: str) -> str:
    """Normalize the Unicode form, case and whitespace of a file name or an identifier."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def has_image_suffix(name: str) -> bool:
    """Return whether `name` ends in the suffix of an image or a document."""
    return get_suffix(name) in LISTED_SUFFIXES


def split_urls(cell: str) -> list[str]:
    """Split a cell that lists several URLs."""
    return _URL_SEPARATOR.split(cell)


def split_file_names(cell: str, exists: Callable[[str], bool] | None) -> list[str]:
    """Split a cell that lists several files. A name that `exists` is never split.

    `exists` is None if the files are remote. A name that does not exist is split only where that
    is unambiguous: `Smith, John.jpg` must not describe `John.jpg`.
    """
    if not _ANY_SEPARATOR.search(cell) or (exists and exists(cell)):
        return [cell]
    names = []
    for name in _split_after_suffixes(cell, _SEPARATOR_AFTER_NAME):
        names += [name] if exists and exists(name) else _split_unknown_name(name, exists)
    return list(dict.fromkeys(filter(None, names))) or [cell]


def _split_unknown_name(name: str, exists: Callable[[str], bool] | None) -> list[str]:
    for parts in (
        _split_after_suffixes(name, _SPACE_AFTER_NAME),
        _PUNCTUATION_SEPARATOR.split(name),
    ):
        if len(parts) > 1 and all(map(exists or has_image_suffix, filter(None, parts))):
            return parts
    return [name] if has_image_suffix(name) else _LIST_SEPARATOR.split(name)


def _split_after_suffixes(text: str, separator: re.Pattern[str]) -> list[str]:
    """Split `text` at the first group of `separator`, where that follows a file name's suffix."""
    parts = []
    start = 0
    for match in separator.finditer(text):
        if has_image_suffix(text[match.start() : match.start(1)]):
            parts.append(text[start : match.start(1)])
            start = match.end(1)
    return [*parts, text[start:]]


class LocalFileResolver:
    """Finds a local image or document by any suffix of its path. The extension is optional.

    An exact path relative to `base_directory` takes precedence.
    """

    def __init__(self, sources: Sequence[str], base_directory: Path) -> None:
        self._local_sources = [Path(source) for source in sources if not is_url(source)]
        self._base_directory = base_directory
        self._absolute_paths: dict[str, str] = {}
        self._indexes: dict[tuple[int, _NameForm], dict[str, tuple[str, ...]]] = {}
        self.has_only_local_files = len(self._local_sources) == len(sources) and all(
            path.is_dir() or has_image_suffix(path.name) for path in self._local_sources
        )
        """Whether no source is or lists a IIIF document."""

    @cached_property
    def paths(self) -> set[str]:
        """The paths of all images and documents of the sources."""
        paths: set[str] = set()
        for source in self._local_sources:
            if source.is_dir():
                paths.update(iter_local_files(source))
            elif has_image_suffix(source.name):
                paths.add(str(source))
        return paths

    @cached_property
    def directories(self) -> set[str]:
        """The paths of the directories that contain those files."""
        return {path.rpartition(os.sep)[0] for path in self.paths}

    def compute_listing_digest(self) -> int:
        """Compute a digest that changes when a file is added, renamed or removed."""
        return identifiers.compute_content_digest(os.fsencode("\0".join(sorted(self.paths))))

    def has_file(self, name: str) -> bool:
        """Return whether `name` fits at least one file."""
        return bool(self._find_paths(name))

    def resolve_file(self, name: str, line: Line) -> str | None:
        """Return the path of the file `name`, if any. Raises `SourceError` if several fit."""
        paths = self._find_paths(name)
        if len(paths) > 1:
            raise SourceError(
                f"line {line}, {name!r}, fits both {min(paths)} and {max(paths)}. "
                "Give more of its path."
            )
        return paths[0] if paths else None

    def make_absolute(self, name: str) -> str:
        """Return the path of `name` under the base directory, with its directory resolved."""
        directory, separator, file_name = name.replace("\\", "/").rpartition("/")
        directory += separator
        if directory not in self._absolute_paths:
            resolved = os.path.realpath(self._base_directory / directory)
            self._absolute_paths[directory] = resolved.rstrip(os.sep) + os.sep
        return (self._absolute_paths[directory] + file_name).removesuffix(os.sep)

    def _find_paths(self, name: str) -> Sequence[str]:
        """Return up to two paths that `name` fits."""
        if not self.paths:
            return ()
        if (exact_path := self.make_absolute(name)) in self.paths:
            return (exact_path,)
        key = normalize_name(name).replace("\\", "/")
        if "/" in key:
            key = str(PurePosixPath(key))
        depth = key.count("/")
        if depth > self._max_depth:
            return ()
        paths = self._get_index(depth, str).get(key) or self._get_index(depth, _get_stem).get(key)
        # A spreadsheet stores 0007 as the number 7.
        if not paths and key.isdecimal():
            paths = self._get_index(depth, _get_stem_without_zeros).get(key)
        return paths or ()

    @cached_property
    def _max_depth(self) -> int:
        return max(directory.count(os.sep) for directory in self.directories) + 1

    def _get_index(self, depth: int, get_form: _NameForm) -> dict[str, tuple[str, ...]]:
        """Index the paths by their last `depth` directories and one form of their file name."""
        if (depth, get_form) not in self._indexes:
            index: dict[str, tuple[str, ...]] = {}
            for path in self.paths:
                suffix = "/".join(path.rsplit(os.sep, depth + 1)[-depth - 1 :])
                key = get_form(normalize_name(suffix))
                index[key] = (index[key][0], path) if key in index else (path,)
            self._indexes[depth, get_form] = index
        return self._indexes[depth, get_form]


def _get_stem(name: str) -> str:
    return name.rpartition(".")[0]


def _get_stem_without_zeros(name: str) -> str:
    return _get_stem(name).lstrip("0") or "0"
