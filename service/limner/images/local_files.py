"""Opens local image files safely. Decoder processes import it, so it imports no SQLAlchemy."""

import os
from contextlib import suppress
from io import BufferedReader
from pathlib import Path

from limner.errors import SourceError
from limner.iiif.model import LocalImage
from limner.images.source_images import PageFile, compute_source_digest


def open_local_image(image: LocalImage) -> BufferedReader:
    """Open the file or page `image`. Raises `SourceError` if it is unreadable or a link."""
    # Stored paths are resolved, so a link was added later and may point outside the source.
    if os.path.realpath(image.path) != image.path:
        raise SourceError("it has been replaced by a link. Enrich its directory again.")
    try:
        return PageFile(image.path, image.page) if image.page else Path(image.path).open("rb")
    except OSError as error:
        raise SourceError(f"{error.strerror}. Check the file and its permissions.") from error


def build_local_image(path: str, file_stat: os.stat_result) -> LocalImage:
    """Describe the file at `path` by the attributes that reveal a later change."""
    return LocalImage(path, f"{file_stat.st_size}-{file_stat.st_mtime_ns}", file_stat.st_ctime_ns)


def open_unchanged_image(
    image: LocalImage, digest: int | None, *, is_verified: bool
) -> BufferedReader:
    """Open the file at `image.path`, or raise `SourceError` if it now contains another image.

    `digest` is that of the stored picture, and `is_verified` says that it was computed from the
    file that `image` describes. Without this check, a file that was renumbered since the last run
    would be served under its neighbour's ID.
    """
    file = open_local_image(image)
    current = build_local_image(image.path, os.fstat(file.fileno()))
    is_unmodified = current.stamp == image.stamp and image.ctime_ns in (None, current.ctime_ns)
    if is_unmodified and (is_verified or digest is None):
        return file
    with suppress(SourceError):
        if compute_source_digest(file) == digest:
            return file
    file.close()
    raise SourceError("the file has changed since it was enriched. Sync its source.")


def is_image_unchanged(image: LocalImage, digest: int | None, *, is_verified: bool) -> bool:
    """Return whether the file at `image.path` is still the image with this `digest`."""
    try:
        open_unchanged_image(image, digest, is_verified=is_verified).close()
    except (SourceError, OSError):
        return False
    return True
