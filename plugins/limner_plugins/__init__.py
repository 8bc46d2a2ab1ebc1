"""The built-in plugins. Like third-party plugins, they import only `limner.sdk` from Limner."""
