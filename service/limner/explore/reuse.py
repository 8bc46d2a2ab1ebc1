"""Finds and groups pictures that were printed from the same block or are duplicates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Select, and_, func, or_, select

from limner.application import Application
from limner.capabilities import Capability
from limner.errors import UsageError
from limner.ml.similarity import find_connected_components
from limner.publish.schemas import PictureView, build_picture_view
from limner.publish.urls import UrlBuilder
from limner.sdk import Box, Match
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.search.backends.base import SearchScope
from limner.search.filters import Filters
from limner.search.motif.search import MotifSearch
from limner.store import identifiers
from limner.store.database import iter_chunks, upsert_rows
from limner.store.match_records import attach_matches, get_chronological_key
from limner.store.matches import apply_match_verdicts, erase_matches, save_matches
from limner.store.pipeline_pictures import find_taken_down_ids
from limner.store.providers import find_provider
from limner.store.recipes import find_plugin
from limner.store.records import ReviewStatus, find_record, load_records_by_id
from limner.store.tables import matched_pictures, matches, pictures, results, tags
from limner.store.visibility import (
    MATCH_IS_VALID,
    Audience,
    select_visible_matches,
    select_visible_pictures,
)

# An ornament that was used more often than this still forms one group, through its other matches.
_MAX_MATCHES_PER_PICTURE = 50
# Without these minimums, a shared border or an adjacent block would merge unrelated groups.
_MIN_COVERAGE = 0.5
_MIN_IOU = 0.5
_IMAGE_ID = func.coalesce(pictures.c.parent_id, pictures.c.id)


class MatchView(BaseModel):
    """A picture that matches the requested picture."""

    picture: PictureView
    score: float
    inliers: int | None
    mirrored: bool | None
    published: bool
    review: ReviewStatus | None


class Group(BaseModel):
    """Pictures that are connected by matches, sorted by year with undated pictures last."""

    pictures: list[PictureView]


@dataclass(frozen=True, slots=True)
class UnmatchedPicture:
    """A picture that has not been used as a motif query with its current features and box."""

    id: int
    image_id: int
    box: Box
    fingerprint: int
    provenance_ids: dict[str, int]
    """The `plugin_id` and `recipe_id` of the image's features."""


def prepare_unmatched_pictures(application: Application) -> list[UnmatchedPicture]:
    """List the new and changed pictures, and delete the stored matches of the changed ones."""
    unmatched_pictures = []
    changed_ids = []
    with application.database.read() as connection:
        store = application.search.motifs.require_plugin(connection).store
        result_columns = [
            store.select_result_column(results.c[name], _IMAGE_ID)
            for name in ("fingerprint", "plugin_id", "recipe_id")
        ]
        query = _select_matchable_pictures(
            connection, *result_columns, matched_pictures.c.fingerprint
        ).outerjoin(matched_pictures, matched_pictures.c.picture_id == pictures.c.id)
        for row in connection.execute(query):
            picture_id, image_id, crop = row[:3]
            features_fingerprint, plugin_id, recipe_id, matched_fingerprint = row[3:]
            if features_fingerprint is None:
                continue
            fingerprint = identifiers.compute_digest(features_fingerprint, crop)
            if fingerprint == matched_fingerprint:
                continue
            provenance_ids = {"plugin_id": plugin_id, "recipe_id": recipe_id}
            unmatched_pictures.append(
                UnmatchedPicture(picture_id, image_id, _get_box(crop), fingerprint, provenance_ids)
            )
            if matched_fingerprint is not None:
                changed_ids.append(picture_id)
    for chunk in iter_chunks(changed_ids):
        with application.database.write() as connection:
            erase_matches(connection, chunk)
            apply_match_verdicts(connection, chunk)
    return unmatched_pictures


def match_pictures(
    application: Application, unmatched_pictures: Sequence[UnmatchedPicture]
) -> Iterator[None]:
    """Find and save each picture's matches. Yields after each commit, so the caller can stop."""
    for picture in unmatched_pictures:
        with application.database.read() as connection:
            matches_by_id = _find_matching_pictures(connection, application.search.motifs, picture)
        with application.database.write() as connection:
            _save_picture_matches(connection, picture, matches_by_id)
        yield


def list_reuse_groups(
    connection: Connection, audience: Audience, urls: UrlBuilder, page: slice
) -> list[Group]:
    """List the connected components of the visible matches, largest first."""
    query = select_visible_matches(audience, matches.c.picture_id, matches.c.other_id)
    pairs = connection.execute(
        query.where(MATCH_IS_VALID, matches.c.picture_id < matches.c.other_id)
    )
    picture_ids, endpoints = np.unique(
        [picture_id for pair in pairs for picture_id in pair], return_inverse=True
    )
    if not len(picture_ids):
        return []
    components = find_connected_components(len(picture_ids), endpoints[::2], endpoints[1::2])
    ids_by_component: dict[int, list[int]] = defaultdict(list)
    for picture_id, component in zip(picture_ids.tolist(), components, strict=True):
        ids_by_component[component].append(picture_id)
    groups = sorted(ids_by_component.values(), key=lambda ids: (-len(ids), ids[0]))
    return [_build_group(connection, audience, urls, member_ids) for member_ids in groups[page]]


