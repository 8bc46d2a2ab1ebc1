"""The read stage: stores the manifests of a job's sources, and creates tasks for canvases."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from limner.http.address_guard import is_url
from limner.identity.acquisition import (
    acquire_identities_from_disk,
    acquire_identities_from_sources,
)
from limner.identity.manifests import restore_remounted_directories
from limner.iiif.model import Manifest
from limner.iiif.reader import read_document
from limner.iiif.values import parse_json
from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.pipeline.stages import follow_streams, score_stored_vectors, source_problems
from limner.pipeline.stages.canvas_tasks import create_canvas_tasks
from limner.pipeline.stages.import_batch import BatchImporter
from limner.pipeline.stages.import_manifest import (
    MAX_CANVASES_PER_TRANSACTION,
    AncestorUrls,
    ManifestImporter,
    find_related_manifests,
)
from limner.pipeline.stages.misread_images import reset_misread_images
from limner.pipeline.stages.refresh_catalogues import refresh_catalogues, report_unmatched_rows
from limner.pipeline.stages.sample import select_canvases
from limner.sources.crawl_results import (
    CrawlResult,
    SkippedEntries,
    StreamUpdate,
    UnchangedManifest,
    UnreadSource,
)
from limner.sources.crawler import SourceCrawler
from limner.sources.stored_documents import StoredDocuments
from limner.store import change_log, jobs, sources
from limner.store.catalogue import ManifestListing
from limner.store.database import iter_chunks
from limner.store.jobs import JobRequest, Problem
from limner.store.read_checkpoints import ReadCheckpoints
from limner.store.rule_changes import add_source_rules
from limner.store.source_registry import register_request

# Checkpoint keys for work that has no manifest location. They are stored.
_STORED_CHECKPOINT = "stored"
_FAILURES_CHECKPOINT = "failures"
_SKIPPED_CHECKPOINT = "skipped"


def read_sources(context: JobContext) -> None:
    """Read the job's sources, resuming from its checkpoints so that nothing is counted twice."""
    request = context.job.request
    database = context.app.database
    cache = context.app.cache
    with open_reader_transaction(context, concurrent=not request.public) as connection:
        checkpoints = ReadCheckpoints(connection, context.job.id)
        request = register_request(connection, request)
        if request.public and not request.retry_of:
            add_source_rules(connection, "publish", request.sources, request.author)
    if not (request.stored or request.retry_of or request.files is not None):
        refresh_catalogues(context, checkpoints, request.sources)
    reset_misread_images(context, () if request.is_partial else request.sources)
    acquire_identities_from_disk(database, cache)
    ancestor_chains: dict[str, AncestorUrls] = {}
    if request.retry_of:
        ancestor_chains = _requeue_failures(context, request, checkpoints)
        request = replace(request, sources=list(ancestor_chains))
    elif request.stored:
        _process_stored_canvases(context, checkpoints)
        request = replace(request, sources=())
    _SourceReader(context, request, checkpoints, ancestor_chains).read_manifests()
    acquire_identities_from_sources(database, cache, context.client, context.job.id)
    with open_reader_transaction(context) as connection:
        if not request.is_partial:
            report_unmatched_rows(context, connection, request.sources)
        jobs.finish_reading(connection, context.job.id)


