"""Resolves a picture's ID or path, or an image, canvas or manifest URL, to stored pictures."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, String, case, cast, func, select, true

from limner.store import identifiers
from limner.store.database import iter_chunks
from limner.store.image_addresses import PAGE_FRAGMENT
from limner.store.image_copies import (
    find_copy_groups,
    find_counterpart,
    list_regions,
)
from limner.store.merged_detections import find_merge_target
from limner.store.tables import canvases, manifests, pictures
from limner.text import replace_invalid_characters

_LIMNER_IIIF_URL = re.compile(
    r".*/iiif/(?:manifests|canvases|images)/([0-9a-f]{20})(?:\.jpg|\.json)?"
)
_IMAGE_REQUEST_SUFFIX = re.compile(
    r"/info\.json$|(/[^/]+){3}/(default|native|color|gray|bitonal)\.\w+$|/$"
)
# Some of the columns have no index, so each query is a table scan and should cover many names.
_LOOKUP_BATCH_SIZE = 20_000
_IS_LISTED = ~canvases.c.gone & ~manifests.c.gone


def is_uid(name: str) -> bool:
    """Return whether `name` has the format of a public ID."""
    return bool(re.fullmatch(r"[0-9a-f]{20}", name))


def find_pictures(
    connection: Connection, names: Collection[str], *, include_absent: bool = False
) -> dict[str, list[int]]:
    """Resolve each of `names` to picture IDs. Names that match nothing are omitted.

    A canvas or manifest resolves to its whole images. Taken-down pictures are included. With
    `include_absent`, so are canvases and manifests that their source no longer lists.
    """
    ids_by_name: dict[str, list[int]] = {}

    def resolve_by_column(column: ColumnElement[Any], value_by_name: Mapping[str, str]) -> None:
        unresolved = {
            name: value for name, value in value_by_name.items() if name not in ids_by_name
        }
        ids_by_value = _load_ids_by_value(
            connection, column, set(unresolved.values()), include_absent
        )
        for name, value in unresolved.items():
            if value in ids_by_value:
                ids_by_name[name] = ids_by_value[value]

    addresses = {name: replace_invalid_characters(name) for name in names}
    uids = _extract_uids(names)
    urls = {name: address for name, address in addresses.items() if "://" in name}
    resolve_by_column(pictures.c.uid, uids)
    for name in uids.keys() - ids_by_name.keys():
        if successor_ids := find_successors(connection, uids[name]):
            ids_by_name[name] = successor_ids
    paths = addresses.keys() - urls.keys() - uids.keys()
    page_uids = _compute_page_canvas_uids(connection, addresses)
    file_uids = _compute_file_canvas_uids(connection, paths)
    resolve_by_column(canvases.c.uid, uids | file_uids | page_uids)
    resolve_by_column(manifests.c.uid, uids)
    for column in (manifests.c.location, manifests.c.iiif_id, canvases.c.iiif_id):
        resolve_by_column(column, addresses)
    resolve_by_column(pictures.c.image["url"].as_string(), urls)
    service_ids = {name: _IMAGE_REQUEST_SUFFIX.sub("", url) for name, url in urls.items()}
    resolve_by_column(pictures.c.image["service"]["id"].as_string(), service_ids)
    return ids_by_name


def _extract_uids(names: Collection[str]) -> dict[str, str]:
    """Map each name that is a UID, or one of Limner's own IIIF URLs, to that UID."""
    uids = {}
    for name in names:
        if match := _LIMNER_IIIF_URL.fullmatch(name):
            uids[name] = match[1]
        elif is_uid(name):
            uids[name] = name
    return uids


