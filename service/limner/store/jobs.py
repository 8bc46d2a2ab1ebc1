"""Stores jobs: their requests, their progress and their problems."""

import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, Row, Select, delete, select, update

from limner.errors import NextStep, NotFoundError, UsageError
from limner.store.database import insert_rows
from limner.store.source_outcomes import record_outcomes
from limner.store.tables import jobs, problems, read_checkpoints, tasks, workers
from limner.store.workers import (
    WorkerCapabilities,
    get_available_recipe_ids,
    is_alive,
    is_registered,
)
from limner.text import replace_invalid_characters

JobState = Literal["queued", "running", "done", "failed", "interrupted", "cancelled"]
Outcome = Literal["done", "unchanged", "skipped", "failed"]
OUTCOMES: tuple[Outcome, ...] = ("done", "unchanged", "skipped", "failed")

_IS_OPEN = jobs.c.state.in_(["queued", "running"])
_MAX_START_COUNT = 8
_UID_BYTES = 6


@dataclass(frozen=True, slots=True)
class JobRequest:
    """The parameters of a job. The field names are stored in `jobs.request`."""

    sources: Sequence[str]
    plugins: Sequence[str]
    public: bool = False
    sample: int | None = None
    typed: bool = False
    """The sources are trusted command-line input, so they may be files or private hosts."""
    sync: bool = False
    """Send conditional requests, and withdraw what the sources no longer list."""
    check_images: bool = False
    retry_of: int | None = None
    """Process only what failed in the job with this ID."""
    files: Sequence[str] | None = None
    """Process only these files of the source directories."""
    stored: bool = False
    """Read no source, and process the stored pictures of `sources`, or all if that is empty."""
    canvas_ids: Sequence[int] | None = None
    """With `stored`: process exactly these canvases, enriched or not."""
    author: str = "operator"
    """The submitting user, who is the author of the rule that `public` creates."""
    skips_unread: bool = False
    """Report the failures of sources that have never been read as skipped."""

    @property
    def has_registered_sources(self) -> bool:
        """True if `sources` are rows of that table, and not a selection of files or pictures."""
        return self.files is None and not self.stored

    @property
    def is_partial(self) -> bool:
        """True if the job does not read its sources in full."""
        return bool(self.sample or self.files is not None or self.stored)


@dataclass(frozen=True, slots=True)
class Problem:
    """A failure, skipped canvas or notice in a job's report. Fields map to `problems` columns."""

    source: str | None
    canvas: str | None
    cause: str
    outcome: Literal["failed", "skipped", "notice"] = "failed"
    canvas_id: int | None = None
    host: str | None = None
    ancestor_urls: Sequence[str] | None = None
    """The source and collections that list it, so that their rules apply to a retry."""


@dataclass(frozen=True, slots=True)
class Job:
    """A snapshot of a job's state. `pending_count` is the number of unfinished tasks."""

    id: int
    uid: str
    request: JobRequest
    state: JobState
    is_reading: bool
    pending_count: int
    counts: dict[Outcome, int]
    created_at: float
    started_at: float | None
    finished_at: float | None
    worker_id: int | None
    recipe_ids: Sequence[int] | None
    usage: Mapping[str, Mapping[str, float]]
    is_submitted: bool = False
    """It was submitted to a server or the workers, and does not belong to a command's process."""

    @property
    def has_ended(self) -> bool:
        """True if the job is neither queued nor running."""
        return self.state not in ("queued", "running")

    @property
    def is_work_complete(self) -> bool:
        """True if all sources have been read and no task is pending."""
        return not (self.is_reading or self.pending_count)

    def estimate_remaining_seconds(self) -> int | None:
        """Estimate the time for the pending canvases from the job's mean rate, if it has one."""
        processed_count = self.counts["done"] + self.counts["failed"]
        if self.has_ended or not (processed_count and self.started_at):
            return None
        return max(0, round(self.pending_count * (time.time() - self.started_at) / processed_count))


def create_job(connection: Connection, request: JobRequest, worker_id: int | None = None) -> Job:
    """Create a job that belongs to `worker_id` or, without one, is queued for any worker."""
    uid = secrets.token_hex(_UID_BYTES)
    row = {
        "uid": uid,
        "request": asdict(request),
        "state": "running" if worker_id else "queued",
        "detached": worker_id is None,
        "worker_id": worker_id,
        "created_at": time.time(),
        "started_at": time.time() if worker_id else None,
    }
    insert_rows(connection, jobs, [row])
    return find_job(connection, uid)


