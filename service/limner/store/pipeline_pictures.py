"""Loads pictures for the pipeline: their image, and the fingerprints of their results."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from limner.defaults import PAGE_TEXT_PLUGIN
from limner.iiif.model import Image, LocalImage, Pairs, RemoteImage, Size
from limner.sdk import Box
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.decided_images import has_any_decision
from limner.store.image_addresses import IMAGE_ADAPTER, is_local_image
from limner.store.tables import canvases, manifests, pictures, plugins, results
from limner.store.transcriptions import Transcriber

_TEXT_PLUGIN_QUERY = select(plugins.c.id).filter_by(name=PAGE_TEXT_PLUGIN)


@dataclass(frozen=True, slots=True)
class TextState:
    """What identifies the stored text that plugins receive for a picture."""

    is_partial: bool | None = None
    """The page's own text is empty or only a stamp. None if that has not been determined."""
    source: Transcriber | None = None
    """The transcriber whose lines are the page's transcription."""
    source_key: str = ""
    """Changes with the lines that the picture receives from `source`."""
    revisions: Mapping[str, str] = field(default_factory=dict)
    """For each plugin with a reviewed text: a digest of the changes, or "" if there are none."""
    transcribers: Mapping[str, Transcriber] = field(default_factory=dict)
    """All registered transcribers, by name."""


NO_TEXT = TextState()


@dataclass(slots=True)
class PictureReference:
    """The IDs of a picture and its canvas. Not frozen, which would make it slow to create."""

    id: int
    uid: str
    canvas_id: int


@dataclass(slots=True)
class PipelinePicture(PictureReference):
    """A whole image or region, with what the pipeline needs to plan and run plugins on it."""

    image_owner_id: int
    """The whole image: this picture or, for a region, its parent."""
    image_owner_uid: str
    crop: Box | None
    image: Image
    image_key: int
    digest: int | None
    """None until the image has been read at its current address."""
    last_digest: int | None
    size: Size | None
    fingerprints: dict[int, int]
    """The fingerprints of the stored results, by plugin ID."""
    slot: int
    needs_identity: bool
    """Its image must be identified before any plugin runs, even one that reads no pixels."""
    label: str = ""
    metadata: Pairs = ()
    text_fingerprint: int | None = None
    """That of its page's stored text. None if the page has no source of text that has been read."""
    has_regions: bool = False
    text: TextState = NO_TEXT
    """Set only by `attach_text_states`."""

    @property
    def text_source(self) -> str | None:
        """The URL of the ALTO file of its page, or the stamp of the page's local text."""
        image = self.image
        return image.text_stamp if isinstance(image, LocalImage) else image.alto

    @property
    def alto(self) -> str | None:
        """The URL of the page's ALTO file. None for a region or a local image."""
        return self.image.alto if isinstance(self.image, RemoteImage) and not self.crop else None

    @property
    def text_stamp(self) -> str | None:
        """Identifies the local files that may hold the page's text. None for a region."""
        image = self.image
        return image.text_stamp if isinstance(image, LocalImage) and not self.crop else None

    @property
    def has_unusable_alto(self) -> bool:
        """Whether its page's ALTO file was missing, refused or malformed at the last request."""
        if self.text_fingerprint is None or isinstance(self.image, LocalImage):
            return False
        return self.text_fingerprint == self.compute_text_fingerprint(None, is_unusable=True)

    def compute_text_fingerprint(
        self, digest: int | None, *, is_unusable: bool = False
    ) -> int | None:
        """Return the fingerprint of the page's text, or None if it has no source of text."""
        if not (source := self.text_source):
            return None
        if isinstance(self.image, LocalImage):
            return identifiers.compute_digest(source, digest)
        # A remote page's text may be read without its image.
        return identifiers.compute_digest(source, "unusable" if is_unusable else "")

    def is_text_stale(self, digest: int | None) -> bool:
        """Return whether the page's stored text must be replaced, whichever plugins run.

        A remote ALTO file is first fetched when a plugin needs it.
        """
        if self.crop or (self.text_fingerprint is None and not self.text_stamp):
            return False
        is_current = self.text_fingerprint == self.compute_text_fingerprint(digest)
        return not (is_current or self.has_unusable_alto)

    def is_text_unread(self, digest: int | None) -> bool:
        """Return whether the page has a source of text whose current content is not stored."""
        if not self.text_source or self.has_unusable_alto:
            return False
        is_current = self.text_fingerprint == self.compute_text_fingerprint(digest)
        return not is_current or self.text.is_partial is None

    def has_supplied_text(self, digest: int | None) -> bool:
        """Return whether the page needs no transcriber. An unread source is presumed to suffice."""
        return bool(self.text_source) and (self.is_text_unread(digest) or not self.text.is_partial)


class _PictureRow(NamedTuple):
    """A `pictures` row. Tuple fields are several times faster to read than those of a Row."""

    id: int
    uid: str
    canvas_id: int
    slot: int
    parent_id: int | None
    crop: list[float] | None
    image: dict[str, Any]
    image_key: int
    digest: int | None
    digest_key: int | None
    width: int
    height: int