def find_successors(connection: Connection, uid: str) -> list[int]:
    """Find the pictures that keep the ID `uid` valid after its own picture has been withdrawn.

    Those are the region that it was merged into, or the listed copies if it has left its source.
    """
    joined = pictures.join(canvases).join(manifests)
    picture = connection.execute(select(pictures).filter_by(uid=uid)).first()
    if not picture:
        return []
    image_id = picture.parent_id or picture.id
    listed_ids = select(pictures.c.id).select_from(joined).where(~pictures.c.gone, _IS_LISTED)
    if connection.scalar(listed_ids.where(pictures.c.id == image_id)):
        target_id = picture.parent_id and find_merge_target(connection, picture.id)
        return list(connection.scalars(listed_ids.where(pictures.c.id == (target_id or 0))))
    copy_ids = sorted(set[int]().union(*find_copy_groups(connection, [image_id])))
    if picture.parent_id:
        counterpart_ids = (
            find_counterpart(connection, picture, list_regions(connection, [copy_id]))
            for copy_id in copy_ids
        )
        copy_ids = list(filter(None, counterpart_ids))
    return [
        picture_id
        for chunk in iter_chunks(copy_ids)
        for picture_id in connection.scalars(listed_ids.where(pictures.c.id.in_(chunk)))
    ]


def _load_ids_by_value(
    connection: Connection,
    column: ColumnElement[Any],
    values: Collection[str],
    include_absent: bool,
) -> dict[str, list[int]]:
    query = select(column, pictures.c.id).select_from(pictures.join(canvases).join(manifests))
    query = query.where(~pictures.c.gone, true() if include_absent else _IS_LISTED)
    if column is not pictures.c.uid:
        query = query.where(pictures.c.parent_id.is_(None))
    ids_by_value: dict[str, list[int]] = defaultdict(list)
    for chunk in iter_chunks(values, _LOOKUP_BATCH_SIZE):
        for value, picture_id in connection.execute(query.where(column.in_(chunk))):
            ids_by_value[value].append(picture_id)
    return {value: sorted(picture_ids) for value, picture_ids in ids_by_value.items()}


def _compute_file_canvas_uids(connection: Connection, names: Collection[str]) -> dict[str, str]:
    """Compute the canvas UID of each file in `names` whose directory is a stored manifest."""
    paths = {name: Path(replace_invalid_characters(name)) for name in names}
    keys = {name: (str(path.parent), Path(name).name) for name, path in paths.items()}
    return _compute_canvas_uids(connection, "folder", keys)


def _compute_page_canvas_uids(
    connection: Connection, addresses: Mapping[str, str]
) -> dict[str, str]:
    """Compute the canvas UID of each name whose address has the form `DOCUMENT#page=N`."""
    keys = {
        name: address.rpartition(PAGE_FRAGMENT)[::2]
        for name, address in addresses.items()
        if PAGE_FRAGMENT in address
    }
    return _compute_canvas_uids(connection, "document", keys)


def _compute_canvas_uids(
    connection: Connection, kind: str, keys: Mapping[str, tuple[str, str]]
) -> dict[str, str]:
    """Convert each (manifest location, canvas key) whose manifest is stored with `kind`."""
    query = select(manifests.c.location, manifests.c.uid).filter_by(kind=kind)
    manifest_uids = {
        location: uid
        for chunk in iter_chunks({location for location, _ in keys.values()})
        for location, uid in connection.execute(query.where(manifests.c.location.in_(chunk)))
    }
    return {
        name: identifiers.compute_canvas_uid(manifest_uids[location], key)
        for name, (location, key) in keys.items()
        if location in manifest_uids
    }


def get_portable_addresses(connection: Connection, picture_ids: Collection[int]) -> dict[int, str]:
    """Return an address for each whole image that is valid in any installation.

    That is its path or page address or, if it is the only image on its canvas, the canvas's URL.
    """
    others = pictures.alias()
    further_images = select(others.c.id).where(
        others.c.canvas_id == canvases.c.id, others.c.parent_id.is_(None), others.c.slot > 0
    )
    canvas_url = case((~further_images.exists(), canvases.c.iiif_id))
    page = cast(pictures.c.image["page"].as_integer(), String)
    page_address = manifests.c.location.concat(PAGE_FRAGMENT).concat(page)
    address = func.coalesce(page_address, pictures.c.image["path"].as_string(), canvas_url)
    query = select(pictures.c.id, address).select_from(pictures.join(canvases).join(manifests))
    query = query.where(pictures.c.parent_id.is_(None))
    rows = connection.execute(query.where(pictures.c.id.in_(picture_ids), ~pictures.c.forgotten))
    return {picture_id: replace_invalid_characters(value) for picture_id, value in rows if value}
