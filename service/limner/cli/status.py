"""The commands `limner status` and `limner cancel`, and the output of a job."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_json,
    print_line,
    print_message,
    print_table,
)

if TYPE_CHECKING:
    from limner.application import Application
    from limner.publish.schemas import JobView
    from limner.store.jobs import Job

_MAX_LISTED_JOBS = 20
_MAX_LISTED_LINES = 10
_MAX_LOADED_PROBLEMS = 1000
_MAX_LABEL_LENGTH = 60
_NEGLIGIBLE_COST = 1e-9


def show_status(
    job: Annotated[
        str | None, typer.Argument(help="A job's id. Without it, list the jobs.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the latest jobs, or one job with its problems."""
    from limner.store import jobs

    application = open_application()
    if not job:
        _print_recent_jobs(application, as_json)
        return
    with application.database.read() as connection:
        stored_job = jobs.find_job(connection, job)
    print_job(application, stored_job, as_json)


def cancel_job(
    job: Annotated[str, typer.Argument(help="A job's id.")], as_json: JsonOption = False
) -> None:
    """Stop a job. Finished work is kept."""
    from limner.operations import jobs

    application = open_application()
    print_job(application, jobs.cancel_job(application, job), as_json)


def print_job(application: "Application", job: "Job", as_json: bool) -> bool:
    """Print a job with its problems, and return whether anything in it failed."""
    from limner.publish.schemas import build_job_view
    from limner.store import jobs

    wait_reason = application.get_wait_reason(job)
    with application.database.read() as connection:
        limit = None if as_json else _MAX_LOADED_PROBLEMS
        problems = [problem for _, problem in jobs.read_problems(connection, job.id, limit=limit)]
        has_failures = jobs.has_failures(connection, job.id)
    view = build_job_view(job, problems, wait_reason)
    if as_json:
        print_json(view)
    else:
        print_line(f"Job {job.uid}, {job.state}. Canvases: {_format_counts(job)}.")
        _print_manifests(application, job)
    _print_usage(view)
    if wait_reason:
        print_message(wait_reason)
    _print_problems(view)
    return has_failures or job.state in ("failed", "interrupted", "cancelled")


def _print_recent_jobs(application: "Application", as_json: bool) -> None:
    from limner.publish.schemas import build_job_view
    from limner.store import jobs

    with application.database.read() as connection:
        recent_jobs = jobs.list_recent_jobs(connection, _MAX_LISTED_JOBS)
    if as_json:
        print_items(
            build_job_view(job, [], application.get_wait_reason(job)) for job in recent_jobs
        )
        return
    rows = [
        (
            job.uid,
            f"{datetime.fromtimestamp(job.created_at):%Y-%m-%d %H:%M}",
            job.state,
            _format_counts(job),
            _format_sources(job),
        )
        for job in recent_jobs
    ]
    print_table(["job", "started", "state", "canvases", "source"], rows)


def _format_sources(job: "Job") -> str:
    sources = job.request.sources
    if not sources:
        return "stored pictures"
    return f"{sources[0]} …" if len(sources) > 1 else sources[0]


def _format_counts(job: "Job") -> str:
    counts = [*job.counts.items(), ("to do", job.pending_count)]
    parts = [f"{count:,} {outcome}" for outcome, count in counts if count]
    remaining_seconds = job.estimate_remaining_seconds()
    if remaining_seconds is not None:
        parts.append(f"about {timedelta(seconds=remaining_seconds)} left")
    return ", ".join(parts) or "none"


def _print_usage(job: "JobView") -> None:
    for plugin_name, usage in job.usage.items():
        cost = f", costing {usage.cost:.4f}" if usage.cost > _NEGLIGIBLE_COST else ""
        print_message(
            f"{plugin_name}: {usage.requests:,} requests, {usage.input_tokens:,} input and "
            f"{usage.output_tokens:,} output tokens{cost}."
        )


def _print_problems(job: "JobView") -> None:
    """Print each distinct cause once, failures first."""
    canvases_by_cause = defaultdict[tuple[str, str], list[str | None]](list)
    for problem in sorted(job.problems, key=lambda problem: problem.outcome != "failed"):
        canvases_by_cause[problem.outcome, problem.cause].append(problem.canvas)
    for (outcome, cause), canvases in list(canvases_by_cause.items())[:_MAX_LISTED_LINES]:
        if canvases[0]:
            suffix = f" and {len(canvases) - 1:,} more" if len(canvases) > 1 else ""
            print_message(f"{outcome.capitalize()}: {canvases[0]}{suffix}\n  {cause}")
        else:
            print_message(cause)
    if len(canvases_by_cause) > _MAX_LISTED_LINES:
        print_message(f"There is more. `limner status {job.id} --json` lists every problem.")


def _print_manifests(application: "Application", job: "Job") -> None:
    """Print the URLs of the enriched copies of the job's collections and manifests."""
    from limner.publish.listing import list_manifests
    from limner.publish.urls import UrlBuilder
    from limner.store.visibility import Audience

    sources = job.request.sources[:_MAX_LISTED_LINES]
    if not sources or job.counts["done"] + job.counts["unchanged"] == 0:
        return
    urls = UrlBuilder(application.settings.base_url)
    with application.database.read() as connection:
        manifests = [
            manifest
            for collections in (True, False)
            for _, manifest in list_manifests(
                connection,
                Audience.STAFF,
                urls,
                sources=sources,
                collections=collections,
                limit=_MAX_LISTED_LINES + 1,
            )
        ]
    if manifests:
        print_line("Open in a IIIF viewer, once `limner serve` runs:")
    for manifest in manifests[:_MAX_LISTED_LINES]:
        access = "" if manifest.public else " (needs a token)"
        print_line(f"  {manifest.enriched}  {manifest.label[:_MAX_LABEL_LENGTH]}{access}")
    if len(manifests) > _MAX_LISTED_LINES:
        print_line(f"  and more: {urls.base}/api/v1/manifests")
