"""Search filters, and their translation to SQL conditions."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import ge, le
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, func, select

from limner import limits
from limner.errors import PluginError, UsageError
from limner.registry import Registry
from limner.sdk.discovery import discover_plugins
from limner.store.label_lookup import find_visible_label_id, select_label_id
from limner.store.picture_measures import MAX_LENGTH_PIXELS, MEASURE_COLUMNS, Measure
from limner.store.recipes import list_plugin_names
from limner.store.sources import is_under_source
from limner.store.tables import IS_TAG, canvases, labels, manifests, pictures, plugins, tags
from limner.store.visibility import Audience, select_visible_tags
from limner.text import replace_invalid_characters

RIGHTS_COLUMN: ColumnElement[str] = func.coalesce(
    canvases.c.credits["rights"].as_string(), manifests.c.rights
)

YearBound = tuple[str, Callable[[Any, Any], Any], int]
"""A column name, a comparison operator, and the year to compare with."""
MeasureBound = tuple[Measure, Callable[[Any, Any], Any], float]

_MAX_MEASURE_VALUES: dict[Measure, int] = {
    "width": MAX_LENGTH_PIXELS,
    "height": MAX_LENGTH_PIXELS,
    "aspect": MAX_LENGTH_PIXELS,
    "text_share": 1,
}
_MIN_TYPO_SIMILARITY = 0.85
_MAX_AFFIX_LENGTH = 3
_MAX_LENGTH_DIFFERENCE = 4


@dataclass(frozen=True)
class Filters:
    """Conditions that a picture must all meet. A limit on an unknown value excludes it."""

    tags: Sequence[str] = ()
    manifests: Sequence[str] = ()
    """Manifest UIDs. A picture must belong to one of them."""
    rights: str | None = None
    year_from: int | None = None
    year_to: int | None = None
    source: str | None = None
    """The address or UID of a source or collection."""
    within: bool = False
    """If true, a picture's date range must lie within the years. Otherwise it must overlap them."""
    min_width: int | None = None
    max_width: int | None = None
    min_height: int | None = None
    max_height: int | None = None
    min_aspect: float | None = None
    max_aspect: float | None = None
    min_text_share: float | None = None
    max_text_share: float | None = None

    def __post_init__(self) -> None:
        for measure, max_value in _MAX_MEASURE_VALUES.items():
            values = {name: getattr(self, name) for name in (f"min_{measure}", f"max_{measure}")}
            for name, value in values.items():
                if value is not None and not 0 <= value <= max_value:
                    raise UsageError(f"`{name}` must be between 0 and {max_value:,}, got {value}.")
            minimum, maximum = values.values()
            if minimum is not None and maximum is not None and minimum > maximum:
                raise UsageError(
                    f"`min_{measure}` must not exceed `max_{measure}`, got {minimum} and {maximum}."
                )

    def normalize_tags(self, connection: Connection, audience: Audience) -> Self:
        """Validate `tags`, and return a copy with each tag in its stored form."""
        if len(self.tags) > limits.MAX_SEARCH_TAGS:
            raise UsageError(
                f"A search may have {limits.MAX_SEARCH_TAGS} tags at most, got {len(self.tags)}."
            )
        return replace(self, tags=[_normalize_tag(connection, audience, tag) for tag in self.tags])

    def build_conditions(self) -> list[ColumnElement[bool]]:
        """Build the conditions of all filters, for a query from `select_visible_pictures`."""
        conditions = [_build_tag_condition(tag) for tag in self.tags]
        conditions += self.build_manifest_conditions()
        if self.rights:
            conditions.append(RIGHTS_COLUMN.in_([replace_invalid_characters(self.rights)]))
        for column_name, compare, year in self.list_year_bounds():
            conditions.append(compare(canvases.c[column_name], year))
        for measure, compare, value in self.list_measure_bounds():
            conditions.append(compare(MEASURE_COLUMNS[measure], value))
        return conditions

    def build_manifest_conditions(self) -> list[ColumnElement[bool]]:
        """Build the conditions of `source` and `manifests`, which need only the manifests table."""
        conditions = []
        if self.source:
            conditions.append(is_under_source(self.source))
        if self.manifests:
            conditions.append(manifests.c.uid.in_(map(replace_invalid_characters, self.manifests)))
        return conditions

    def list_year_bounds(self) -> list[YearBound]:
        """List the comparisons that `year_from` and `year_to` require."""
        bounds: list[YearBound] = []
        if self.year_from is not None:
            bounds.append(("year" if self.within else "year_end", ge, self.year_from))
        if self.year_to is not None:
            bounds.append(("year_end" if self.within else "year", le, self.year_to))
        return bounds

    def list_measure_bounds(self) -> list[MeasureBound]:
        """List the comparisons that the limits on size, aspect ratio and text share require."""
        return [
            (measure, compare, value)
            for measure in MEASURE_COLUMNS
            for prefix, compare in (("min", ge), ("max", le))
            if (value := getattr(self, f"{prefix}_{measure}")) is not None
        ]


