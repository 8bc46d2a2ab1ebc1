"""Records for each source how its last job ended, so that a listing reads no job's problems."""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

from sqlalchemy import Connection, bindparam, case, func, or_, select, update

from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import is_in_texts
from limner.store.tables import manifests, origins, problems, sources
from limner.store.visibility import MANIFEST_IS_PRESENT

if TYPE_CHECKING:
    from limner.store.jobs import JobRequest, JobState

SourceOutcome = Literal["ok", "partly_failed", "failing", "skipped", "interrupted"]

HAS_BEEN_READ = or_(
    sources.c.succeeded_at.is_not(None),
    select(origins.c.source).where(origins.c.source == sources.c.source).exists(),
    select(manifests.c.id).where(manifests.c.location == sources.c.source).exists(),
)
_HAS_PRESENT_MANIFEST = (
    select(origins.c.source)
    .join(manifests)
    .where(origins.c.source == sources.c.source, MANIFEST_IS_PRESENT)
    .exists()
)
_UNREAD_NOTE = " Its source has never been read, so this does not fail the sync."


@dataclass
class _Failures:
    """The failures that belong to one source. `cause` is that of the first."""

    count: int = 0
    cause: str | None = None
    locations: list[str] = field(default_factory=list)
    has_failed_entry: bool = False


def record_outcomes(
    connection: Connection, job_id: int, request: "JobRequest", state: "JobState"
) -> None:
    """Store the outcome of each source of a job that ends in `state`. A second call does nothing.

    With `request.skips_unread`, the failures of sources that were never read become skips.
    """
    is_read_by_address = _load_affected_sources(connection, job_id, request)
    if not is_read_by_address:
        return
    if state in ("cancelled", "interrupted"):
        _save_outcomes(connection, job_id, dict.fromkeys(is_read_by_address, ("interrupted", None)))
        return
    failures, job_cause = _attribute_failures(connection, job_id, set(request.sources))
    own_causes = _load_own_causes(connection, job_id, is_read_by_address, is_failure=True)
    skip_causes = _load_own_causes(connection, job_id, is_read_by_address, is_failure=False)
    outcomes: dict[str, tuple[SourceOutcome, str | None]] = {}
    # A directory in which a file failed has been listed, even if it has no manifest.
    unread = {
        address
        for address, is_read in is_read_by_address.items()
        if not (is_read or failures[address].has_failed_entry)
    }
    for address in is_read_by_address:
        cause = failures[address].cause or job_cause
        if address in own_causes or state == "failed":
            outcomes[address] = "failing", own_causes.get(address) or job_cause or cause
        elif cause:
            outcomes[address] = "failing" if address in unread else "partly_failed", cause
        elif address in skip_causes:
            outcomes[address] = "skipped", skip_causes[address]
        else:
            outcomes[address] = "ok", None
    failed_counts = {address: failure.count for address, failure in failures.items()}
    _save_outcomes(connection, job_id, outcomes, failed_counts)
    if request.skips_unread and state == "done":
        _skip_failures(connection, job_id, failures, unread)


def _load_affected_sources(
    connection: Connection, job_id: int, request: "JobRequest"
) -> dict[str, bool]:
    """Return whether each source whose state the job decides has ever been read."""
    if not request.has_registered_sources:
        return {}
    query = select(sources.c.source, sources.c.plugins, HAS_BEEN_READ.label("is_read")).where(
        is_in_texts(connection, sources.c.source, request.sources),
        sources.c.job_id.is_distinct_from(job_id),
    )
    if request.retry_of:
        # A retry reads only what has failed in that job, and knows nothing about later ones.
        query = query.where(sources.c.job_id == request.retry_of, sources.c.failed_count > 0)
        if request.skips_unread:
            query = query.where(HAS_BEEN_READ)
    return {
        row.source: bool(row.is_read)
        for row in connection.execute(query)
        if not (request.sample and row.plugins)
    }


def _load_own_causes(
    connection: Connection, job_id: int, addresses: Collection[str], *, is_failure: bool
) -> dict[str, str]:
    """Load the first failure of each source itself, or else why a source that is empty is so."""
    query = select(problems.c.source, problems.c.cause).where(
        problems.c.job_id == job_id,
        problems.c.canvas.is_(None),
        is_in_texts(connection, problems.c.source, addresses),
    )
    if is_failure:
        query = query.where(problems.c.outcome == "failed")
    else:
        query = query.join(sources, sources.c.source == problems.c.source)
        query = query.where(~_HAS_PRESENT_MANIFEST)
    return dict(connection.execute(query.order_by(problems.c.id.desc())).all())


