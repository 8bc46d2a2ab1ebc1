"""Stores one manifest: its previous location, its description and its canvases."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from limner.identity import manifests as identity
from limner.identity.former_images import FormerImageRules, find_former_image_rules
from limner.identity.manifests import RelatedManifest
from limner.iiif.model import Canvas
from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.pipeline.stages.canvas_tasks import create_canvas_tasks, create_new_canvas_tasks
from limner.pipeline.stages.describe_files import CanvasChanges, FileDescriber, has_image_files
from limner.pipeline.stages.join_metadata import MetadataJoiner
from limner.pipeline.stages.source_problems import report_taken_down
from limner.store import catalogue, identifiers, jobs, manifest_checksums, new_canvases, sources
from limner.store.canvas_digests import replace_digests
from limner.store.catalogue import ManifestListing
from limner.store.database import iter_chunks
from limner.store.image_addresses import compute_image_key
from limner.store.jobs import Problem
from limner.store.read_checkpoints import FINISHED_POSITION, ReadCheckpoints

AncestorUrls = Sequence[str]
MAX_CANVASES_PER_TRANSACTION = 2000


def find_related_manifests(context: JobContext, listing: ManifestListing) -> list[RelatedManifest]:
    """Return the stored manifests that a listing at a new location may be a move or copy of."""
    database = context.app.database
    with database.read() as connection:
        is_stored = catalogue.find_manifest_row(connection, listing.location) is not None
    if is_stored or not listing.manifest.canvases:
        return []
    sample = identity.sample_listing(listing)
    with database.read() as connection:
        return identity.find_related_manifests(connection, listing, sample)


def queue_stored_canvases(
    context: JobContext, checkpoints: ReadCheckpoints, location: str, canvas_ids: Sequence[int]
) -> None:
    """Add all canvases of the unchanged manifest at `location` to the job, from its checkpoint."""
    position = checkpoints.get_position(location)
    for chunk in iter_chunks(canvas_ids[position:], MAX_CANVASES_PER_TRANSACTION):
        position += len(chunk)
        checkpoint = FINISHED_POSITION if position == len(canvas_ids) else position
        with open_reader_transaction(context) as connection:
            checkpoints.save_position(connection, location, checkpoint)
            create_canvas_tasks(context, connection, chunk)


def compute_listing_checksum(context: JobContext, listing: ManifestListing) -> int | None:
    """Compute the checksum of `listing`, or return None if every job must parse it."""
    canvases = listing.manifest.canvases
    # Every job reports skipped canvases, so a manifest that has any must be parsed again.
    if (
        not listing.content
        or listing.kind == "collection"
        or listing.unread_parts
        or any(canvas.skip_reason for canvas in canvases)
    ):
        return None
    language = context.app.settings.language
    return manifest_checksums.compute_checksum(listing.content, language, canvases)


def queue_canvases(
    context: JobContext,
    connection: Connection,
    canvases: Sequence[tuple[int, str, Canvas]],
    *,
    are_new: bool,
) -> None:
    """Report the canvases that have a skip reason, and create tasks for the others.

    Each item is a canvas's ID, its manifest's location and the canvas. `are_new` means that this
    transaction has inserted them all.
    """
    skipped = [
        Problem(location, canvas.id or canvas.label, canvas.skip_reason, "skipped")
        for _, location, canvas in canvases
        if canvas.skip_reason
    ]
    jobs.save_problems(connection, context.job.id, skipped + _list_media_notices(canvases))
    canvas_by_id = {
        canvas_id: canvas for canvas_id, _, canvas in canvases if not canvas.skip_reason
    }
    if are_new:
        create_new_canvas_tasks(context, connection, canvas_by_id, len(skipped))
    else:
        create_canvas_tasks(context, connection, list(canvas_by_id), len(skipped))


def _list_media_notices(canvases: Sequence[tuple[int, str, Canvas]]) -> list[Problem]:
    counts = Counter(
        (location, medium) for _, location, canvas in canvases for medium in canvas.other_media
    )
    return [
        Problem(
            location,
            None,
            f"Canvases in {location} that also hold {medium}, which is not read: {count:,}.",
            "notice",
        )
        for (location, medium), count in counts.items()
    ]


@dataclass
class ManifestImporter:
    """Stores one listing and creates the tasks for its canvases, with checkpoints."""

    context: JobContext
    checkpoints: ReadCheckpoints
    listing: ManifestListing
    sampled_positions: set[int] | None
    """The positions of the canvases to enrich, or None for all. All canvases are stored."""

    def import_manifest(
        self, related: Sequence[RelatedManifest], extra_chains: Sequence[AncestorUrls]
    ) -> None:
        """Store the manifest, then its canvases.

        Every rule is applied in the transaction that first makes the manifest visible.
        `extra_chains` are the other ancestor chains through which the crawler reached it.
        """
        job = self.context.job
        with open_reader_transaction(self.context, concurrent=not related) as connection:
            former_rules = find_former_image_rules(connection, self.listing)
            if related or extra_chains:
                self._register_relations(connection, related, extra_chains)
            joiner = MetadataJoiner(connection, self.listing)
            manifest_key = catalogue.save_manifest(connection, joiner.listing, job.id)
            if not manifest_key:
                report_taken_down(connection, job, self.listing.location)
                return
            if self.listing.kind == "collection":
                return
            manifest_id, _ = manifest_key
            former_rules.restrict_manifest(connection, manifest_id)
            unchanged_ids: Sequence[int] = []
            # The checksum covers neither a sample, joined metadata nor unread parts.
            is_whole = self.sampled_positions is None and not self.listing.unread_parts
            if is_whole and not joiner.has_rows:
                unchanged_ids = manifest_checksums.find_unchanged_canvas_ids(
                    connection, [manifest_id], self.context.app.settings.language
                ).get(manifest_id, ())
            if not unchanged_ids:
                if self.listing.content:
                    identity.invalidate_renumbered_images(
                        connection, manifest_id, self.listing.manifest
                    )
                catalogue.withdraw_unlisted_canvases(connection, manifest_key, self.listing)
        if unchanged_ids:
            queue_stored_canvases(
                self.context, self.checkpoints, self.listing.location, unchanged_ids
            )
        else:
            self._import_canvases(joiner, manifest_key, former_rules)
            self._finish_import(joiner.listing, manifest_id)

    def _register_relations(
        self,
        connection: Connection,
        related: Sequence[RelatedManifest],
        extra_chains: Sequence[AncestorUrls],
    ) -> None:
        """Relocate a moved manifest, record extra ancestors, and inherit a copy's restrictions."""
        location = self.listing.location
        job_id = self.context.job.id
        if related and related[0].has_vanished:
            old_location = related[0].location
            if sources.relocate_manifest(connection, old_location, location):
                cause = (
                    f"{location} was at {old_location}. It keeps its ids, reviews and restrictions."
                )
                jobs.save_problems(connection, job_id, [Problem(location, None, cause, "notice")])
        manifest_id = catalogue.register_manifest(connection, self.listing, job_id, extra_chains).id
        for other in related:
            if other.is_copy and other.id != manifest_id:
                identity.inherit_restrictions(connection, other.id, manifest_id)

    def _import_canvases(
        self, joiner: MetadataJoiner, manifest_key: tuple[int, str], former_rules: FormerImageRules
    ) -> None:
        """Store all canvases, and queue the sampled ones that follow the checkpoint."""
        listing = joiner.listing
        _, manifest_uid = manifest_key
        start_position = self.checkpoints.get_position(listing.location)
        paintings = _PaintingIndex(listing, manifest_uid)
        describer = FileDescriber(self.context, joiner.manifest_row.values.keys())
        unread_keys = {part.canvas_key for part in listing.unread_parts}
        for chunk in iter_chunks(
            enumerate(listing.manifest.canvases), MAX_CANVASES_PER_TRANSACTION
        ):
            with ExitStack() as transaction:
                connection = transaction.enter_context(open_reader_transaction(self.context))
                joined = joiner.join_canvases(connection, chunk)
                changes = CanvasChanges(changed_canvases=joined.numbered_canvases)
                if has_image_files(listing):
                    changes = describer.compare_canvases(
                        connection, manifest_uid, joined, self._is_sampled
                    )
                if changes.unread_canvases:
                    # Opening files may take seconds, which must not block the other writers.
                    transaction.close()
                    describer.read_files(changes, listing.location)
                    connection = transaction.enter_context(open_reader_transaction(self.context))
                ids_by_position, are_new = self._save_changes(
                    connection, manifest_key, changes, paintings
                )
                canvas_ids = [ids_by_position[position] for position, _ in chunk]
                former_rules.restrict_pages(connection, canvas_ids)
                selected_canvases = [
                    (canvas_id, listing.location, canvas)
                    for canvas_id, (position, canvas) in zip(canvas_ids, chunk, strict=True)
                    if position >= start_position
                    and self._is_sampled(position)
                    and canvas.key not in unread_keys
                ]
                last_position, _ = chunk[-1]
                checkpoint = max(start_position, last_position + 1)
                self.checkpoints.save_position(connection, listing.location, checkpoint)
                are_new = are_new and former_rules == FormerImageRules()
                queue_canvases(self.context, connection, selected_canvases, are_new=are_new)

    def _save_changes(
        self,
        connection: Connection,
        manifest_key: tuple[int, str],
        changes: CanvasChanges,
        paintings: "_PaintingIndex",
    ) -> tuple[dict[int, int], bool]:
        """Store a chunk. Return its canvas IDs by position, and whether all of them are new."""
        new_ids = None
        ids_by_position = dict(changes.stored_ids)
        if changed := changes.changed_canvases:
            new_ids = new_canvases.insert_if_new(connection, manifest_key, changed)
            canvas_ids = new_ids or catalogue.save_canvases(
                connection, manifest_key, changed, paintings.contains
            )
            ids_by_position.update(
                zip((position for position, _ in changed), canvas_ids, strict=True)
            )
        replace_digests(connection, changes.new_digests)
        jobs.save_problems(connection, self.context.job.id, changes.notices)
        return ids_by_position, bool(new_ids) and not changes.stored_ids

    def _is_sampled(self, position: int) -> bool:
        return self.sampled_positions is None or position in self.sampled_positions

    def _finish_import(self, listing: ManifestListing, manifest_id: int) -> None:
        """Save the manifest's checksum, and mark the manifest as completely read."""
        checksum = compute_listing_checksum(self.context, listing)
        with open_reader_transaction(self.context) as connection:
            if checksum is not None:
                manifest_checksums.save_checksum(connection, manifest_id, checksum)
            self.checkpoints.save_position(connection, listing.location)
            self._report_unread_parts(connection)
            if not (listing.manifest.canvases or listing.unread_parts):
                problem = Problem(
                    listing.location, None, "The manifest has no canvases.", "skipped"
                )
                jobs.save_problems(connection, self.context.job.id, [problem])

    def _report_unread_parts(self, connection: Connection) -> None:
        """Report and count the unread parts. A retry reads their manifest again."""
        listing = self.listing
        problems = [
            Problem(
                listing.location,
                part.name,
                part.cause,
                part.outcome,
                ancestor_urls=listing.ancestor_urls,
            )
            for part in listing.unread_parts
        ]
        outcome_counts = Counter[str](part.outcome for part in listing.unread_parts)
        jobs.save_problems(connection, self.context.job.id, problems)
        jobs.increment_counts(connection, self.context.job.id, **outcome_counts)


@dataclass
class _PaintingIndex:
    """The image in each slot of a listing. Built lazily, since only a moved picture needs it."""

    listing: ManifestListing
    manifest_uid: str

    def contains(self, canvas_uid: str, slot: int, image_key: int) -> bool:
        """Return whether the listing has this image in this slot of this canvas."""
        return (canvas_uid, slot, image_key) in self._paintings

    @cached_property
    def _paintings(self) -> set[tuple[str, int, int]]:
        return {
            (
                identifiers.compute_canvas_uid(self.manifest_uid, canvas.key),
                slot,
                compute_image_key(painting.image),
            )
            for canvas in self.listing.manifest.canvases
            for slot, painting in enumerate(canvas.paintings)
        }
