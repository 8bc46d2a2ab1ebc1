"""Helpers for the tests of managed sources."""

from sqlalchemy import update

from limner.operations.source_views import list_source_views
from limner.store import jobs
from limner.store.tables import sources


def load_sources(limner):
    """Return the view of each source by its address."""
    with limner.open_application().database.read() as connection:
        return {view.source: view for view in list_source_views(connection).items}


def list_jobs(limner):
    """List all jobs, oldest first."""
    with limner.open_application().database.read() as connection:
        return jobs.list_recent_jobs(connection, 1000)[::-1]


def advance_schedules(limner, seconds):
    """Make every schedule behave as if `seconds` had passed."""
    with limner.open_application().database.write() as connection:
        connection.execute(update(sources).values(next_sync_at=sources.c.next_sync_at - seconds))
