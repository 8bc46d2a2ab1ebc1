"""Resolves the name that a user gives to a rule's scope and members."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, select

from limner.errors import NotFoundError
from limner.store.database import iter_chunks
from limner.store.lookup import find_pictures
from limner.store.merged_detections import find_merge_target
from limner.store.rules import RuleScope, RuleTarget
from limner.store.sources import is_under_source
from limner.store.tables import canvases, manifests, pictures, sources
from limner.text import replace_invalid_characters

_LIMNER_IIIF_URL = re.compile(r".*/iiif/[a-z]+/([0-9a-f]{20})(?:\.jpg|\.json)?")
_IS_PRESENT_IMAGE = pictures.c.parent_id.is_(None) & ~pictures.c.gone
_SCOPE_BY_KIND: dict[str, RuleScope] = {"folder": "directory", "collection": "collection"}


def find_targets(connection: Connection, name: str) -> list[RuleTarget]:
    """Resolve an id, a path or a URL. A canvas or image URL may occur in several manifests."""
    name = replace_invalid_characters(name)
    url_match = _LIMNER_IIIF_URL.fullmatch(name)
    uid = url_match[1] if url_match else name
    targets = (
        _find_pictures(connection, uid, pictures.c.uid == uid)
        or _find_manifests(connection, (manifests.c.uid == uid) | (manifests.c.location == name))
        or _find_canvases(connection, uid, canvases.c.uid == uid)
        or _find_source(connection, name)
        or _find_manifests(connection, manifests.c.iiif_id == name)
        or _find_canvases(connection, name, canvases.c.iiif_id == name)
        or _find_images_by_address(connection, name)
    )
    if not targets:
        raise NotFoundError(
            f"Limner knows no picture, canvas, manifest or source {name}. "
            "If it is new or was renamed, sync its source first."
        )
    return targets


def describe_source(connection: Connection, source: str) -> RuleTarget:
    """Return the target for a source that may not have been read yet."""
    stored = _find_manifests(connection, manifests.c.location == source)
    if stored:
        return stored[0]
    is_directory = "://" not in source and Path(source).is_dir()
    return RuleTarget("directory" if is_directory else "source", source, source)


def _find_pictures(
    connection: Connection, name: str, condition: ColumnElement[bool]
) -> list[RuleTarget]:
    query = select(pictures.c.id, manifests.c.location).select_from(
        pictures.join(canvases).join(manifests)
    )
    return [
        RuleTarget("image", name, row.location, [find_merge_target(connection, row.id) or row.id])
        for row in connection.execute(query.where(condition))
    ]


def _find_manifests(connection: Connection, condition: ColumnElement[bool]) -> list[RuleTarget]:
    rows = connection.execute(select(manifests.c.kind, manifests.c.location).where(condition))
    return [
        RuleTarget(_SCOPE_BY_KIND.get(kind, "manifest"), location, location)
        for kind, location in rows
    ]


def _find_canvases(
    connection: Connection, name: str, condition: ColumnElement[bool]
) -> list[RuleTarget]:
    query = select(canvases.c.id, canvases.c.gone, manifests.c.location).join(manifests)
    rows = connection.execute(query.where(condition)).all()
    listed_rows = [row for row in rows if not row.gone]
    return [
        RuleTarget("canvas", name, row.location, _list_images(connection, row.id), row.id)
        for row in listed_rows or rows
    ]


def _list_images(connection: Connection, canvas_id: int) -> Sequence[int]:
    query = select(pictures.c.id).filter_by(canvas_id=canvas_id).where(_IS_PRESENT_IMAGE)
    return connection.scalars(query).all()


def _find_source(connection: Connection, name: str) -> list[RuleTarget]:
    """Find a list file, a source that could not be read, or a directory without its own images."""
    is_known = connection.scalar(select(sources.c.source).filter_by(source=name))
    if not (
        is_known or connection.scalar(select(manifests.c.id).where(is_under_source(name)).limit(1))
    ):
        return []
    is_file = "://" in name or os.path.isfile(name)  # noqa: PTH113 (never raises on a bad name)
    return [RuleTarget("source" if is_file else "directory", name, name)]


def _find_images_by_address(connection: Connection, name: str) -> list[RuleTarget]:
    picture_ids = find_pictures(connection, [name], include_absent=True).get(name, [])
    return [
        target
        for chunk in iter_chunks(picture_ids)
        for target in _find_pictures(connection, name, pictures.c.id.in_(chunk))
    ]