def load_pictures_by_canvas(
    connection: Connection, canvas_ids: Collection[int], *, with_metadata: bool
) -> dict[int, list[PipelinePicture]]:
    """Load the present pictures of `canvas_ids` by canvas ID, whole images before regions."""
    on_canvases = is_in_integers(pictures.c.canvas_id, canvas_ids)
    fingerprints: dict[int, dict[int, int]] = defaultdict(dict)
    result_query = select(results.c.picture_id, results.c.plugin_id, results.c.fingerprint)
    for picture_id, plugin_id, fingerprint in connection.execute(
        result_query.join(pictures).where(on_canvases)
    ).all():
        fingerprints[picture_id][plugin_id] = fingerprint
    descriptions = _load_descriptions(connection, canvas_ids) if with_metadata else {}
    text_plugin_id = find_text_plugin_id(connection)
    picture_query = (
        select(*(pictures.c[name] for name in _PictureRow._fields))
        .where(on_canvases, ~pictures.c.gone, ~pictures.c.forgotten, ~pictures.c.withheld)
        .order_by(pictures.c.id)
    )
    rows = {row[0]: _PictureRow._make(row) for row in connection.execute(picture_query).all()}
    unverified_ids = {row.id for row in rows.values() if row.digest_key != row.image_key}
    if unverified_ids and not has_any_decision(connection):
        # With no rules or reviews, identification only preserves the IDs of displaced pictures.
        displaced_query = (
            select(pictures.c.canvas_id).filter_by(gone=True, parent_id=None).where(on_canvases)
        )
        contested_ids = set(connection.scalars(displaced_query))
        unverified_ids = {
            picture_id
            for picture_id in unverified_ids
            if rows[picture_id].canvas_id in contested_ids
        }
    pictures_by_canvas: dict[int, list[PipelinePicture]] = {
        canvas_id: [] for canvas_id in canvas_ids
    }
    parent_ids = {row.parent_id for row in rows.values()}
    for row in sorted(rows.values(), key=lambda row: row.parent_id is not None):
        if owner := rows.get(row.parent_id or row.id):
            pictures_by_canvas[row.canvas_id].append(
                PipelinePicture(
                    row.id,
                    row.uid,
                    row.canvas_id,
                    owner.id,
                    owner.uid,
                    Box(*row.crop) if row.crop else None,
                    _parse_image(owner.image),
                    owner.image_key,
                    owner.digest if owner.digest_key == owner.image_key else None,
                    owner.digest,
                    (owner.width, owner.height) if owner.width else None,
                    fingerprints[row.id],
                    owner.slot,
                    row.id in unverified_ids,
                    *descriptions.get(row.canvas_id, ("", ())),
                    fingerprints[owner.id].get(text_plugin_id) or None,
                    row.id in parent_ids,
                )
            )
    return pictures_by_canvas


def find_text_plugin_id(connection: Connection) -> int:
    """Return the ID under which page texts are stored, or 0 if there are none."""
    return connection.scalar(_TEXT_PLUGIN_QUERY) or 0


def _parse_image(stored_image: dict[str, Any]) -> Image:
    # Several times faster than validating against the union of both types.
    if is_local_image(stored_image):
        return LocalImage(**stored_image)
    return IMAGE_ADAPTER.validate_python(stored_image)


def _load_descriptions(
    connection: Connection, canvas_ids: Collection[int]
) -> dict[int, tuple[str, Pairs]]:
    """Load each canvas's label, and its metadata followed by its manifest's label and metadata."""
    columns = (canvases.c.label, canvases.c.metadata, manifests.c.label, manifests.c.metadata)
    query = select(canvases.c.id, *columns).join(manifests).where(canvases.c.id.in_(canvas_ids))
    rows = connection.execute(query)
    descriptions: dict[int, tuple[str, Pairs]] = {}
    for canvas_id, label, canvas_metadata, manifest_label, manifest_metadata in rows:
        metadata = [
            *map(tuple, canvas_metadata or ()),
            ("Manifest", manifest_label),
            *map(tuple, manifest_metadata or ()),
        ]
        descriptions[canvas_id] = (label, metadata)
    return descriptions


def load_pictures_by_id(
    connection: Connection, picture_ids: Collection[int], *, with_metadata: bool = False
) -> dict[int, PipelinePicture]:
    """Load those of `picture_ids` that are present, in the given order."""
    picture_by_id: dict[int, PipelinePicture] = {}
    for chunk in iter_chunks(picture_ids):
        canvas_ids = set(
            connection.scalars(select(pictures.c.canvas_id).where(pictures.c.id.in_(chunk)))
        )
        pictures_by_canvas = load_pictures_by_canvas(
            connection, canvas_ids, with_metadata=with_metadata
        )
        picture_by_id |= {
            picture.id: picture
            for canvas_pictures in pictures_by_canvas.values()
            for picture in canvas_pictures
        }
    return {
        picture_id: picture_by_id[picture_id]
        for picture_id in picture_ids
        if picture_id in picture_by_id
    }


def find_unchanged_ids(
    connection: Connection, loaded_pictures: Sequence[PipelinePicture]
) -> set[int]:
    """Return the IDs of the pictures that are still in their slot and not taken down."""
    query = select(pictures.c.id, pictures.c.canvas_id, pictures.c.image_key)
    query = query.where(~pictures.c.gone, ~pictures.c.forgotten)
    current_slots = {
        tuple(row)
        for chunk in iter_chunks({picture.image_owner_id for picture in loaded_pictures})
        for row in connection.execute(query.where(pictures.c.id.in_(chunk)))
    }
    return {
        picture.id
        for picture in loaded_pictures
        if (picture.image_owner_id, picture.canvas_id, picture.image_key) in current_slots
    }


def find_taken_down_ids(connection: Connection, picture_ids: Sequence[int]) -> set[int]:
    """Return the IDs for which nothing may be stored: taken down, or deleted placeholders."""
    is_allowed = is_in_integers(pictures.c.id, picture_ids) & ~pictures.c.forgotten
    missing_ids = set(picture_ids)
    if connection.scalar(select(func.count()).where(is_allowed)) == len(missing_ids):
        return set()
    return missing_ids.difference(connection.scalars(select(pictures.c.id).where(is_allowed)))
