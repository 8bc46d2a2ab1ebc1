"""Recognizes a manifest or directory that has moved, or is a copy of a stored one."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, case, func, select, update

from limner.errors import SourceError
from limner.iiif.model import Canvas, Image, LocalImage, Manifest
from limner.images.local_files import open_local_image
from limner.images.source_images import compute_source_digest
from limner.perceptual_hash import ContentType
from limner.store import sources
from limner.store.bulk import is_in_integers
from limner.store.catalogue import ManifestListing
from limner.store.database import Database
from limner.store.decided_images import is_restricted, is_reviewed
from limner.store.image_addresses import IMAGE_ADAPTER, compute_image_key
from limner.store.picture_slots import detach_manifest_pictures, invalidate_digests
from limner.store.rule_effects import link_restrictions, list_restrictions
from limner.store.tables import canvases, manifests, pictures

_SAMPLE_SIZE_LOCAL = 7
_SAMPLE_SIZE_REMOTE = 200
_MAX_RELATED_MANIFESTS = 20
_IS_LISTED_IMAGE = ~canvases.c.gone & ~pictures.c.gone & pictures.c.parent_id.is_(None)


@dataclass(frozen=True, slots=True)
class ListingSample:
    """The identities of some evenly spaced images of a listing."""

    image_keys: Collection[int]
    digests: Collection[int]
    size: int
    canvas_count: int


@dataclass(frozen=True, slots=True)
class RelatedManifest:
    """A stored manifest that has at least half of its images in common with a listing."""

    id: int
    location: str
    has_vanished: bool
    is_copy: bool
    """More than half are shared, without counting one-colour images."""


def sample_listing(listing: ManifestListing) -> ListingSample:
    """Sample the images of `listing`: local files by digest, and remote ones by address."""
    all_canvases = listing.manifest.canvases
    is_local = listing.kind in ("folder", "image", "document")
    size = min(len(all_canvases), _SAMPLE_SIZE_LOCAL if is_local else _SAMPLE_SIZE_REMOTE)
    # The middle canvas of each of `size` equal intervals.
    positions = [(2 * index + 1) * len(all_canvases) // (2 * size) for index in range(size)]
    sampled = [all_canvases[position] for position in positions]
    images = [canvas.paintings[0].image for canvas in sampled if canvas.paintings]
    digests = {digest for image in images if (digest := _read_digest(image)) is not None}
    return ListingSample(set(map(compute_image_key, images)), digests, size, len(all_canvases))


def _read_digest(image: Image) -> int | None:
    if not isinstance(image, LocalImage):
        return None
    try:
        with open_local_image(image) as file:
            return compute_source_digest(file)
    except (SourceError, OSError):
        return None


def flag_possibly_related(
    connection: Connection, listings: Sequence[ManifestListing], samples: Sequence[ListingSample]
) -> list[bool]:
    """Return for each listing whether `find_related_manifests` could find anything.

    It assumes that each listing is stored before the next one is compared.
    """

    def find_stored_values(column: ColumnElement[int], values: list[int]) -> set[int]:
        query = select(column).where(is_in_integers(column, values)).distinct()
        return set(connection.scalars(query))

    sampled_keys = [key for sample in samples for key in sample.image_keys]
    known_keys = find_stored_values(pictures.c.image_key, sampled_keys)
    sampled_digests = [digest for sample in samples for digest in sample.digests]
    known_digests = find_stored_values(pictures.c.digest, sampled_digests)
    flags = []
    for listing, sample in zip(listings, samples, strict=True):
        shared_count = len(known_keys.intersection(sample.image_keys))
        shared_count += len(known_digests.intersection(sample.digests))
        flags.append(2 * shared_count >= sample.size)
        known_keys.update(map(compute_image_key, _list_images(listing.manifest.canvases)))
    return flags


def find_related_manifests(
    connection: Connection, listing: ManifestListing, sample: ListingSample
) -> list[RelatedManifest]:
    """Find the manifests that `listing` may be or copy, those that have vanished first."""
    has_key = pictures.c.image_key.in_(sample.image_keys)
    if sample.digests:
        is_shared = pictures.c.digest.in_(sample.digests) | (pictures.c.digest.is_(None) & has_key)
        identity = func.coalesce(pictures.c.digest, pictures.c.image_key)
        is_flat = func.substr(pictures.c.perceptual_hash, 1, 1) == bytes([ContentType.FLAT])
        detailed = case((is_flat, None), else_=identity)
    else:
        is_shared = has_key  # type: ignore[assignment]
        identity = detailed = pictures.c.image_key  # type: ignore[assignment]
    shared_count = func.count(identity.distinct())
    query = (
        select(canvases.c.manifest_id, shared_count, func.count(detailed.distinct()))
        .join_from(pictures, canvases)
        .where(is_shared, _IS_LISTED_IMAGE)
        .group_by(canvases.c.manifest_id)
        .order_by(shared_count.desc(), canvases.c.manifest_id)
    )
    related_manifests = []
    for manifest_id, shared, shared_detailed_count in connection.execute(
        query.limit(_MAX_RELATED_MANIFESTS)
    ).all():
        listed = (
            select(func.count())
            .select_from(canvases)
            .filter_by(manifest_id=manifest_id, gone=False)
        )
        larger_count = max(connection.scalar(listed) or 0, sample.canvas_count)
        # The number of sampled images that corresponds to half of the larger manifest.
        half_count = larger_count * sample.size / sample.canvas_count / 2
        if shared >= half_count:
            row = connection.execute(select(manifests).filter_by(id=manifest_id)).one()
            has_vanished = row.gone if "://" in row.location else not os.path.lexists(row.location)
            related_manifests.append(
                RelatedManifest(
                    manifest_id,
                    row.location,
                    has_vanished and row.kind == listing.kind,
                    shared_detailed_count > half_count,
                )
            )
    return sorted(related_manifests, key=lambda related: not related.has_vanished)


def inherit_restrictions(connection: Connection, original_id: int, copy_id: int) -> None:
    """Take down or unpublish the manifest `copy_id` by the rules that restrict `original_id`."""
    link_restrictions(connection, list_restrictions(connection, original_id), copy_id)


def find_aliases(connection: Connection, manifest_ids: Collection[int]) -> Sequence[int]:
    """Find other manifests that share the IIIF id and an image with one of these."""
    alias, alias_canvas, alias_picture = manifests.alias(), canvases.alias(), pictures.alias()
    query = select(alias.c.id).join_from(
        manifests, alias, (alias.c.iiif_id == manifests.c.iiif_id) & (alias.c.id != manifests.c.id)
    )
    shared_image = (
        select(pictures.c.id)
        .select_from(canvases.join(pictures))
        .join(alias_picture, alias_picture.c.image_key == pictures.c.image_key)
        .join(alias_canvas, alias_canvas.c.id == alias_picture.c.canvas_id)
        .where(
            canvases.c.manifest_id == manifests.c.id, alias_canvas.c.manifest_id + 0 == alias.c.id
        )
        .correlate(manifests, alias)
    )
    query = query.where(manifests.c.id.in_(manifest_ids), shared_image.exists())
    return connection.scalars(query).all()


def restore_remounted_directories(
    database: Database, job_sources: Sequence[str]
) -> list[tuple[str, str]]:
    """Give a directory its manifest back if it seemed to have moved while it was not mounted.

    Return the location of each such directory, with that of the copy that had taken its place.
    """
    roots = [Path(source) for source in job_sources if "://" not in source]
    if not roots:
        return []
    with database.read() as connection:
        moved = connection.execute(
            select(
                manifests.c.id,
                manifests.c.location,
                manifests.c.previous_location,
                manifests.c.relocated_at,
            )
            .where(manifests.c.previous_location.is_not(None))
            .where(manifests.c.kind.in_(["folder", "document"]))
            .where(manifests.c.previous_location.not_in(select(manifests.alias().c.location)))
        ).all()
        remounted = [
            row
            for row in moved
            if any(map(Path(row.previous_location).is_relative_to, roots))
            and _contains_original_files(
                connection, row.id, row.previous_location, row.relocated_at
            )
        ]
    for row in remounted:
        with database.write() as connection:
            if not sources.relocate_manifest(connection, row.location, row.previous_location):
                continue
            statement = update(manifests).filter_by(id=row.id).values(previous_location=None)
            if not connection.scalar(statement.returning(manifests.c.forgotten)):
                # Their files are those of the copy, so they stay hidden until they are read again.
                connection.execute(update(canvases).filter_by(manifest_id=row.id).values(gone=True))
    return [(row.previous_location, row.location) for row in remounted]


def _contains_original_files(
    connection: Connection, manifest_id: int, location: str, relocated_at: float
) -> bool:
    """Return whether `location` has most of the manifest's images, from before `relocated_at`."""
    if not os.path.lexists(location):
        return False
    query = select(pictures.c.image, pictures.c.digest).join(canvases)
    query = query.where(canvases.c.manifest_id == manifest_id, pictures.c.digest.is_not(None))
    rows = connection.execute(query.order_by(pictures.c.id).limit(_SAMPLE_SIZE_LOCAL)).all()
    match_count = 0
    for row in rows:
        page = row.image.get("page")
        path = Path(location) if page else Path(location, Path(row.image["path"]).name)
        is_older = path.is_file() and path.stat().st_ctime < relocated_at
        if is_older and _read_digest(LocalImage(str(path), "", page=page)) == row.digest:
            match_count += 1
    return bool(rows) and 2 * match_count >= len(rows)


