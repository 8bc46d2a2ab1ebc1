"""The display names of tags, manifests and plugins."""

from collections.abc import Collection, Iterable

from flask import g

from limner.publish.annotations import get_label_name
from limner.store import page_queries, providers
from limner.web.context import get_audience, get_language, read_database


def load_tag_names(tags: Iterable[str]) -> dict[str, str]:
    """Map each existing `PLUGIN:LABEL` of `tags` to its name in the configured language.

    It does not check visibility: for a visitor, pass only tags that occur in the facets.
    """
    with read_database() as connection:
        translations = page_queries.load_label_translations(connection, tags)
    language = get_language()
    return {
        f"{plugin_name}:{slug}": get_label_name(slug, names, language)[0]
        for (plugin_name, slug), names in translations.items()
    }


def load_manifest_titles(uids: Collection[str]) -> dict[str, str]:
    """Map each visible manifest or collection in `uids` to its title."""
    with read_database() as connection:
        labels = page_queries.load_manifest_labels(connection, get_audience(), uids)
    return {uid: label or "Untitled" for uid, label in labels.items()}


def get_plugin_title(plugin_name: str) -> str:
    """Return the plugin's display title, or else its name. Titles load once per request."""
    if "plugin_titles" not in g:
        with read_database() as connection:
            g.plugin_titles = providers.load_plugin_titles(connection)
    return g.plugin_titles.get(plugin_name, plugin_name)  # type: ignore[no-any-return]
