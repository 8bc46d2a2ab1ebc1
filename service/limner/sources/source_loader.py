"""Reads one URL or path, and converts it to a listing, its members or a failure."""

import codecs
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from limner import limits
from limner.errors import SourceError
from limner.http.address_guard import format_url_origin, is_url
from limner.http.client import Download, HttpClient
from limner.http.responses import HttpGoneError, TransientError, UnusableResponseError
from limner.http.robots import RobotsDisallowedError
from limner.iiif.activities import is_activity_stream
from limner.iiif.model import Collection, Manifest
from limner.iiif.reader import read_document
from limner.iiif.values import Json, NotJsonError, parse_json
from limner.iiif.viewer_links import extract_linked_urls, is_content_state, list_content_state_urls
from limner.settings import Settings
from limner.sources.activity_streams import read_stream_changes
from limner.sources.collection_expansion import (
    iter_stream_members,
    list_collection_entries,
    list_linked_sources,
    list_pending_members,
)
from limner.sources.crawl_results import (
    CrawlResult,
    GoneSource,
    InaccessibleSource,
    PendingSource,
    SkippedEntries,
    SkippedSource,
    StreamUpdate,
    UnchangedManifest,
)
from limner.sources.directories import is_image_or_document, read_local_file, walk_directory
from limner.sources.documents import is_paged_content, read_remote_document
from limner.sources.referenced_parts import ManifestAssembler
from limner.sources.single_page_cache import SinglePageCache
from limner.sources.source_downloads import download_source
from limner.sources.stored_documents import StoredDocuments
from limner.sources.stream_pages import StreamPager, enforce_page_limits
from limner.sources.url_lists import TABLE_SUFFIXES, read_urls
from limner.store.catalogue import ManifestKind, ManifestListing
from limner.store.jobs import Problem
from limner.store.unchanged_manifests import StoredManifest

_INACCESSIBLE_STATUS_CODES = (401, 403, 404)


LoadResults = Iterable[CrawlResult | PendingSource]


