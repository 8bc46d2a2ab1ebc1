"""Time series: the share of a tag per period, and the most similar picture per period."""

import csv
from collections.abc import Collection, Iterator
from typing import Literal, TextIO

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, select

from limner.application import Application
from limner.capabilities import Capability
from limner.errors import NextStep, NotFoundError, UsageError
from limner.explore.missing_plugins import MissingPlugin, count_missing_plugins
from limner.publish.schemas import HitView, build_hit_view
from limner.publish.urls import UrlBuilder
from limner.search.backends.base import SearchScope
from limner.search.engine import Query, build_scope
from limner.search.facets import count_years
from limner.search.filters import Filters
from limner.search.indexes.column_updates import (
    get_analyzed_flag_name,
    get_detected_flag_name,
    get_rejected_flag_name,
)
from limner.search.indexes.columns import UNDATED, Columns, IntArray, Mask
from limner.store.label_lookup import find_visible_label_id
from limner.store.recipes import find_plugin, list_plugin_names
from limner.store.tables import pictures
from limner.store.tables import tags as tags_table
from limner.store.visibility import Audience

PeriodUnit = Literal["year", "decade"]
YEARS_PER_PERIOD: dict[PeriodUnit, int] = {"year": 1, "decade": 10}


class Share(BaseModel):
    """The `count` of pictures with a tag, and its `share` of the denominator `of`.

    `of` is the number of pictures that pass the filters and that the tag's plugin has analyzed.
    For a region detector, those are the pictures that it found or, for a tag with a box, the pages.
    """

    count: int = 0
    of: int = 0
    share: float | None = None


class Period(Share):
    """The share of a tag in the period that starts in `year`."""

    year: int


class Trend(BaseModel):
    """The share of a tag over time. `imprecise` covers date ranges that span several periods."""

    tag: str
    periods: list[Period]
    undated: Share
    imprecise: Share


class Trends(BaseModel):
    """The trend of each requested tag, and the pictures left out for lack of a plugin."""

    per: PeriodUnit
    items: list[Trend]
    missing_plugins: list[MissingPlugin]


class Moment(BaseModel):
    """The most similar picture of the period that starts in `year`."""

    year: int
    picture: HitView


class Timeline(BaseModel):
    """The most similar picture per period, and the numbers of pictures that fit no period."""

    per: PeriodUnit
    items: list[Moment]
    undated: int
    imprecise: int


def compute_trends(
    application: Application, audience: Audience, tags: list[str], filters: Filters, per: PeriodUnit
) -> Trends:
    """Compute the share of each of `tags` per period, among the pictures that pass `filters`."""
    if not tags:
        raise UsageError("A trend needs at least one tag, such as scene:harbour.")
    with application.database.read() as connection:
        scope = build_scope(connection, audience, filters)
        columns, scope_mask = application.search.columns.compute_scope_mask(scope)
        periods = columns.compute_periods(YEARS_PER_PERIOD[per])
        unique_tags = dict.fromkeys(Filters(tags).normalize_tags(connection, audience).tags)
        installed_names = application.registry.names
        label_ids = {tag: _find_trend_label_id(scope, tag, installed_names) for tag in unique_tags}
        denominator_masks = {}
        items = []
        for tag, label_id in label_ids.items():
            is_tagged = columns.compute_tag_mask(label_id)
            # A reviewer can tag a picture that the plugin has not analyzed.
            mask = is_tagged | _compute_denominator_mask(connection, columns, tag, label_id)
            denominator_masks[tag] = mask
            items.append(
                _compute_trend(columns, periods, tag, scope_mask & is_tagged, scope_mask & mask)
            )
        missing_plugins = count_missing_plugins(scope, columns, denominator_masks, installed_names)
    return Trends(per=per, items=items, missing_plugins=missing_plugins)


def build_timeline(
    application: Application, audience: Audience, urls: UrlBuilder, query: Query, per: PeriodUnit
) -> Timeline:
    """Find the picture that is most similar to `query` in each period."""
    period_years = YEARS_PER_PERIOD[per]
    hits_by_year = application.search.find_best_hit_per_period(query, audience, period_years)
    with application.database.read() as connection:
        scope = build_scope(connection, audience, query.filters)
        columns, scope_mask = application.search.columns.compute_scope_mask(scope)
    periods = columns.compute_periods(period_years)
    undated_count, imprecise_count = _count_without_period(columns, scope_mask, periods)
    items = [
        Moment(year=year, picture=build_hit_view(hit, urls, audience))
        for year, hit in hits_by_year.items()
    ]
    return Timeline(per=per, items=items, undated=undated_count, imprecise=imprecise_count)


