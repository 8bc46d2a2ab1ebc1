"""Reads the list of pictures that were stored before the decoder changed, and are yet unchecked."""

import os
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from limner.store.database import iter_chunks
from limner.store.tables import canvases, manifests, origins, pictures, unchecked_images


class FormerReading(NamedTuple):
    """What the former decoder made of a picture's file."""

    picture_id: int
    digest: int
    perceptual_hash: bytes | None
    width: int | None
    height: int | None


def list_unchecked_ids(connection: Connection, sources: Collection[str]) -> list[int]:
    """List the unchecked pictures that belong to `sources` or are taken down."""
    if connection.scalar(select(unchecked_images.c.picture_id).limit(1)) is None:
        return []
    listed_ids: set[int] = set()
    for chunk in iter_chunks(sources):
        query = select(origins.c.manifest_id).where(origins.c.source.in_(chunk))
        listed_ids.update(connection.scalars(query))
    prefixes = tuple(source.rstrip(os.sep) + os.sep for source in sources)
    rows = connection.execute(
        select(pictures.c.id, pictures.c.forgotten, manifests.c.id, manifests.c.location)
        .select_from(unchecked_images.join(pictures).join(canvases).join(manifests))
        .where(pictures.c.forgotten | ~(pictures.c.gone | canvases.c.gone | manifests.c.gone))
        .order_by(pictures.c.id)
    )
    return [
        picture_id
        for picture_id, is_taken_down, manifest_id, location in rows
        if is_taken_down or manifest_id in listed_ids or (location + os.sep).startswith(prefixes)
    ]


def load_former_readings(
    connection: Connection, picture_ids: Collection[int]
) -> dict[int, FormerReading]:
    """Load the former readings of those of `picture_ids` that are unchecked, by picture ID."""
    query = select(*unchecked_images.c[*FormerReading._fields])
    rows = connection.execute(query.where(unchecked_images.c.picture_id.in_(picture_ids)))
    return {row.picture_id: FormerReading(*row) for row in rows}


def mark_checked(connection: Connection, picture_ids: Collection[int]) -> set[int]:
    """Remove `picture_ids` from the list. Return those that no other job has removed first."""
    statement = delete(unchecked_images).where(unchecked_images.c.picture_id.in_(picture_ids))
    return set(connection.scalars(statement.returning(unchecked_images.c.picture_id)))
