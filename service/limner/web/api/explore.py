"""The routes for clusters, their map, timelines and trends."""

from functools import partial

from flask import Blueprint, Response
from pydantic import BaseModel, ConfigDict, Field

from limner import limits
from limner.explore import clusters, map_tiles, trends
from limner.explore.clusters import ClusteringBasis, Clusters, Point
from limner.explore.trends import PeriodUnit, Timeline, Trends
from limner.operations import exploration
from limner.publish.schemas import PictureView, build_picture_view
from limner.search.engine import Query
from limner.web.context import get_application, get_audience, get_urls, require_administrator
from limner.web.openapi import document_route, require_json
from limner.web.queries import ExampleQuery, FilterQuery, Offsets, Paging
from limner.web.responses import build_csv_response

explore_routes = Blueprint("explore", __name__, url_prefix="/api/v1")
explore_routes.before_request(require_json)


class NewClusters(BaseModel):
    """A clustering request."""

    model_config = ConfigDict(extra="forbid")

    clusters: int = Field(default=limits.DEFAULT_CLUSTER_COUNT, ge=1, le=limits.MAX_CLUSTER_COUNT)
    by: ClusteringBasis = "look"


class Members(BaseModel):
    """A page of a cluster's pictures."""

    items: list[PictureView]
    next: str | None


class MapQuery(Paging):
    """Selects a page of map points."""

    limit: int = Field(default=10_000, ge=1, le=100_000)


class Map(BaseModel):
    """A page of map points."""

    items: list[Point]
    next: str | None


class TimelineQuery(ExampleQuery):
    """A text or picture, and the period to group by."""

    per: PeriodUnit = "year"


class TrendQuery(FilterQuery):
    """The tags to count, and the period to group by."""

    of: list[str] = Field(default=[], description="PLUGIN:LABEL. Repeat it to follow several.")
    per: PeriodUnit = "year"


@explore_routes.get("/clusters")
@document_route(Clusters, tag="explore")
def list_clusters() -> Clusters:
    """List the clusters with their terms and typical pictures. Adjacent ones are similar."""
    return clusters.list_clusters(get_application(), get_audience(), get_urls())


@explore_routes.post("/clusters")
@document_route(Clusters, requires_token=True, tag="explore")
def create_clusters(json: NewClusters) -> Clusters:
    """Recompute the clusters. This takes minutes for a million pictures."""
    require_administrator()
    exploration.create_clusters(get_application(), json.clusters, json.by)
    return clusters.list_clusters(get_application(), get_audience(), get_urls())


@explore_routes.get("/clusters/<int(max=9999):number>")
@document_route(Members, tag="explore")
def list_members(number: int, query: Offsets) -> Members:
    """List a cluster's pictures, the most typical first."""
    records = clusters.list_cluster_members(
        get_application(), get_audience(), number, query.cursor_value, query.limit
    )
    items = [build_picture_view(record, get_urls(), get_audience()) for record in records]
    return Members(items=items, next=query.get_next_offset_cursor(items))


@explore_routes.get("/map")
@document_route(Map, tag="explore")
def get_map(query: MapQuery) -> Map:
    """List each picture's cluster, and its map coordinates, from 0 to 1."""
    points_by_id = dict(
        clusters.iter_map_points(get_application(), get_audience(), query.cursor_value, query.limit)
    )
    return Map(
        items=list(points_by_id.values()), next=query.get_next_key_cursor(list(points_by_id))
    )


@explore_routes.get(
    f"/map/<int(max={map_tiles.MAX_ZOOM_LEVEL}):level>/<int(max=9999):column>/<int(max=9999):row>"
)
@document_route(map_tiles.Tile, tag="explore")
def get_tile(level: int, column: int, row: int) -> map_tiles.Tile:
    """Get a tile of the map: 8 by 8 cells, each with one of its pictures and their count."""
    return map_tiles.build_tile(get_application(), get_audience(), level, column, row)


@explore_routes.get("/timeline")
@document_route(Timeline, tag="explore")
def get_timeline(query: TimelineQuery) -> Timeline:
    """Get the closest match to a text or a picture in each year or decade."""
    search_query = Query(query.q, query.like, None, query.to_filters(), query.by)
    return trends.build_timeline(
        get_application(), get_audience(), get_urls(), search_query, query.per
    )


@explore_routes.get("/trends")
@document_route(Trends, tag="explore")
def get_trends(query: TrendQuery) -> Trends:
    """Count a tag by year or decade, among the pictures that pass the filters."""
    return _compute_trends(query)


@explore_routes.get("/trends.csv")
@document_route(tag="explore")
def export_trends(query: TrendQuery) -> Response:
    """Get the trends as CSV."""
    return build_csv_response("trends", partial(trends.write_trends_csv, _compute_trends(query)))


def _compute_trends(query: TrendQuery) -> Trends:
    return trends.compute_trends(
        get_application(), get_audience(), query.of, query.to_filters(), query.per
    )
