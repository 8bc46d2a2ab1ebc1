"""Withholds stored pictures that resemble a newly restricted image."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, select

from limner.identity.candidates import HashIndex, load_candidates
from limner.identity.matching import is_near_duplicate
from limner.perceptual_hash import SIMILAR_IMAGE_DISTANCE, Probe, is_blank
from limner.store import conflicts
from limner.store.database import Database, iter_chunks
from limner.store.tables import pictures

_MAX_NEAR_DUPLICATES_PER_IMAGE = 32


def withhold_near_duplicates(
    database: Database, image_ids: Collection[int], probes: Mapping[int, Probe]
) -> int:
    """Open a conflict for each picture that may be a derivative or rescan of one of `image_ids`.

    `probes` has the pixels of some of them. For the others the stored hash is compared.
    Return the number of pictures that are withheld for it.
    """
    with database.read() as connection:
        pairs = _find_near_duplicates(connection, image_ids, probes)
    if not pairs:
        return 0
    with database.write() as connection:
        conflicts.open_conflicts(connection, pairs)
        open_conflicts = conflicts.list_open_conflicts(connection)
    return len({item.picture_id for item in open_conflicts if item.other_id in image_ids})


def _find_near_duplicates(
    connection: Connection, image_ids: Collection[int], probes: Mapping[int, Probe]
) -> set[tuple[int, int]]:
    """Return (near-duplicate ID, original ID) pairs."""
    originals = [
        row
        for chunk in iter_chunks(image_ids)
        for row in load_candidates(connection, pictures.c.id.in_(chunk))
        if row.perceptual_hash and not is_blank(row.perceptual_hash)
    ]
    if not originals:
        return set()
    query = select(pictures.c.id, pictures.c.perceptual_hash).where(
        pictures.c.perceptual_hash.is_not(None), ~pictures.c.forgotten
    )
    hashes = {key: value for key, value in connection.execute(query) if key not in image_ids}
    index = HashIndex(hashes)
    pairs = set()
    for original in originals:
        probe = probes.get(original.id) or Probe(original.perceptual_hash or b"")
        for picture_id in index.find_nearest(probe, _MAX_NEAR_DUPLICATES_PER_IMAGE):
            distance = probe.measure_distance(hashes[picture_id])
            if distance > SIMILAR_IMAGE_DISTANCE or is_blank(hashes[picture_id]):
                continue
            digest = connection.scalar(select(pictures.c.digest).filter_by(id=picture_id))
            if is_near_duplicate(connection, probe, distance, original, digest):
                pairs.add((picture_id, original.id))
    return pairs