def write_trends_csv(trends: Trends, output: TextIO) -> None:
    """Write a header, the rows of `iter_trend_rows`, and a row for each missing plugin."""
    writer = csv.writer(output)
    writer.writerow(["tag", trends.per, "count", "of", "share"])
    writer.writerows(iter_trend_rows(trends))
    writer.writerows(
        (missing.plugin, f"missing: {missing.command}", missing.pictures, None, None)
        for missing in trends.missing_plugins
    )


def iter_trend_rows(trends: Trends) -> Iterator[tuple[str, int | str, int, int, float | None]]:
    """Yield tag, period, count, denominator and share. `undated` and `imprecise` come last."""
    for trend in trends.items:
        shares: dict[int | str, Share] = {period.year: period for period in trend.periods}
        shares |= {"undated": trend.undated, "imprecise": trend.imprecise}
        for period_name, share in shares.items():
            yield trend.tag, period_name, share.count, share.of, share.share


def _find_trend_label_id(scope: SearchScope, tag: str, installed_names: Collection[str]) -> int:
    """Return the label's ID. An unknown tag is an error, since a share of 0 looks like a result."""
    if label_id := find_visible_label_id(scope.connection, scope.audience, tag):
        return label_id
    plugin_name = tag.partition(":")[0]
    can_run = scope.audience is Audience.STAFF and plugin_name in installed_names
    if can_run and plugin_name not in list_plugin_names(scope.connection):
        raise NotFoundError(
            f"There is no tag {tag[:200]}, because {plugin_name} has analyzed no picture.",
            next_step=NextStep("apply_plugin", plugin_name),
        )
    raise NotFoundError(
        f"There is no tag {tag[:200]}.", next_step=NextStep("list_labels", plugin_name[:200])
    )


def _compute_trend(
    columns: Columns, periods: IntArray, tag: str, tagged_mask: Mask, total_mask: Mask
) -> Trend:
    tagged_counts = count_years(periods[tagged_mask])
    undated_count, imprecise_count = _count_without_period(columns, tagged_mask, periods)
    undated_total, imprecise_total = _count_without_period(columns, total_mask, periods)
    return Trend(
        tag=tag,
        periods=[
            Period(year=year, **dict(_build_share(tagged_counts.get(year, 0), total)))
            for year, total in count_years(periods[total_mask]).items()
        ],
        undated=_build_share(undated_count, undated_total),
        imprecise=_build_share(imprecise_count, imprecise_total),
    )


def _compute_denominator_mask(
    connection: Connection, columns: Columns, tag: str, label_id: int
) -> Mask:
    """Return the mask of the pictures to which the plugin could have given the label."""
    plugin = find_plugin(connection, tag.partition(":")[0])
    is_analyzed = columns.get_flag_mask(get_analyzed_flag_name(plugin.id))
    if Capability.REGION_DETECTION not in plugin.capabilities:
        return is_analyzed
    is_region = columns.compute_region_mask()
    if _is_page_box_label(connection, label_id):
        return is_analyzed & ~is_region
    is_rejected = columns.get_flag_mask(get_rejected_flag_name(plugin.id))
    is_detected = columns.get_flag_mask(get_detected_flag_name(plugin.id))
    return is_detected | (is_analyzed & is_region & ~is_rejected)


def _is_page_box_label(connection: Connection, label_id: int) -> bool:
    """Return whether the label marks boxes on whole pages, as its best prediction does."""
    query = (
        select(tags_table.c.box.is_not(None) & pictures.c.parent_id.is_(None))
        .join_from(tags_table, pictures)
        .where(tags_table.c.label_id == label_id, tags_table.c.position >= 0)
    )
    return bool(connection.scalar(query.order_by(tags_table.c.score.desc()).limit(1)))


def _build_share(count: int, total: int) -> Share:
    return Share(count=count, of=total, share=round(count / total, 6) if total else None)


def _count_without_period(columns: Columns, mask: Mask, periods: IntArray) -> tuple[int, int]:
    """Count the undated pictures in `mask`, and those whose dates span several periods."""
    undated_count = int(np.count_nonzero(mask & (columns["year"] == UNDATED)))
    without_period_count = int(np.count_nonzero(mask & (periods == UNDATED)))
    return undated_count, without_period_count - undated_count
