"""Imports small manifests in batches, with one transaction for all new or all unchanged ones.

Every other case, such as a change, a move or a take-down, is left to `ManifestImporter`.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, groupby

from limner.identity import manifests as identity
from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.pipeline.stages.canvas_tasks import create_canvas_tasks
from limner.pipeline.stages.describe_files import FileDescriber, has_image_files
from limner.pipeline.stages.import_manifest import (
    MAX_CANVASES_PER_TRANSACTION,
    AncestorUrls,
    compute_listing_checksum,
    queue_canvases,
    queue_stored_canvases,
)
from limner.sources.crawl_results import UnchangedManifest
from limner.store.catalogue import ManifestListing
from limner.store.catalogue_rows import find_sources_with_rows
from limner.store.jobs import Problem, save_problems
from limner.store.new_manifests import NewManifest, insert_manifests
from limner.store.read_checkpoints import ReadCheckpoints
from limner.store.unchanged_manifests import (
    UnchangedDocument,
    confirm_manifests,
    find_stored_manifests,
)

CrawledManifest = ManifestListing | UnchangedManifest

# Each manifest takes an advisory lock on PostgreSQL, which has room for 6,400 by default.
_MAX_MANIFESTS_PER_BATCH = 200
_MAX_BYTES_PER_BATCH = 2**23
_MAX_BATCH_SECONDS = 0.25


class BatchImporter:
    """Collects manifests, and imports them when the batch is full or due.

    `import_single` imports a manifest in any state. `list_extra_chains` returns the other ancestor
    chains of a location that was reached through the given one.
    """

    def __init__(
        self,
        context: JobContext,
        checkpoints: ReadCheckpoints,
        import_single: Callable[[CrawledManifest], None],
        list_extra_chains: Callable[[str, AncestorUrls], list[AncestorUrls]],
    ) -> None:
        self._context = context
        self._checkpoints = checkpoints
        self._import_single = import_single
        self._list_extra_chains = list_extra_chains
        self._batch: list[CrawledManifest] = []
        self._canvas_count = 0
        self._byte_count = 0
        self._due_at = -math.inf

    def add_manifest(self, manifest: CrawledManifest, canvas_count: int) -> None:
        """Add `manifest` to the batch. After a pause in the crawl, it is imported at once."""
        if self._canvas_count + canvas_count > MAX_CANVASES_PER_TRANSACTION:
            self.flush_batch()
        self._batch.append(manifest)
        self._canvas_count += canvas_count
        source = manifest.download if isinstance(manifest, UnchangedManifest) else manifest
        self._byte_count += len(source.content or b"")
        if (
            len(self._batch) >= _MAX_MANIFESTS_PER_BATCH
            or self._canvas_count >= MAX_CANVASES_PER_TRANSACTION
            or self._byte_count >= _MAX_BYTES_PER_BATCH
            or time.monotonic() >= self._due_at
        ):
            self.flush_batch()

    def flush_batch(self) -> None:
        """Import the collected manifests. New ones get their IDs in the order of the crawl."""
        batch = self._batch
        if not batch:
            return
        self._batch = []
        self._canvas_count = self._byte_count = 0
        unchanged = [manifest for manifest in batch if isinstance(manifest, UnchangedManifest)]
        confirmed_locations = self._confirm_unchanged(unchanged) if unchanged else ()
        remaining = [manifest for manifest in batch if manifest.location not in confirmed_locations]
        new_listings = self._find_new_listings(remaining)
        for is_new, group in groupby(remaining, lambda manifest: manifest.location in new_listings):
            if is_new:
                self._import_new([new_listings[manifest.location] for manifest in group])
            else:
                for manifest in group:
                    self._import_single(manifest)
        self._due_at = time.monotonic() + _MAX_BATCH_SECONDS

    def _build_origins(self, manifest: CrawledManifest) -> dict[str, str]:
        """Return the root source of each source and collection that leads to `manifest`."""
        own_chain = manifest.ancestor_urls or [manifest.location]
        chains = [*self._list_extra_chains(manifest.location, manifest.ancestor_urls), own_chain]
        return {source: ancestors[0] for ancestors in chains for source in ancestors}

    def _confirm_unchanged(self, manifests: Sequence[UnchangedManifest]) -> set[str]:
        """Add to the job the manifests that need no parsing, and return their locations."""
        context = self._context
        responses = {
            manifest.location: UnchangedDocument(
                manifest.digest,
                manifest.download.etag,
                manifest.download.last_modified,
                manifest.download.is_restricted,
                self._build_origins(manifest),
            )
            for manifest in manifests
        }
        with open_reader_transaction(context) as connection:
            ids_by_location = confirm_manifests(
                connection, responses, context.job.id, context.app.settings.language
            )
            is_resumed = any(map(self._checkpoints.get_position, ids_by_location))
            canvas_ids = sorted(chain.from_iterable(ids_by_location.values()))
            if not is_resumed and len(canvas_ids) <= MAX_CANVASES_PER_TRANSACTION:
                self._checkpoints.mark_finished(connection, ids_by_location)
                create_canvas_tasks(context, connection, canvas_ids)
                return set(ids_by_location)
        for location, canvas_ids in ids_by_location.items():
            queue_stored_canvases(context, self._checkpoints, location, canvas_ids)
        return set(ids_by_location)

    def _find_new_listings(self, batch: Sequence[CrawledManifest]) -> dict[str, ManifestListing]:
        """Return by location the listings that are not stored, with their files inspected once."""
        listings = [manifest for manifest in batch if isinstance(manifest, ManifestListing)]
        if not listings:
            return {}
        with self._context.app.database.read() as connection:
            stored = find_stored_manifests(connection, [listing.location for listing in listings])
        return {
            listing.location: replace(
                listing, manifest=replace(listing.manifest, canvases=[*listing.manifest.canvases])
            )
            for listing in listings
            if listing.location not in stored
        }

    def _import_new(self, listings: Sequence[ManifestListing]) -> None:
        """Import manifests at new locations. One that may be a move or copy is imported alone."""
        samples = list(map(identity.sample_listing, listings))
        with self._context.app.database.read() as connection:
            flags = identity.flag_possibly_related(connection, listings, samples)
        flags = [flag and sample.size > 0 for flag, sample in zip(flags, samples, strict=True)]
        for is_related, pairs in groupby(zip(flags, listings, strict=True), lambda pair: pair[0]):
            group = [listing for _, listing in pairs]
            if is_related or not self._try_insert(group):
                for listing in group:
                    self._import_single(listing)

    def _has_catalogue(self, listings: Sequence[ManifestListing]) -> bool:
        sources = {source for listing in listings for source in self._build_origins(listing)}
        with self._context.app.database.read() as connection:
            return bool(find_sources_with_rows(connection, sources))

    def _try_insert(self, listings: Sequence[ManifestListing]) -> bool:
        """Insert `listings` with their canvases and tasks. Return whether that was possible."""
        context = self._context
        notices: list[Problem] = []
        if any(map(has_image_files, listings)):
            # The single import would read the files again.
            if self._has_catalogue(listings):
                return False
            listings, notices = FileDescriber(context).describe_new_listings(listings)
        entries = [
            NewManifest(
                listing, self._build_origins(listing), compute_listing_checksum(context, listing)
            )
            for listing in listings
        ]
        with open_reader_transaction(context) as connection:
            canvas_ids = insert_manifests(connection, entries, context.job.id)
            if canvas_ids is None:
                return False
            # A resumed job must read a collection again, to find its members.
            locations = [listing.location for listing in listings if listing.kind != "collection"]
            self._checkpoints.mark_finished(connection, locations)
            save_problems(connection, context.job.id, notices)
            next_ids = iter(canvas_ids)
            canvases = [
                (next(next_ids), listing.location, canvas)
                for listing in listings
                for canvas in listing.manifest.canvases
            ]
            queue_canvases(context, connection, canvases, are_new=True)
        return True
