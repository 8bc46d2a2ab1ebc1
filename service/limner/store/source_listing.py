"""Lists sources with their states, and counts what each contains."""

from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from limner.store import jobs
from limner.store.bulk_queries import is_in_texts
from limner.store.jobs import Job
from limner.store.source_outcomes import HAS_BEEN_READ, SourceOutcome
from limner.store.source_registry import SourceRow
from limner.store.tables import canvases, manifests, origins, sources, streams
from limner.store.tables import jobs as job_table
from limner.store.visibility import MANIFEST_IS_PRESENT

SourceState = Literal[SourceOutcome, "queued", "syncing", "never_read", "sampled", "unknown"]

IS_COUNTED_MANIFEST = MANIFEST_IS_PRESENT & (manifests.c.kind != "collection")
CANVAS_COUNT = (
    select(func.count())
    .where(canvases.c.manifest_id == manifests.c.id, ~canvases.c.gone)
    .correlate(manifests)
    .scalar_subquery()
)
"""The number of canvases that the manifest of the enclosing query lists."""


def list_sources(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> Sequence[SourceRow]:
    """List sources by address, adding `is_read`, `is_stream`, `manifest_kind` and `job_uid`."""
    kind = select(manifests.c.kind).where(manifests.c.location == sources.c.source)
    job_uid = select(job_table.c.uid).where(job_table.c.id == sources.c.job_id)
    query = select(
        sources,
        HAS_BEEN_READ.label("is_read"),
        select(streams.c.source).filter_by(source=sources.c.source).exists().label("is_stream"),
        kind.scalar_subquery().label("manifest_kind"),
        job_uid.scalar_subquery().label("job_uid"),
    )
    return connection.execute(
        query.where(*conditions).order_by(sources.c.source).limit(limit)
    ).all()


def list_failing_sources(connection: Connection, job_id: int) -> Sequence[SourceRow]:
    """List the sources that the job `job_id` could not read, if it is still their last."""
    return list_sources(connection, sources.c.job_id == job_id, sources.c.outcome == "failing")


def find_open_jobs(connection: Connection) -> dict[str, Job]:
    """Return by source address the oldest open job that reads that source."""
    return {
        address: job
        for job in reversed(jobs.list_open_jobs(connection))
        if job.request.has_registered_sources
        for address in job.request.sources
    }


def get_state(row: SourceRow, open_job: Job | None = None) -> SourceState:
    """Return the state of a row from `list_sources`, while `open_job` reads it."""
    if open_job:
        return "queued" if open_job.state == "queued" else "syncing"
    if not row.is_read:
        return "never_read"
    if not row.plugins:
        return "sampled"
    state: SourceState = row.outcome or "unknown"
    return state


def count_contents(
    connection: Connection, addresses: Collection[str]
) -> dict[str, tuple[int, int]]:
    """Count the present manifests and the canvases of each source. An empty one is omitted."""
    query = (
        select(origins.c.source, func.count(), func.sum(CANVAS_COUNT))
        .join_from(origins, manifests)
        .where(is_in_texts(connection, origins.c.source, addresses))
        .where(origins.c.listed, IS_COUNTED_MANIFEST)
        .group_by(origins.c.source)
    )
    return {
        address: (manifest_count, int(canvas_count))
        for address, manifest_count, canvas_count in connection.execute(query)
    }
