"""Resolves a tag, written as `PLUGIN:LABEL`, to its stored label.

Two kinds of tag name something other than a classification label. `PLUGIN:text` stands for the
texts of a plugin, and `MATCHER:PICTURE_ID` is a motif matcher's match with that picture.
"""

import difflib
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.errors import NextStep, NotFoundError, UsageError
from limner.sdk import Plugin
from limner.sdk.findings import validate_slug
from limner.sdk.slugs import make_slug
from limner.store import providers
from limner.store.lookup import is_uid
from limner.store.records import find_record
from limner.store.tables import IS_TAG, TEXT_LABEL, labels, plugins, texts
from limner.store.visibility import Audience
from limner.text import replace_invalid_characters

CAPTION_SLUG = "text"
"""The label part of the tag of a plugin's texts. It is stored as TEXT_LABEL."""

_MAX_SUGGESTION_CANDIDATES = 2000
_SELECT_LABELS = select(
    labels.c.id, plugins.c.id, plugins.c.name, labels.c.slug, labels.c.picture_id
).join_from(labels, plugins)


@dataclass(frozen=True, slots=True)
class StoredLabel:
    """A row of the `labels` table. `str()` gives its tag."""

    id: int
    plugin_id: int
    plugin: str
    slug: str
    picture_id: int | None
    """The matched picture, if the label stands for a motif match."""

    def __str__(self) -> str:
        return f"{self.plugin}:{self.slug.lstrip('_')}"


def list_labels(connection: Connection, plugin_name: str | None = None) -> list[StoredLabel]:
    """List the classification labels of one plugin, or of all plugins."""
    query = _SELECT_LABELS.where(IS_TAG)
    if plugin_name:
        query = query.where(plugins.c.name == plugin_name)
    return [StoredLabel(*row) for row in connection.execute(query)]


def get_primary_captioner(connection: Connection) -> str:
    """Return the name of the primary captioner, or of the default one if none has run."""
    captioner = providers.find_provider(connection, Capability.CAPTIONING)
    return captioner or DEFAULT_PROVIDERS[Capability.CAPTIONING]


def build_text_tag(plugin_name: str) -> str:
    """Build a tag that names the plugin's texts, even if the plugin also has a label `text`."""
    return f"{plugin_name}:{TEXT_LABEL}"


def has_text_slug(tag: str) -> bool:
    """Return True if `tag` has the form `PLUGIN:text`."""
    return make_slug(tag.partition(":")[2]) == CAPTION_SLUG


def is_text_tag(connection: Connection, tag: str) -> bool:
    """Return True if `tag` names a plugin's texts, rather than a label such as `medium:text`."""
    if not has_text_slug(tag):
        return False
    plugin_name = make_slug(tag.partition(":")[0])
    if tag.endswith(f":{TEXT_LABEL}") or is_caption_tag(connection, tag):
        return True
    if _load_label(connection, plugin_name, CAPTION_SLUG):
        return False
    plugin_id = select(plugins.c.id).filter_by(name=plugin_name).scalar_subquery()
    return bool(
        _has_capability(connection, plugin_name, Capability.TRANSCRIPTION)
        or _load_label(connection, plugin_name, TEXT_LABEL)
        or connection.scalar(select(select(texts).filter_by(plugin_id=plugin_id).exists()))
    )


def is_caption_tag(connection: Connection, tag: str) -> bool:
    """Return True if `tag` names the caption of any captioning plugin. Any string is accepted."""
    plugin_name = make_slug(tag.partition(":")[0])
    return has_text_slug(tag) and _has_capability(connection, plugin_name, Capability.CAPTIONING)


def is_match_tag(connection: Connection, tag: str) -> bool:
    """Return True if `tag` names a match found by any motif matcher."""
    plugin_name, slug = _parse_tag(connection, tag)
    return is_uid(slug) and _has_capability(connection, plugin_name, Capability.MOTIF_MATCHING)


def is_implicit_label(connection: Connection, tag: str) -> bool:
    """Return True for a match or a text, whose label is created by the first decision on it."""
    return is_match_tag(connection, tag) or is_text_tag(connection, tag)