class _SourceReader:
    """Crawls the sources of a request and stores each result.

    An ancestor chain lists the sources and collections through which a manifest was reached.
    """

    def __init__(
        self,
        context: JobContext,
        request: JobRequest,
        checkpoints: ReadCheckpoints,
        ancestor_chains: Mapping[str, AncestorUrls],
    ) -> None:
        self._context = context
        self._request = request
        self._checkpoints = checkpoints
        self._database = context.app.database
        self._language = context.app.settings.language
        self._batch_importer = BatchImporter(
            context, checkpoints, self._import_single, self._list_extra_chains
        )
        self._crawler = SourceCrawler(
            context.client,
            context.app.settings,
            StoredDocuments(self._database, request, checkpoints, context.app.cache.documents),
            ancestor_chains,
            on_stall=self._flush_batch,
        )
        self._extra_chains: dict[str, list[AncestorUrls]] = defaultdict(list)
        self._deferred_listings: list[ManifestListing] = []
        self._stream_updates: list[StreamUpdate] = []
        self._unread_sources: dict[str, AncestorUrls] = {}

    def read_manifests(self) -> None:
        """Import every manifest. A sync, or a stream, also withdraws those no longer listed."""
        self._restore_remounted_directories()
        for result, positions in select_canvases(self._request, self._crawler):
            self._save_duplicates()
            self._add_result(result, positions)
        self._flush_batch()
        if self._withdraws_manifests:
            self._withdraw_unlisted_manifests()
        for listing in self._deferred_listings:
            content = zlib.decompress(listing.content or b"")
            manifest = read_document(parse_json(content), self._language)
            assert isinstance(manifest, Manifest)
            self._import_listing(replace(listing, manifest=manifest, content=content), None)
        if not self._request.is_partial:
            for update in self._stream_updates:
                with open_reader_transaction(self._context) as connection:
                    follow_streams.save_stream_state(connection, update, self._unread_sources)

    @property
    def _withdraws_manifests(self) -> bool:
        request = self._request
        return request.sync or bool(
            self._stream_updates and not (request.is_partial or request.retry_of)
        )

    def _withdraw_unlisted_manifests(self) -> None:
        job = self._context.job
        with open_reader_transaction(self._context, concurrent=False) as connection:
            stream_locations = {update.location for update in self._stream_updates}
            for source in self._request.sources:
                if not (self._request.sync or source in stream_locations):
                    continue
                locations = sources.withdraw_unlisted_manifests(connection, source, job.id)
                source_problems.report_withdrawn(connection, job, locations)

    def _add_result(self, result: CrawlResult, positions: set[int] | None) -> None:
        """Add a whole manifest to the batch, or else store the batch and then `result`."""
        if isinstance(result, StreamUpdate):
            self._stream_updates.append(result)
            follow_streams.apply_moves(self._context, result)
            follow_streams.report_empty_stream(self._context, result)
            return
        if isinstance(result, SkippedEntries):
            self._save_skipped_entries(result)
            return
        if self._checkpoints.is_finished(source_problems.get_location(result)):
            # An earlier attempt may have failed on it, or have read it before its latest activity.
            self._record_unread(result)
            return
        if isinstance(result, UnchangedManifest):
            self._batch_importer.add_manifest(result, result.canvas_count)
            return
        if isinstance(result, ManifestListing) and result.kind == "collection":
            self._batch_importer.add_manifest(result, 0)
            return
        # Counting the canvases of a manifest file would parse them, even if it is unchanged.
        # A document may inherit the rules on its file, which a batch does not apply.
        if (
            isinstance(result, ManifestListing)
            and positions is None
            and result.kind not in ("file", "document")
        ):
            canvas_count = len(result.manifest.canvases)
            if 0 < canvas_count <= MAX_CANVASES_PER_TRANSACTION and not result.unread_parts:
                self._batch_importer.add_manifest(result, canvas_count)
                return
        self._flush_batch()
        self._import_single(result, positions)

    def _flush_batch(self) -> None:
        self._save_duplicates()
        self._batch_importer.flush_batch()

    def _import_single(self, result: CrawlResult, positions: set[int] | None = None) -> None:
        if isinstance(result, UnchangedManifest):
            self._import_single(self._crawler.loader.parse_unchanged(result))
        elif isinstance(result, ManifestListing):
            if any(part.outcome == "failed" for part in result.unread_parts):
                self._record_unread(result)
            self._import_listing(result, positions, may_defer=self._request.sync)
        else:
            assert not isinstance(result, StreamUpdate | SkippedEntries)
            self._record_unread(result)
            self._save_unread_source(result)

    def _record_unread(self, result: CrawlResult) -> None:
        if self._stream_updates:
            location = source_problems.get_location(result)
            self._unread_sources[location] = source_problems.get_ancestor_urls(result)

    def _save_skipped_entries(self, entries: SkippedEntries) -> None:
        checkpoint = f"{_SKIPPED_CHECKPOINT} {entries.location}"
        if not self._checkpoints.is_finished(checkpoint):
            with open_reader_transaction(self._context) as connection:
                self._checkpoints.save_position(connection, checkpoint)
                source_problems.report_skipped_entries(connection, self._context.job, entries)

    def _restore_remounted_directories(self) -> None:
        for location, copy_location in restore_remounted_directories(
            self._database, self._request.sources
        ):
            cause = (
                f"{location} is back, and has its ids again. "
                f"{copy_location} is a copy of it, and gets new ids when it is next read."
            )
            with open_reader_transaction(self._context) as connection:
                jobs.save_problems(
                    connection, self._context.job.id, [Problem(location, None, cause, "notice")]
                )

    def _save_duplicates(self) -> None:
        """Record additional ancestor chains for stored manifests, and keep them for later ones."""
        for duplicates in iter_chunks(self._crawler.pop_duplicates()):
            with open_reader_transaction(self._context, concurrent=False) as connection:
                for location, ancestor_urls in duplicates:
                    sources.record_repeated_location(
                        connection, location, ancestor_urls, self._context.job.id
                    )
                    self._extra_chains[location].append(ancestor_urls)

    def _list_extra_chains(self, location: str, ancestor_urls: AncestorUrls) -> list[AncestorUrls]:
        """List the additional ancestor chains of `location` and of its ancestor collections."""
        if not self._extra_chains:
            return []
        pending = [location, *ancestor_urls]
        visited: set[str] = set()
        ancestor_chains = []
        while pending:
            address = pending.pop()
            if address not in visited and (address == location or is_url(address)):
                visited.add(address)
                for chain in self._extra_chains.get(address, ()):
                    ancestor_chains.append(chain)
                    pending += chain
        return ancestor_chains

    def _import_listing(
        self, listing: ManifestListing, positions: set[int] | None, *, may_defer: bool = False
    ) -> None:
        related = find_related_manifests(self._context, listing)
        if may_defer and listing.kind == "url" and related and not related[0].has_vanished:
            # A move can be told from a copy only after unlisted manifests are withdrawn.
            # Until then the document is kept compressed, to save memory.
            empty = replace(listing.manifest, canvases=())
            content = zlib.compress(listing.content or b"")
            self._deferred_listings.append(replace(listing, manifest=empty, content=content))
            return
        extra_chains = self._list_extra_chains(listing.location, listing.ancestor_urls)
        ManifestImporter(self._context, self._checkpoints, listing, positions).import_manifest(
            related, extra_chains
        )

    def _save_unread_source(self, result: UnreadSource) -> None:
        location = source_problems.get_location(result)
        # A sync updates the origins of many manifests, and could deadlock with a concurrent batch.
        is_concurrent = isinstance(result, Problem) and not self._withdraws_manifests
        with open_reader_transaction(self._context, concurrent=is_concurrent) as connection:
            self._checkpoints.save_position(connection, location)
            source_problems.save_unread_source(
                connection,
                self._context.job,
                result,
                self._crawler.loader.incomplete_roots,
                withdraws_manifests=self._withdraws_manifests,
            )
            for ancestor_urls in self._list_extra_chains(
                location, getattr(result, "ancestor_urls", ())
            ):
                sources.record_repeated_location(
                    connection, location, ancestor_urls, self._context.job.id
                )


