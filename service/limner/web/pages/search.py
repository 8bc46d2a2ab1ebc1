"""The search page, which is also the front page."""

import random
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from limner import limits
from limner.errors import UsageError
from limner.search.filters import Filters
from limner.store.records import PictureRecord, SearchHits, find_record
from limner.web.context import get_application, get_audience, get_urls, read_database
from limner.web.errors import PAGE_ADVICE, format_error_message
from limner.web.pages.display_names import load_manifest_titles, load_tag_names
from limner.web.pages.features import has_image_vectors, has_motif_index
from limner.web.pages.formatting import compute_axis_step
from limner.web.pages.rendering import (
    PICTURES_PER_PAGE,
    build_query_url,
    build_url,
    is_fragment_request,
    parse_query,
)
from limner.web.queries import SearchQuery

blueprint = Blueprint("search", __name__)

_MAX_FACET_VALUES = 40
_MAX_HISTOGRAM_BARS = 32
_RANKED_EXPORT_LIMIT = 200
_SECONDS_PER_DAY = 86400


@dataclass(frozen=True)
class HistogramBar:
    """The number of pictures in an inclusive range of years."""

    first_year: int
    last_year: int
    count: int


@blueprint.get("/")
def show_search() -> ResponseReturnValue:
    """Show the hits and facets of a search. An empty search shows pictures in random order."""
    query = parse_query(SearchQuery, limit=PICTURES_PER_PAGE, by="both")
    is_ranked = any((query.q.strip(), query.like, query.motif, query.example, query.pictures))
    has_filters = query.to_filters() != SearchQuery().to_filters()
    if not is_ranked and not has_filters and query.shuffle is None:
        # The seed changes daily, so that going back from a picture shows the same grid.
        query.shuffle = int(time.time() // _SECONDS_PER_DAY)

    error_message = None
    try:
        hits = get_application().search.search_pictures(
            replace(query.to_query(), with_lines=False), get_audience()
        )
    except UsageError as error:
        hits = SearchHits()
        error_message = format_error_message(error, PAGE_ADVICE)
    cursor = query.get_next_offset_cursor(hits)
    grid_context = {
        "query": query,
        "hits": hits,
        "next_page_url": build_query_url(cursor=cursor, shuffle=query.shuffle) if cursor else None,
    }
    if is_fragment_request():
        return render_template("fragments/hits.html", **grid_context)

    html = render_template(
        "search.html",
        **grid_context,
        **_build_facet_context(Filters() if error_message else query.to_filters(), query),
        **_build_export_context(query, is_ranked),
        error_message=error_message,
        has_filters=has_filters,
        is_ranked=is_ranked,
        example=None if error_message else _find_example_picture(query),
        shuffle_seed=random.randrange(10**6),
        has_vectors=has_image_vectors(),
        has_motifs=has_motif_index(),
    )
    return html, 400 if error_message else 200


def _find_example_picture(query: SearchQuery) -> PictureRecord | None:
    uid = query.like or query.motif
    if not uid:
        return None
    with read_database() as connection:
        return find_record(connection, get_audience(), uid, "none")


def _build_export_context(query: SearchQuery, is_ranked: bool) -> dict[str, Any]:
    """Return the template variables of the export menu."""
    limit = _RANKED_EXPORT_LIMIT if is_ranked else limits.MAX_SEARCH_HITS
    search_url = build_query_url("", by=query.by, shuffle=query.shuffle, limit=limit)
    query_string = search_url.removeprefix(build_url())
    return {
        "export_limit": limit,
        "csv_url": build_url("api/v1/search.csv") + query_string,
        "manifest_url": f"{get_urls().base}/iiif/results{query_string}",
    }


def _build_facet_context(filters: Filters, query: SearchQuery) -> dict[str, Any]:
    """Return the template variables of the facet sidebar and the filter chips."""
    engine = get_application().search
    facets = engine.count_facets(filters, get_audience())

    # The histogram ignores the year filter, so that another range can be selected.
    filters_without_years = replace(filters, year_from=None, year_to=None)
    year_counts = facets.years
    if filters_without_years != filters:
        year_counts = engine.count_facets(filters_without_years, get_audience()).years

    # Only tags in the facets get a name: any other tag may be a private label.
    tag_names = load_tag_names(facets.tags)
    tags_by_plugin = defaultdict(list)
    for tag, count in facets.tags.items():
        if tag not in filters.tags:
            tags_by_plugin[tag.partition(":")[0]].append((tag, tag_names.get(tag, tag), count))

    collection_counts = dict(islice(facets.collections.items(), _MAX_FACET_VALUES))
    manifest_counts = dict(islice(facets.manifests.items(), _MAX_FACET_VALUES))
    source_uids = [*collection_counts, *manifest_counts, *query.manifest, query.collection]
    return {
        "facets": facets,
        "tag_facets": {
            plugin_name: tags_by_plugin[plugin_name][:_MAX_FACET_VALUES]
            for plugin_name in sorted(tags_by_plugin)
        },
        "selected_tags": {tag: tag_names.get(tag, tag) for tag in query.tag},
        "source_facets": {"collection": collection_counts, "manifest": manifest_counts},
        "source_titles": load_manifest_titles(source_uids),
        "rights_facet": dict(islice(facets.rights.items(), _MAX_FACET_VALUES)),
        "bars": _build_histogram(year_counts),
    }


def _build_histogram(year_counts: Mapping[int, int]) -> list[HistogramBar]:
    if not year_counts:
        return []
    year_span = max(year_counts) - min(year_counts) + 1
    bar_years = round(compute_axis_step(max(1, year_span / _MAX_HISTOGRAM_BARS)))
    bar_counts = Counter[int]()
    for year, count in year_counts.items():
        bar_counts[year // bar_years] += count
    return [
        HistogramBar(index * bar_years, (index + 1) * bar_years - 1, bar_counts[index])
        for index in range(min(bar_counts), max(bar_counts) + 1)
    ]
