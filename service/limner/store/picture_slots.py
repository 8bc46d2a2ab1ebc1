"""Assigns pictures to the image slots of canvases.

A picture's row represents one image and keeps its ID, findings, reviews and rules wherever that
image is shown. A slot whose image is not yet known holds a placeholder: a row without a digest,
which is never visible. `identity/matching.py` then keeps it, or replaces it with the image's own
row.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, select, update

from limner.iiif.model import Canvas, Image, LocalImage, Painting
from limner.store import change_log, identifiers
from limner.store.database import insert_rows, iter_chunks
from limner.store.decided_images import is_restricted, is_reviewed
from limner.store.image_addresses import IMAGE_ADAPTER, compute_image_key, is_local_image
from limner.store.image_copies import PictureRow
from limner.store.image_formats import keep_image_format
from limner.store.tables import cached_images, canvases, pictures

Slot = tuple[int, int]
"""A canvas id, and the index of an image on that canvas."""
IsPainted = Callable[[str, int, int], bool]
"""Whether the manifest being read has, on this canvas uid and in this slot, this image key."""

_ADDRESS_COLUMNS = ("canvas_id", "slot", "placement", "image", "image_key", "restricted")
_IS_IMAGE = pictures.c.parent_id.is_(None)


def assign_pictures(
    connection: Connection,
    manifest_id: int,
    canvas_by_id: Mapping[int, Canvas],
    is_painted: IsPainted,
) -> set[int]:
    """Give each painting of these canvases its row: the same, one from another slot, or a new one.

    Return the ids of the canvases that a row has moved to.
    """
    paintings = {
        (canvas_id, slot): painting
        for canvas_id, canvas in sorted(canvas_by_id.items())
        for slot, painting in enumerate(canvas.paintings)
    }
    addresses = {slot: build_address_values(slot, painting) for slot, painting in paintings.items()}
    is_decided = case((pictures.c.digest.is_(None), is_restricted() | is_reviewed()))
    query = select(pictures, is_decided.label("is_decided_without_digest"))
    query = query.where(pictures.c.canvas_id.in_(canvas_by_id), _IS_IMAGE)
    assigned: dict[Slot, PictureRow] = {}
    displaced_ids, changed_ids = [], []
    for row in connection.execute(query.filter_by(gone=False)).all():
        slot = row.canvas_id, row.slot
        if slot not in paintings:
            displaced_ids.append(row.id)
            continue
        may_have_changed = _may_have_changed(row, paintings[slot], addresses[slot]["image_key"])
        if may_have_changed and not _can_keep_slot(row):
            displaced_ids.append(row.id)
            continue
        assigned[slot] = row
        if may_have_changed:
            changed_ids.append(row.id)
    for chunk in iter_chunks(displaced_ids):
        connection.execute(update(pictures).where(pictures.c.id.in_(chunk)).values(gone=True))
    for chunk in iter_chunks(changed_ids):
        invalidate_digests(connection, pictures.c.id.in_(chunk))

    vacant = {slot: address for slot, address in addresses.items() if slot not in assigned}
    moved = _find_by_address(connection, manifest_id, vacant, is_painted)
    for slot, row in moved.items():
        _move_regions(connection, row, slot[0])
    updates = [
        {"picture": row.id, **addresses[slot]}
        | {"image": keep_image_format(addresses[slot]["image"], row.image)}
        for slot, row in (assigned | moved).items()
    ]
    if updates:
        connection.execute(update(pictures).where(pictures.c.id == bindparam("picture")), updates)
    _insert_placeholders(connection, [vacant[slot] for slot in vacant if slot not in moved])
    return {canvas_id for canvas_id, _ in moved}


def build_address_values(slot: Slot, painting: Painting) -> dict[str, Any]:
    """Build the values of the `pictures` columns that place `painting` in `slot`."""
    return {
        "canvas_id": slot[0],
        "slot": slot[1],
        "placement": painting.placement,
        "image": IMAGE_ADAPTER.dump_python(painting.image, exclude_defaults=True),
        "image_key": compute_image_key(painting.image),
        "gone": False,
    }


def _may_have_changed(row: PictureRow, painting: Painting, image_key: int) -> bool:
    """Return whether the slot may now show another image than `row`."""
    if row.image_key != image_key:
        return True
    image = painting.image
    return isinstance(image, LocalImage) and row.image.get("ctime_ns") not in (None, image.ctime_ns)


def _can_keep_slot(row: PictureRow) -> bool:
    """Return whether `row` can keep its slot until the image there has been identified.

    A changed local file is never served in the meantime, so its row can stay visible. Viewers load
    a remote image from its new address at once, so they must not see the old row with it. A row
    without a digest cannot be compared, so it stays only if no decision depends on that.
    """
    if row.forgotten or row.withheld:
        return False
    if row.digest is None:
        return not (row.is_decided_without_digest or row.published)
    return is_local_image(row.image)


def _find_by_address(
    connection: Connection,
    manifest_id: int,
    vacant: Mapping[Slot, Mapping[str, Any]],
    is_painted: IsPainted,
) -> dict[Slot, PictureRow]:
    """Find rows of this manifest whose remote image has moved to one of the `vacant` slots."""
    slots_by_key: dict[int, list[Slot]] = defaultdict(list)
    for slot, address in vacant.items():
        if not is_local_image(address["image"]):
            slots_by_key[address["image_key"]].append(slot)
    query = select(pictures, canvases.c.uid.label("canvas_uid")).join_from(pictures, canvases)
    # `+ 0` makes SQLite search by the image key, not among all of the manifest's canvases.
    query = query.where(canvases.c.manifest_id + 0 == manifest_id).order_by(pictures.c.id)
    moved = {}
    for chunk in iter_chunks(list(slots_by_key)):
        for row in connection.execute(query.where(pictures.c.image_key.in_(chunk))).all():
            slots = slots_by_key[row.image_key]
            if slots and (row.gone or not is_painted(row.canvas_uid, row.slot, row.image_key)):
                moved[slots.pop(0)] = row
    return moved


def _move_regions(connection: Connection, image: PictureRow, canvas_id: int) -> None:
    """Prepare the move of `image` to the canvas `canvas_id`."""
    if image.canvas_id == canvas_id:
        return
    change_log.lock_canvases(connection, [image.canvas_id])
    regions = update(pictures).filter_by(canvas_id=image.canvas_id, parent_id=image.id)
    connection.execute(regions.values(canvas_id=canvas_id))
    if not image.gone:
        invalidate_canvas_digests(connection, canvases.c.id == image.canvas_id)


def _insert_placeholders(connection: Connection, addresses: Sequence[Mapping[str, Any]]) -> None:
    """Insert placeholders. A slot's first picture gets a UID derived from only canvas and slot."""
    for chunk in iter_chunks(addresses):
        canvas_ids = {address["canvas_id"] for address in chunk}
        query = select(canvases.c.id, canvases.c.uid).where(canvases.c.id.in_(canvas_ids))
        canvas_uids = dict(connection.execute(query).all())
        pending = chunk
        for attempt in count():
            suffix = [attempt] if attempt else []
            by_uid = {
                identifiers.compute_uid(
                    canvas_uids[address["canvas_id"]], address["slot"], *suffix
                ): address
                for address in pending
            }
            used_uids = set(
                connection.scalars(select(pictures.c.uid).where(pictures.c.uid.in_(by_uid)))
            )
            rows = [{"uid": uid, **by_uid[uid]} for uid in by_uid if uid not in used_uids]
            insert_rows(connection, pictures, rows)
            pending = [by_uid[uid] for uid in by_uid if uid in used_uids]
            if not pending:
                break


