"""Finds the pictures that certainly show the same image, and the same region of it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import product
from pathlib import PurePath
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from limner.perceptual_hash import SAME_IMAGE_DISTANCE, Probe, is_flat
from limner.sdk import Box
from limner.store import identifiers
from limner.store.database import iter_chunks
from limner.store.image_addresses import is_local_image
from limner.store.merged_detections import find_merge_target, load_merged_detections
from limner.store.tables import canvases, pictures

PictureRow = Row[*tuple[Any, ...]]
MIN_REGION_OVERLAP = 0.5

_IDENTITY_COLUMNS = ("id", "image", "image_key", "digest", "perceptual_hash")
_IDENTITIES = select(
    *(pictures.c[name] for name in _IDENTITY_COLUMNS),
    (pictures.c.gone | canvases.c.gone).label("is_absent"),
).join_from(pictures, canvases)


def get_content_key(
    image: dict[str, Any], image_key: int | None, digest: int, perceptual_hash: bytes | None
) -> Hashable:
    """Return a key that two pictures share if their bytes prove them to be one image.

    Unrelated one-colour files can be identical, so for those the address must agree too.
    """
    if not is_flat(perceptual_hash):
        return digest
    return digest, image_key, is_local_image(image) and PurePath(image["path"]).name


def find_copy_groups(connection: Connection, image_ids: Collection[int]) -> list[set[int]]:
    """Group whole images with their copies: equal bytes, or the same address on a server.

    Each group holds at least one of `image_ids` and one other picture.
    """
    originals = _load_identities(connection, pictures.c.id, image_ids)
    digests = {row.digest for row in originals} - {None}
    by_content: dict[Hashable, set[int]] = defaultdict(set)
    for row in _load_identities(connection, pictures.c.digest, digests):
        by_content[_get_row_content_key(row)].add(row.id)
    content_keys = {_get_row_content_key(row) for row in originals if row.digest is not None}
    groups = [by_content[key] for key in content_keys]

    remote_originals = {
        (row.image_key, row.digest): row for row in originals if _is_listed_remote_image(row)
    }
    by_address: dict[int, list[PictureRow]] = defaultdict(list)
    for row in _load_identities(
        connection, pictures.c.image_key, {key for key, _ in remote_originals}
    ):
        if _is_listed_remote_image(row):
            by_address[row.image_key].append(row)
    groups += [
        {
            row.id
            for row in by_address[original.image_key]
            if not _are_different_images(original, row)
        }
        for original in remote_originals.values()
    ]
    return [group for group in groups if len(group) > 1]


def list_with_copies(connection: Connection, picture_ids: Collection[int]) -> set[int]:
    """List these images and regions with their counterparts in every copy of the image."""
    rows = [
        row
        for chunk in iter_chunks(picture_ids)
        for row in connection.execute(select(pictures).where(pictures.c.id.in_(chunk)))
    ]
    image_ids = [row.id for row in rows if row.parent_id is None]
    all_ids = set(picture_ids).union(*find_copy_groups(connection, image_ids))
    for region in (row for row in rows if row.parent_id is not None):
        copy_ids = set[int]().union(*find_copy_groups(connection, [region.parent_id]))
        all_ids.update(ensure_region(connection, region, copy_id) for copy_id in copy_ids)
    return all_ids


def ensure_region(connection: Connection, region: PictureRow, image_id: int) -> int:
    """Return the id of the region of `image_id` that corresponds to `region`.

    If there is none, insert it as absent. A detector that finds it then takes over that row.
    """
    if region.parent_id == image_id:
        return int(region.id)
    image = connection.execute(select(pictures).filter_by(id=image_id)).one()
    parent = {"canvas_id": image.canvas_id, "parent_id": image_id}
    siblings = connection.execute(select(pictures).filter_by(**parent)).all()
    if counterpart_id := find_counterpart(connection, region, siblings):
        return counterpart_id
    copied_values = {
        name: getattr(region, name) for name in ("detector_id", "slot", "crop", "score")
    }
    uid = identifiers.compute_uid(image.uid, "region", len(siblings))
    statement = pictures.insert().values(**parent, **copied_values, uid=uid, gone=True)
    return int(connection.execute(statement.returning(pictures.c.id)).scalar_one())


def find_counterpart(
    connection: Connection, region: PictureRow, candidates: Sequence[PictureRow]
) -> int | None:
    """Return the ID of the candidate in which one detector has nearly the box of `region`.

    If that candidate has been merged into another region, return the ID of that region.
    """
    merged = load_merged_detections(connection, [row.id for row in (region, *candidates)])

    def list_boxes(row: PictureRow) -> list[tuple[int, Box]]:
        detections = [(item.plugin_id, item.region.box) for item in merged.get(row.id, ())]
        return detections or [(row.detector_id, Box(*row.crop))]

    overlaps = [
        (box.compute_iou(other_box), Box(*region.crop).compute_iou(Box(*row.crop)), row.id)
        for row in candidates
        for (plugin_id, box), (other_plugin_id, other_box) in product(
            list_boxes(region), list_boxes(row)
        )
        if plugin_id == other_plugin_id
    ]
    best_overlap, _, best_id = max(overlaps, default=(0, 0, 0))
    if best_overlap < MIN_REGION_OVERLAP:
        return None
    return find_merge_target(connection, best_id) or best_id


def list_regions(connection: Connection, image_ids: Collection[int]) -> Sequence[PictureRow]:
    """Load the regions of these images, present or not."""
    parents = pictures.alias()
    query = select(pictures).join(
        parents,
        (parents.c.canvas_id == pictures.c.canvas_id) & (parents.c.id == pictures.c.parent_id),
    )
    return [
        row
        for chunk in iter_chunks(image_ids)
        for row in connection.execute(query.where(parents.c.id.in_(chunk)))
    ]


def _load_identities(
    connection: Connection, column: ColumnElement[int], values: Collection[int]
) -> list[PictureRow]:
    return [
        row
        for chunk in iter_chunks(values)
        for row in connection.execute(_IDENTITIES.where(column.in_(chunk)))
    ]


def _get_row_content_key(row: PictureRow) -> Hashable:
    return get_content_key(row.image, row.image_key, row.digest, row.perceptual_hash)


def _is_listed_remote_image(row: PictureRow) -> bool:
    return row.image_key is not None and not row.is_absent and not is_local_image(row.image)


def _are_different_images(first: PictureRow, second: PictureRow) -> bool:
    """Return whether one address served two different images when these rows were fetched."""
    if first.digest == second.digest or not (first.perceptual_hash and second.perceptual_hash):
        return False
    distance = Probe(first.perceptual_hash).measure_distance(second.perceptual_hash)
    return distance > SAME_IMAGE_DISTANCE