def invalidate_renumbered_images(
    connection: Connection, manifest_id: int, manifest: Manifest
) -> None:
    """Have all images compared again if a decided manifest's pages may have shifted.

    Many servers number their image URLs by position. An insertion then changes nothing in the
    manifest except the number of canvases and their sizes.
    """
    in_manifest = canvases.c.manifest_id == manifest_id

    def has_image(condition: ColumnElement[bool]) -> bool:
        query = select(pictures.c.id).join(canvases).where(in_manifest, condition)
        return connection.scalar(query.limit(1)) is not None

    if not has_image(is_restricted() | is_reviewed()):
        return
    query = select(pictures.c.image_key, pictures.c.image).join(canvases)
    stored = connection.execute(
        query.where(in_manifest, _IS_LISTED_IMAGE).order_by(canvases.c.position, pictures.c.slot)
    ).all()
    images = _list_images(manifest.canvases)
    pairs = list(zip(stored, images, strict=False))
    if not pairs or any(row.image_key != compute_image_key(image) for row, image in pairs):
        return
    is_resized = any(
        _get_size(IMAGE_ADAPTER.validate_python(row.image)) != _get_size(image)
        for row, image in pairs
    )
    if len(stored) == len(images) and not is_resized:
        return
    if has_image(is_restricted() | pictures.c.withheld):
        detach_manifest_pictures(connection, manifest_id)
    else:
        canvas_ids = select(canvases.c.id).where(in_manifest)
        invalidate_digests(connection, pictures.c.canvas_id.in_(canvas_ids))


def _list_images(listed: Sequence[Canvas]) -> list[Image]:
    return [painting.image for canvas in listed for painting in canvas.paintings]


def _get_size(image: Image) -> tuple[int, int] | None:
    return None if isinstance(image, LocalImage) else image.size