def load_slot(connection: Connection, slot: Slot) -> PictureRow | None:
    """Load the whole image that currently occupies `slot`, or None."""
    query = select(pictures).filter_by(canvas_id=slot[0], slot=slot[1], gone=False).where(_IS_IMAGE)
    return connection.execute(query).first()


def follows_takedown(connection: Connection, slot: Slot, image: Image) -> bool:
    """Return whether a taken-down picture was in `slot` at the address `image`."""
    query = select(pictures.c.image).filter_by(canvas_id=slot[0], slot=slot[1], forgotten=True)
    former_images = map(IMAGE_ADAPTER.validate_python, connection.scalars(query.where(_IS_IMAGE)))
    return compute_image_key(image) in map(compute_image_key, former_images)


def detach_picture(connection: Connection, picture: PictureRow) -> PictureRow:
    """Replace `picture` with a placeholder, and return that. Its address may show another image."""
    _insert_placeholders(
        connection, [{name: getattr(picture, name) for name in _ADDRESS_COLUMNS} | {"gone": False}]
    )
    connection.execute(update(pictures).filter_by(id=picture.id).values(gone=True, image_key=None))
    placeholder = load_slot(connection, (picture.canvas_id, picture.slot))
    assert placeholder
    if picture.digest_key != picture.image_key and not is_local_image(picture.image):
        # What was fetched for the pending comparison belongs to the slot.
        fetched = update(cached_images).filter_by(
            picture_id=picture.id, image_key=picture.image_key
        )
        connection.execute(fetched.values(picture_id=placeholder.id))
    return placeholder


