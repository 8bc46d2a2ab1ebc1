"""Inserts canvases that the store has never had, without reading anything back.

The result equals that of `catalogue.save_canvases`, which also handles changed and moved images.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from limner.iiif.model import Canvas, RemoteImage
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import allocate_ids, bulk_insert_rows, is_in_texts
from limner.store.canvas_rows import build_canvas_row, compute_canvas_digest, requires_auth
from limner.store.database import acquire_advisory_lock, iter_chunks
from limner.store.image_addresses import compute_image_key
from limner.store.picture_slots import build_address_values
from limner.store.rule_effects import refresh_canvases
from limner.store.tables import canvases, pictures


class NewCanvas(NamedTuple):
    """A canvas to insert, at `position` in the manifest `manifest_id`."""

    manifest_id: int
    uid: str
    position: int
    canvas: Canvas


def insert_if_new(
    connection: Connection,
    manifest: tuple[int, str],
    numbered_canvases: Sequence[tuple[int, Canvas]],
) -> Sequence[int] | None:
    """Insert the canvases and return their IDs, or None if any of them may replace a stored row.

    The parameters are those of `catalogue.save_canvases`.
    """
    manifest_id, manifest_uid = manifest
    acquire_advisory_lock(connection, identifiers.compute_digest(manifest_uid))
    entries = list_new_canvases(manifest, numbered_canvases)
    has_uid = is_in_texts(connection, canvases.c.uid, [entry.uid for entry in entries])
    if connection.scalar(select(canvases.c.id).where(has_uid).limit(1)):
        return None
    image_keys = [
        compute_image_key(painting.image)
        for _, canvas in numbered_canvases
        for painting in canvas.paintings
        if isinstance(painting.image, RemoteImage)
    ]
    if image_keys:
        # `+ 0` makes SQLite search by the image key, not among all of the manifest's canvases.
        query = select(pictures.c.id).join(canvases)
        query = query.where(
            canvases.c.manifest_id + 0 == manifest_id,
            is_in_integers(pictures.c.image_key, image_keys),
        )
        if connection.scalars(query).first():
            return None
    return insert_canvases(connection, entries)


def list_new_canvases(
    manifest: tuple[int, str], numbered_canvases: Sequence[tuple[int, Canvas]]
) -> list[NewCanvas]:
    """Add the canvas UID to each (position, canvas) pair of the manifest with this ID and UID."""
    manifest_id, manifest_uid = manifest
    return [
        NewCanvas(
            manifest_id, identifiers.compute_canvas_uid(manifest_uid, canvas.key), position, canvas
        )
        for position, canvas in numbered_canvases
    ]


def insert_canvases(connection: Connection, entries: Sequence[NewCanvas]) -> Sequence[int]:
    """Insert canvases with a placeholder for each image, and return their IDs in order.

    The change log gets no entry, because a canvas is not visible until it has been analyzed.
    """
    canvas_ids = allocate_ids(connection, canvases, len(entries))
    canvas_rows = []
    picture_rows = []
    auth_ids = []
    for canvas_id, (manifest_id, uid, position, canvas) in zip(canvas_ids, entries, strict=True):
        canvas_row = build_canvas_row(manifest_id, uid, position, canvas)
        canvas_row["id"] = canvas_id
        canvas_row["digest"] = compute_canvas_digest((position, canvas))
        canvas_rows.append(canvas_row)
        for slot, painting in enumerate(canvas.paintings):
            picture_row = build_address_values((canvas_id, slot), painting)
            # No picture has this UID yet, because canvases are never deleted.
            picture_row["uid"] = identifiers.compute_uid(uid, slot)
            picture_rows.append(picture_row)
        if requires_auth(canvas):
            auth_ids.append(canvas_id)
    bulk_insert_rows(connection, canvases, canvas_rows)
    bulk_insert_rows(connection, pictures, picture_rows)
    for chunk in iter_chunks(auth_ids):
        refresh_canvases(connection, chunk)
    return canvas_ids
