"""Lists local files as manifests: one for the images of each directory, and one per document."""

import os
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from limner.errors import SourceError
from limner.iiif.model import LocalImage, Manifest
from limner.images.source_images import has_pdf_header
from limner.sources import file_types
from limner.sources.documents import has_several_pages, read_document_file
from limner.sources.file_types import build_natural_sort_key, get_suffix
from limner.sources.local_canvases import LazyCanvases, LocalDirectory
from limner.sources.single_page_cache import SinglePageCache, compute_file_key
from limner.store.catalogue import ManifestListing
from limner.store.jobs import Problem
from limner.text import replace_invalid_characters

_DOCUMENT_SUFFIXES = file_types.TIFF_SUFFIXES | {file_types.PDF_SUFFIX}
_MAX_NAMED_FILES_PER_DIRECTORY = 100


@dataclass(frozen=True, slots=True)
class _DirectoryEntries:
    """The entries of one directory that are not hidden."""

    path: str
    file_names: Sequence[str]
    skipped_directories: Sequence[Problem]


def is_image_or_document(path: Path) -> bool:
    """Return whether `read_local_file` can read `path`, by its suffix or a PDF's header."""
    if get_suffix(path.name) in file_types.READABLE_SUFFIXES:
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return has_pdf_header(file)


def read_local_file(path: Path) -> Iterator[ManifestListing | Problem]:
    """Yield the manifest of the image or document at the resolved `path`."""
    sibling_names = []
    with suppress(OSError):
        sibling_names = os.listdir(path.parent)  # noqa: PTH208 (names only)
    directory = LocalDirectory(path.parent, path.parent, sibling_names)
    is_image = get_suffix(path.name) in file_types.READABLE_SUFFIXES - _DOCUMENT_SUFFIXES
    if not is_image and (documents := _find_documents(directory, [path.name], SinglePageCache())):
        return read_document_file(str(path), path.name, documents[path.name])
    if not is_image and not path.exists():
        return iter([Problem(str(path), None, f"Cannot read {path}: it does not exist.")])
    canvases = LazyCanvases([path.name], directory.build_canvas)
    manifest = Manifest(None, 3, replace_invalid_characters(path.name), canvases)
    return iter([ManifestListing("image", str(path), manifest)])


def walk_directory(
    root: Path, cache: SinglePageCache | None = None, ignored_directories: Set[Path] = frozenset()
) -> Iterator[ManifestListing | Problem]:
    """Yield the manifests under the resolved path `root`, and a problem for all that is not read.

    Hidden files, system directories, sidecars and `ignored_directories` are not reported.
    """
    walk_errors: list[OSError] = []
    has_images = False
    for entries in _walk_entries(root, walk_errors, ignored_directories):
        yield from entries.skipped_directories
        listed_names = []
        other_names = []
        for name in entries.file_names:
            if get_suffix(name) in file_types.LISTED_SUFFIXES:
                listed_names.append(name)
            elif not file_types.is_sidecar(name):
                other_names.append(name)
        if listed_names:
            has_images = True
            directory = LocalDirectory(Path(entries.path), root, entries.file_names)
            listed_names.sort(key=build_natural_sort_key)
            yield from _list_directory(directory, listed_names, cache or SinglePageCache())
        yield from _report_other_files(entries.path, sorted(other_names))
    for error in walk_errors:
        cause = f"Cannot read {error.filename}: {error.strerror}. Check its permissions."
        yield Problem(source=str(error.filename), canvas=None, cause=cause)
    if not has_images and not walk_errors:
        suffixes = ", ".join(sorted(file_types.READABLE_SUFFIXES))
        cause = f"{root} holds no images. Their names must end in {suffixes}."
        yield Problem(source=str(root), canvas=None, cause=cause)


def iter_local_files(root: Path) -> Iterator[str]:
    """Yield the path of each image and document under `root`, without opening any."""
    for entries in _walk_entries(root, []):
        prefix = entries.path.rstrip(os.sep) + os.sep
        for name in entries.file_names:
            if get_suffix(name) in file_types.LISTED_SUFFIXES:
                yield prefix + name


def _walk_entries(
    root: Path, walk_errors: list[OSError], ignored_directories: Set[Path] = frozenset()
) -> Iterator[_DirectoryEntries]:
    for directory, subdirectory_names, file_names in os.walk(root, onerror=walk_errors.append):
        names = sorted(subdirectory_names, key=build_natural_sort_key)
        subdirectory_names.clear()
        skipped = []
        for name in names:
            path = Path(directory, name)
            if file_types.is_system_directory(name) or path in ignored_directories:
                continue
            if reason := _find_skip_reason(path):
                skipped.append(Problem(str(path), None, f"{path} is not read: {reason}", "skipped"))
            else:
                subdirectory_names.append(name)
        visible_names = [name for name in file_names if not name.startswith(".")]
        yield _DirectoryEntries(directory, visible_names, skipped)


def _find_skip_reason(directory: Path) -> str | None:
    if file_types.is_recycle_bin(directory.name):
        return "it holds deleted files or snapshots."
    if os.path.islink(directory):  # noqa: PTH114 (never raises)
        target = os.path.realpath(directory)
        return f"it is a link to {target}. To include that directory, give it as a source."
    return None


def _list_directory(
    directory: LocalDirectory, file_names: Sequence[str], cache: SinglePageCache
) -> Iterator[ManifestListing | Problem]:
    location = str(directory.path)
    if replace_invalid_characters(location) != location:
        cause = f"The name of {location} is not valid text. Rename the directory."
        yield Problem(source=location, canvas=None, cause=cause)
        return
    candidate_names = [name for name in file_names if get_suffix(name) in _DOCUMENT_SUFFIXES]
    documents = _find_documents(directory, candidate_names, cache) if candidate_names else {}
    if image_names := [name for name in file_names if name not in documents]:
        canvases = LazyCanvases(image_names, directory.build_canvas)
        manifest = Manifest(id=None, version=3, label=directory.path.name, canvases=canvases)
        yield ManifestListing("folder", location, manifest, file_names=image_names)
    for name, document in documents.items():
        yield from read_document_file(str(directory.path / name), name, document)


def _find_documents(
    directory: LocalDirectory, file_names: Sequence[str], cache: SinglePageCache
) -> dict[str, LocalImage]:
    """Describe those files that are PDF or multi-page TIFF files, by name."""
    cached_keys = cache.load_keys(directory.path)
    single_page_keys = set()
    documents = {}
    for name in file_names:
        # An unusable file becomes a canvas, for which the job reports the cause.
        with suppress(SourceError):
            image = directory.inspect_file(name)
            key = compute_file_key(image)
            is_pdf = get_suffix(name) == file_types.PDF_SUFFIX
            if is_pdf or (key not in cached_keys and has_several_pages(image)):
                documents[name] = image
            else:
                single_page_keys.add(key)
    if single_page_keys != cached_keys:
        cache.save_keys(directory.path, single_page_keys)
    return documents


def _report_other_files(directory: str, file_names: Sequence[str]) -> Iterator[Problem]:
    named_files = file_names[:_MAX_NAMED_FILES_PER_DIRECTORY]
    for name in named_files:
        path = str(Path(directory, name))
        cause = f"{path} is not read: its name is not that of a supported image or a PDF."
        if name is named_files[-1] and len(file_names) > len(named_files):
            cause += f" Nor are {len(file_names) - len(named_files):,} more files beside it."
        yield Problem(path, None, cause, "skipped")
