"""Finds the pictures and tags that an audit covers, and draws its sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, case, cast, func, select

from limner import limits
from limner.errors import NextStep, NotFoundError, UsageError
from limner.search.backends.base import SearchScope
from limner.search.filters import Filters
from limner.search.indexes.column_index import ColumnIndex
from limner.search.indexes.column_updates import get_analyzed_flag_name
from limner.search.indexes.columns import Columns, Mask
from limner.store import audits
from limner.store.array_queries import IdArray, fetch_integer_columns
from limner.store.audits import Audit, Population, TagSelection, ThresholdCounts
from limner.store.recipes import find_plugin
from limner.store.sources import list_manifest_ids
from limner.store.tables import labels, manifests, plugins, tags
from limner.store.visibility import TAG_REACHES_THRESHOLD, Audience
from limner.text import replace_invalid_characters

# The higher thresholds in a report remove these fractions of the tags.
_THRESHOLD_QUANTILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75)
_THRESHOLD_DIGITS = 3
_SCORE_FACTOR = 1e9


@dataclass(frozen=True)
class DrawnSample:
    """A sample that is not stored yet. A member is a picture ID, a label ID and a score."""

    population: Population
    members: list[tuple[int, int, float]]


def resolve_source(connection: Connection, source: str | None) -> str:
    """Return the key under which the audit of `source`, an address or an id, is stored."""
    source = replace_invalid_characters(source or "")
    return connection.scalar(select(manifests.c.location).filter_by(uid=source)) or source


def get_audit(connection: Connection, plugin_name: str, source: str | None) -> Audit | None:
    """Return the plugin's audit of `source`, or None. An unknown plugin raises NotFoundError."""
    plugin_audits = audits.list_audits(connection, find_plugin(connection, plugin_name).name)
    source = resolve_source(connection, source)
    return next((audit for audit in plugin_audits if audit.source == source), None)


def find_audit(connection: Connection, plugin_name: str, source: str | None) -> Audit:
    """Return the plugin's audit of `source`, or raise NotFoundError."""
    if audit := get_audit(connection, plugin_name, source):
        return audit
    raise NotFoundError(
        f"{plugin_name} has no audit{f' of {source[:300]}' if source else ''}.",
        next_step=NextStep("draw_audit", plugin_name),
    )


def compute_analyzed_mask(
    connection: Connection, column_index: ColumnIndex, plugin_id: int, source: str
) -> tuple[Columns, Mask]:
    """Return the columns, and the mask of the pictures in `source` that the plugin has analyzed."""
    scope = SearchScope(connection, Audience.STAFF, Filters(source=source))
    columns, mask = column_index.compute_scope_mask(scope)
    return columns, mask & columns.get_flag_mask(get_analyzed_flag_name(plugin_id))


def build_audited_condition(selection: TagSelection) -> ColumnElement[bool]:
    """Build the condition that the plugin's thresholds select a predicted tag, reviewed or not.

    Omitting reviewed tags would bias the sample, because reviewers do not choose tags at random.
    """
    condition = (tags.c.position >= 0) & TAG_REACHES_THRESHOLD
    if selection.only_stated_precisions:
        return condition & labels.c.vouched_recipe_id.is_not(None)
    return condition


