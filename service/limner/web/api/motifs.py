"""The routes for motif search by upload, rendering of matches, and reuse across the collection."""

import io

from flask import Blueprint, Response, request
from PIL.Image import Image
from pydantic import BaseModel, Field

from limner import limits
from limner.explore import reuse
from limner.explore.match_images import MatchImageMode, render_match_image
from limner.explore.reuse import Group, MatchView
from limner.operations.exploration import match_new_pictures
from limner.publish.schemas import SearchView, build_search_view
from limner.search.engine import Query
from limner.search.motif.search import PictureCrop, parse_box
from limner.web.context import (
    get_application,
    get_audience,
    get_urls,
    read_database,
    require_administrator,
    require_staff,
)
from limner.web.openapi import accept_file_body, document_route, require_json
from limner.web.queries import BoxQuery, MotifQuery, Offsets
from limner.web.responses import build_jpeg_response

motif_routes = Blueprint("motifs", __name__, url_prefix="/api/v1")

_MATCH_TIMEOUT_SECONDS = 20


class GroupQuery(Offsets):
    """Selects a page of reuse groups."""

    limit: int = Field(default=20, ge=1, le=100)


class EvidenceQuery(BoxQuery):
    """Selects the kind of match image."""

    show: MatchImageMode = Field(
        default="keypoints",
        description="`motif` and `aligned` (the hit) are made for a client to overlay.",
    )


class GroupList(BaseModel):
    """A page of reuse groups."""

    items: list[Group]
    next: str | None


class MatchList(BaseModel):
    """A picture's matches."""

    items: list[MatchView]


class Matching(BaseModel):
    """The number of pictures matched by this request, and the number remaining."""

    matched: int
    waiting: int


@motif_routes.before_request
def _check_post_request() -> None:
    if request.method == "POST":
        require_staff()
        # This exempts the views that accept a file, and applies their size limit.
        require_json()


@motif_routes.post("/search/motif")
@accept_file_body(limits.MAX_UPLOAD_BYTES)
@document_route(SearchView, requires_token=True, tag="motifs")
def search_by_upload(query: MotifQuery) -> SearchView:
    """Find where a motif recurs. The body is its image file, which is not stored."""
    search_query = Query(
        filters=query.to_filters(),
        limit=query.limit,
        offset=query.cursor_value,
        motif=_read_uploaded_motif(query),
    )
    hits = get_application().search.search_pictures(search_query, get_audience())
    view = build_search_view(hits, get_urls(), get_audience())
    view.next = query.get_next_offset_cursor(view.hits)
    return view


@motif_routes.post("/search/motif/<hit>.jpg")
@accept_file_body(limits.MAX_UPLOAD_BYTES)
@document_route(requires_token=True, tag="motifs")
def get_upload_match_image(hit: str, query: EvidenceQuery) -> Response:
    """Get the uploaded motif beside a hit, with their 20 best keypoint matches."""
    return _build_match_image_response(_read_uploaded_motif(query), hit, query.show)


@motif_routes.get("/pictures/<id>/motif/<hit>.jpg")
@document_route(tag="motifs")
def get_match_image(id: str, hit: str, query: EvidenceQuery) -> Response:
    """Get a picture, or a box on it, beside a hit, with their 20 best keypoint matches."""
    return _build_match_image_response(PictureCrop(id, parse_box(query.box)), hit, query.show)


@motif_routes.get("/pictures/<id>/matches")
@document_route(MatchList, tag="motifs")
def list_matches(id: str) -> MatchList:
    """List the duplicates of a picture and other prints of its woodblock, oldest first."""
    with read_database() as connection:
        return MatchList(
            items=reuse.list_picture_matches(connection, get_audience(), get_urls(), id)
        )


@motif_routes.get("/reuse")
@document_route(GroupList, tag="motifs")
def list_groups(query: GroupQuery) -> GroupList:
    """List the groups of pictures that share a woodblock or are duplicates, the largest first."""
    with read_database() as connection:
        items = reuse.list_reuse_groups(connection, get_audience(), get_urls(), query.to_slice())
    return GroupList(items=items, next=query.get_next_offset_cursor(items))


@motif_routes.post("/reuse")
@document_route(Matching, requires_token=True, tag="motifs")
def run_reuse_matching() -> Matching:
    """Match new pictures for about 20 seconds. Repeat the request until `waiting` is 0."""
    require_administrator()
    progress = match_new_pictures(get_application(), timeout_seconds=_MATCH_TIMEOUT_SECONDS)
    return Matching(matched=progress.matched_count, waiting=progress.remaining_count)


def _read_uploaded_motif(query: BoxQuery) -> Image:
    return get_application().search.motifs.read_query_image(
        io.BytesIO(request.stream.read()), parse_box(query.box)
    )


def _build_match_image_response(
    motif: PictureCrop | Image, hit_uid: str, mode: MatchImageMode
) -> Response:
    content = render_match_image(get_application(), get_audience(), motif, hit_uid, mode)
    return build_jpeg_response(content)