def list_picture_matches(
    connection: Connection, audience: Audience, urls: UrlBuilder, uid: str
) -> list[MatchView]:
    """List the matches of the picture `uid` that `audience` may see."""
    (record,) = attach_matches(connection, audience, [find_record(connection, audience, uid)])
    return [
        MatchView(
            picture=build_picture_view(other_record, urls, audience),
            score=round(match.score, 4),
            inliers=match.inliers,
            mirrored=match.mirrored,
            published=match.published,
            review=match.review,
        )
        for match, other_record in record.matches
    ]


def _build_group(
    connection: Connection, audience: Audience, urls: UrlBuilder, picture_ids: Sequence[int]
) -> Group:
    records = sorted(
        load_records_by_id(connection, audience, picture_ids), key=get_chronological_key
    )
    return Group(pictures=[build_picture_view(record, urls, audience) for record in records])


def _get_box(crop: Sequence[float] | None) -> Box:
    return Box(*crop) if crop else FULL_IMAGE_BOX


def _select_matchable_pictures(connection: Connection, *columns: Any) -> Select[*tuple[Any, ...]]:
    """Select the ID, image ID, crop and `columns` of the pictures that take part in matching."""
    query = select_visible_pictures(
        Audience.STAFF, pictures.c.id, _IMAGE_ID, pictures.c.crop, *columns
    )
    return query.where(_build_matchable_condition(connection)).order_by(pictures.c.id)


def _build_matchable_condition(connection: Connection) -> ColumnElement[bool]:
    """Match the primary region detector's regions, and the images that it tags as one picture.

    A reviewer excludes a picture by rejecting the detector's tag. If no region detector has run,
    every image counts as one picture.
    """
    detector_name = find_provider(connection, Capability.REGION_DETECTION)
    if detector_name is None:
        return pictures.c.parent_id.is_(None)
    detector_id = find_plugin(connection, detector_name).id
    picture_tags = select(tags.c.position).where(
        tags.c.picture_id == pictures.c.id, tags.c.plugin_id == detector_id, tags.c.box.is_(None)
    )
    is_tagged = picture_tags.where(tags.c.accepted.is_not(False)).exists()
    is_untagged_region = and_(pictures.c.detector_id == detector_id, ~picture_tags.exists())
    return or_(is_tagged, is_untagged_region)


def _find_matching_pictures(
    connection: Connection, motif_search: MotifSearch, picture: UnmatchedPicture
) -> dict[int, Match]:
    """Search with `picture` as the motif. Return the matches that cover both pictures, by ID."""
    plugin = motif_search.require_plugin(connection)
    features_by_id = dict(plugin.store.iter_features(connection, [picture.image_id]))
    if picture.image_id not in features_by_id:
        return {}  # The picture has been taken down.
    try:
        variants = plugin.matcher.build_motifs_from_box(
            features_by_id[picture.image_id], picture.box
        )
    except UsageError:
        return {}  # The picture has too few keypoints.
    scope = SearchScope(connection, Audience.STAFF, Filters())
    image_matches = dict(
        motif_search.find_matches(
            scope, plugin, variants, picture.image_id, _MAX_MATCHES_PER_PICTURE
        )
    )
    canvas_ids = select(pictures.c.canvas_id).where(pictures.c.id.in_(image_matches))
    query = _select_matchable_pictures(connection).where(
        pictures.c.canvas_id.in_(canvas_ids.correlate(None))
    )
    picture_matches = {}
    for picture_id, image_id, crop in connection.execute(query):
        match = image_matches.get(image_id)
        if match is None or match.coverage < _MIN_COVERAGE:
            continue
        if match.box.compute_iou(_get_box(crop)) >= _MIN_IOU:
            picture_matches[picture_id] = match
    return picture_matches


def _save_picture_matches(
    connection: Connection, picture: UnmatchedPicture, matches_by_id: dict[int, Match]
) -> None:
    """Save the matches and mark `picture` as matched, except for pictures taken down meanwhile."""
    taken_down_ids = find_taken_down_ids(connection, [picture.id, *matches_by_id])
    if picture.id in taken_down_ids:
        return
    remaining_matches = {
        picture_id: match
        for picture_id, match in matches_by_id.items()
        if picture_id not in taken_down_ids
    }
    save_matches(connection, picture.id, picture.provenance_ids, remaining_matches)
    row = {"picture_id": picture.id, "fingerprint": picture.fingerprint}
    upsert_rows(connection, matched_pictures, ["picture_id"], [row])
