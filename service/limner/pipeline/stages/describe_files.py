"""Adds the title, creator and rights that local images embed, where no catalogue gives them.

A file is opened only if its canvas is new or has changed. The stored digest of a canvas is that of
the canvas without embedded metadata, masked once the file has been read. An unchanged canvas thus
costs nothing, and one from a sample or an earlier release is recognized as not yet read.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from limner.iiif.embedded_description import apply_description, omit_fields
from limner.iiif.model import Canvas, LocalImage
from limner.pipeline.job_context import JobContext
from limner.pipeline.processes.decode_messages import MetadataRequest
from limner.pipeline.stages.join_metadata import JoinedCanvases
from limner.store import canvas_digests, identifiers
from limner.store.canvas_rows import compute_canvas_digest
from limner.store.catalogue import ManifestListing
from limner.store.jobs import Problem

_READER_VERSION = 1
"""Incrementing it makes the next job read the metadata of every file again."""

NumberedCanvas = tuple[int, Canvas]


@dataclass
class CanvasChanges:
    """How a chunk of a listing differs from the store."""

    stored_ids: dict[int, int] = field(default_factory=dict)
    """The IDs of the canvases that need not be stored again, by position."""
    changed_canvases: list[NumberedCanvas] = field(default_factory=list)
    unread_canvases: list[tuple[NumberedCanvas, Set[str]]] = field(default_factory=list)
    """The canvases whose file must be read, with the fields that a catalogue gives."""
    new_digests: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By ID, the old and the new digest of each stored canvas whose file adds nothing."""
    notices: list[Problem] = field(default_factory=list)


def has_image_files(listing: ManifestListing) -> bool:
    """Return whether each canvas of `listing` is a local file. A document describes itself."""
    return listing.kind in ("folder", "image")


class FileDescriber:
    """Describes the canvases of manifests whose catalogue row gives `manifest_fields`."""

    def __init__(self, context: JobContext, manifest_fields: Set[str] = frozenset()) -> None:
        self._context = context
        # A manifest's title is not the title of each of its pictures.
        self._manifest_fields = manifest_fields & {"creator", "rights", "attribution"}
        self._language = context.app.settings.language
        self._digest_mask = identifiers.compute_digest(
            "embedded", _READER_VERSION, self._language, *sorted(self._manifest_fields)
        )

    def compare_canvases(
        self,
        connection: Connection,
        manifest_uid: str,
        joined: JoinedCanvases,
        is_selected: Callable[[int], bool],
    ) -> CanvasChanges:
        """Compare canvases with the store. Only the files at selected positions will be read."""
        numbered_canvases = joined.numbered_canvases
        keys = [canvas.key for _, canvas in numbered_canvases]
        stored_rows = canvas_digests.load_digests(connection, manifest_uid, keys)
        changes = CanvasChanges()
        for numbered_canvas, stored_row in zip(numbered_canvases, stored_rows, strict=True):
            position, canvas = numbered_canvas
            if stored_row:
                canvas_id, stored_digest = stored_row
                mask = stored_digest ^ compute_canvas_digest(numbered_canvas)
                if mask in (0, self._digest_mask):
                    changes.stored_ids[position] = canvas_id
                    if mask:
                        continue
            if canvas.paintings and is_selected(position):
                given_fields = joined.given_fields.get(position, frozenset())
                changes.unread_canvases.append((numbered_canvas, given_fields))
            elif position not in changes.stored_ids:
                changes.changed_canvases.append(numbered_canvas)
        return changes

    def read_files(self, changes: CanvasChanges, location: str) -> None:
        """Read the files of the unread canvases, and record the outcomes in `changes`."""
        numbered_canvases = [numbered_canvas for numbered_canvas, _ in changes.unread_canvases]
        fields = [given_fields for _, given_fields in changes.unread_canvases]
        described, notices = self._describe_canvases(numbered_canvases, fields)
        changes.notices += (replace(notice, source=location) for notice in notices.values())
        for (position, canvas), original in zip(described, numbered_canvases, strict=True):
            if position in changes.stored_ids and canvas == original[1]:
                if canvas.digest is not None:
                    digests = canvas.digest ^ self._digest_mask, canvas.digest
                    changes.new_digests[changes.stored_ids[position]] = digests
            else:
                changes.stored_ids.pop(position, None)
                changes.changed_canvases.append((position, canvas))
        changes.changed_canvases.sort(key=lambda numbered_canvas: numbered_canvas[0])

    def describe_new_listings(
        self, listings: Sequence[ManifestListing]
    ) -> tuple[list[ManifestListing], list[Problem]]:
        """Describe all canvases of listings that are not stored and have no catalogue."""
        local_listings = list(filter(has_image_files, listings))
        entries = [
            (listing.location, numbered_canvas)
            for listing in local_listings
            for numbered_canvas in enumerate(listing.manifest.canvases)
            if numbered_canvas[1].paintings
        ]
        described, notices = self._describe_canvases(
            [numbered_canvas for _, numbered_canvas in entries], [frozenset()] * len(entries)
        )
        next_canvases = (canvas for _, canvas in described)

        def describe_listing(listing: ManifestListing) -> ManifestListing:
            canvases = [
                next(next_canvases) if canvas.paintings else canvas
                for canvas in listing.manifest.canvases
            ]
            return replace(listing, manifest=replace(listing.manifest, canvases=canvases))

        return (
            [describe_listing(item) if has_image_files(item) else item for item in listings],
            [replace(notice, source=entries[index][0]) for index, notice in notices.items()],
        )

    def _describe_canvases(
        self, numbered_canvases: Sequence[NumberedCanvas], given_fields: Sequence[Set[str]]
    ) -> tuple[list[NumberedCanvas], Mapping[int, Problem]]:
        """Return the described canvases, and by index a notice about unreadable metadata."""
        context = self._context
        paths = [_get_path(canvas) for _, canvas in numbered_canvases]
        results = context.processes.decoders.read_metadata(
            MetadataRequest(paths, self._language),
            context.app.settings.analysis_timeout,
            context.session.cancel_event,
        )
        described = []
        notices = {}
        for index, (numbered_canvas, result) in enumerate(
            zip(numbered_canvases, results, strict=True)
        ):
            position, canvas = numbered_canvas
            # A file that cannot be opened fails when it is decoded. The next job tries again.
            if result is not None:
                digest = compute_canvas_digest(numbered_canvas) ^ self._digest_mask
                if description := result.description:
                    fields = self._manifest_fields | given_fields[index]
                    canvas = apply_description(canvas, omit_fields(description, fields))
                if result.error:
                    cause = f"Cannot read the embedded metadata of {paths[index]} ({result.error})."
                    notices[index] = Problem(None, None, cause, "notice")
                canvas = replace(canvas, digest=digest)
            described.append((position, canvas))
        return described, notices


def _get_path(canvas: Canvas) -> str:
    image = canvas.paintings[0].image
    assert isinstance(image, LocalImage)
    return image.path
