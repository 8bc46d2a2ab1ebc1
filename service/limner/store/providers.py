"""Selects registered plugins by capability, without importing their code."""

from sqlalchemy import Connection, bindparam, select

from limner.capabilities import DEFAULT_PROVIDERS, Capability
from limner.store.tables import plugins

_PROVIDER_QUERY = select(plugins.c.name, plugins.c.capabilities).order_by(
    plugins.c.primary.desc(), (plugins.c.name == bindparam("default_name")).desc(), plugins.c.id
)


def list_providers(connection: Connection, capability: Capability) -> list[str]:
    """List the names of the registered plugins that have `capability`, in order of precedence.

    A plugin with the setting `primary` comes first, then the default plugin, then the others in
    order of registration.
    """
    rows = connection.execute(_PROVIDER_QUERY, {"default_name": DEFAULT_PROVIDERS[capability]})
    return [name for name, capabilities in rows.all() if capability in capabilities]


def find_provider(connection: Connection, capability: Capability) -> str | None:
    """Return the name of the primary plugin for `capability`, or None if none is registered."""
    return next(iter(list_providers(connection, capability)), None)


def load_plugin_titles(connection: Connection) -> dict[str, str]:
    """Map the name of each registered plugin to its display title, which defaults to the name."""
    rows = connection.execute(select(plugins.c.name, plugins.c.title))
    return {row.name: row.title or row.name for row in rows}
