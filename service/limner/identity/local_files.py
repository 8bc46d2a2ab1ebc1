"""Identifies local files that have changed since the last run, when a user names them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from sqlalchemy import update

from limner.errors import SourceError
from limner.identity.acquisition import PROBE_MINIMUM_SIZE
from limner.identity.candidates import DecidedImageIndex, load_candidates
from limner.identity.identification import identify_images
from limner.identity.unknown_images import Observation
from limner.iiif.model import LocalImage
from limner.images.cache import ImageCache
from limner.images.local_files import build_local_image, is_image_unchanged, open_local_image
from limner.images.source_images import compute_source_digest, decode_source
from limner.perceptual_hash import create_probe
from limner.store import picture_slots
from limner.store.database import Database, iter_chunks
from limner.store.image_addresses import (
    IMAGE_ADAPTER,
    compute_image_key,
    get_address,
    is_local_image,
)
from limner.store.tables import canvases, pictures


def reidentify_changed_files(
    database: Database, cache: ImageCache, picture_ids: Collection[int], paths: Collection[str]
) -> None:
    """Make each of `paths` refer to the picture of the file that is there now.

    Otherwise, taking down a file that was renumbered since the last run would hit its neighbour.
    """
    with database.read() as connection:
        rows = [
            row
            for chunk in iter_chunks(picture_ids)
            for row in load_candidates(connection, pictures.c.id.in_(chunk))
            if is_local_image(row.image)
            and get_address(row.image) in paths
            and row.digest is not None
        ]
    for row in rows:
        stored = IMAGE_ADAPTER.validate_python(row.image)
        assert isinstance(stored, LocalImage)
        if is_image_unchanged(stored, row.digest, is_verified=row.is_verified):
            continue
        try:
            with open_local_image(stored) as file:
                current = build_local_image(stored.path, Path(stored.path).stat())
                current = replace(stored, stamp=current.stamp, ctime_ns=current.ctime_ns)
                digest = compute_source_digest(file)
                decoded = decode_source(file, PROBE_MINIMUM_SIZE)
        except (SourceError, OSError):
            continue
        slot = (row.canvas_id, row.slot)
        image_key = compute_image_key(current)
        with database.write() as connection:
            address = {
                "image": IMAGE_ADAPTER.dump_python(current, exclude_defaults=True),
                "image_key": image_key,
            }
            statement = update(pictures).filter_by(
                canvas_id=slot[0], slot=slot[1], gone=False, parent_id=None
            )
            connection.execute(statement.values(**address, digest_key=None))
            picture_slots.invalidate_canvas_digests(connection, canvases.c.id == row.canvas_id)
        observation = Observation(
            slot, image_key, digest, create_probe(decoded.image), decoded.full_size
        )
        identify_images(database, cache, [observation], DecidedImageIndex())