def draw_sample(
    connection: Connection,
    column_index: ColumnIndex,
    plugin_name: str,
    source: str,
    size: int,
    random: np.random.Generator,
) -> DrawnSample:
    """Draw `size` of the plugin's tags in `source` uniformly, or all if there are fewer."""
    if not 0 < size <= limits.MAX_SAMPLE_SIZE:
        raise UsageError(f"`size` must be between 1 and {limits.MAX_SAMPLE_SIZE:,}, got {size}.")
    plugin_id = find_plugin(connection, plugin_name).id
    if source:
        list_manifest_ids(connection, source)
    _, is_analyzed = compute_analyzed_mask(connection, column_index, plugin_id, source)
    if not is_analyzed.any():
        raise UsageError(
            f"{plugin_name} has analyzed no picture{f' of {source}' if source else ''}.",
            next_step=NextStep("apply_plugin", plugin_name),
        )
    selection = audits.load_tag_selection(connection, plugin_id)
    picture_ids, label_ids, scores = _load_tags(connection, plugin_id, selection, is_analyzed)
    if not len(scores):
        raise UsageError(
            f"{plugin_name} has no tag to audit: on {is_analyzed.sum():,} pictures, none that is "
            f"not withheld reaches the threshold {selection.threshold}."
        )
    indices = random.choice(len(scores), min(size, len(scores)), replace=False, shuffle=True)
    tag_counts = np.bincount(label_ids)
    population = Population(
        selection=selection,
        sample_size=len(indices),
        picture_count=int(is_analyzed.sum()),
        last_picture_id=int(np.flatnonzero(is_analyzed)[-1]),
        recipe_ids=audits.load_recipe_ids(connection, plugin_id, picture_ids[indices].tolist()),
        thresholds=_count_by_threshold(picture_ids, scores, selection.threshold),
        tag_count_by_label={int(label): int(tag_counts[label]) for label in label_ids[indices]},
    )
    members = [(int(picture_ids[i]), int(label_ids[i]), float(scores[i])) for i in indices]
    return DrawnSample(population, members)


def _load_tags(
    connection: Connection, plugin_id: int, selection: TagSelection, is_analyzed: Mask
) -> tuple[IdArray, IdArray, NDArray[np.float64]]:
    """Return the picture IDs, label IDs and scores of the population, by picture and label.

    Several boxes with the same label are one tag, which has their highest score.
    """
    # A label with a stated precision ignores the plugin's threshold, so its tags reach every one.
    score = case((labels.c.vouched_recipe_id.is_(None), tags.c.score), else_=1.0)
    # This bound is implied by TAG_REACHES_THRESHOLD, but lets the database use an index range.
    min_score = func.coalesce(labels.c.vouched_from, selection.threshold)
    query = (
        select(tags.c.picture_id, labels.c.id, cast(func.round(score * _SCORE_FACTOR), BigInteger))
        .select_from(plugins.join(labels).join(tags, tags.c.label_id == labels.c.id))
        .where(plugins.c.id == plugin_id, tags.c.score >= min_score)
        .where(build_audited_condition(selection))
    )
    rows = fetch_integer_columns(connection, query)
    rows = rows[:, rows[0] < len(is_analyzed)]
    picture_ids, label_ids, scores = rows[:, is_analyzed[rows[0]]]
    keys, key_indices = np.unique(picture_ids << 32 | label_ids, return_inverse=True)
    max_scores = np.zeros(len(keys), np.int64)
    np.maximum.at(max_scores, key_indices, scores)
    return keys >> 32, keys & 0xFFFFFFFF, max_scores / _SCORE_FACTOR


def _count_by_threshold(
    picture_ids: IdArray, scores: NDArray[np.float64], policy_threshold: float
) -> tuple[ThresholdCounts, ...]:
    """Count the tags at `policy_threshold`, and at higher thresholds that each remove some."""
    counts = [ThresholdCounts(policy_threshold, len(scores), _count_distinct(picture_ids))]
    for quantile in np.quantile(scores, _THRESHOLD_QUANTILES, method="higher").tolist():
        threshold = round(quantile, _THRESHOLD_DIGITS)
        remaining_ids = picture_ids[scores >= threshold]
        if 0 < len(remaining_ids) < counts[-1].tag_count:
            counts.append(
                ThresholdCounts(threshold, len(remaining_ids), _count_distinct(remaining_ids))
            )
    return tuple(counts)


def _count_distinct(sorted_ids: IdArray) -> int:
    return int(np.count_nonzero(np.diff(sorted_ids))) + 1
