"""Plugin discovery through package entry points."""

from collections.abc import Mapping
from importlib.metadata import EntryPoint, entry_points

from limner.errors import PluginError, format_error
from limner.sdk.plugin import Plugin

ENTRY_POINT_GROUP = "limner.plugins"


def discover_plugins() -> dict[str, list[EntryPoint]]:
    """Return the installed entry points by plugin name, without importing them."""
    entry_points_by_name: dict[str, list[EntryPoint]] = {}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_points_by_name.setdefault(entry_point.name, []).append(entry_point)
    return entry_points_by_name


def import_plugin(name: str, installed: Mapping[str, list[EntryPoint]]) -> type[Plugin]:
    """Import and return the plugin class `name`. `installed` comes from `discover_plugins`."""
    if len(installed[name]) > 1:
        targets = " and ".join(entry_point.value for entry_point in installed[name])
        raise PluginError(f"{targets} claim the same name. Uninstall one of them.")
    (entry_point,) = installed[name]
    target = entry_point.value
    try:
        plugin_class = entry_point.load()
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"cannot import {target} ({format_error(error)}). Reinstall or update its package."
        ) from error
    if not (isinstance(plugin_class, type) and issubclass(plugin_class, Plugin)):
        raise PluginError(f"{target} is not a subclass of limner.sdk.Plugin.")
    if getattr(plugin_class, "name", None) != name:
        raise PluginError(f"{target} must have the same `name` as its entry point, {name!r}.")
    return plugin_class
