"""Keeps a copy of each PDF or multi-page TIFF from a server, from which its pages are read."""

import json
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from limner.errors import SourceError
from limner.files import write_atomically
from limner.http.client import Download
from limner.store import identifiers
from limner.store.tables import canvases, manifests, pictures

_VALIDATORS_SUFFIX = ".json"
# A job stores a document's manifest some time after it has written the copy.
_MIN_ORPHAN_AGE_SECONDS = 24 * 3600


class DocumentCopies:
    """The copies in `directory`, which is None if the cache is not on a file system."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory

    def load_validators(self, url: str) -> Download | None:
        """Return a download without content for a conditional request, if `url` has a copy."""
        with suppress(SourceError, OSError, ValueError):
            path = self._get_path(url)
            if path.exists():
                return Download(b"", *json.loads(path.with_suffix(_VALIDATORS_SUFFIX).read_bytes()))
        return None

    def save_copy(self, url: str, download: Download) -> Path:
        """Write `download`, unless the copy is equal. Return the copy's path."""
        path = self._get_path(url)
        if not download.is_cached:
            if not (path.exists() and path.read_bytes() == download.content):
                write_atomically(path, download.content)
            validators = json.dumps([download.etag, download.last_modified])
            write_atomically(path.with_suffix(_VALIDATORS_SUFFIX), validators.encode())
        return path

    def delete_unused_copies(self, connection: Connection) -> None:
        """Delete the copies of withdrawn and taken-down documents, and those of no document."""
        if not (self._directory and self._directory.is_dir()):
            return
        query = (
            select(pictures.c.image["path"].as_string(), manifests.c.gone | manifests.c.forgotten)
            .select_from(pictures.join(canvases).join(manifests))
            .where(manifests.c.kind == "document", canvases.c.position == 0, ~pictures.c.gone)
            .where(pictures.c.parent_id.is_(None))
        )
        is_unused_by_name = {
            Path(path).name: is_unused for path, is_unused in connection.execute(query) if path
        }
        for path in list(self._directory.iterdir()):
            with suppress(FileNotFoundError):
                is_old = time.time() - path.stat().st_mtime > _MIN_ORPHAN_AGE_SECONDS
                if is_unused_by_name.get(path.stem, is_old):
                    path.unlink()

    def _get_path(self, url: str) -> Path:
        if not self._directory:
            raise SourceError(
                "it is a multi-page document, which needs a cache directory and not a bucket. "
                "Save it in a directory that the workers share, and enrich that."
            )
        return self._directory.resolve() / identifiers.compute_uid(url)
