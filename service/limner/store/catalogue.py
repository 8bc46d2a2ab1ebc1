"""Stores manifests, canvases and pictures as their sources describe them."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, select, update

from limner.iiif.model import Canvas, Credits, Manifest
from limner.store import change_log, identifiers, sources
from limner.store.canvas_rows import build_canvas_row, compute_canvas_digest, requires_auth
from limner.store.database import acquire_advisory_lock, iter_chunks, upsert_rows
from limner.store.picture_slots import IsPainted, assign_pictures
from limner.store.rule_effects import (
    link_rules_of_imageless_canvases,
    refresh_canvases,
    refresh_manifests,
)
from limner.store.tables import canvases, documents, manifests, pictures
from limner.text import replace_invalid_characters

ManifestKind = Literal["url", "file", "folder", "image", "document", "collection"]
_COMPRESSION_LEVEL = 3
# Built once, because it is executed several times for each changed manifest.
_MANIFEST_BY_LOCATION = select(manifests).filter_by(location=bindparam("location"))


@dataclass(frozen=True, slots=True)
class UnreadPart:
    """A part of a manifest that was not read. It counts as one canvas."""

    name: str | None
    cause: str
    outcome: Literal["failed", "skipped"]
    canvas_key: str | None = None
    """The canvas that it belongs to, if any."""


@dataclass(frozen=True)
class ManifestListing:
    """A parsed manifest, with its location and how it was obtained."""

    kind: ManifestKind
    location: str
    manifest: Manifest
    content: bytes | None = None
    restricted: bool = True
    etag: str | None = None
    last_modified: str | None = None
    ancestor_urls: Sequence[str] = ()
    """The source and the collections through which the manifest was found."""
    file_names: Sequence[str] | None = None
    """For a directory: its canvas keys, which are known without inspecting each file."""
    unread_parts: Sequence[UnreadPart] = ()

    def list_canvas_keys(self) -> Sequence[str]:
        """List the keys of all canvases that the source currently has."""
        return self.file_names or [canvas.key for canvas in self.manifest.canvases]


def save_manifest(
    connection: Connection, listing: ManifestListing, job_id: int = 0
) -> tuple[int, str] | None:
    """Store a manifest without its canvases. Return its ID and UID, or None if it is taken down."""
    stored_row = register_manifest(connection, listing, job_id)
    if stored_row.forgotten:
        return None
    description = build_description_values(listing)
    if not description.items() <= stored_row._asdict().items():
        # While the checksum is valid, a job assumes that the description is that of the document.
        invalidation = update(documents).filter_by(manifest_id=stored_row.id)
        connection.execute(invalidation.values(checksum=None))
    if listing.kind == "document" and stored_row.kind == "url":
        # The manifest that was generated for it as a single image.
        connection.execute(documents.delete().filter_by(manifest_id=stored_row.id))
    is_restricted = listing.restricted or stored_row.restricted
    values = description | {"gone": False, "restricted": is_restricted}
    is_changed = not values.items() <= stored_row._asdict().items()
    if is_changed or stored_row.not_found_job_id:
        statement = update(manifests).filter_by(id=stored_row.id)
        connection.execute(statement.values(**values, not_found_job_id=None))
    is_document_changed = listing.content is not None and _save_document(
        connection, stored_row.id, listing
    )
    if is_changed:
        change_log.mark_manifests_changed(connection, [stored_row.id])
    elif is_document_changed:
        change_log.append_activities(connection, manifests.c.id == stored_row.id)
    return stored_row.id, stored_row.uid


def build_description_values(listing: ManifestListing) -> dict[str, Any]:
    """Build the values of the `manifests` columns that come from the manifest itself."""
    manifest = listing.manifest
    return {
        "kind": listing.kind,
        "iiif_id": manifest.id,
        "version": manifest.version,
        "label": manifest.label,
        "metadata": [list(field) for field in manifest.metadata] or None,
        "private_metadata": [list(field) for field in manifest.private_metadata] or None,
        **{name: getattr(manifest.credits, name) for name in Credits.__slots__},
    }


def find_manifest_row(connection: Connection, location: str) -> Row[*tuple[Any, ...]] | None:
    """Return the row of the manifest at `location`, or None."""
    return connection.execute(
        _MANIFEST_BY_LOCATION, {"location": replace_invalid_characters(location)}
    ).first()


def register_manifest(
    connection: Connection,
    listing: ManifestListing,
    job_id: int,
    other_ancestries: Sequence[Sequence[str]] = (),
) -> Row[*tuple[Any, ...]]:
    """Record the sources of a manifest, apply the rules on them, and return its row.

    A new manifest is inserted as hidden and without a description. Each item of `other_ancestries`
    is a further chain of source and collections that leads to it.
    """
    acquire_advisory_lock(connection, identifiers.compute_digest(listing.location))
    row = find_manifest_row(connection, listing.location)
    if not row:
        values = {
            "uid": _allocate_manifest_uid(connection, listing.location),
            "kind": listing.kind,
            "location": listing.location,
            "iiif_id": listing.manifest.id,
            "version": listing.manifest.version,
            "label": "",
            "restricted": listing.restricted,
            "gone": True,
        }
        row = connection.execute(manifests.insert().values(values).returning(manifests)).one()
    ancestries = [*other_ancestries, listing.ancestor_urls or [listing.location]]
    has_new_sources = [
        sources.record_origins(connection, row.id, ancestor_urls, job_id)
        for ancestor_urls in ancestries
    ]
    if any(has_new_sources):
        refresh_manifests(connection, [row.id])
        row = connection.execute(select(manifests).filter_by(id=row.id)).one()
    if row.forgotten and row.gone:
        connection.execute(update(manifests).filter_by(id=row.id).values(gone=False))
    return row


def record_taken_down_manifest(
    connection: Connection, location: str, ancestor_urls: Sequence[str], job_id: int
) -> None:
    """Record that a source still lists a taken-down manifest, which is not fetched."""
    statement = update(manifests).filter_by(location=location, forgotten=True).values(gone=False)
    manifest_id = connection.execute(statement.returning(manifests.c.id)).scalar_one()
    if sources.record_origins(connection, manifest_id, ancestor_urls, job_id):
        refresh_manifests(connection, [manifest_id])


def _allocate_manifest_uid(connection: Connection, location: str) -> str:
    """Return the first unused UID for `location`. A manifest that has moved keeps its UID."""
    candidates = (identifiers.compute_uid(location, attempt) for attempt in count())
    return next(
        uid
        for uid in candidates
        if not connection.scalar(select(manifests.c.id).filter_by(uid=uid))
    )


def _save_document(connection: Connection, manifest_id: int, listing: ManifestListing) -> bool:
    """Store the manifest's JSON document, and return whether its content has changed."""
    assert listing.content is not None
    row = {
        "digest": identifiers.compute_content_digest(listing.content),
        "etag": listing.etag,
        "modified": listing.last_modified,
    }
    query = select(*(documents.c[name] for name in row)).filter_by(manifest_id=manifest_id)
    previous_row = dict(connection.execute(query).mappings().first() or {})
    if previous_row != row:
        new_row = build_document_row(manifest_id, listing)
        upsert_rows(connection, documents, ["manifest_id"], [new_row])
    return previous_row.get("digest") != row["digest"]


