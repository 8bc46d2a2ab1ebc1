"""Decides which stored picture a newly read image is. It writes nothing.

Equal bytes or the same address on a server are proof. A perceptual match is trusted only for a
picture that has left its address; otherwise it is reported as uncertain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sqlalchemy import Connection

from limner.identity.candidates import (
    MAX_ALIGNED_CANDIDATES,
    NEIGHBOUR_COUNT,
    Candidate,
    HashIndex,
    has_left_its_address,
    is_remote,
    load_candidates,
    load_candidates_by_value,
    load_neighbour_hashes,
    load_vacated_neighbours,
)
from limner.perceptual_hash import (
    REPLACEMENT_DISTANCE,
    SAME_IMAGE_DISTANCE,
    SIMILAR_IMAGE_DISTANCE,
    Probe,
    is_blank,
    is_flat,
)
from limner.store.image_copies import get_content_key
from limner.store.tables import pictures

# A match must be this much nearer than the other pages of the same book, or it only shows that
# the pages share a layout, as printed forms do.
_MAX_DISTANCE_RATIO = 0.75


@dataclass(frozen=True, slots=True)
class NewImage:
    """An image that was read for the slot that `row` holds."""

    row: Candidate
    digest: int
    probe: Probe


@dataclass(frozen=True, slots=True)
class Match:
    """The stored pictures that a new image matches. False if there are none."""

    moved: Candidate | None = None
    """The image's own row, which has left its former address."""
    copies: Sequence[Candidate] = ()
    """Other rows of the same image, whose decisions it shares."""
    uncertain: Sequence[Candidate] = ()
    """Decided rows that it may be."""

    def __bool__(self) -> bool:
        return bool(self.moved or self.copies or self.uncertain)


