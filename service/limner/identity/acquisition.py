"""Reads the images of decided pictures that lack a digest or a perceptual hash.

Earlier store formats kept neither for a take-down, and a picture may be taken down before any
plugin has read it.
"""

import io
from collections.abc import Collection, Mapping
from typing import IO

from sqlalchemy import ColumnElement, union, update

from limner.errors import SourceError
from limner.http.client import HttpClient
from limner.identity.candidates import Candidate, load_candidates
from limner.identity.near_duplicates import withhold_near_duplicates
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import LocalImage
from limner.images.cache import ImageCache
from limner.images.download import fetch_image
from limner.images.local_files import open_unchanged_image
from limner.images.source_images import compute_source_digest, decode_source
from limner.perceptual_hash import THUMBNAIL_SIDE_PIXELS, Probe, create_probe
from limner.store import rules
from limner.store.database import Database, iter_chunks
from limner.store.decided_images import RESTRICTED_IMAGE_IDS, REVIEWED_IMAGE_IDS
from limner.store.document_state import advance_position
from limner.store.erasure import erase_taken_down
from limner.store.image_addresses import IMAGE_ADAPTER
from limner.store.image_copies import list_regions
from limner.store.rule_effects import link_pictures
from limner.store.sources import was_read_by
from limner.store.tables import canvases, manifests, pictures, rule_pictures

PROBE_MINIMUM_SIZE = MinimumSize(shortest=THUMBNAIL_SIDE_PIXELS)
_BATCH_SIZE = 200

Identities = Mapping[int, tuple[int, Probe]]
"""The digest and the probe of each picture id."""


def acquire_identities_from_disk(database: Database, cache: ImageCache) -> None:
    """Identify restricted pictures from their local files and cached images, before a job reads."""
    # The images of a whole taken-down manifest can be many, so they get only a digest.
    is_needed = pictures.c.digest.is_(None) | ~manifests.c.forgotten
    _acquire_identities(database, cache, None, pictures.c.id.in_(RESTRICTED_IMAGE_IDS) & is_needed)


def acquire_identities_from_sources(
    database: Database, cache: ImageCache, client: HttpClient, job_id: int
) -> None:
    """Identify the decided pictures whose addresses the job `job_id` has just confirmed."""
    condition = (
        pictures.c.id.in_(union(RESTRICTED_IMAGE_IDS, REVIEWED_IMAGE_IDS))
        & was_read_by(job_id)
        & ~manifests.c.forgotten
        & ~manifests.c.gone
        & ~canvases.c.gone
    )
    _acquire_identities(database, cache, client, condition)


def read_identities(
    database: Database,
    cache: ImageCache,
    rows: Collection[Candidate],
    client: HttpClient | None = None,
) -> Identities:
    """Read each picture's image, where it is certain to be the same one. Omit the others."""
    identities = {}
    for row in rows:
        try:
            with _open_image(database, cache, row, client) as file:
                digest = compute_source_digest(file)
                identities[row.id] = (
                    digest,
                    create_probe(decode_source(file, PROBE_MINIMUM_SIZE).image),
                )
        except (SourceError, OSError):
            continue
    return identities


def save_identities(
    database: Database, rows: Collection[Candidate], identities: Identities
) -> None:
    """Store what these pictures lacked, and extend their restrictions to the copies it reveals."""
    incomplete = [row for row in rows if row.id in identities and not row.perceptual_hash]
    if not incomplete:
        return
    with database.write() as connection:
        for row in incomplete:
            digest, probe = identities[row.id]
            values: dict[str, object] = {"perceptual_hash": probe.perceptual_hash}
            if row.digest is None:
                values |= {"digest": digest, "digest_key": row.image_key}
            unchanged = {"id": row.id, "image_key": row.image_key, "digest": row.digest}
            connection.execute(update(pictures).filter_by(**unchanged).values(values))
        image_ids = [row.id for row in incomplete]
        member_ids = [*image_ids, *(region.id for region in list_regions(connection, image_ids))]
        for member_id, links in rules.load_links(connection, rule_pictures, member_ids).items():
            for rule, carried_at in links.items():
                if rule.action != "publish" and carried_at is None:
                    link_pictures(connection, rule, [member_id])
        erase_taken_down(connection)
        # A manifest leaves out unidentified images if they may be copies of hidden ones.
        advance_position(connection)


def _acquire_identities(
    database: Database, cache: ImageCache, client: HttpClient | None, condition: ColumnElement[bool]
) -> None:
    with database.read() as connection:
        rows = load_candidates(
            connection, condition, pictures.c.perceptual_hash.is_(None), ~pictures.c.gone
        )
    for batch in iter_chunks(rows, _BATCH_SIZE):
        identities = read_identities(database, cache, batch, client)
        save_identities(database, batch, identities)
        restricted_ids = {row.id for row in batch if row.is_restricted} & identities.keys()
        probes = {key: identities[key][1] for key in restricted_ids}
        withhold_near_duplicates(database, restricted_ids, probes)


def _open_image(
    database: Database, cache: ImageCache, row: Candidate, client: HttpClient | None
) -> IO[bytes]:
    image = IMAGE_ADAPTER.validate_python(row.image)
    if isinstance(image, LocalImage):
        return open_unchanged_image(image, row.digest, is_verified=row.is_verified)
    if row.digest is not None and not row.is_verified:
        raise SourceError("its address is waiting to be compared again.")
    with database.read() as connection:
        entry = cache.get_entries(connection, [row.id]).get(row.id)
    if entry and entry.image_key == row.image_key:
        return cache.open_image(entry)
    if not client:
        raise SourceError("it is not in the image cache.")
    return io.BytesIO(fetch_image(client, image, PROBE_MINIMUM_SIZE).content)
