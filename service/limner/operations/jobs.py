"""Creates, runs and cancels jobs.

A `submit_` function queues a job and returns at once. A `run_` function returns when the job has
ended; it runs the job in this process or, with Redis, waits for the workers.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from limner.application import Application
from limner.errors import NextStep, UsageError
from limner.operations.catalogues import CatalogueOptions, update_catalogue
from limner.operations.rules import unpublish_new_sources
from limner.operations.sources import find_sources
from limner.pipeline import job_requests
from limner.pipeline.runners.dispatch import run_job_and_wait
from limner.store import jobs, source_registry
from limner.store.jobs import Job, JobRequest
from limner.store.tokens import OPERATOR

ProgressDisplay = Callable[[], AbstractContextManager[Callable[[Job], None]]]
"""Entered for the duration of each job. It yields a callback that receives the job's state."""


def hide_progress() -> AbstractContextManager[Callable[[Job], None]]:
    """Return the `ProgressDisplay` context that shows nothing."""
    return nullcontext(lambda _job: None)


def build_job_request(
    app: Application,
    sources: Sequence[str],
    plugins: Sequence[str] | None = None,
    *,
    public: bool = False,
    hold: bool = False,
    sample: int | None = None,
    is_trusted: bool = False,
    author: str = OPERATOR.name,
) -> JobRequest:
    """Normalize and validate an enrichment request, without storing anything.

    Only a trusted request, one from the command line, may name local paths and private hosts.
    """
    if public and hold:
        raise UsageError("Give `public` or `hold`, not both.")
    return job_requests.build_job_request(
        app, sources, plugins, public=public, sample=sample, typed=is_trusted, author=author
    )


def submit_enrichment(
    app: Application,
    sources: Sequence[str],
    plugins: Sequence[str] | None = None,
    *,
    author: str,
    public: bool = False,
    hold: bool = False,
    sample: int | None = None,
) -> Job:
    """Queue a job that enriches `sources`. With `hold`, new sources start as unpublished."""
    request = build_job_request(
        app, sources, plugins, public=public, hold=hold, sample=sample, author=author
    )
    if hold:
        unpublish_new_sources(app, request.sources, author)
    return _submit_job(app, request)


def run_enrichment(
    app: Application,
    request: JobRequest,
    *,
    catalogue: CatalogueOptions | None = None,
    progress: ProgressDisplay = hide_progress,
) -> Job:
    """Store the catalogue of the request's sources, if one is given, and enrich them."""
    if catalogue:
        update_catalogue(app, request.sources, catalogue)
    return _run_job(app, request, progress)


def submit_retry(app: Application, job_uid: str) -> Job:
    """Queue a job that repeats what failed in the job `job_uid`."""
    return _submit_job(app, _build_retry_request(app, job_uid))


def run_retry(app: Application, job_uid: str, *, progress: ProgressDisplay = hide_progress) -> Job:
    """Run a job that repeats what failed in the job `job_uid`."""
    return _run_job(app, _build_retry_request(app, job_uid), progress)


def run_sync(
    app: Application,
    sources: Sequence[str] = (),
    *,
    check_images: bool = False,
    progress: ProgressDisplay = hide_progress,
) -> Iterator[Job]:
    """Reread `sources`, or every known source, and yield each job when it has ended.

    The jobs run as the iterator is consumed. A source that has never been read fails its job only
    if it is named in `sources`.
    """
    with app.database.read() as connection:
        rows = find_sources(connection, sources) or source_registry.list_synced_sources(connection)
    for group in source_registry.build_sync_requests(rows):
        request = replace(group, check_images=check_images, skips_unread=not sources)
        yield _run_job(app, request, progress)


def submit_sync(app: Application, source: str) -> Job:
    """Queue a sync of one source, unless one is queued or running. Return that job."""
    with app.database.write() as connection:
        (request,) = source_registry.build_sync_requests(find_sources(connection, [source]))
        for job in jobs.list_open_jobs(connection):
            if job.request.sync and request.sources[0] in job.request.sources:
                return job
        return jobs.create_job(connection, request)


def submit_apply_job(app: Application, plugin_names: Sequence[str]) -> Job:
    """Queue a job that applies plugins to the stored pictures. Later syncs run them too."""
    return _submit_job(app, job_requests.prepare_stored_request(app, plugin_names))


def run_apply_job(
    app: Application,
    plugin_names: Sequence[str],
    sources: Sequence[str] = (),
    *,
    progress: ProgressDisplay = hide_progress,
) -> Job:
    """Apply plugins to the stored pictures of `sources`, or to all. Later syncs run them too."""
    return _run_job(app, job_requests.prepare_stored_request(app, plugin_names, sources), progress)


def cancel_job(app: Application, job_uid: str) -> Job:
    """Cancel a job, keeping its finished work."""
    with app.database.write() as connection:
        return jobs.cancel_job(connection, job_uid)


def _build_retry_request(app: Application, job_uid: str) -> JobRequest:
    with app.database.read() as connection:
        request = jobs.build_retry_request(connection, job_uid)
        job = jobs.find_job(connection, job_uid)
        # An enrichment that ended before it read anything may not have stored its sources.
        if request.sync or not job.is_reading or job.pending_count or any(job.counts.values()):
            request = source_registry.omit_removed_sources(connection, request)
    if job.request.sources and not request.sources:
        raise UsageError(
            f"The sources of job {job_uid} have been removed or moved, so it cannot be retried.",
            next_step=NextStep("list_sources"),
        )
    return request


def _submit_job(app: Application, request: JobRequest) -> Job:
    with app.database.write() as connection:
        return jobs.create_job(connection, request)


def _run_job(app: Application, request: JobRequest, progress: ProgressDisplay) -> Job:
    with progress() as on_progress:
        return run_job_and_wait(app, request, on_progress)
