"""Totals over all jobs, for monitoring. Any process can report them from the store."""

from sqlalchemy import Connection, func, select

from limner.store.jobs import OUTCOMES
from limner.store.tables import jobs, problems


def count_canvases_by_stage(connection: Connection) -> dict[str, int]:
    """Count the canvases that have passed each of the stages read, fetch and analyze."""
    read_count = sum((jobs.c[name] for name in OUTCOMES), jobs.c.pending)
    sums = {"read": read_count, "fetch": jobs.c.fetched, "analyze": jobs.c.done}
    row = connection.execute(select(*map(func.sum, sums.values()))).one()
    return {stage: int(total or 0) for stage, total in zip(sums, row, strict=True)}


def count_jobs_by_state(connection: Connection) -> dict[str, int]:
    """Count the jobs in each stored state."""
    rows = connection.execute(select(jobs.c.state, func.count()).group_by(jobs.c.state))
    return dict(rows.all())


def count_failures_by_host(connection: Connection) -> dict[str, int]:
    """Count failures by remote host. Those with no host are counted under the empty string."""
    query = select(problems.c.host, func.count()).filter_by(outcome="failed")
    return {
        host or "": failure_count
        for host, failure_count in connection.execute(query.group_by(problems.c.host))
    }
