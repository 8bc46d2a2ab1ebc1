"""Stores the identity of newly read images, and moves pictures to the slots that show them.

A slot is the position of an image: a canvas ID and the index among that canvas's images. A picture
is "decided" if it has a review or a restriction, which must follow the image when it moves.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, select, update

from limner.identity.candidates import Candidate, DecidedImageIndex, is_remote, load_candidates
from limner.identity.matching import Match, Matcher, NewImage
from limner.identity.unknown_images import Observation, select_unknown_images, store_unknown_images
from limner.images.cache import CacheEntry, ImageCache
from limner.perceptual_hash import Probe, is_flat
from limner.store import change_log, conflicts, picture_slots, rules
from limner.store.database import Database
from limner.store.erasure import erase_taken_down
from limner.store.findings import erase_outdated_findings, save_image_sizes
from limner.store.image_copies import ensure_region, list_regions
from limner.store.picture_slots import Slot
from limner.store.reviews import apply_decisions
from limner.store.rule_effects import list_restrictions, refresh_canvases
from limner.store.shared_reviews import copy_decisions
from limner.store.tables import canvases, pictures, rule_pictures


def identify_images(
    database: Database,
    cache: ImageCache,
    observations: Sequence[Observation],
    decided_images: DecidedImageIndex,
    job_created_at: float = 0,
) -> set[Slot]:
    """Store each observation. Return the slots whose picture must be loaded again.

    Most images match nothing, and are stored concurrently with other writes. The rest may move
    any row, and so wait for an exclusive transaction.
    """
    with database.write(concurrent=True) as connection:
        change_log.lock_canvases(connection, {item.slot[0] for item in observations})
        unknown = select_unknown_images(
            connection, observations, decided_images.get_current(connection)
        )
        stored_slots = {item.slot for item in unknown}
        if not store_unknown_images(connection, unknown):
            stored_slots.clear()
        if remaining := [item for item in observations if item.slot not in stored_slots]:
            remaining = _store_unmatched_images(
                connection, remaining, decided_images, job_created_at
            )
    if not remaining:
        return set()
    with database.write() as connection:
        obsolete_entries = [
            entry
            for observation in remaining
            for entry in _reconcile_slot(connection, cache, observation, decided_images)
        ]
        erase_taken_down(connection)
    cache.delete_files(obsolete_entries)
    cache.purge_taken_down()
    return {observation.slot for observation in remaining}


def _store_unmatched_images(
    connection: Connection,
    observations: Sequence[Observation],
    decided_images: DecidedImageIndex,
    job_created_at: float,
) -> list[Observation]:
    """Store unchanged and unknown images, and return the other observations.

    Those whose digest is already stored come first, so that exact matches precede approximate ones.
    """
    canvas_ids = {observation.slot[0] for observation in observations}
    rows = load_candidates(connection, pictures.c.canvas_id.in_(canvas_ids), ~pictures.c.gone)
    row_by_slot = {(row.canvas_id, row.slot): row for row in rows}
    observations_to_store: dict[int, Observation] = {}
    remaining: list[Observation] = []
    new_images: list[tuple[Observation, NewImage]] = []
    for observation in observations:
        row = row_by_slot.get(observation.slot)
        if not row or row.image_key != observation.image_key:
            remaining.append(observation)
        elif row.digest == observation.digest:
            observations_to_store[row.id] = observation
        elif row.digest is None and observation.probe:
            new_images.append((observation, NewImage(row, observation.digest, observation.probe)))
        else:
            remaining.append(observation)
    if new_images:
        images = [image for _, image in new_images]
        matcher = Matcher(connection, images, decided_images.get_current(connection))
        for observation, image in new_images:
            if matcher.match_image(image) or image.row.is_decided:
                remaining.append(observation)
            else:
                observations_to_store[image.row.id] = observation
                # `enriched_at` is rounded down to a second.
                earlier = [
                    other
                    for other in matcher.list_equal_content(image)
                    if other.enriched_at and other.enriched_at + 1 <= job_created_at
                ]
                _invalidate_digests_if_renumbered(connection, image, earlier)
    _save_identities(connection, observations_to_store)
    if remaining:
        digests = {observation.digest for observation in remaining}
        query = select(pictures.c.digest).where(pictures.c.digest.in_(digests)).distinct()
        known_digests = set(connection.scalars(query))
        remaining.sort(key=lambda observation: observation.digest not in known_digests)
    return remaining


def _invalidate_digests_if_renumbered(
    connection: Connection, image: NewImage, equal_content: Collection[Candidate]
) -> None:
    """Invalidate the digests of a manifest's earlier pages if a new page repeats the previous one.

    On a server that numbers image URLs by position, that repetition indicates an inserted page.
    The next run then downloads the earlier pages and identifies them again.
    """
    row = image.row
    if is_remote(row) and not is_flat(image.probe.perceptual_hash):
        for other in equal_content:
            is_previous_page = (other.manifest_id, other.position + 1) == (
                row.manifest_id,
                row.position,
            )
            if is_previous_page and other.image_key != row.image_key:
                canvas_ids = select(canvases.c.id).filter_by(manifest_id=row.manifest_id)
                earlier = canvas_ids.where(canvases.c.position < row.position)
                picture_slots.invalidate_digests(connection, pictures.c.canvas_id.in_(earlier))


def _reconcile_slot(
    connection: Connection,
    cache: ImageCache,
    observation: Observation,
    decided_images: DecidedImageIndex,
) -> list[CacheEntry]:
    """Give the observation's slot the right picture. Return the cache entries that were dropped."""
    current = picture_slots.load_slot(connection, observation.slot)
    if not current or current.image_key != observation.image_key:
        return []
    if current.digest == observation.digest:
        _save_identities(connection, {current.id: observation})
        return []
    probe = observation.probe or _load_probe(connection, observation.digest)
    if not probe:
        return []
    if current.digest is not None:
        current = picture_slots.detach_picture(connection, current)
    (row,) = load_candidates(connection, pictures.c.id == current.id)
    image = NewImage(row, observation.digest, probe)
    match = Matcher(connection, [image], decided_images.get_current(connection)).match_image(image)
    dropped_entries = apply_match(
        connection, cache, row, match, observation.digest, probe.perceptual_hash
    )
    if observation.size:
        save_image_sizes(connection, {(match.moved or row).id: observation.size})
    return dropped_entries


