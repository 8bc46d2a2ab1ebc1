"""Removes taken-down content from the caches."""

from limner.application import Application
from limner.publish.response_cache import ResponseCache


def purge_taken_down(app: Application) -> None:
    """Delete the cached images and responses that may show a taken-down picture."""
    app.cache.purge_taken_down()
    app.cache.delete_unused_documents()
    ResponseCache(app.database, app.settings.data_dir).purge_taken_down()