class SourceLoader:
    """Reads the sources of one crawl, from several threads.

    With `stored_documents`, it skips the URLs that need not be fetched, sends conditional requests
    and does not parse unchanged manifests. In a dry run, a manifest file causes no request.
    """

    def __init__(
        self,
        client: HttpClient,
        settings: Settings,
        stored_documents: StoredDocuments | None,
        *,
        is_dry_run: bool = False,
    ) -> None:
        self._client = client
        self._language = settings.language
        self._settings = settings
        self._stored_documents = stored_documents
        self._is_dry_run = is_dry_run
        self.incomplete_roots: dict[str, str] = {}
        """Maps each failed location that may have members to its incompletely read root source."""

    def parse_unchanged(self, unchanged: UnchangedManifest) -> CrawlResult:
        """Return the result that `unchanged` would have been if its document had been parsed."""
        assert self._stored_documents
        pending = PendingSource(unchanged.location, tuple(unchanged.ancestor_urls), is_leaf=True)
        download = unchanged.download
        if not download.content:
            stored = self._stored_documents.load_download(pending.location)
            if not stored:
                # A take-down has erased it since the request.
                return SkippedSource(pending.location, pending.ancestor_urls)
            download = replace(stored, url=download.url, is_restricted=download.is_restricted)
        try:
            result, *_ = self._expand_document(pending, download, parse_json(download.content))
        except SourceError as error:
            result, *_ = self._handle_failure(pending, error)
        if isinstance(result, ManifestListing):
            return replace(result, ancestor_urls=pending.ancestor_urls)
        assert not isinstance(result, PendingSource)
        return result

    def load_source(self, pending: PendingSource, stored: StoredManifest | None) -> LoadResults:
        """Read `pending`, of which the store has `stored`. A failure is returned as a result."""
        try:
            return self._read_source(pending, stored)
        except (SourceError, OSError) as error:
            # An address with a `manifest` parameter may also be a proxy, so it is requested first.
            is_document = pending.page or (stored and stored.digest is not None)
            if not is_document and (urls := extract_linked_urls(pending.location)):
                return list_linked_sources(pending, urls)
            if isinstance(error, HttpGoneError):
                return [GoneSource(pending.location)]
            if pending.embedded and pending.has_own_url and _is_unresolvable_id(error):
                return self.load_source(replace(pending, has_own_url=False), stored)
            return self._handle_failure(pending, error, stored)

    def _handle_failure(
        self,
        pending: PendingSource,
        error: SourceError | OSError,
        stored: StoredManifest | None = None,
    ) -> list[CrawlResult | PendingSource]:
        location = pending.location
        if not pending.is_leaf:
            self.incomplete_roots[location] = pending.incomplete_root
        reason = f"{error.strerror}. Check the file." if isinstance(error, OSError) else str(error)
        cause = f"Cannot read {location[:300]}: {reason}"
        if isinstance(error, RobotsDisallowedError):
            return [Problem(source=location, canvas=None, cause=cause, outcome="skipped")]
        problem = Problem(
            source=location,
            canvas=None,
            cause=cause,
            host=format_url_origin(location),
            ancestor_urls=pending.ancestor_urls,
        )
        status_code = error.status_code if isinstance(error, UnusableResponseError) else None
        if status_code is not None and status_code in _INACCESSIBLE_STATUS_CODES:
            inaccessible = InaccessibleSource(location, status_code, problem)
            return [inaccessible, *self._list_cached_members(pending, stored)]
        if pending.embedded and not pending.is_leaf:
            return [problem, *list_pending_members(pending, pending.embedded)]
        return [problem]

    def _list_cached_members(
        self, pending: PendingSource, stored: StoredManifest | None
    ) -> list[PendingSource]:
        """List the stored members of an inaccessible collection or stream.

        They may be inaccessible too, which only a request for each of them shows.
        """
        documents = self._stored_documents
        if documents and (state := documents.load_stream_state(pending.location)):
            ancestor_urls = pending.member_ancestor_urls
            return [PendingSource(url, ancestor_urls, flag) for url, flag in state.members.items()]
        if pending.is_leaf:
            return []
        download = self._get_cached_download(pending.location, stored)
        if not (download and download.content):
            return []
        return [
            replace(member, embedded=None, has_own_url=True, is_current=False)
            for member in list_pending_members(pending, replace(download, url=pending.location))
        ]

    def _get_cached_download(self, url: str, stored: StoredManifest | None) -> Download | None:
        documents = self._stored_documents
        return documents.get_cached_download(url, stored) if documents else None

    def _read_source(self, pending: PendingSource, stored: StoredManifest | None) -> LoadResults:
        location = pending.location
        if len(pending.ancestor_urls) > limits.MAX_COLLECTION_DEPTH:
            raise SourceError(
                f"it is nested more than {limits.MAX_COLLECTION_DEPTH} collections deep."
            )
        if len(location.encode(errors="replace")) > limits.MAX_URL_BYTES:
            raise SourceError(f"its address is longer than {limits.MAX_URL_BYTES} bytes.")
        if pending.page:
            enforce_page_limits(pending.page.page_count, pending.page.repeated_page_count)
        # Only a root source may be a path, so that no document can cause a local file to be read.
        is_root = location == pending.ancestor_urls[0]
        if is_root and not is_url(location):
            return self._read_path(pending)
        documents = self._stored_documents
        if documents and documents.should_skip(location, stored):
            return [SkippedSource(location, pending.ancestor_urls)]
        digest = documents.get_reusable_digest(stored) if documents else None
        if pending.embedded and not pending.has_own_url:
            content = pending.embedded.content
            return self._expand_document(pending, pending.embedded, parse_json(content))
        if (
            pending.is_current
            and stored
            and (results := self._read_stored(pending, stored, digest))
        ):
            return results
        # A fragment is never sent, so this request could only return the viewer.
        if "#" in location and (urls := extract_linked_urls(location[location.index("#") :])):
            return list_linked_sources(pending, urls)
        copies = documents.copies if documents else None
        if copies and stored and stored.kind == "document":
            cached = copies.load_validators(location)
        else:
            cached = self._get_cached_download(location, stored)
        download, document = download_source(self._client, pending, cached, digest)
        if document is not None:
            return self._expand_document(pending, download, document)
        if digest is None or is_paged_content(download.content):
            return read_remote_document(location, download, copies)
        assert stored and digest is not None
        return [
            UnchangedManifest(
                location, download, digest, stored.canvas_count, pending.ancestor_urls
            )
        ]

    def _read_stored(
        self, pending: PendingSource, stored: StoredManifest, reusable_digest: int | None
    ) -> LoadResults | None:
        """Read the stored copy of `pending` without a request. Return None if it is unusable."""
        assert self._stored_documents
        location = pending.location
        if not stored.is_available:
            return None
        if reusable_digest is not None:
            response = Download(b"", stored.etag, stored.last_modified, location, is_cached=True)
            return [
                UnchangedManifest(
                    location, response, reusable_digest, stored.canvas_count, pending.ancestor_urls
                )
            ]
        download = self._stored_documents.load_download(location)
        if not download:
            return None
        download = replace(download, url=location, is_restricted=bool(stored.is_restricted))
        return self._expand_document(pending, download, parse_json(download.content))

    def _read_path(self, pending: PendingSource) -> LoadResults:
        path = Path(pending.location)
        if path.is_dir():
            settings = self._settings
            cache_directory = None if self._is_dry_run else settings.data_dir / "single-page-files"
            own_directories = (settings.data_dir, Path(settings.cache_location).expanduser())
            return walk_directory(
                path, SinglePageCache(cache_directory), {item.resolve() for item in own_directories}
            )
        if is_image_or_document(path):
            return read_local_file(path)
        suffix = path.suffix.lower()
        content = _read_file(path)
        is_json = content.lstrip(codecs.BOM_UTF8 + b" \r\n").startswith(b"{")
        if suffix in TABLE_SUFFIXES and not is_json:
            urls, notices = read_urls(path)
            return [
                *(Problem(str(path), None, f"{path}: {text}", "notice") for text in notices),
                *(PendingSource(url, pending.ancestor_urls, is_leaf=True) for url in urls),
            ]
        download = Download(content, is_restricted=True)
        return self._expand_document(pending, download, parse_json(content))

    def _expand_document(
        self, pending: PendingSource, download: Download, document: Json
    ) -> LoadResults:
        """Return the listing of `document`, or what a collection, stream or link leads to."""
        location = pending.location
        if is_activity_stream(document):
            return self._read_stream(pending, download, document)
        if is_content_state(document) and (urls := list_content_state_urls(document)):
            return list_linked_sources(pending, urls)
        resource = read_document(document, self._language)
        if isinstance(resource, Collection):
            listing = _build_listing("collection", location, resource.description, download)
            return [listing, *list_collection_entries(pending, download, document)]
        documents = self._stored_documents
        download, complete_document, unread_parts = ManifestAssembler(
            None if self._is_dry_run and not download.url else self._client,
            download,
            document,
            lambda: documents.load_download(location) if documents else None,
        ).assemble_manifest()
        if complete_document is not document:
            resource = read_document(complete_document, self._language)
            assert isinstance(resource, Manifest)
        kind: ManifestKind = "url" if download.url else "file"
        listing = _build_listing(kind, location, resource, download)
        return [replace(listing, unread_parts=unread_parts) if unread_parts else listing]

    def _read_stream(
        self, pending: PendingSource, download: Download, document: Json
    ) -> LoadResults:
        location = pending.location
        documents = self._stored_documents
        state = documents.load_stream_state(location) if documents else None
        pager = StreamPager(self._client, download.url or location, document)
        pager.stream_ids.add(location)
        read_all = bool(documents and documents.reads_whole_streams)
        changes = read_stream_changes(pager, state, read_all=read_all)
        results: list[CrawlResult | PendingSource] = [
            StreamUpdate(location, pending.member_ancestor_urls, state, changes)
        ]
        if changes.error:
            results += self._handle_failure(pending, changes.error)
        if changes.skip_reasons:
            results.append(SkippedEntries(location, list(changes.skip_reasons.items())))
        return chain(results, iter_stream_members(pending, changes))


def _is_unresolvable_id(error: Exception) -> bool:
    """Return whether `error` shows that an ID is only a name, and not that access is refused."""
    if isinstance(error, UnusableResponseError) and not isinstance(error, TransientError):
        return error.status_code not in (401, 403)
    return isinstance(error, NotJsonError)


def _build_listing(
    kind: ManifestKind, location: str, manifest: Manifest, download: Download
) -> ManifestListing:
    return ManifestListing(
        kind,
        location,
        manifest,
        download.content,
        download.is_restricted,
        download.etag,
        download.last_modified,
    )


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(limits.MAX_MANIFEST_BYTES + 1)
    if len(content) > limits.MAX_MANIFEST_BYTES:
        raise SourceError(
            f"it is larger than the limit of {limits.MAX_MANIFEST_BYTES // 2**20} MB."
        )
    return content