def replace_placeholder(connection: Connection, placeholder: PictureRow, picture_id: int) -> None:
    """Move the picture `picture_id` into the slot of `placeholder`, and delete the placeholder.

    The caller first removes the picture's own entry from the image cache.
    """
    picture = connection.execute(select(pictures).filter_by(id=picture_id)).one()
    _move_regions(connection, picture, placeholder.canvas_id)
    fetched = update(cached_images).filter_by(picture_id=placeholder.id)
    connection.execute(fetched.values(picture_id=picture_id))
    connection.execute(delete(pictures).filter_by(id=placeholder.id))
    address = {name: getattr(placeholder, name) for name in _ADDRESS_COLUMNS}
    connection.execute(update(pictures).filter_by(id=picture_id).values(**address, gone=False))


def detach_manifest_pictures(connection: Connection, manifest_id: int) -> None:
    """Detach every image of a manifest from its address. The next read inserts placeholders."""
    canvas_ids = connection.scalars(select(canvases.c.id).filter_by(manifest_id=manifest_id)).all()
    for chunk in iter_chunks(canvas_ids):
        change_log.lock_canvases(connection, chunk)
        images = update(pictures).where(pictures.c.canvas_id.in_(chunk), _IS_IMAGE)
        connection.execute(images.values(gone=True, image_key=None))
    invalidate_canvas_digests(connection, canvases.c.manifest_id == manifest_id)
    change_log.mark_manifests_changed(connection, [manifest_id])


def invalidate_canvas_digests(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Make the next run store these canvases again, even if the source has not changed them."""
    connection.execute(update(canvases).where(condition).values(digest=0))


def invalidate_digests(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Make the next run fetch and compare the pictures that meet `condition` again."""
    connection.execute(update(pictures).where(condition).values(digest_key=None))
    is_affected = cached_images.c.picture_id.in_(select(pictures.c.id).where(condition))
    connection.execute(update(cached_images).where(is_affected).values(image_key=0))


def request_image_check(connection: Connection, canvas_ids: Collection[int]) -> None:
    """Make the next run compare all images of `canvas_ids` again, including hidden ones."""
    change_log.lock_canvases(connection, canvas_ids)
    on_canvases = pictures.c.canvas_id.in_(canvas_ids)
    is_blocked = pictures.c.forgotten | pictures.c.withheld
    invalidate_digests(connection, on_canvases & ~is_blocked)
    blocked = select(pictures).filter_by(gone=False)
    blocked = blocked.where(on_canvases, _IS_IMAGE, is_blocked, pictures.c.digest.is_not(None))
    for picture in connection.execute(blocked).all():
        detach_picture(connection, picture)