def find_label(connection: Connection, tag: str, *, is_creatable: bool = False) -> StoredLabel:
    """Return the label for `tag`, or raise NotFoundError with a suggestion.

    With `is_creatable`, the suggestion may be to pass `new_label`.
    """
    plugin_name, slug = _parse_tag(connection, tag)
    if label := _load_label(connection, plugin_name, slug):
        return label
    if is_implicit_label(connection, tag):
        raise NotFoundError(f"Nobody has decided on {tag} yet.")
    message = f"There is no tag {tag[:200]!r}."
    if similar_tag := _suggest_tag(connection, plugin_name, slug):
        raise NotFoundError(f"{message} Did you mean {similar_tag}?")
    if is_creatable:
        raise NotFoundError(f"{message} To create the label, add it with `new_label`.")
    raise NotFoundError(message, next_step=NextStep("list_labels", plugin_name))


def get_or_create_label(connection: Connection, tag: str, language: str) -> StoredLabel:
    """Return the label for `tag`, creating it with a display name in `language` if necessary.

    The plugin need not exist yet, because it can be trained from the reviews later.
    """
    plugin_name, slug = _parse_tag(connection, tag)
    if label := _load_label(connection, plugin_name, slug):
        return label
    select_plugin_id = select(plugins.c.id).filter_by(name=plugin_name)
    if not connection.scalar(select_plugin_id):
        connection.execute(
            plugins.insert().values(name=plugin_name, threshold=Plugin.threshold, publish="tags")
        )
    row = {"plugin_id": connection.scalar(select_plugin_id), "slug": slug, "threshold": 0.0}
    if is_match_tag(connection, tag):
        row |= {"names": None, "picture_id": find_record(connection, Audience.STAFF, slug).id}
    else:
        display_name = " ".join(replace_invalid_characters(tag.partition(":")[2]).split())
        row |= {"names": None if display_name == slug else {language: display_name}}
    connection.execute(labels.insert().values(row))
    return find_label(connection, tag)


def _suggest_tag(connection: Connection, plugin_name: str, slug: str) -> str | None:
    """Return the most similar tag. Only slugs with the same start or end are compared."""
    is_candidate = labels.c.slug.startswith(slug[:2]) | labels.c.slug.endswith(slug[-2:])
    length_difference = func.abs(func.length(labels.c.slug) - len(slug))
    query = _SELECT_LABELS.where(IS_TAG, is_candidate).order_by(
        labels.c.slug != slug, length_difference
    )
    rows = connection.execute(query.limit(_MAX_SUGGESTION_CANDIDATES))
    known_tags = [str(StoredLabel(*row)) for row in rows]
    similar_tags = difflib.get_close_matches(f"{plugin_name}:{slug}", known_tags, n=1, cutoff=0.8)
    return next(iter(similar_tags), None)


def _has_capability(connection: Connection, plugin_name: str, capability: Capability) -> bool:
    # The default counts before it has registered, so that reviews can be imported before it runs.
    if plugin_name == DEFAULT_PROVIDERS[capability]:
        return True
    return plugin_name in providers.list_providers(connection, capability)


def _load_label(connection: Connection, plugin_name: str, slug: str) -> StoredLabel | None:
    query = _SELECT_LABELS.where(plugins.c.name == plugin_name, labels.c.slug == slug)
    row = connection.execute(query).first()
    return StoredLabel(*row) if row else None


def _parse_tag(connection: Connection, tag: str) -> tuple[str, str]:
    """Split `tag` into the plugin name and the stored slug."""
    plugin_part, _, label_part = tag.partition(":")
    try:
        plugin_name = validate_slug(make_slug(plugin_part))
        slug = validate_slug(make_slug(label_part))
    except ValueError as error:
        raise UsageError(
            f"{tag[:200]!r} is not a valid tag. Write it as PLUGIN:LABEL, as in scene:harbour."
        ) from error
    return plugin_name, TEXT_LABEL if is_text_tag(connection, tag) else slug
