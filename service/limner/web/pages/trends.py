"""The trends page, which plots the share of tags over time."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

from flask import Blueprint, render_template

from limner import limits
from limner.defaults import DEFAULT_TREND_PLUGIN
from limner.explore.trends import YEARS_PER_PERIOD, Trends, compute_trends
from limner.search.facets import Facets
from limner.search.filters import Filters
from limner.web.api.explore import TrendQuery
from limner.web.context import get_application, get_audience
from limner.web.pages.display_names import load_manifest_titles, load_tag_names
from limner.web.pages.formatting import compute_axis_step
from limner.web.pages.rendering import parse_query

blueprint = Blueprint("trends", __name__)

_MAX_LINE_COUNT = 6
_DEFAULT_LINE_COUNT = 3
_MAX_YEARLY_CHART_YEARS = 60
_YEAR_TICK_INTERVALS = 8
_VALUE_TICK_INTERVALS = 5
_EMPTY_CHART_MAX_SHARE = 0.01


@dataclass(frozen=True)
class Axes:
    """The ticks of a chart. The first and last tick of each axis are its limits."""

    year_ticks: range
    value_ticks: list[float]


class TrendPageQuery(TrendQuery):
    """A trend, and the field of its periods to plot."""

    plot: Literal["share", "count"] = "share"


@blueprint.get("/trends")
def show_trends() -> str:
    """Plot the selected tags, by default the most frequent ones."""
    application = get_application()
    filters = parse_query(TrendQuery).to_filters()
    facets = application.search.count_facets(filters, get_audience())
    year_span = max(facets.years) - min(facets.years) if facets.years else 0
    query = parse_query(
        TrendPageQuery,
        of=_select_default_tags(filters, facets),
        per="decade" if year_span > _MAX_YEARLY_CHART_YEARS else "year",
    )
    query.of = list(dict.fromkeys(query.of))[-_MAX_LINE_COUNT:]

    tag_names = load_tag_names(facets.tags)
    unselected_tags_by_plugin = defaultdict(list)
    for tag in sorted(tag_names.keys() - set(query.of), key=lambda tag: tag_names[tag].casefold()):
        unselected_tags_by_plugin[tag.partition(":")[0]].append(tag)

    trends = None
    if query.of:
        trends = compute_trends(application, get_audience(), query.of, filters, query.per)
    return render_template(
        "trends.html",
        query=query,
        facets=facets,
        has_filters=filters != TrendQuery().to_filters(),
        tag_names=tag_names,
        unselected_tags_by_plugin=unselected_tags_by_plugin,
        collection_titles=load_manifest_titles(facets.collections),
        trends=trends,
        period_years=YEARS_PER_PERIOD[query.per],
        axes=_compute_axes(trends, query.plot) if trends else None,
    )


def _select_default_tags(filters: Filters, facets: Facets) -> list[str]:
    """Return the most frequent tags of dated pictures, preferring DEFAULT_TREND_PLUGIN's.

    The most frequent tags overall, such as the medium, are on nearly every picture.
    """
    dated_filters = replace(filters, year_to=limits.MAX_YEAR)
    dated_facets = get_application().search.count_facets(dated_filters, get_audience())
    tags = sorted(
        dated_facets.tags or facets.tags,
        key=lambda tag: not tag.startswith(f"{DEFAULT_TREND_PLUGIN}:"),
    )
    return tags[:_DEFAULT_LINE_COUNT]


def _compute_axes(trends: Trends, field_name: str) -> Axes | None:
    """Return round ticks that cover all periods, or None if there is no period."""
    periods = [period for trend in trends.items for period in trend.periods]
    if not periods:
        return None
    first_year = min(period.year for period in periods)
    last_year = max(period.year for period in periods)
    min_year_step = (last_year - first_year) / _YEAR_TICK_INTERVALS or 1
    year_step = max(YEARS_PER_PERIOD[trends.per], round(compute_axis_step(min_year_step)))
    first_tick = first_year // year_step * year_step
    last_tick = max(math.ceil(last_year / year_step) * year_step, first_tick + year_step)

    max_value = max(getattr(period, field_name) or 0 for period in periods)
    if field_name == "count":
        max_value = max(max_value, _VALUE_TICK_INTERVALS)
    max_value = max_value or _EMPTY_CHART_MAX_SHARE
    value_step = compute_axis_step(max_value / _VALUE_TICK_INTERVALS)
    # Rounding keeps floating-point error from adding a tick.
    interval_count = math.ceil(round(max_value / value_step, 6))
    return Axes(
        year_ticks=range(first_tick, last_tick + 1, year_step),
        value_ticks=[index * value_step for index in range(interval_count + 1)],
    )
