"""Tells the crawler what the store has for each URL, so that it can skip requests and parsing."""

import threading
import time
from collections.abc import Iterable

from limner.http.client import Download
from limner.images.document_copies import DocumentCopies
from limner.store import catalogue
from limner.store.database import Database
from limner.store.jobs import JobRequest
from limner.store.read_checkpoints import ReadCheckpoints
from limner.store.streams import StreamState, load_stream_state
from limner.store.unchanged_manifests import StoredManifest, find_stored_manifests

# A manifest that is taken down during a slow crawl should not be requested.
_CACHE_TTL_SECONDS = 1.0


class StoredDocuments:
    """The stored manifests and collections, as a job with `request` and `checkpoints` uses them."""

    def __init__(
        self,
        database: Database,
        request: JobRequest,
        checkpoints: ReadCheckpoints,
        copies: DocumentCopies,
    ) -> None:
        self.copies = copies
        self._database = database
        self._request = request
        self._checkpoints = checkpoints
        self._cache: dict[str, StoredManifest | None] = {}
        self._expires_at = 0.0
        # Without the lock each crawler thread would open a connection, which costs more.
        self._read_lock = threading.Lock()

    def find_manifest(self, location: str, next_locations: Iterable[str]) -> StoredManifest | None:
        """Return what is stored at `location`. The same query prefetches `next_locations`."""
        if location not in self._cache or time.monotonic() > self._expires_at:
            locations = [location, *next_locations]
            with self._database.read() as connection:
                stored = find_stored_manifests(connection, locations)
            self._cache = {address: stored.get(address) for address in locations}
            self._expires_at = time.monotonic() + _CACHE_TTL_SECONDS
        return self._cache[location]

    def should_skip(self, location: str, stored: StoredManifest | None) -> bool:
        """Return whether `location` is already read or is a taken-down manifest.

        A taken-down collection is still read, so that its rule covers members added later.
        """
        if self._checkpoints.is_finished(location):
            return True
        return bool(stored and stored.is_taken_down and stored.kind != "collection")

    def get_reusable_digest(self, stored: StoredManifest | None) -> int | None:
        """Return the digest of the content that the job need not parse, if there is any."""
        is_reusable = stored and stored.kind == "url" and not self._request.is_partial
        return stored.digest if stored and is_reusable else None

    def get_cached_download(self, location: str, stored: StoredManifest | None) -> Download | None:
        """Return the copy for a sync's conditional request. A manifest's has no content."""
        if not (stored and self._request.sync):
            return None
        if self.get_reusable_digest(stored) is not None:
            return Download(b"", stored.etag, stored.last_modified)
        return self.load_download(location)

    @property
    def reads_whole_streams(self) -> bool:
        """Whether the job ignores the positions of streams, and requests all that they list."""
        return self._request.check_images

    def load_stream_state(self, location: str) -> StreamState | None:
        """Load the state of the stream at `location`. Thread-safe."""
        with self._read_lock, self._database.read() as connection:
            return load_stream_state(connection, location)

    def load_download(self, location: str) -> Download | None:
        """Load the stored document of `location`, with its validators. Thread-safe."""
        with self._read_lock, self._database.read() as connection:
            document = catalogue.get_cached_document(connection, location)
        return Download(*document) if document else None
