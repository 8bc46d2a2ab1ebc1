"""Stores the identity of images that can match no stored picture, with a few set-based statements.

This is the common case of a first run. `Matcher` would find nothing for these images, because it
considers only pictures with the same digest or address, vacated neighbours and decided images.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from limner.identity.candidates import HashIndex, has_vacated_neighbours
from limner.iiif.model import Size
from limner.perceptual_hash import Probe
from limner.store.bulk import execute_with_rows, is_in_integers
from limner.store.decided_images import has_any_decision, is_restricted, is_reviewed
from limner.store.picture_slots import Slot
from limner.store.tables import pictures

# The CASE hides its conditions from the planners, which would misjudge them in a new store.
_UPDATE_STATEMENT = """
UPDATE pictures SET digest = input.digest, digest_key = input.image_key,
    perceptual_hash = input.perceptual_hash,
    width = coalesce(input.width, pictures.width), height = coalesce(input.height, pictures.height)
FROM input
WHERE pictures.canvas_id = input.canvas_id
    AND CASE WHEN pictures.slot = input.slot AND pictures.image_key = input.image_key THEN
        coalesce(pictures.digest, pictures.parent_id, pictures.enriched_at) IS NULL
        AND NOT pictures.gone
    END
"""
_COLUMN_TYPES = {
    "canvas_id": "bigint",
    "slot": "bigint",
    "image_key": "bigint",
    "digest": "bigint",
    "perceptual_hash": "bytea",
    "width": "bigint",
    "height": "bigint",
}


class Observation(NamedTuple):
    """What was read at the address of a slot."""

    slot: Slot
    image_key: int
    """A hash of the image's address."""
    digest: int
    """A hash of the image's bytes."""
    probe: Probe | None
    """The perceptual hashes. None if decoding was skipped because the digest is unchanged."""
    size: Size | None = None


def select_unknown_images(
    connection: Connection, observations: Sequence[Observation], decided_images: HashIndex
) -> list[Observation]:
    """Return the observations that have no candidate for a match, and no decision themselves."""
    canvas_ids = [observation.slot[0] for observation in observations]
    if has_vacated_neighbours(connection, canvas_ids):
        return []
    on_canvases = is_in_integers(pictures.c.canvas_id, canvas_ids)
    digests = is_in_integers(
        pictures.c.digest, [observation.digest for observation in observations]
    )
    known_digests = set(connection.scalars(select(pictures.c.digest).where(digests).distinct()))
    image_keys = is_in_integers(pictures.c.image_key, [item.image_key for item in observations])
    query = select(pictures.c.image_key).where(
        image_keys, ~on_canvases | pictures.c.digest.is_not(None)
    )
    known_keys = set(connection.scalars(query.distinct()))
    if has_any_decision(connection):
        query = select(pictures.c.id).where(on_canvases, or_(is_restricted(), is_reviewed()))
        if connection.scalar(query.limit(1)):
            return []
    return [
        observation
        for observation in observations
        if observation.probe
        and observation.digest not in known_digests
        and observation.image_key not in known_keys
        and not decided_images.find_nearest(observation.probe)
    ]


def store_unknown_images(connection: Connection, observations: Sequence[Observation]) -> bool:
    """Store `observations` on the unread pictures of their slots. Return whether all had one."""
    rows = [
        (*slot, image_key, digest, probe and probe.perceptual_hash, *(size or (None, None)))
        for slot, image_key, digest, probe, size in observations
    ]
    return execute_with_rows(connection, _UPDATE_STATEMENT, _COLUMN_TYPES, rows) == len(rows)