class Matcher:
    """Matches a batch of images against the store as it is when the matcher is made."""

    def __init__(
        self, connection: Connection, images: Sequence[NewImage], decided_images: HashIndex
    ) -> None:
        self._connection, self._decided_images = connection, decided_images
        rows = [image.row for image in images]
        digests = {image.digest for image in images}
        image_keys = {row.image_key for row in rows if row.image_key is not None}
        self._by_digest = load_candidates_by_value(connection, "digest", digests, rows)
        self._by_image_key = load_candidates_by_value(connection, "image_key", image_keys, rows)
        self._vacated = load_vacated_neighbours(connection, rows)

    def match_image(self, image: NewImage) -> Match:
        """Match `image` by its digest or address, or else by its perceptual hash."""
        return self._match_exactly(image) or self._match_perceptually(image)

    def list_equal_content(self, image: NewImage) -> Sequence[Candidate]:
        """List the stored pictures that have the same digest as `image`."""
        return self._by_digest.get(image.digest, ())

    def _match_exactly(self, image: NewImage) -> Match:
        row, image_hash = image.row, image.probe.perceptual_hash
        equal_content = self.list_equal_content(image)
        same_address = [
            other
            for other in self._by_image_key.get(row.image_key or 0, ())
            if _is_same_at_address(image, other)
        ]
        movable = same_address + [
            other
            for other in equal_content
            if not is_flat(image_hash)
            or other.manifest_id == row.manifest_id
            or other.image_key == row.image_key
        ]
        movable.sort(
            key=lambda other: (
                not _is_predecessor(other, row),
                other.manifest_id != row.manifest_id,
                not other.is_decided,
            )
        )
        for other in movable:
            # An empty placeholder at the same address is no match.
            if (other.digest is not None or other.is_decided) and self._can_move(other, row):
                return Match(moved=other)
        content_key = get_content_key(row.image, row.image_key, image.digest, image_hash)
        copies = same_address + [
            other
            for other in equal_content
            if get_content_key(other.image, other.image_key, image.digest, image_hash)
            == content_key
        ]
        # If a copy is not unpublished, the restriction concerns a location and not the image.
        all_unpublished = all(other.is_unpublished for other in copies)
        return Match(copies=[other for other in copies if other.is_decided or all_unpublished])

    def _match_perceptually(self, image: NewImage) -> Match:
        row = image.row
        neighbours = [
            other
            for other in self._vacated
            if other.manifest_id == row.manifest_id and other.id != row.id
        ]
        # Newest first, so that the latest of several earlier images at this slot is preferred.
        predecessors = [other for other in reversed(neighbours) if _is_predecessor(other, row)]
        distances = self._measure_candidates(image, neighbours, predecessors)
        nearest = min(distances, key=lambda pair: pair[1], default=None)
        if nearest and self._is_rescan(image, *nearest):
            return Match(moved=nearest[0])

        uncertain = [
            other for other, distance in distances if self._is_uncertain(image, other, distance)
        ]
        uncertain += [
            other for other in predecessors if other.is_decided and not other.perceptual_hash
        ]
        uncertain += self._list_unidentified_restrictions(image, neighbours)
        if uncertain:
            return Match(uncertain=uncertain)
        distance_by_id = {other.id: distance for other, distance in distances}
        for other in predecessors:
            # Without a hash, assume a rescan if nothing but the picture's id depends on that.
            assumed_distance = 1 if other.has_own_publication else 0
            is_similar = distance_by_id.get(other.id, assumed_distance) <= SAME_IMAGE_DISTANCE
            if is_similar and not other.is_restricted and self._can_move(other, row):
                return Match(moved=other)
        return Match()

    def _measure_candidates(
        self, image: NewImage, neighbours: Sequence[Candidate], predecessors: Sequence[Candidate]
    ) -> list[tuple[Candidate, float]]:
        candidates = {other.id: other for other in predecessors[:MAX_ALIGNED_CANDIDATES]}
        if not is_blank(image.probe.perceptual_hash):
            by_id = {other.id: other for other in neighbours if other.perceptual_hash}
            index = HashIndex({key: other.perceptual_hash or b"" for key, other in by_id.items()})
            candidates |= {key: by_id[key] for key in index.find_nearest(image.probe)}
            decided_ids = set(self._decided_images.find_nearest(image.probe))
            if missing_ids := decided_ids - candidates.keys() - {image.row.id}:
                loaded = load_candidates(self._connection, pictures.c.id.in_(missing_ids))
                candidates |= {other.id: other for other in loaded}
        return [
            (other, image.probe.measure_distance(other.perceptual_hash))
            for other in candidates.values()
            if other.perceptual_hash
        ]

    def _is_rescan(self, image: NewImage, other: Candidate, distance: float) -> bool:
        """Return whether `image` is certainly a rescan of `other`.

        A take-down erases results, so an administrator must confirm one in another manifest.
        """
        return (
            distance <= SAME_IMAGE_DISTANCE
            and not is_blank(image.probe.perceptual_hash)
            and (other.manifest_id == image.row.manifest_id or not other.is_restricted)
            and self._can_move(other, image.row)
            and count_competing_matches(
                self._connection, image.probe, distance, other, image.digest
            )
            == 0
        )

    def _is_uncertain(self, image: NewImage, other: Candidate, distance: float) -> bool:
        if not other.is_decided:
            return False
        both_blank = is_blank(image.probe.perceptual_hash) and is_blank(other.perceptual_hash)
        if _is_predecessor(other, image.row):
            # A review of one empty page holds for another, but a take-down does not.
            if both_blank:
                return other.is_restricted and distance < 1
            return distance <= REPLACEMENT_DISTANCE
        return (
            distance <= SIMILAR_IMAGE_DISTANCE
            and (other.is_restricted or self._can_move(other, image.row))
            and is_near_duplicate(self._connection, image.probe, distance, other, image.digest)
        )

    def _list_unidentified_restrictions(
        self, image: NewImage, neighbours: Sequence[Candidate]
    ) -> list[Candidate]:
        """List restricted pictures without a digest that may have moved here."""
        row = image.row
        displaced = [
            other
            for other in neighbours
            if other.is_displaced and abs(other.position - row.position) <= NEIGHBOUR_COUNT
        ]
        equal_stamps = self._by_image_key.get(row.image_key or 0, ())
        return [
            other
            for other in (*displaced, *equal_stamps)
            if other.is_restricted and other.digest is None and not self.list_equal_content(image)
        ]

    def _can_move(self, other: Candidate, row: Candidate) -> bool:
        """A row that already has decisions or results cannot be replaced."""
        is_placeholder = not (row.is_decided or row.enriched_at)
        return is_placeholder and has_left_its_address(self._connection, other, row.manifest_id)


def is_near_duplicate(
    connection: Connection, probe: Probe, distance: float, page: Candidate, digest: int | None
) -> bool:
    """Return whether `probe` is clearly nearer to `page` than to the pages around it.

    One competing match is tolerated, since it may be a derivative of `page`.
    """
    return count_competing_matches(connection, probe, distance, page, digest) <= 1


def count_competing_matches(
    connection: Connection, probe: Probe, distance: float, page: Candidate, digest: int | None
) -> int:
    """Count the pages around `page` that are about as near to `probe` as `distance`.

    `page` itself and the image with `digest` are the matched pair, and do not count.
    """
    hashes = load_neighbour_hashes(connection, page, {page.digest, digest})
    nearest = HashIndex(dict(enumerate(hashes))).find_nearest(probe)
    return sum(
        _MAX_DISTANCE_RATIO * probe.measure_distance(hashes[index]) <= distance for index in nearest
    )


def _is_predecessor(other: Candidate, row: Candidate) -> bool:
    return (other.canvas_id, other.slot) == (row.canvas_id, row.slot)


def _is_same_at_address(image: NewImage, other: Candidate) -> bool:
    """Compare with a row that has the same image key. A server's bytes vary with the size."""
    if is_remote(other):
        known_hash = other.perceptual_hash
        return not known_hash or image.probe.measure_distance(known_hash) <= SAME_IMAGE_DISTANCE
    names = {PurePath(row.image.get("path", "")).name for row in (image.row, other)}
    return other.digest is None and len(names) == 1
