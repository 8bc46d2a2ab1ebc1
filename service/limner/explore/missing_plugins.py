"""Counts the pictures that a trend leaves out because a plugin has not analyzed them."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from sqlalchemy import select

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.defaults import PAGE_TEXT_PLUGIN
from limner.search.backends.base import SearchScope
from limner.search.filters import Filters
from limner.search.indexes.column_index import compute_mask
from limner.search.indexes.column_updates import get_analyzed_flag_name, get_skipped_flag_name
from limner.search.indexes.columns import UNKNOWN_MEASURE, Columns, Mask
from limner.store.label_lookup import find_visible_label_id
from limner.store.providers import list_providers
from limner.store.recipes import load_recipes
from limner.store.tables import plugins, recipes
from limner.store.visibility import Audience


class MissingPlugin(BaseModel):
    """The number of `pictures` that could count if `plugin` analyzed them, as `command` does."""

    plugin: str
    pictures: int
    command: str


def count_missing_plugins(
    scope: SearchScope,
    columns: Columns,
    denominator_masks: Mapping[str, Mask],
    installed_names: Collection[str],
) -> list[MissingPlugin]:
    """List the plugins that the filters or the trends need and that some pictures lack.

    A picture is counted for each plugin that it lacks, unless it fails a filter that can be
    decided for it. `denominator_masks` holds the unfiltered denominator of each trend's tag.
    """
    filters = scope.filters

    def compute_filter_mask(other_filters: Filters) -> Mask:
        return compute_mask(columns, replace(scope, filters=other_filters))

    candidates = compute_filter_mask(
        replace(filters, tags=(), min_text_share=None, max_text_share=None)
    )
    missing_masks: dict[str, Mask] = {}
    is_countable = np.zeros(len(columns), bool)
    for tag in dict.fromkeys([*filters.tags, *denominator_masks]):
        plugin_name = tag.partition(":")[0]
        # A reviewer can tag a picture that the plugin has not analyzed.
        is_tagged = compute_filter_mask(Filters([tag]))
        is_missing = _compute_unanalyzed_mask(scope, columns, tag, installed_names) & ~is_tagged
        missing_masks[plugin_name] = missing_masks.get(plugin_name, False) | is_missing
        if tag in filters.tags:
            candidates &= is_tagged | is_missing
        if tag in denominator_masks:
            is_countable |= denominator_masks[tag] | is_missing
    candidates &= is_countable
    text_filters = Filters(
        min_text_share=filters.min_text_share, max_text_share=filters.max_text_share
    )
    if text_filters.list_measure_bounds():
        is_missing = columns["text_share"] == UNKNOWN_MEASURE
        missing_masks[_select_transcriber(scope, installed_names)] = is_missing
        candidates &= compute_filter_mask(text_filters) | is_missing
    return [
        MissingPlugin(plugin=name, pictures=count, command=f"limner apply {name}")
        for name, is_missing in missing_masks.items()
        if (count := int(np.count_nonzero(candidates & is_missing)))
    ]


def _compute_unanalyzed_mask(
    scope: SearchScope, columns: Columns, tag: str, installed_names: Collection[str]
) -> Mask:
    """Return the mask of the pictures on which running the plugin of `tag` would decide it."""
    connection = scope.connection
    plugin_name = tag.partition(":")[0]
    # A count would tell a visitor that a private label exists.
    if scope.audience is Audience.VISITOR and not find_visible_label_id(
        connection, scope.audience, tag
    ):
        return np.zeros(len(columns), bool)
    query = select(recipes.c.id).join_from(recipes, plugins).where(plugins.c.name == plugin_name)
    recipe_id = connection.scalar(query.order_by(recipes.c.id.desc()).limit(1))
    if recipe_id is None:
        return np.full(len(columns), plugin_name in installed_names)
    (recipe,) = load_recipes(connection, [recipe_id])
    has_result = columns.get_flag_mask(get_analyzed_flag_name(recipe.plugin_id))
    has_result = has_result | columns.get_flag_mask(get_skipped_flag_name(recipe.plugin_id))
    if Capability.REGION_DETECTION in recipe.capabilities:
        # A detector decides on all regions of a page, also on those that it does not find.
        return ~has_result.take(columns["image"])
    inputs = recipe.inputs
    return ~has_result & np.where(
        columns.compute_region_mask(), inputs.on_regions, inputs.on_images
    )


def _select_transcriber(scope: SearchScope, installed_names: Collection[str]) -> str:
    """Return the name of the transcriber to recommend for pages without text."""
    names = list_providers(scope.connection, Capability.TRANSCRIPTION)
    runnable_names = (
        name for name in names if name in installed_names and name != PAGE_TEXT_PLUGIN
    )
    return next(runnable_names, DEFAULT_PROVIDERS[Capability.TRANSCRIPTION])
