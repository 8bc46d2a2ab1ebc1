"""Records the outcome for a manifest or collection that a job skipped or failed to read."""

import os
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, select

from limner.sources.crawl_results import (
    CrawlResult,
    GoneSource,
    InaccessibleSource,
    SkippedEntries,
    SkippedSource,
    UnreadSource,
)
from limner.store import jobs, sources
from limner.store.catalogue import find_manifest_row, record_taken_down_manifest
from limner.store.jobs import Job, Problem
from limner.store.tables import manifests


def get_location(result: CrawlResult) -> str:
    """Return the URL or path that `result` is about."""
    return str(result.source) if isinstance(result, Problem) else result.location


def get_ancestor_urls(result: CrawlResult) -> Sequence[str]:
    """Return the source and the collections through which `result` was found, if it says so."""
    described = result.problem if isinstance(result, InaccessibleSource) else result
    return getattr(described, "ancestor_urls", None) or ()


def report_skipped_entries(connection: Connection, job: Job, entries: SkippedEntries) -> None:
    """Report each of a collection's or stream's unusable entries, and count it as skipped."""
    problems = [
        Problem(entries.location, name, reason, "skipped") for name, reason in entries.reasons
    ]
    jobs.save_problems(connection, job.id, problems)
    jobs.increment_counts(connection, job.id, skipped=len(problems))


def is_taken_down(connection: Connection, location: str) -> bool:
    """Return whether the manifest or collection at `location` is taken down."""
    row = find_manifest_row(connection, location)
    return bool(row and row.forgotten)


def report_taken_down(connection: Connection, job: Job, location: str) -> None:
    """Report that `job` skipped `location` because of a takedown."""
    cause = f"{location} has been taken down."
    jobs.save_problems(connection, job.id, [Problem(location, None, cause, "skipped")])


def report_withdrawn(connection: Connection, job: Job, locations: Sequence[str]) -> None:
    """Add a notice to `job` for each withdrawn manifest."""
    problems = [
        Problem(location, None, f"{location} has gone, and is withdrawn.", "notice")
        for location in locations
    ]
    jobs.save_problems(connection, job.id, problems)


def save_unread_source(
    connection: Connection,
    job: Job,
    result: UnreadSource,
    incomplete_roots: Mapping[str, str],
    *,
    withdraws_manifests: bool,
) -> None:
    """Report an unread source, and withdraw it if the server's HTTP status says so.

    An outage never withdraws a manifest. `incomplete_roots` maps a failed collection or page to
    the source that it left incomplete, whose members a sync must then keep.
    """
    location = get_location(result)
    if isinstance(result, SkippedSource):
        if is_taken_down(connection, location):
            record_taken_down_manifest(connection, location, result.ancestor_urls, job.id)
            report_taken_down(connection, job, location)
        return
    if isinstance(result, GoneSource):
        _save_gone_source(connection, job, location)
        return
    if isinstance(result, Problem) and result.outcome == "notice":
        # The source was read, so what it no longer lists must be withdrawn.
        jobs.save_problems(connection, job.id, [result])
        return
    # What a directory excludes on purpose, such as a recycle bin, must not stay listed.
    is_excluded = isinstance(result, Problem) and result.outcome == "skipped"
    if withdraws_manifests and not (is_excluded and "://" not in location):
        sources.record_unread_location(connection, incomplete_roots.get(location, location), job.id)
    problem = result.problem if isinstance(result, InaccessibleSource) else result
    if is_taken_down(connection, location):
        report_taken_down(connection, job, location)
    elif job.request.sync and (new_location := _find_new_location(connection, location)):
        cause = f"{location} no longer exists. Its images are at {new_location}."
        jobs.save_problems(connection, job.id, [Problem(location, None, cause, "notice")])
    else:
        jobs.save_problems(connection, job.id, [problem])
        if "://" not in location and location not in job.request.sources:
            # An entry of a directory counts as one canvas, since its pages are unknown.
            jobs.increment_counts(connection, job.id, **{problem.outcome: 1})
    if isinstance(result, InaccessibleSource):
        _withdraw_if_inaccessible(connection, job, result)


def _save_gone_source(connection: Connection, job: Job, location: str) -> None:
    if withdrawn_locations := sources.withdraw_manifests(
        connection, manifests.c.location == location
    ):
        report_withdrawn(connection, job, withdrawn_locations)
    else:
        cause = f"Cannot read {location}: the server answered 410 Gone."
        problem = Problem(location, None, cause, "notice" if job.request.sync else "failed")
        jobs.save_problems(connection, job.id, [problem])


def _withdraw_if_inaccessible(connection: Connection, job: Job, result: InaccessibleSource) -> None:
    """Withdraw a manifest immediately on 401 or 403, and on 404 in two consecutive jobs."""
    if result.status_code == 404:
        # A retry follows its job too closely to show that a 404 persists.
        job_id = job.request.retry_of or job.id
        if not sources.record_not_found(connection, result.location, job_id):
            return
    if sources.withdraw_manifests(connection, manifests.c.location == result.location):
        cause = f"{result.location} is hidden until it can be read again. Nothing was erased."
        jobs.save_problems(connection, job.id, [Problem(result.location, None, cause, "notice")])


def _find_new_location(connection: Connection, source: str) -> str | None:
    """Return where a missing local source has moved to, if nothing is left at its old path."""
    if "://" in source or os.path.lexists(source):
        return None
    remaining_query = select(manifests.c.id).where(
        sources.is_under_source(source), ~manifests.c.gone
    )
    if connection.scalar(remaining_query.limit(1)):
        return None
    moved_query = select(manifests.c.location).where(
        sources.is_at_or_below(manifests.c.previous_location, source)
    )
    location: str | None = connection.scalar(
        moved_query.order_by(manifests.c.previous_location).limit(1)
    )
    return location
