"""Crawls sources through their nested collections, and yields each manifest once."""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

from limner import limits
from limner.errors import SourceError, UsageError
from limner.http.address_guard import Origin
from limner.http.client import HttpClient
from limner.settings import Settings
from limner.sources.crawl_results import (
    CrawlResult,
    PendingSource,
    UnchangedManifest,
)
from limner.sources.source_loader import LoadResults, SourceLoader
from limner.sources.stored_documents import StoredDocuments
from limner.store import identifiers
from limner.store.catalogue import ManifestListing
from limner.store.unchanged_manifests import StoredManifest
from limner.text import replace_invalid_characters

_MAX_CONCURRENT_READS = 8
# Reading further ahead keeps requests going during a transaction, but costs memory for each result.
_MAX_BUFFERED_SMALL_READS = 64
_MAX_SMALL_CANVAS_COUNT = 1000
_LOOKUP_BATCH_SIZE = 200
_STALL_SECONDS = 0.1


def normalize_source(source: str, *, allow_paths: bool, must_exist: bool = True) -> str:
    """Validate `source` and return it in its stored form: a URL or an absolute path.

    `allow_paths` is for trusted input, such as the command line. `must_exist` applies to paths.
    """
    if not allow_paths or "://" in source:
        normalized = source.strip()
        try:
            Origin.from_url(normalized)
        except SourceError as error:
            # A URL with user info is not repeated, since it may contain a password.
            description = "a source" if "@" in source else repr(source[:200])
            raise UsageError(f"Cannot use {description}: {error}") from error
    else:
        path = Path(source).expanduser()
        if not source or (must_exist and not path.exists()):
            raise UsageError(
                f"There is no file or folder {source}. A URL must begin with https://."
            )
        normalized = str(path.resolve())
    byte_count = len(normalized.encode(errors="replace"))
    if byte_count > limits.MAX_URL_BYTES:
        raise UsageError(
            f"A source's address may have {limits.MAX_URL_BYTES} bytes at most, got {byte_count}."
        )
    valid_text = replace_invalid_characters(normalized)
    if valid_text != normalized:
        raise UsageError(f"The name {valid_text} is not valid text. Rename it.")
    return normalized


class _Frontier:
    """The sources that a crawl has yet to read. It accepts each location once.

    A source that a stream reports as unchanged waits until all others are read, because one of
    those may list it too, and require a request.
    """

    def __init__(self, on_duplicate: Callable[[PendingSource], None], *, shuffle: bool) -> None:
        self.heap: list[tuple[int, int, PendingSource]] = []
        """Each entry is (priority, insertion order, source)."""
        self._on_duplicate = on_duplicate
        self._shuffle = shuffle
        self._counter = count()
        # Digests take less memory than the locations themselves.
        self._enqueued_digests: set[int] = set()
        self._page_link_digests: set[int] = set()
        self._current_sources: dict[int, PendingSource] = {}
        self._defers_current_sources = not shuffle

    def enqueue_source(self, pending: PendingSource) -> None:
        """Add `pending`, or report it as a duplicate if its location was added before."""
        if pending.page:
            # Every page may link to the first and the last one.
            link_digest = identifiers.compute_digest(pending.location, *pending.ancestor_urls)
            if link_digest in self._page_link_digests:
                return
            self._page_link_digests.add(link_digest)
        digest = identifiers.compute_digest(pending.location)
        if digest not in self._enqueued_digests:
            self._enqueued_digests.add(digest)
            if pending.is_current and self._defers_current_sources:
                self._current_sources[digest] = pending
            else:
                self._push_source(digest, pending)
        elif pending.location not in pending.ancestor_urls:
            self._on_duplicate(pending)
            if not pending.is_current and digest in self._current_sources:
                deferred = self._current_sources.pop(digest)
                self._push_source(digest, replace(deferred, is_current=False))

    def release_current_sources(self) -> None:
        """Move the deferred sources to the heap, and defer no more."""
        self._defers_current_sources = False
        for digest, pending in self._current_sources.items():
            self._push_source(digest, pending)
        self._current_sources = {}

    def _push_source(self, digest: int, pending: PendingSource) -> None:
        heapq.heappush(self.heap, (digest if self._shuffle else 0, next(self._counter), pending))