def build_document_row(manifest_id: int, listing: ManifestListing) -> dict[str, Any]:
    """Build the `documents` row of a listing that has content, without its checksum."""
    assert listing.content is not None
    return {
        "manifest_id": manifest_id,
        "content": zlib.compress(listing.content, _COMPRESSION_LEVEL),
        "digest": identifiers.compute_content_digest(listing.content),
        "etag": listing.etag,
        "modified": listing.last_modified,
    }


def get_cached_document(
    connection: Connection, location: str
) -> tuple[bytes, str | None, str | None] | None:
    """Return the document last read from `location`, with its ETag and Last-Modified values."""
    row = connection.execute(
        select(documents).join(manifests).where(manifests.c.location == location)
    ).first()
    return (zlib.decompress(row.content), row.etag, row.modified) if row else None


def load_document(connection: Connection, manifest_id: int) -> bytes | None:
    """Load the manifest's stored JSON document, or None if it has none."""
    content = connection.scalar(select(documents.c.content).filter_by(manifest_id=manifest_id))
    return None if content is None else zlib.decompress(content)


def save_canvases(
    connection: Connection,
    manifest: tuple[int, str],
    numbered_canvases: Sequence[tuple[int, Canvas]],
    is_painted: IsPainted = lambda *_: True,
) -> list[int]:
    """Store canvases with their pictures, and return their IDs in the given order.

    `manifest` is the manifest's ID and UID. Each canvas is paired with its position in the
    manifest. A canvas whose digest is unchanged is not rewritten.
    """
    manifest_id, manifest_uid = manifest
    acquire_advisory_lock(connection, identifiers.compute_digest(manifest_uid))
    entry_by_uid = {
        identifiers.compute_canvas_uid(manifest_uid, canvas.key): (position, canvas)
        for position, canvas in numbered_canvases
    }
    digests = {uid: compute_canvas_digest(entry) for uid, entry in entry_by_uid.items()}
    query = select(canvases.c.uid, canvases.c.id, canvases.c.digest, canvases.c.gone).where(
        canvases.c.uid.in_(entry_by_uid)
    )
    rows = connection.execute(query).all()
    unchanged_uids = {uid for uid, _, digest, gone in rows if digest == digests[uid] and not gone}
    changed_entries = {
        uid: entry for uid, entry in entry_by_uid.items() if uid not in unchanged_uids
    }
    if changed_entries:
        existing_ids = {row.id for row in rows}
        change_log.lock_canvases(connection, existing_ids)
        new_rows = [
            build_canvas_row(manifest_id, uid, *entry) | {"digest": digests[uid]}
            for uid, entry in changed_entries.items()
        ]
        upsert_rows(connection, canvases, ["uid"], new_rows)
        rows = connection.execute(query).all()
        canvas_by_id = {
            row.id: changed_entries[row.uid][1] for row in rows if row.uid in changed_entries
        }
        moved_to_ids = assign_pictures(connection, manifest_id, canvas_by_id, is_painted)
        if existing_ids:
            link_rules_of_imageless_canvases(connection, existing_ids.intersection(canvas_by_id))
        # A new canvas is not visible until a plugin has analyzed it.
        visible_ids = existing_ids.intersection(canvas_by_id) | moved_to_ids
        auth_ids = {
            canvas_id for canvas_id, canvas in canvas_by_id.items() if requires_auth(canvas)
        }
        if visible_ids or auth_ids:
            refresh_canvases(connection, visible_ids | auth_ids)
        change_log.mark_canvases_changed(connection, visible_ids)
    id_by_uid = {row.uid: row.id for row in rows}
    return [id_by_uid[uid] for uid in entry_by_uid]


