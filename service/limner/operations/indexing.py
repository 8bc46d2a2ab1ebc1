"""Keeps the search indexes and other derived data in step with the store."""

import time

from limner.application import Application
from limner.pipeline.worker import INDEXER_ROLE, Worker
from limner.search.derived_data import embed_reviewed_captions
from limner.store import change_log

_POLL_INTERVAL_SECONDS = 0.5


def update_derived_data(app: Application) -> None:
    """Embed reviewed captions and update the search indexes, after a committed change.

    A web server skips the indexes, so that no request waits for them: its searches and its job
    runner apply the change log.
    """
    if app.defers_indexing:
        embed_reviewed_captions(app.database, app.search.encoders)
        return
    with Worker(app) as worker:
        worker.update_search()


def rebuild_indexes(app: Application) -> None:
    """Rebuild the search indexes from the database, and wait until they are current."""
    backend = app.search.backend
    app.search.reset_indexes()
    app.search.update_local_indexes()
    with app.database.read() as connection:
        target_position = change_log.get_latest_position(connection)
    with Worker(app) as worker:
        while True:
            if app.settings.search_url and not worker.acquire_leadership(INDEXER_ROLE):
                # Another worker rebuilds the index. This request raises if the server is down.
                backend.get_description()
                time.sleep(_POLL_INTERVAL_SECONDS)
            elif backend.apply_changes():
                continue
            with app.database.read() as connection:
                if backend.is_current_at(connection, target_position):
                    return