class SourceCrawler:
    """Reads manifests, collections, URL lists, directories and images, breadth first.

    For a retry, `ancestor_urls_by_source` gives the collections through which each source was
    originally reached. `on_stall` is called when the next result has to wait for a slow request.
    """

    def __init__(
        self,
        client: HttpClient,
        settings: Settings,
        stored_documents: StoredDocuments | None = None,
        ancestor_urls_by_source: Mapping[str, Sequence[str]] | None = None,
        on_stall: Callable[[], None] = lambda: None,
        *,
        is_dry_run: bool = False,
    ) -> None:
        self.loader = SourceLoader(client, settings, stored_documents, is_dry_run=is_dry_run)
        self._stored_documents = stored_documents
        self._on_stall = on_stall
        self._ancestor_urls_by_source = ancestor_urls_by_source or {}
        self._duplicates: list[tuple[str, Sequence[str]]] = []

    def pop_duplicates(self) -> list[tuple[str, Sequence[str]]]:
        """Return and clear the locations that were reached again, each with its new ancestors."""
        duplicates = self._duplicates
        self._duplicates = []
        return duplicates

    def crawl_sources(
        self, sources: Sequence[str], *, shuffle: bool = False
    ) -> Iterator[CrawlResult]:
        """Yield what `sources` contain. `shuffle` uses a deterministic pseudo-random order."""
        frontier = _Frontier(self._record_duplicate, shuffle=shuffle)
        yielded_digests: set[int] = set()

        def handle_result(
            result: CrawlResult | PendingSource, parent: PendingSource
        ) -> CrawlResult | None:
            """Return `result` if it is to be yielded, after enqueueing and deduplication."""
            if isinstance(result, PendingSource):
                frontier.enqueue_source(result)
                return None
            if not isinstance(result, ManifestListing | UnchangedManifest):
                return result
            digest = identifiers.compute_digest(result.location)
            if digest in yielded_digests:
                self._duplicates.append((result.location, parent.ancestor_urls))
                return None
            yielded_digests.add(digest)
            return (
                result
                if isinstance(result, UnchangedManifest)
                else replace(result, ancestor_urls=parent.ancestor_urls)
            )

        for source in sources:
            ancestor_urls = self._ancestor_urls_by_source.get(source, [source])
            frontier.enqueue_source(PendingSource(source, tuple(ancestor_urls)))
        while frontier.heap:
            for pending, results in self._read_frontier(frontier.heap, shuffle=shuffle):
                for result in results:
                    output = handle_result(result, pending)
                    if output is not None:
                        yield output
            frontier.release_current_sources()

    def _record_duplicate(self, pending: PendingSource) -> None:
        self._duplicates.append((pending.location, pending.ancestor_urls))

    def _read_frontier(
        self, frontier: list[tuple[int, int, PendingSource]], *, shuffle: bool
    ) -> Iterator[tuple[PendingSource, LoadResults]]:
        """Read the sources of the growing heap `frontier` concurrently, and yield them in order.

        With `shuffle`, reading further ahead would change the order, and so the job's sample.
        """
        batch_size = _MAX_CONCURRENT_READS if shuffle else _LOOKUP_BATCH_SIZE
        waiting: deque[PendingSource] = deque()
        started: deque[tuple[PendingSource, Future[LoadResults]]] = deque()
        executor = ThreadPoolExecutor(_MAX_CONCURRENT_READS, thread_name_prefix="read")
        try:
            while frontier or waiting or started:
                if not waiting and not (shuffle and started):
                    source_count = min(batch_size, len(frontier))
                    waiting.extend(heapq.heappop(frontier)[2] for _ in range(source_count))
                while waiting:
                    stored = self._find_stored_manifest(waiting)
                    if len(started) >= _get_read_ahead_limit(stored):
                        break
                    pending = waiting.popleft()
                    future = executor.submit(self.loader.load_source, pending, stored)
                    started.append((pending, future))
                pending, future = started.popleft()
                try:
                    future.exception(_STALL_SECONDS)
                except TimeoutError:
                    self._on_stall()
                yield pending, future.result()
        finally:
            executor.shutdown(cancel_futures=True)

    def _find_stored_manifest(self, waiting: deque[PendingSource]) -> StoredManifest | None:
        """Look up the first of `waiting`, and prefetch the others."""
        if not self._stored_documents:
            return None
        locations = (pending.location for pending in waiting)
        return self._stored_documents.find_manifest(next(locations), locations)


def _get_read_ahead_limit(stored: StoredManifest | None) -> int:
    """Return how many reads may be buffered, given what is known about the next one's size."""
    if stored and 0 < stored.canvas_count <= _MAX_SMALL_CANVAS_COUNT:
        return _MAX_BUFFERED_SMALL_READS
    return _MAX_CONCURRENT_READS
