"""The overview pages: clusters, their map, and reused printing blocks."""

from collections import Counter

from flask import Blueprint, render_template

from limner.errors import NotFoundError
from limner.explore import clusters, map_tiles, reuse
from limner.explore.clusters import Clusters
from limner.store.records import SearchHit, SearchHits
from limner.web.context import get_application, get_audience, get_urls, read_database
from limner.web.pages.features import has_image_vectors, has_motif_index
from limner.web.pages.rendering import (
    PICTURES_PER_PAGE,
    build_query_url,
    is_fragment_request,
    parse_query,
)
from limner.web.queries import Offsets

blueprint = Blueprint("overview", __name__, url_prefix="/overview")

_GROUPS_PER_PAGE = 20
_COMMON_TERM_FRACTION = 0.2


@blueprint.get("")
def show_clusters() -> str:
    """Show all clusters, each with its most typical pictures."""
    return render_template(
        "clusters.html", clusters=_find_clusters(), has_vectors=has_image_vectors()
    )


@blueprint.get("/map")
def show_map() -> str:
    """Show the zoomable map of the collection."""
    return render_template(
        "map.html",
        clusters=_find_clusters(),
        has_vectors=has_image_vectors(),
        cells_per_tile=map_tiles.CELLS_PER_TILE_SIDE,
        max_level=map_tiles.MAX_ZOOM_LEVEL,
    )


@blueprint.get("/<int(max=9999):number>")
def show_cluster(number: int) -> str:
    """Show the pictures of one cluster, the most typical first."""
    query = parse_query(Offsets, limit=PICTURES_PER_PAGE)
    records = clusters.list_cluster_members(
        get_application(), get_audience(), number, query.cursor_value, query.limit
    )
    cursor = query.get_next_offset_cursor(records)
    grid_context = {
        "hits": SearchHits(SearchHit(record, None) for record in records),
        "next_page_url": build_query_url(cursor=cursor) if cursor else None,
    }
    if is_fragment_request():
        return render_template("fragments/hits.html", **grid_context)
    all_clusters = _load_clusters().items
    numbers = [cluster.number for cluster in all_clusters]
    if number not in numbers:
        raise NotFoundError(f"There is no cluster {number}. The clusters may have been recomputed.")
    return render_template(
        "cluster.html", **grid_context, clusters=all_clusters, index=numbers.index(number)
    )


@blueprint.get("/reuse")
def show_reuse_groups() -> str:
    """Show the groups of pictures that share a printing block or are duplicates."""
    query = parse_query(Offsets, limit=_GROUPS_PER_PAGE)
    with read_database() as connection:
        groups = reuse.list_reuse_groups(connection, get_audience(), get_urls(), query.to_slice())
    cursor = query.get_next_offset_cursor(groups)
    return render_template(
        "reuse.html",
        groups=groups,
        next_page_url=build_query_url(cursor=cursor) if cursor else None,
        has_motifs=has_motif_index(),
    )


def _find_clusters() -> Clusters | None:
    try:
        return _load_clusters()
    except NotFoundError:
        return None


def _load_clusters() -> Clusters:
    """Load the clusters with their common terms last, since the first term names the cluster."""
    cluster_list = clusters.list_clusters(get_application(), get_audience(), get_urls())
    term_counts = Counter(term for cluster in cluster_list.items for term in cluster.terms)
    max_count = len(cluster_list.items) * _COMMON_TERM_FRACTION
    for cluster in cluster_list.items:
        cluster.terms.sort(key=lambda term: term_counts[term] > max_count)
    return cluster_list
