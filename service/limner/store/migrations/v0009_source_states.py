"""The part of migration 0009 that gives each source an ID, a last result and a schedule."""

import hashlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_sources = sa.table(
    "sources",
    *map(sa.column, ("source", "uid", "job_id", "synced_at", "succeeded_at", "outcome")),
    sa.column("failed_count"),
    sa.column("plugins", sa.JSON()),
    sa.column("typed", sa.Boolean()),
)
_origins = sa.table("origins", sa.column("source"), sa.column("root"))
_jobs = sa.table(
    "jobs", *map(sa.column, ("id", "state", "finished_at")), sa.column("request", sa.JSON())
)
_problems = sa.table("problems", *map(sa.column, ("job_id", "source", "canvas", "outcome")))


def add_source_states() -> None:
    """Add the columns, and fill in what the stored jobs show for certain."""
    for name in ("uid", "outcome", "cause", "schedule", "time_zone"):
        op.add_column("sources", sa.Column(name, sa.String()))
    for name in ("synced_at", "succeeded_at", "failing_since", "next_sync_at"):
        op.add_column("sources", sa.Column(name, sa.Double()))
    op.add_column("sources", sa.Column("job_id", _ID))
    op.add_column("sources", sa.Column("failed_count", sa.BigInteger()))
    op.create_index("ix_sources_uid", "sources", ["uid"], unique=True)
    op.create_index("ix_sources_next_sync_at", "sources", ["next_sync_at"])
    connection = op.get_bind()
    _insert_sampled_sources(connection)
    rows = [
        {"address": address, "uid": _compute_uid(address)}
        for address in connection.scalars(sa.select(_sources.c.source))
    ]
    _update_sources(connection, rows)
    _copy_last_results(connection)


def _compute_uid(address: str) -> str:
    return hashlib.blake2b(f"source\x1f{address}\x1f0".encode(), digest_size=10).hexdigest()[:12]


def _update_sources(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        statement = _sources.update().where(_sources.c.source == sa.bindparam("address"))
        connection.execute(statement, rows)


def _iter_jobs(connection: sa.Connection) -> Iterator[Any]:
    """Yield the jobs, newest first. Each is loaded alone, since a request may be large."""
    for job_id in connection.scalars(sa.select(_jobs.c.id).order_by(_jobs.c.id.desc())).all():
        yield connection.execute(sa.select(_jobs).where(_jobs.c.id == job_id)).one()


def _insert_sampled_sources(connection: sa.Connection) -> None:
    """Store the sources that were only sampled, without plugins, so that they can be removed."""
    # Before format 0006, a row without plugins held a publication choice, which is a rule now.
    connection.execute(_sources.delete().where(sa.cast(_sources.c.plugins, sa.Text()) == "[]"))
    roots = set(connection.scalars(sa.select(_origins.c.root).distinct()))
    roots.difference_update(connection.scalars(sa.select(_sources.c.source)))
    for job in _iter_jobs(connection):
        if not roots:
            return
        if job.request.get("sample"):
            for address in roots.intersection(job.request["sources"]):
                values = {"source": address, "plugins": [], "typed": False}
                connection.execute(_sources.insert().values(values))
                roots.remove(address)


def _copy_last_results(connection: sa.Connection) -> None:
    """Store each source's last full job, and its outcome only if nothing in that job failed."""
    pending = set(connection.scalars(sa.select(_sources.c.source)))
    has_origins = sa.exists().where(_origins.c.source == _sources.c.source)
    read_addresses = set(connection.scalars(sa.select(_sources.c.source).where(has_origins)))
    for job in _iter_jobs(connection):
        if not pending:
            return
        request = job.request
        is_partial = request.get("files") is not None or any(
            request.get(name) for name in ("sample", "stored", "retry_of")
        )
        addresses = pending.intersection(request["sources"])
        if is_partial or not (addresses and job.finished_at):
            continue
        pending -= addresses
        problems = sa.select(_problems.c.source).where(_problems.c.job_id == job.id)
        failure = connection.execute(problems.where(_problems.c.outcome == "failed").limit(1))
        clean_addresses = set()
        if failure.first() is None and job.state == "done":
            reported = connection.scalars(problems.where(_problems.c.canvas.is_(None)))
            clean_addresses = (addresses & read_addresses).difference(reported)
        last_job = {"job_id": job.id, "synced_at": job.finished_at}
        success = {"outcome": "ok", "succeeded_at": job.finished_at, "failed_count": 0}
        _update_sources(connection, [{"address": name, **last_job} for name in addresses])
        _update_sources(connection, [{"address": name, **success} for name in clean_addresses])
