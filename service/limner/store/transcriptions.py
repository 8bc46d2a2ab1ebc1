"""Decides which transcriber's lines are a page's transcription, and loads them.

The lines of every transcriber stay stored, so changing the precedence reruns no transcriber.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    ScalarSelect,
    String,
    case,
    cast,
    false,
    func,
    select,
    true,
)

from limner.capabilities import Capability
from limner.defaults import DEFAULT_TRANSCRIBER, PAGE_TEXT_PLUGIN
from limner.sdk import Box
from limner.sdk.findings import FULL_IMAGE_BOX
from limner.store.bulk import is_in_integers
from limner.store.tables import TEXT_ORDER, pictures, plugins, results, texts


class Transcriber(NamedTuple):
    """A registered transcriber, with its publication policy."""

    id: int
    name: str
    threshold: float
    publish: str


def is_transcriber(plugin_table: FromClause = plugins) -> ColumnElement[bool]:
    """Build the condition that a row of `plugin_table` is a transcriber."""
    return cast(plugin_table.c.capabilities, String).contains(Capability.TRANSCRIPTION.value)


_candidates = plugins.alias("transcribers")
_candidate_results = results.alias("transcriber_results")
_candidate_lines = texts.alias("transcriber_lines")
_registered = plugins.alias("registered_plugins")
_TRANSCRIBER_IDS = select(_registered.c.id).where(is_transcriber(_registered)).correlate(None)
# A rejected line counts, so that rejecting every line does not publish another transcriber's.
_CANDIDATE_HAS_LINES = (
    select(_candidate_lines.c.position)
    .where(
        _candidate_lines.c.picture_id == _candidate_results.c.picture_id,
        _candidate_lines.c.plugin_id == _candidate_results.c.plugin_id,
        _candidate_lines.c.accepted.is_not(None)
        | (_candidate_lines.c.score >= _candidates.c.threshold),
    )
    .correlate_except(_candidate_lines)
    .exists()
)
_PRECEDENCE = case(
    (_candidate_results.c.is_partial, 4),
    (_candidates.c.name == PAGE_TEXT_PLUGIN, 0),
    (_candidates.c.primary, 1),
    (_candidates.c.name == DEFAULT_TRANSCRIBER, 3),
    else_=2,
)


def select_transcriber_id(picture_id: ColumnElement[int]) -> ScalarSelect[int]:
    """Select the ID of the first transcriber that has lines on a page, or NULL.

    The order is: the supplied text, the primary plugin, external plugins with the newest first, the
    default plugin, and supplied text that is only a stamp.
    """
    return (
        select(_candidates.c.id)
        .join_from(
            _candidate_results, _candidates, _candidate_results.c.plugin_id == _candidates.c.id
        )
        .where(
            _candidate_results.c.picture_id == picture_id,
            _candidate_results.c.plugin_id.in_(_TRANSCRIBER_IDS),
            _CANDIDATE_HAS_LINES,
        )
        .order_by(_PRECEDENCE, _candidates.c.id.desc())
        .limit(1)
        .correlate_except(_candidate_results, _candidates)
        .scalar_subquery()
    )


# The database evaluates an uncorrelated subquery once per statement.
_TRANSCRIBER_COUNT = _TRANSCRIBER_IDS.with_only_columns(func.count(_registered.c.id))
IS_CURRENT_TEXT: ColumnElement[bool] = case(
    (_TRANSCRIBER_COUNT.scalar_subquery() < 2, true()),
    (texts.c.plugin_id.not_in(_TRANSCRIBER_IDS), true()),
    else_=texts.c.plugin_id
    == func.coalesce(select_transcriber_id(texts.c.picture_id), texts.c.plugin_id),
)
"""False for a line of a transcriber over which another takes precedence on that page."""

_RESTRICTED_IDS = _TRANSCRIBER_IDS.where(_registered.c.publish != "all")
_copy_results = results.alias("copy_results")
_copy_pictures = pictures.alias("copy_pictures")
_PARENT_ID = (
    select(_copy_pictures.c.parent_id)
    .where(_copy_pictures.c.id == texts.c.picture_id)
    .correlate_except(_copy_pictures)
    .scalar_subquery()
)
# For a detector's text on a region, the source is recorded with its result for the page.
_HAS_RESTRICTED_SOURCE = (
    select(_copy_results.c.plugin_id)
    .where(
        _copy_results.c.picture_id.in_([texts.c.picture_id, _PARENT_ID]),
        _copy_results.c.plugin_id == texts.c.plugin_id,
        _copy_results.c.text_source_id.in_(_RESTRICTED_IDS),
    )
    .correlate_except(_copy_results)
    .exists()
)
IS_FROM_RESTRICTED_TEXT: ColumnElement[bool] = case(
    (_RESTRICTED_IDS.exists(), _HAS_RESTRICTED_SOURCE), else_=false()
)
"""Whether a text was computed from a transcription whose policy does not publish every line."""

IS_USABLE_LINE: ColumnElement[bool] = func.coalesce(
    texts.c.accepted, texts.c.score >= plugins.c.threshold
)
"""Whether a line is accepted, or is unreviewed and reaches its plugin's threshold."""


def load_transcribers(connection: Connection) -> dict[str, Transcriber]:
    """Load the registered transcribers, by name."""
    query = select(*(plugins.c[name] for name in Transcriber._fields)).where(is_transcriber())
    return {row.name: Transcriber(*row) for row in connection.execute(query)}


def load_transcriber_ids(connection: Connection, image_ids: Collection[int]) -> dict[int, int]:
    """Map each of `image_ids` that has a transcription to the ID of its transcriber."""
    query = select(pictures.c.id, select_transcriber_id(pictures.c.id))
    rows = connection.execute(query.where(is_in_integers(pictures.c.id, image_ids)))
    return {image_id: plugin_id for image_id, plugin_id in rows if plugin_id}


def load_transcriptions(
    connection: Connection, image_ids: Collection[int]
) -> dict[int, list[tuple[Box, str]]]:
    """Load the usable lines of each image's transcription, in reading order, with corrections.

    The list is empty if a transcriber found no text. An image that none has read is omitted.
    A line that was stored without a box gets the object FULL_IMAGE_BOX.
    """
    transcribed_query = select(results.c.picture_id).where(
        is_in_integers(results.c.picture_id, image_ids),
        results.c.plugin_id.in_(_TRANSCRIBER_IDS),
        results.c.skipped.is_(None),
        results.c.is_partial.is_not(True),
    )
    lines_by_id: dict[int, list[tuple[Box, str]]] = {
        image_id: [] for image_id in connection.scalars(transcribed_query)
    }
    id_pairs = load_transcriber_ids(connection, image_ids).items()
    for plugin_id in {plugin_id for _, plugin_id in id_pairs}:
        page_ids = [image_id for image_id, other_id in id_pairs if other_id == plugin_id]
        query = (
            select(texts.c.picture_id, texts.c.box, texts.c.value)
            .join(plugins)
            .where(texts.c.plugin_id == plugin_id, is_in_integers(texts.c.picture_id, page_ids))
            .where(IS_USABLE_LINE)
            .order_by(*TEXT_ORDER)
        )
        for image_id, box, value in connection.execute(query):
            lines_by_id.setdefault(image_id, []).append(
                (Box(*box) if box else FULL_IMAGE_BOX, value)
            )
    return lines_by_id