def _process_stored_canvases(context: JobContext, checkpoints: ReadCheckpoints) -> None:
    """Score stored vectors directly, which is much faster than tasks. Queue all other work."""
    last_id = checkpoints.get_position(_STORED_CHECKPOINT)
    while True:
        with context.app.database.read() as connection:
            canvas_ids = score_stored_vectors.list_next_canvas_ids(
                connection, context.job.request, last_id
            )
            if not canvas_ids:
                return
            result = score_stored_vectors.score_vectors(context, connection, canvas_ids)
        last_id = canvas_ids[-1]
        done_count = len(result.changed_canvas_ids)
        unchanged_count = len(canvas_ids) - len(result.remaining_canvas_ids) - done_count
        with open_reader_transaction(context) as connection:
            change_log.lock_canvases(connection, canvas_ids)
            result.save(connection)
            checkpoints.save_position(connection, _STORED_CHECKPOINT, last_id)
            for chunk in iter_chunks(result.remaining_canvas_ids):
                create_canvas_tasks(context, connection, chunk)
            jobs.increment_counts(
                connection, context.job.id, done=done_count, unchanged=unchanged_count
            )


def _requeue_failures(
    context: JobContext, request: JobRequest, checkpoints: ReadCheckpoints
) -> dict[str, AncestorUrls]:
    """Create tasks for a retried job's failed canvases. Return its failed sources' ancestors."""
    assert request.retry_of
    with context.app.database.read() as connection:
        problems = jobs.read_problems(connection, request.retry_of)
        failures = [problem for _, problem in problems if problem.outcome == "failed"]
    canvas_ids = [problem.canvas_id for problem in failures if problem.canvas_id]
    position = checkpoints.get_position(_FAILURES_CHECKPOINT)
    for chunk in iter_chunks(canvas_ids[position:]):
        position += len(chunk)
        with open_reader_transaction(context) as connection:
            checkpoints.save_position(connection, _FAILURES_CHECKPOINT, position)
            create_canvas_tasks(context, connection, chunk)
    # A collection may have named any path. Only paths under the operator's sources may be opened.
    local_roots = [Path(source) for source in request.sources if not is_url(source)]
    job_sources = set(request.sources)
    ancestor_chains: dict[str, AncestorUrls] = {}
    for problem in failures:
        source = problem.source
        if not source or problem.canvas_id:
            continue
        if problem.ancestor_urls and problem.ancestor_urls[0] not in job_sources:
            continue  # Its source has been removed.
        if is_url(source) or any(
            Path(source).resolve().is_relative_to(root) for root in local_roots
        ):
            ancestor_chains[source] = problem.ancestor_urls or [source]
    return ancestor_chains
