"""Queues a sync for each source whose schedule is due.

One exclusive transaction creates the job and advances the due time. Each due time therefore starts
exactly one sync, however many processes run this.
"""

import logging
from collections import defaultdict

from sqlalchemy import Connection, bindparam, select, update

from limner.sources.schedules import Schedule
from limner.store import jobs, workers
from limner.store.database import Database, build_clock_expression
from limner.store.jobs import Job
from limner.store.source_listing import find_open_jobs
from limner.store.source_registry import SourceRow, build_sync_requests
from limner.store.tables import sources

log = logging.getLogger(__name__)

SCHEDULER_ROLE = "scheduler"
SCHEDULER_INTERVAL_SECONDS = 2.0


def queue_due_syncs(database: Database) -> None:
    """Queue the due syncs. A source that a job still reads stays due until that job has ended."""
    with database.read() as connection:
        if not _list_due_sources(connection, read_clock(connection)):
            return
    queued_jobs: list[Job] = []
    with database.write() as connection:
        now = read_clock(connection)
        # A frequent schedule must not share a job with a rare one, which may run for hours.
        rows_by_schedule = defaultdict(list)
        for row in _list_due_sources(connection, now):
            rows_by_schedule[Schedule(row.schedule, row.time_zone)].append(row)
        for schedule, rows in rows_by_schedule.items():
            requests = build_sync_requests(rows)
            queued_jobs += [jobs.create_job(connection, request) for request in requests]
            _advance_due_times(connection, schedule, rows, now)
    for job in queued_jobs:
        log.info("Scheduled sync queued", extra={"job": job.uid})


def is_scheduler_running(connection: Connection) -> bool:
    """Return whether a live server or worker checks the schedules."""
    return workers.has_live_leader(connection, SCHEDULER_ROLE)


def read_clock(connection: Connection) -> float:
    """Return the database's time in Unix seconds, on which all processes agree."""
    return float(connection.execute(select(build_clock_expression(connection))).scalar_one())


def _list_due_sources(connection: Connection, now: float) -> list[SourceRow]:
    query = select(sources).where(sources.c.next_sync_at <= now).order_by(sources.c.next_sync_at)
    rows = connection.execute(query).all()
    open_jobs = find_open_jobs(connection) if rows else {}
    return [row for row in rows if row.source not in open_jobs]


def _advance_due_times(
    connection: Connection, schedule: Schedule, rows: list[SourceRow], now: float
) -> None:
    """Move each due time past `now`, so that all missed times together cause one sync."""
    due_times = {row.next_sync_at for row in rows}
    next_times = {due_time: schedule.compute_next_time(now, due_time) for due_time in due_times}
    connection.execute(
        update(sources).filter_by(source=bindparam("address")),
        [{"address": row.source, "next_sync_at": next_times[row.next_sync_at]} for row in rows],
    )
