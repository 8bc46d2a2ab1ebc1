"""Normalizes names, so that every interface accepts the same spellings."""


def normalize_plugin_name(name: str) -> str:
    """Return the name of a plugin or model as it is stored: `Boats` becomes `boats`."""
    return name.strip().lower()
