"""Loads the stored pictures that a newly read image may be."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, select, union

from limner.iiif.model import LocalImage
from limner.images.local_files import is_image_unchanged
from limner.perceptual_hash import ALIGNMENT_DISTANCE, Probe, stack_hashes
from limner.store.bulk import is_in_integers
from limner.store.database import iter_chunks
from limner.store.decided_images import (
    RESTRICTED_IMAGE_IDS,
    REVIEWED_IMAGE_IDS,
    is_restricted,
    is_reviewed,
)
from limner.store.image_addresses import IMAGE_ADAPTER, is_local_image
from limner.store.rules import get_latest_rule_id
from limner.store.tables import canvases, manifests, origins, pictures, tasks

NEIGHBOUR_COUNT = 50
"""A rescan is searched for among this many canvases before and after its position."""
MAX_ALIGNED_CANDIDATES = 4
_MAX_CANDIDATES_PER_VALUE = 8


@dataclass(frozen=True, slots=True)
class Candidate:
    """A whole image's row, with what matching needs of its canvas and manifest."""

    id: int
    canvas_id: int
    slot: int
    image: dict[str, Any]
    image_key: int | None
    digest: int | None
    digest_key: int | None
    perceptual_hash: bytes | None
    enriched_at: int | None
    is_displaced: bool
    """Whether the picture has been removed from its slot."""
    position: int
    manifest_id: int
    is_absent: bool
    """Whether the picture, its canvas or its manifest is no longer listed."""
    in_taken_down_manifest: bool
    has_own_publication: bool
    is_unpublished: bool
    is_restricted: bool
    is_reviewed: bool

    @property
    def is_decided(self) -> bool:
        """Whether a take-down, an unpublish rule or a review applies to it."""
        return self.is_restricted or self.is_reviewed

    @property
    def is_verified(self) -> bool:
        """Whether `digest` was computed from the image at its current address."""
        return self.digest is not None and self.digest_key == self.image_key


_IS_ABSENT = pictures.c.gone | canvases.c.gone | manifests.c.gone
_IS_UNVERIFIED = pictures.c.digest.is_not(None) & pictures.c.digest_key.is_distinct_from(
    pictures.c.image_key
)
_IS_VACATED = pictures.c.gone | canvases.c.gone | _IS_UNVERIFIED
_COLUMNS = (
    *(pictures.c[name] for name in Candidate.__slots__[:9]),
    pictures.c.gone,
    canvases.c.position,
    canvases.c.manifest_id,
    _IS_ABSENT,
    manifests.c.forgotten,
    pictures.c.published.is_(True),
    func.coalesce(pictures.c.published, manifests.c.published).is_(False),
    is_restricted(),
    is_reviewed(),
)
_JOINED = pictures.join(canvases).join(manifests)


def load_candidates(connection: Connection, *conditions: ColumnElement[bool]) -> list[Candidate]:
    """Load the whole images (not regions) that satisfy `conditions`, in order of ID."""
    query = (
        select(*_COLUMNS).select_from(_JOINED).where(pictures.c.parent_id.is_(None), *conditions)
    )
    return [Candidate(*row) for row in connection.execute(query.order_by(pictures.c.id))]


def load_candidates_by_value(
    connection: Connection, column_name: str, values: Collection[int], near: Collection[Candidate]
) -> dict[int, list[Candidate]]:
    """Load the rows other than `near` that have one of these digests or image keys.

    A stock image may be stored thousands of times, so each value gets a few rows: first those on
    the same canvases, then absent ones, then those in the same manifests.
    """
    column = pictures.c[column_name]
    order = (
        pictures.c.canvas_id.in_({row.canvas_id for row in near}).desc(),
        _IS_ABSENT.desc(),
        canvases.c.manifest_id.in_({row.manifest_id for row in near}).desc(),
        pictures.c.id,
    )
    rank = func.row_number().over(partition_by=column, order_by=order).label("rank")
    ranked = select(pictures.c.id, rank).select_from(_JOINED).where(column.in_(values))
    subquery = ranked.where(pictures.c.id.not_in([row.id for row in near])).subquery()
    limit = _MAX_CANDIDATES_PER_VALUE + len(near) - len(values)
    best_ids = connection.scalars(select(subquery.c.id).where(subquery.c.rank <= limit)).all()
    by_value: dict[int, list[Candidate]] = defaultdict(list)
    for chunk in iter_chunks(best_ids):
        for row in load_candidates(connection, pictures.c.id.in_(chunk)):
            by_value[getattr(row, column_name)].append(row)
    return by_value


def load_vacated_neighbours(connection: Connection, rows: Iterable[Candidate]) -> list[Candidate]:
    """Load the images near these rows that have left their address, or may have."""
    is_nearby = _is_nearby([row.canvas_id for row in rows])
    return load_candidates(connection, is_nearby, _IS_VACATED)


