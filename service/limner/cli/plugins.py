"""The command `limner plugins`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from limner.cli.console import JsonOption, open_application, print_table
from limner.errors import PluginError

if TYPE_CHECKING:
    from limner.registry import Registry
    from limner.settings import Settings
    from limner.store.models import VersionSummary


def list_plugins(
    name: Annotated[str | None, typer.Argument(help="List this plugin's labels.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the installed plugins, or one plugin's labels."""
    from limner.operations.names import normalize_plugin_name
    from limner.settings import load_settings

    settings = load_settings()
    registry, versions = _open_registry(settings)
    plugin_names = [normalize_plugin_name(name)] if name else registry.names
    # The overview only counts labels, so it does not parse a trained model's vocabulary.
    summaries = {} if name or as_json else {version.name: version for version in versions}
    items = [
        _describe_version(summaries[plugin_name])
        if plugin_name in summaries
        else _describe_plugin(registry, plugin_name)
        for plugin_name in plugin_names
    ]
    if as_json:
        print(json.dumps({"items": items}))
    elif name and items[0].get("labels"):
        from limner.publish.annotations import get_label_name

        rows = [
            (
                label["slug"],
                get_label_name("", label["names"], settings.language)[0],
                label["threshold"],
                label["uri"] or "",
            )
            for label in items[0]["labels"]
        ]
        print_table(["label", "name", "published from", "concept"], rows)
    else:
        headings = ["plugin", "version", "default", "labels", "description"]
        print_table(headings, map(_format_row, items))


def _open_registry(settings: "Settings") -> tuple["Registry", list["VersionSummary"]]:
    """Return the registry, and the active models if a store exists. No store is created."""
    from limner.application import has_store
    from limner.registry import Registry
    from limner.store.models import list_active_versions

    if has_store(settings):
        application = open_application()
        with application.database.read() as connection:
            return application.registry, list_active_versions(connection)
    registry = Registry(settings.plugins)
    if not settings.redis_url:
        registry.validate_names(settings.plugins, " in the settings")
    return registry, []


def _describe_version(version: "VersionSummary") -> dict[str, Any]:
    """Return the item of a trained plugin, with only the slugs of its labels."""
    from limner.defaults import DEFAULT_PLUGINS
    from limner.ml.trained_plugins import get_base_class

    return {
        "name": version.name,
        "default": version.name in DEFAULT_PLUGINS,
        "version": get_base_class(version.summary.method).version,
        "description": version.summary.describe_version(version.version),
        "labels": version.slugs,
    }


def _describe_plugin(registry: "Registry", name: str) -> dict[str, Any]:
    """Return the JSON item of a plugin, which has the key `error` if the plugin is broken."""
    from limner.capabilities import detect_capabilities
    from limner.defaults import DEFAULT_PLUGINS
    from limner.registry import get_summary

    item = {"name": name, "default": name in DEFAULT_PLUGINS}
    try:
        plugin = registry.create_plugin(name)
    except PluginError as error:
        return item | {"error": str(error)}
    labels = [
        {
            "slug": label.slug,
            "names": dict(label.names),
            "uri": label.uri,
            "threshold": max(label.threshold, plugin.effective_threshold),
        }
        for label in plugin.labels
    ]
    return {
        **item,
        "version": getattr(plugin, "version", None),
        "description": get_summary(type(plugin)),
        "capabilities": detect_capabilities(plugin),
        "labels": labels,
    }


def _format_row(item: dict[str, Any]) -> tuple[object, ...]:
    return (
        item["name"],
        item.get("version") or "",
        "yes" if item["default"] else "",
        len(item.get("labels", ())) or "",
        f"Broken: {item['error']}" if "error" in item else item["description"],
    )