def withdraw_unlisted_canvases(
    connection: Connection, manifest: tuple[int, str], listing: ManifestListing
) -> None:
    """Hide the canvases that `listing` no longer has."""
    manifest_id, manifest_uid = manifest
    query = select(canvases.c.uid, canvases.c.id).filter_by(manifest_id=manifest_id, gone=False)
    unlisted_id_by_uid = dict(connection.execute(query).all())
    if not unlisted_id_by_uid:
        return
    for key in listing.list_canvas_keys():
        unlisted_id_by_uid.pop(identifiers.compute_canvas_uid(manifest_uid, key), None)
    chunks = list(iter_chunks(sorted(unlisted_id_by_uid.values())))
    for chunk in chunks:
        change_log.lock_canvases(connection, chunk)
        connection.execute(update(canvases).where(canvases.c.id.in_(chunk)).values(gone=True))
    for chunk in chunks:
        refresh_canvases(connection, chunk)
        change_log.mark_canvases_changed(connection, chunk)


def list_unrestricted_manifest_ids(
    connection: Connection, canvas_ids: Collection[int]
) -> list[int]:
    """List the unrestricted manifests that contain `canvas_ids`, once per canvas."""
    query = select(manifests.c.id).join(canvases).where(canvases.c.id.in_(canvas_ids))
    return list(connection.scalars(query.where(~manifests.c.restricted)))


def restrict_manifests(connection: Connection, manifest_ids: Collection[int]) -> None:
    """Mark manifests as restricted, because one of their images is not public."""
    connection.execute(
        update(manifests).where(manifests.c.id.in_(manifest_ids)).values(restricted=True)
    )
    change_log.mark_manifests_changed(connection, manifest_ids)


def save_auth_declarations(connection: Connection, declarations: Mapping[int, bool]) -> None:
    """Record for each picture id whether its `info.json` declares an IIIF Auth service."""
    changed_ids: list[int] = []
    for picture_id, is_restricted in declarations.items():
        statement = update(pictures).filter_by(id=picture_id, restricted=not is_restricted)
        statement = statement.values(restricted=is_restricted).returning(pictures.c.canvas_id)
        changed_ids += connection.scalars(statement)
    if changed_ids:
        refresh_canvases(connection, changed_ids)