def _build_tag_condition(tag: str) -> ColumnElement[bool]:
    """Match only published tags, even for staff: a low-scoring prediction is not a match."""
    # `+ 0` makes SQLite scan the picture's tags instead of the label's pictures.
    query = select_visible_tags(Audience.VISITOR, tags.c.position).where(
        tags.c.picture_id == pictures.c.id, tags.c.label_id + 0 == select_label_id(tag)
    )
    return query.correlate(pictures).exists()


def _normalize_tag(connection: Connection, audience: Audience, text: str) -> str:
    """Return `text` as PLUGIN:LABEL. An unknown tag is an error only if it looks like a typo."""
    parts = replace_invalid_characters(text).partition(":")
    plugin_name, _, slug = ("-".join(part.lower().split()) for part in parts)
    tag = f"{plugin_name}:{slug}"
    if find_visible_label_id(connection, audience, tag):
        return tag
    # Without a colon, the whole text is probably a label.
    suggestion = _suggest_tag(connection, audience, tag, slug or plugin_name)
    if suggestion and not (slug and _is_pending_tag(connection, plugin_name, slug)):
        raise UsageError(f"There is no tag {text[:100]!r}. Did you mean {suggestion}?")
    if not slug:
        raise UsageError(
            f"There is no tag {text[:100]!r}. Write it as PLUGIN:LABEL, as in scene:harbour."
        )
    return tag


def _is_pending_tag(connection: Connection, plugin_name: str, slug: str) -> bool:
    """Return whether an installed plugin that has never run could give the label `slug`."""
    if plugin_name in list_plugin_names(connection) or plugin_name not in discover_plugins():
        return False
    declared_slugs = _load_declared_slugs(plugin_name)
    return slug in declared_slugs or not declared_slugs


@cache
def _load_declared_slugs(plugin_name: str) -> frozenset[str]:
    """Return the plugin's labels under default settings, or none if it needs other settings."""
    try:
        return frozenset(label.slug for label in Registry({}).create_plugin(plugin_name).labels)
    except (PluginError, UsageError):
        return frozenset()


def _suggest_tag(connection: Connection, audience: Audience, tag: str, slug: str) -> str | None:
    """Return a visible tag that has the label `slug`, or whose spelling is close to `tag`."""
    # A typo leaves the start or the end intact. difflib alone takes a second on a thesaurus.
    affix_length = min(_MAX_AFFIX_LENGTH, max(len(slug) - 1, 0) // 2)
    prefix, suffix = slug[:affix_length], slug[len(slug) - affix_length :]
    query = select(plugins.c.name, labels.c.slug).join_from(labels, plugins)
    query = query.where(
        labels.c.slug.startswith(prefix, autoescape=True)
        | labels.c.slug.endswith(suffix, autoescape=True),
        func.abs(func.length(labels.c.slug) - len(slug)) <= _MAX_LENGTH_DIFFERENCE,
        IS_TAG,
    )
    slug_by_tag = {f"{row.name}:{row.slug}": row.slug for row in connection.execute(query)}
    candidates = [name for name in slug_by_tag if slug_by_tag[name] == slug]
    candidates += difflib.get_close_matches(tag, slug_by_tag, cutoff=_MIN_TYPO_SIMILARITY)
    return next(
        (name for name in candidates if find_visible_label_id(connection, audience, name)), None
    )