def _load_probe(connection: Connection, digest: int) -> Probe | None:
    query = select(pictures.c.perceptual_hash).filter_by(digest=digest)
    stored_hash = connection.scalar(query.where(pictures.c.perceptual_hash.is_not(None)).limit(1))
    return Probe(stored_hash) if stored_hash else None


def apply_match(
    connection: Connection,
    cache: ImageCache,
    row: Candidate,
    match: Match,
    digest: int | None,
    perceptual_hash: bytes | None,
) -> list[CacheEntry]:
    """Make the slot of `row` hold the image with this identity. Return dropped cache entries."""
    picture_id = row.id
    canvas_ids = {row.canvas_id}
    dropped_entries = []
    if moved := match.moved:
        picture_id = moved.id
        canvas_ids.add(moved.canvas_id)
        dropped_entries = _move_picture(connection, cache, moved, row)
        if moved.digest != digest:
            erase_outdated_findings(connection, moved.id, row.canvas_id)
    identity = {"digest": digest, "digest_key": row.image_key, "perceptual_hash": perceptual_hash}
    connection.execute(update(pictures).filter_by(id=picture_id).values(identity))
    for original in match.copies:
        _inherit_decisions(connection, original, row)
    conflicts.open_conflicts(connection, {(picture_id, other.id) for other in match.uncertain})
    refresh_canvases(connection, canvas_ids)
    change_log.mark_canvases_changed(connection, canvas_ids)
    return dropped_entries


def _move_picture(
    connection: Connection, cache: ImageCache, picture: Candidate, placeholder: Candidate
) -> list[CacheEntry]:
    if picture.manifest_id != placeholder.manifest_id:
        _propagate_restrictions(connection, picture, picture.id, placeholder.manifest_id)
    if not picture.is_absent:
        source_slot = picture_slots.load_slot(connection, (picture.canvas_id, picture.slot))
        assert source_slot
        picture_slots.detach_picture(connection, source_slot)
    dropped_entries = list(cache.get_entries(connection, [picture.id]).values())
    cache.delete_entries(connection, dropped_entries)
    destination = picture_slots.load_slot(connection, (placeholder.canvas_id, placeholder.slot))
    assert destination
    picture_slots.replace_placeholder(connection, destination, picture.id)
    return cache.select_unused_entries(connection, dropped_entries, [placeholder.canvas_id])


def _inherit_decisions(connection: Connection, original: Candidate, copy: Candidate) -> None:
    """Give `copy` the reviews and the restrictions of `original`, but never its publication."""
    added = copy_decisions(connection, [original.id], [copy.id])
    if copy.enriched_at:
        apply_decisions(connection, added)
    regions = {region.id: region for region in list_regions(connection, [original.id])}
    for member_id, links in rules.load_links(
        connection, rule_pictures, [original.id, *regions]
    ).items():
        for rule, carried_at in links.items():
            # Links that a move created are handled by `_propagate_restrictions`.
            if rule.action != "publish" and carried_at is None:
                region = regions.get(member_id)
                target_id = ensure_region(connection, region, copy.id) if region else copy.id
                rules.save_links(connection, rule_pictures, rule, [target_id])
    if original.manifest_id != copy.manifest_id:
        _propagate_restrictions(connection, original, copy.id, copy.manifest_id)


def _propagate_restrictions(
    connection: Connection, original: Candidate, picture_id: int, manifest_id: int
) -> None:
    """Keep a picture unpublished when it arrives in the manifest `manifest_id` from elsewhere."""
    active_rules = list_restrictions(connection, original.manifest_id, original.id)
    carried = rule_pictures.delete().filter_by(picture_id=picture_id)
    connection.execute(carried.where(rule_pictures.c.carried_at.is_not(None)))
    destination_rules = list_restrictions(connection, manifest_id)
    for rule in active_rules:
        if rule.action == "unpublish" and rule not in destination_rules:
            carried_at = rules.get_next_time(connection)
            rules.save_links(connection, rule_pictures, rule, [picture_id], carried_at)


def _save_identities(connection: Connection, observations: dict[int, Observation]) -> None:
    """Store `observations` on the pictures whose ids are their keys."""
    statement = update(pictures).where(pictures.c.id == bindparam("picture"))
    for has_probe in (False, True):
        rows = [
            {"picture": key, "digest": item.digest, "digest_key": item.image_key}
            | ({"perceptual_hash": item.probe.perceptual_hash} if item.probe else {})
            for key, item in observations.items()
            if bool(item.probe) == has_probe
        ]
        if rows:
            connection.execute(statement, rows)
    save_image_sizes(
        connection, {key: item.size for key, item in observations.items() if item.size}
    )