def _select_jobs(connection: Connection) -> Select[*tuple[Any, ...]]:
    return select(jobs, is_alive(connection).label("alive")).outerjoin(workers)


def find_job(connection: Connection, uid: str) -> Job:
    """Return the job `uid`, or raise NotFoundError."""
    query = _select_jobs(connection).where(jobs.c.uid == replace_invalid_characters(uid))
    if row := connection.execute(query).first():
        return _build_job(row)
    raise NotFoundError(f"There is no job {uid!r}.", next_step=NextStep("list_jobs"))


def list_recent_jobs(connection: Connection, limit: int, before: int | None = None) -> list[Job]:
    """List up to `limit` jobs, newest first. With `before`, only those with a lower ID."""
    query = _select_jobs(connection).order_by(jobs.c.id.desc()).limit(limit)
    if before:
        query = query.where(jobs.c.id < before)
    return [_build_job(row) for row in connection.execute(query)]


def iter_submitted_jobs(connection: Connection, state: JobState) -> Iterator[Job]:
    """Yield the jobs in `state` that were submitted to the service, oldest first."""
    query = (
        _select_jobs(connection).where(jobs.c.state == state, jobs.c.detached).order_by(jobs.c.id)
    )
    return map(_build_job, connection.execute(query).all())


def list_open_jobs(connection: Connection, *, include_abandoned: bool = False) -> list[Job]:
    """List the queued and running jobs, oldest first.

    `include_abandoned` adds those whose command sends no heartbeat. It may only be suspended.
    """
    rows = connection.execute(_select_jobs(connection).where(_IS_OPEN).order_by(jobs.c.id + 0))
    return [job for job in map(_build_job, rows.all()) if include_abandoned or not job.has_ended]


def _build_job(row: Row[*tuple[Any, ...]]) -> Job:
    is_abandoned = row.state == "running" and not row.detached and not row.alive
    return Job(
        row.id,
        row.uid,
        JobRequest(**row.request),
        "interrupted" if is_abandoned else row.state,
        row.reading,
        row.pending,
        {outcome: getattr(row, outcome) for outcome in OUTCOMES},
        row.created_at,
        row.started_at,
        row.finished_at,
        row.worker_id,
        row.recipe_ids,
        row.usage or {},
        row.detached,
    )


def start_job(connection: Connection, job_id: int, recipe_ids: Sequence[int] | None) -> None:
    """Mark a queued job as running, and store the recipes that it will use."""
    statement = update(jobs).filter_by(id=job_id, state="queued")
    connection.execute(
        statement.values(state="running", started_at=time.time(), recipe_ids=recipe_ids)
    )


def claim_job(connection: Connection, job_id: int, worker_id: int) -> bool:
    """Make `worker_id` the job's owner, which reads its sources. Return whether it succeeded.

    It fails if the job has another owner or has ended. A job whose owners keep crashing while they
    read is ended as failed.
    """
    if not is_registered(connection, worker_id):
        return False
    statement = (
        update(jobs)
        .filter_by(id=job_id, worker_id=None)
        .where(_IS_OPEN)
        .values(worker_id=worker_id, start_count=jobs.c.start_count + 1)
        .returning(jobs.c.start_count, jobs.c.reading)
    )
    row = connection.execute(statement).first()
    if not row:
        return False
    if row.reading and row.start_count > _MAX_START_COUNT:
        cause = (
            f"{_MAX_START_COUNT} workers died while they read this job's sources. "
            "Look in their logs for the cause, then retry the job."
        )
        end_job(connection, job_id, "failed", cause)
        return False
    return True


def release_jobs(connection: Connection, worker_id: int, job_id: int | None = None) -> None:
    """Release the worker's submitted jobs, or only `job_id`, and reset their start counts."""
    statement = (
        update(jobs)
        .filter_by(worker_id=worker_id, detached=True)
        .values(worker_id=None, start_count=0)
    )
    connection.execute(statement.filter_by(id=job_id) if job_id else statement)


def end_abandoned_jobs(connection: Connection) -> None:
    """Mark as interrupted the running jobs whose dedicated worker no longer exists."""
    query = select(jobs.c.id).filter_by(state="running", detached=False, worker_id=None)
    for job_id in connection.scalars(query).all():
        end_job(connection, job_id, "interrupted")