def has_vacated_neighbours(connection: Connection, canvas_ids: Iterable[int]) -> bool:
    """Return whether `load_vacated_neighbours` could find any for the images of `canvas_ids`."""
    query = select(pictures.c.id).join_from(pictures, canvases)
    return connection.scalar(query.where(_is_nearby(canvas_ids), _IS_VACATED).limit(1)) is not None


def _is_nearby(canvas_ids: Iterable[int]) -> ColumnElement[bool]:
    """Build the condition that a picture is within the span of `canvas_ids` in its manifest."""
    spans = (
        select(
            canvases.c.manifest_id,
            (func.min(canvases.c.position) - NEIGHBOUR_COUNT).label("first"),
            (func.max(canvases.c.position) + NEIGHBOUR_COUNT).label("last"),
        )
        .where(is_in_integers(canvases.c.id, canvas_ids))
        .group_by(canvases.c.manifest_id)
        .correlate(None)
        .subquery()
    )
    nearby = canvases.alias("nearby")
    return pictures.c.canvas_id.in_(
        select(nearby.c.id).where(
            nearby.c.manifest_id == spans.c.manifest_id,
            nearby.c.position.between(spans.c.first, spans.c.last),
        )
    )


def load_neighbour_hashes(
    connection: Connection, row: Candidate, excluded_digests: Collection[int | None]
) -> list[bytes]:
    """Load one hash for each other image near `row` in its manifest."""
    query = select(pictures.c.digest, pictures.c.perceptual_hash).join_from(pictures, canvases)
    query = query.where(
        _is_near(row.manifest_id, row.position, row.position),
        pictures.c.perceptual_hash.is_not(None),
    )
    hashes = dict(connection.execute(query).all())
    return [value for digest, value in hashes.items() if digest not in excluded_digests]


def _is_near(manifest_id: int, first: int, last: int) -> ColumnElement[bool]:
    return (canvases.c.manifest_id == manifest_id) & canvases.c.position.between(
        first - NEIGHBOUR_COUNT, last + NEIGHBOUR_COUNT
    )


def has_left_its_address(connection: Connection, row: Candidate, manifest_id: int) -> bool:
    """Return whether `row` is free to move to a canvas of the manifest `manifest_id`."""
    if row.is_absent:
        return True
    if row.in_taken_down_manifest:
        return False
    image = IMAGE_ADAPTER.validate_python(row.image)
    if not isinstance(image, LocalImage):
        if row.manifest_id != manifest_id or row.is_verified:
            return False
        # Its slot gets a placeholder, so a task must be there to fill that.
        task_id = select(tasks.c.id).filter_by(canvas_id=row.canvas_id).limit(1)
        return connection.scalar(task_id) is not None
    if is_image_unchanged(image, row.digest, is_verified=row.is_verified):
        return False
    if image.page and os.path.lexists(image.path):
        return True
    # The files of a share that is not mounted have not moved.
    roots = connection.scalars(select(origins.c.root).filter_by(manifest_id=row.manifest_id))
    return any(map(_is_populated_directory, roots))


def _is_populated_directory(path: str) -> bool:
    try:
        with os.scandir(path) as entries:
            return next(entries, None) is not None
    except OSError:
        return False


def is_remote(row: Candidate) -> bool:
    """Return whether the image of `row` is on a server, and not a local file."""
    return not is_local_image(row.image)


class HashIndex:
    """The perceptual hashes of some pictures, in memory."""

    def __init__(self, hashes: Mapping[int, bytes]) -> None:
        self._picture_ids = list(hashes)
        self._stacked = stack_hashes(list(hashes.values()))

    def find_nearest(self, probe: Probe, count: int = MAX_ALIGNED_CANDIDATES) -> list[int]:
        """Return the ids of up to `count` pictures that are near enough to be aligned."""
        if not self._picture_ids:
            return []
        distances = probe.compute_unaligned_distances(self._stacked)
        indexes = np.flatnonzero(distances <= ALIGNMENT_DISTANCE)
        nearest = indexes[np.argsort(distances[indexes], kind="stable")[:count]]
        return [self._picture_ids[index] for index in nearest]


class DecidedImageIndex:
    """The hashes of all images with a rule or a review. It is reloaded when a rule is added."""

    def __init__(self) -> None:
        self._cached: tuple[int, HashIndex] | None = None

    def get_current(self, connection: Connection) -> HashIndex:
        """Return the index, reloading it if a rule has been added."""
        version = get_latest_rule_id(connection)
        if not self._cached or self._cached[0] != version:
            query = select(pictures.c.id, pictures.c.perceptual_hash).where(
                pictures.c.id.in_(union(RESTRICTED_IMAGE_IDS, REVIEWED_IMAGE_IDS)),
                pictures.c.perceptual_hash.is_not(None),
            )
            self._cached = version, HashIndex(dict(connection.execute(query).all()))
        return self._cached[1]
