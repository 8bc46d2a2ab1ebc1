"""Describes sources, and the effect of removing them, for the CLI, the API and the pages."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from limner.pipeline.scheduler import is_scheduler_running
from limner.sources.url_lists import TABLE_SUFFIXES
from limner.store import source_listing
from limner.store.bulk_queries import is_in_texts
from limner.store.catalogue_files import list_catalogue_files
from limner.store.source_listing import SourceState
from limner.store.source_registry import SourceRow
from limner.store.source_removal import RemovalPlan, count_manifests
from limner.store.tables import sources
from limner.text import replace_invalid_characters

SourceKind = Literal[
    "collection", "manifest", "directory", "image", "document", "list", "stream", "link"
]

_KIND_BY_MANIFEST_KIND: dict[str, SourceKind] = {
    "collection": "collection",
    "url": "manifest",
    "file": "manifest",
    "folder": "directory",
    "image": "image",
    "document": "document",
}


class SourceCounts(BaseModel):
    """What a source lists now, and how much failed in its last job."""

    manifests: int
    canvases: int
    failed: int | None = Field(description="Canvases and documents. Null if it is not known.")


class ScheduleView(BaseModel):
    """An interval, or a cron expression with its time zone."""

    every: str | None = Field(default=None, description="An interval, such as `6h`.")
    cron: str | None = Field(default=None, description="Five fields, such as `0 2 * * *`.")
    time_zone: str | None = Field(default=None, description="For `cron`. By default, UTC.")

    def format_text(self) -> str:
        """Format the schedule as `every 6h` or `0 2 * * * (UTC)`."""
        return f"every {self.every}" if self.every else f"{self.cron} ({self.time_zone})"


class SourceView(BaseModel):
    """A source, with the result of its last job and its schedule."""

    id: str
    source: str
    kind: SourceKind | None = Field(description="Null until it has been read.")
    state: SourceState
    cause: str | None = Field(description="Why its last job failed, or skipped it.")
    failing_since: datetime | None
    counts: SourceCounts
    plugins: list[str] = Field(description="What a sync runs. Empty if it was only sampled.")
    catalogue: str | None = Field(description="The path of its catalogue file.")
    schedule: ScheduleView | None
    job: str | None = Field(description="The job that reads it now, or else its last one.")
    last_sync: datetime | None = Field(description="When its last job ended, however it did.")
    last_success: datetime | None
    next_sync: datetime | None


class SourceList(BaseModel):
    """A page of sources."""

    items: list[SourceView]
    next: str | None
    scheduler_running: bool = Field(description="Whether a server or worker runs the schedules.")


class Removal(BaseModel):
    """What a removal has changed or, in a dry run, would change."""

    sources: list[str]
    dry_run: bool
    manifests: int = Field(description="Withdrawn, because no other source lists them.")
    canvases: int = Field(description="The canvases of the withdrawn manifests.")
    kept_manifests: int = Field(description="Not withdrawn, because another source lists them.")
    kept_by: list[str] = Field(description="Those other sources.")
    undone_rules: list[str] = Field(description="The ids of the publish rules on the sources.")
    cancelled_jobs: list[str]


def list_source_views(
    connection: Connection,
    *,
    addresses: Sequence[str] | None = None,
    after: str = "",
    limit: int | None = None,
) -> SourceList:
    """List the sources whose address follows `after`: those at `addresses`, or by default all."""
    conditions = [sources.c.source > after]
    if addresses is not None:
        conditions.append(is_in_texts(connection, sources.c.source, addresses))
    rows = source_listing.list_sources(connection, *conditions, limit=limit)
    # The cursor is the last address, so that it stays valid when that source is removed.
    next_cursor = rows[-1].source.encode().hex() if len(rows) == limit else None
    return SourceList(
        items=_build_source_views(connection, rows),
        next=next_cursor,
        scheduler_running=is_scheduler_running(connection),
    )


def decode_cursor(cursor: str) -> str:
    """Return the address in the `next` value of a `SourceList`."""
    return bytes.fromhex(cursor).decode(errors="replace").replace("\0", "")


def _build_source_views(connection: Connection, rows: Sequence[SourceRow]) -> list[SourceView]:
    addresses = [row.source for row in rows]
    contents = source_listing.count_contents(connection, addresses)
    open_jobs = source_listing.find_open_jobs(connection)
    catalogue_paths = {
        address: replace_invalid_characters(file.path)
        for file in list_catalogue_files(connection, addresses).values()
        for address in file.sources
    }
    views = []
    for row in rows:
        manifest_count, canvas_count = contents.get(row.source, (0, 0))
        open_job = open_jobs.get(row.source)
        view = SourceView(
            id=row.uid,
            source=row.source,
            kind=_get_kind(row),
            state=source_listing.get_state(row, open_job),
            cause=row.cause,
            failing_since=_to_datetime(row.failing_since),
            counts=SourceCounts(
                manifests=manifest_count, canvases=canvas_count, failed=row.failed_count
            ),
            plugins=row.plugins,
            catalogue=catalogue_paths.get(row.source),
            schedule=_build_schedule_view(row),
            job=open_job.uid if open_job else row.job_uid,
            last_sync=_to_datetime(row.synced_at),
            last_success=_to_datetime(row.succeeded_at),
            next_sync=_to_datetime(row.next_sync_at),
        )
        views.append(view)
    return views


def describe_removal(connection: Connection, plan: RemovalPlan, *, dry_run: bool) -> Removal:
    """Describe `plan`, before it is applied."""
    manifest_count, canvas_count = count_manifests(connection, plan.withdrawn_ids)
    kept_count, _ = count_manifests(connection, plan.kept_ids)
    return Removal(
        sources=list(plan.addresses),
        dry_run=dry_run,
        manifests=manifest_count,
        canvases=canvas_count,
        kept_manifests=kept_count,
        kept_by=sorted(plan.keeping_sources),
        undone_rules=[rule.uid for rule in plan.publish_rules],
        cancelled_jobs=[job.uid for job in plan.open_jobs],
    )


def _get_kind(row: SourceRow) -> SourceKind | None:
    """Derive the kind from the store, since a web process may not have the source's files."""
    if row.is_stream:
        return "stream"
    if row.manifest_kind:
        return _KIND_BY_MANIFEST_KIND[row.manifest_kind]
    if not row.is_read:
        return None
    if "://" in row.source:
        return "link"
    return "list" if PurePath(row.source).suffix.lower() in TABLE_SUFFIXES else "directory"


def _build_schedule_view(row: SourceRow) -> ScheduleView | None:
    if row.time_zone:
        return ScheduleView(cron=row.schedule, time_zone=row.time_zone)
    return ScheduleView(every=row.schedule) if row.schedule else None


def _to_datetime(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC)
