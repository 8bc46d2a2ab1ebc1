"""Loads and searches labels with their names and scope notes. A plugin may have 50,000 labels."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence

from pydantic import BaseModel, Field
from sqlalchemy import Connection, String, cast, func, or_, select

from limner.publish.annotations import get_label_name
from limner.sdk.slugs import make_slug
from limner.store.bulk import is_in_integers
from limner.store.tables import IS_TAG, labels, plugins
from limner.text import get_primary_language, replace_invalid_characters


class LabelView(BaseModel):
    """A label, in the reader's language if it has a text in that language."""

    tag: str
    name: str
    note: str | None = Field(description="The scope note.")
    note_language: str | None
    withheld: bool


def load_label_views(
    connection: Connection, languages: Sequence[str], label_ids: Iterable[int]
) -> dict[int, LabelView]:
    """Load the labels `label_ids`, by ID. `languages` is in order of preference."""
    query = select(plugins.c.name, *labels.c["id", "slug", "names", "notes", "withheld"])
    query = query.join_from(labels, plugins).where(is_in_integers(labels.c.id, label_ids))
    views = {}
    for row in connection.execute(query):
        name, _ = _select_translation(row.slug, row.names, languages)
        note, note_language = _select_translation("", row.notes, languages)
        views[row.id] = LabelView(
            tag=f"{row.name}:{row.slug}",
            name=name,
            note=note or None,
            note_language=note_language,
            withheld=row.withheld,
        )
    return views


def search_labels(
    connection: Connection,
    languages: Sequence[str],
    text: str,
    plugin_name: str | None,
    limit: int,
) -> list[LabelView]:
    """List the labels whose slug or any name contains `text`, the closest match first.

    `text` may start with `PLUGIN:`.
    """
    text = replace_invalid_characters(text).strip()
    prefix, separator, remainder = text.partition(":")
    if separator and connection.scalar(select(plugins.c.id).filter_by(name=prefix.lower())):
        plugin_name, text = plugin_name or prefix.lower(), remainder.strip()
    query = select(labels.c.id).join_from(labels, plugins).where(IS_TAG)
    if plugin_name:
        query = query.where(plugins.c.name == replace_invalid_characters(plugin_name))
    slug = make_slug(text)
    if text:
        # The JSON is stored with non-ASCII characters escaped, so SQL cannot fold their case.
        spellings = {json.dumps(spelling)[1:-1] for spelling in (text, text.lower(), text.title())}
        names = cast(labels.c.names, String)
        matches = [names.icontains(spelling, autoescape=True) for spelling in sorted(spellings)]
        query = query.where(or_(labels.c.slug.contains(slug or text, autoescape=True), *matches))
    order = (~labels.c.slug.startswith(slug), func.length(labels.c.slug), labels.c.slug)
    label_ids = connection.scalars(query.order_by(*order).limit(limit)).all()
    views = load_label_views(connection, languages, label_ids)
    return [views[label_id] for label_id in label_ids]


def count_labels(connection: Connection) -> dict[str, int]:
    """Count the labels of each plugin that has any, by plugin name."""
    query = select(plugins.c.name, func.count()).join_from(labels, plugins).where(IS_TAG)
    return dict(connection.execute(query.group_by(plugins.c.name)).all())


def _select_translation(
    slug: str, translations: Mapping[str, str] | None, languages: Sequence[str]
) -> tuple[str, str | None]:
    return get_label_name(slug, translations, _select_language(translations or (), languages))


def _select_language(available: Collection[str], languages: Sequence[str]) -> str:
    """Return the first of `languages` that is available, in any regional variant, or else `en`."""
    for language in languages:
        primary_language = get_primary_language(language)
        variants = [key for key in available if get_primary_language(key) == primary_language]
        if variants:
            return language if language in variants else min(variants)
    return "en"