def _attribute_failures(
    connection: Connection, job_id: int, addresses: set[str]
) -> tuple[defaultdict[str, _Failures], str | None]:
    """Return the job's failures by source, and the cause of the first that concerns them all."""
    groups = select(func.min(problems.c.id), func.count()).where(
        problems.c.job_id == job_id, problems.c.outcome == "failed"
    )
    # Failures without a location stay apart, since each may name other sources as its ancestors.
    groups = groups.group_by(problems.c.source, case((problems.c.source.is_(None), problems.c.id)))
    count_by_first_id = dict(connection.execute(groups).all())
    query = select(problems).where(is_in_integers(problems.c.id, count_by_first_id))
    first_problems = connection.execute(query.order_by(problems.c.id)).all()
    listing_sources = _load_listing_sources(
        connection, [problem.source for problem in first_problems if problem.source]
    )
    failures = defaultdict[str, _Failures](_Failures)
    job_cause = None
    for problem in first_problems:
        location = problem.source or ""
        candidates = {location, *listing_sources[location], *(problem.ancestor_urls or ())}
        # An entry of a directory that cannot be read has neither a manifest nor recorded ancestors.
        owners = addresses & candidates or addresses & set(map(str, PurePath(location).parents))
        if not owners:
            job_cause = job_cause or problem.cause
        cause = f"{problem.canvas}: {problem.cause}" if problem.canvas else problem.cause
        for address in owners:
            failures[address].count += count_by_first_id[problem.id]
            failures[address].cause = failures[address].cause or cause
            failures[address].locations.append(location)
            failures[address].has_failed_entry |= address not in candidates
    return failures, job_cause


def _load_listing_sources(
    connection: Connection, locations: Collection[str]
) -> defaultdict[str, list[str]]:
    query = select(manifests.c.location, origins.c.source).join_from(manifests, origins)
    query = query.where(is_in_texts(connection, manifests.c.location, locations), origins.c.listed)
    sources_by_location = defaultdict(list)
    for location, source in connection.execute(query):
        sources_by_location[location].append(source)
    return sources_by_location


def _save_outcomes(
    connection: Connection,
    job_id: int,
    outcomes: Mapping[str, tuple[SourceOutcome, str | None]],
    failed_counts: Mapping[str, int] | None = None,
) -> None:
    now = time.time()
    rows_by_outcome = defaultdict(list)
    for address, (outcome, cause) in outcomes.items():
        failed_count = None if failed_counts is None else failed_counts.get(address, 0)
        rows_by_outcome[outcome].append(
            {"address": address, "cause": cause, "failed_count": failed_count}
        )
    for outcome, rows in rows_by_outcome.items():
        statement = update(sources).filter_by(source=bindparam("address"))
        statement = statement.values(job_id=job_id, synced_at=now, outcome=outcome)
        if outcome == "failing":
            statement = statement.values(failing_since=func.coalesce(sources.c.failing_since, now))
        elif outcome != "interrupted":
            statement = statement.values(failing_since=None)
        if outcome in ("ok", "partly_failed"):
            statement = statement.values(succeeded_at=now)
        connection.execute(statement, rows)


def _skip_failures(
    connection: Connection,
    job_id: int,
    failures: Mapping[str, _Failures],
    skipped_addresses: Collection[str],
) -> None:
    """Report as skipped the failures that belong only to `skipped_addresses`."""
    skipped_locations: set[str] = set()
    failed_locations: set[str] = set()
    for address, failure in failures.items():
        locations = skipped_locations if address in skipped_addresses else failed_locations
        locations.update(failure.locations)
    if skipped_locations := skipped_locations - failed_locations:
        statement = update(problems).filter_by(job_id=job_id, outcome="failed")
        statement = statement.where(is_in_texts(connection, problems.c.source, skipped_locations))
        connection.execute(
            statement.values(outcome="skipped", cause=problems.c.cause + _UNREAD_NOTE)
        )