def is_job_owner(connection: Connection, job_id: int, worker_id: int) -> bool:
    """Return whether `worker_id` owns the job. False once the job ends or the worker expires."""
    return bool(connection.scalar(select(jobs.c.id).filter_by(id=job_id, worker_id=worker_id)))


def finish_reading(connection: Connection, job_id: int) -> None:
    """Record that all of the job's sources have been read."""
    connection.execute(update(jobs).filter_by(id=job_id).values(reading=False))


def increment_counts(connection: Connection, job_id: int, **increments: int) -> None:
    """Add to the job's `pending`, `fetched` and outcome counts."""
    values = {name: jobs.c[name] + amount for name, amount in increments.items() if amount}
    if values:
        connection.execute(update(jobs).filter_by(id=job_id).values(**values))


def end_job(connection: Connection, job_id: int, state: JobState, cause: str | None = None) -> None:
    """End an open job and delete its tasks. In a failed job, pending canvases count as failed."""
    statement = update(jobs).filter_by(id=job_id).where(_IS_OPEN)
    statement = statement.values(state=state, finished_at=time.time(), worker_id=None)
    if state == "failed":
        statement = statement.values(failed=jobs.c.failed + jobs.c.pending, pending=0)
    row = connection.execute(statement.returning(jobs.c.request, jobs.c.started_at)).first()
    if row and cause:
        save_problems(connection, job_id, [Problem(None, None, cause)])
    if row and row.started_at:
        record_outcomes(connection, job_id, JobRequest(**row.request), state)
    for table in (tasks, read_checkpoints):
        connection.execute(delete(table).filter_by(job_id=job_id))


def cancel_job(connection: Connection, uid: str) -> Job:
    """Cancel the job `uid`. Its results are kept, including those of batches in progress."""
    job = find_job(connection, uid)
    if job.has_ended and job.state != "cancelled":
        raise UsageError(
            f"Job {uid} has already ended as {job.state}, so there is nothing to cancel."
        )
    end_job(connection, job.id, "cancelled")
    return find_job(connection, uid)


def build_retry_request(connection: Connection, uid: str) -> JobRequest:
    """Build a request for what failed in the job `uid`.

    If the job stopped early or failed as a whole (a plugin was missing, say), that is its original
    request.
    """
    job = find_job(connection, uid)
    if not job.has_ended:
        raise UsageError(f"Job {uid} is still {job.state}. Wait for it, or cancel it first.")
    job_level_failures = select(problems.c.id).filter_by(
        job_id=job.id, outcome="failed", source=None
    )
    if job.state != "done" or connection.scalar(job_level_failures.limit(1)):
        return job.request
    if not has_failures(connection, job.id):
        raise UsageError(f"Nothing failed in job {uid}, so there is nothing to retry.")
    return replace(job.request, retry_of=job.id, sync=False)


def save_problems(connection: Connection, job_id: int, job_problems: Sequence[Problem]) -> None:
    """Append `job_problems` to the job's report."""
    rows = []
    for problem in job_problems:
        row: dict[str, Any] = {"job_id": job_id}
        for name, value in asdict(problem).items():
            row[name] = replace_invalid_characters(value) if isinstance(value, str) else value
        rows.append(row)
    insert_rows(connection, problems, rows)


def has_failures(connection: Connection, job_id: int) -> bool:
    """Return whether the job's report has a failure."""
    failure = select(problems.c.id).filter_by(job_id=job_id, outcome="failed").limit(1)
    return connection.scalar(failure) is not None


def read_problems(
    connection: Connection, job_id: int, after: int = 0, limit: int | None = None
) -> Iterator[tuple[int, Problem]]:
    """Yield the job's problems with their IDs, starting after the ID `after`."""
    query = select(problems).where(problems.c.id > after).filter_by(job_id=job_id)
    for row in connection.execute(query.order_by(problems.c.id).limit(limit)):
        yield row.id, Problem(*(getattr(row, name) for name in Problem.__slots__))


def describe_missing_workers(job: Job, live_workers: Collection[WorkerCapabilities]) -> str | None:
    """Describe the worker that a cluster job is waiting for, or return None."""
    if job.has_ended or job.is_work_complete:
        return None
    recipe_ids = get_available_recipe_ids(live_workers)
    missing_plugins = [name for name in job.request.plugins if name not in recipe_ids]
    if missing_plugins:
        return f"No live worker has the plugin {', '.join(missing_plugins)}. Start one that has it."
    if job.is_reading and not any("fetch" in worker.queues for worker in live_workers):
        return "No live worker fetches. Start one that serves the fetch queue."
    return None
