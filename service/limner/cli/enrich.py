"""The commands `limner enrich` and `limner retry`."""

import json
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.arguments import get_current_user
from limner.cli.console import (
    JsonOption,
    open_application,
    print_line,
    print_message,
    print_table,
    split_names,
)
from limner.cli.status import print_job

if TYPE_CHECKING:
    from limner.application import Application
    from limner.store.jobs import JobRequest


def enrich_sources(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Manifests or collections (URL or file), images, directories, or lists of URLs."
        ),
    ],
    plugins: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Run these and their dependencies, not the defaults."),
    ] = None,
    metadata: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="A catalogue (CSV, xlsx, ods) with titles, dates and other fields to add.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADER",
            help="The catalogue's header for a field, as in file=Datei. Repeat it for each field.",
        ),
    ] = None,
    public_columns: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Further columns of the metadata file that visitors see."),
    ] = None,
    public: Annotated[
        bool,
        typer.Option("--public", help="Let visitors with no token see local or private pictures."),
    ] = False,
    sample: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Only N canvases. A full run keeps their results."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count, estimate time and disk, and fetch no image.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Run the plugins on every picture. Finished work is not repeated."""
    from limner.cli.progress import show_job_progress
    from limner.operations.catalogues import CatalogueOptions, preview_catalogue
    from limner.operations.jobs import build_job_request, run_enrichment

    application = open_application(create=True)
    request = build_job_request(
        application,
        sources,
        split_names(plugins),
        public=public,
        sample=sample,
        is_trusted=True,
        author=get_current_user(None).name,
    )
    public_names = None if public_columns is None else public_columns.split(",")
    catalogue = CatalogueOptions(metadata, column or None, public_names)
    if dry_run:
        for notice in preview_catalogue(application, request.sources, catalogue):
            print_message(notice)
        print_preview = _print_canvases if as_json else _print_estimate
        has_failures = print_preview(application, request)
    else:
        job = run_enrichment(
            application,
            request,
            catalogue=catalogue,
            progress=partial(show_job_progress, application),
        )
        has_failures = print_job(application, job, as_json)
    raise typer.Exit(1 if has_failures else 0)


def retry_job(
    job: Annotated[str, typer.Argument(help="A job's id.")], as_json: JsonOption = False
) -> None:
    """Repeat what failed in a job, as a new job."""
    from limner.cli.progress import show_job_progress
    from limner.operations.jobs import run_retry

    application = open_application()
    new_job = run_retry(application, job, progress=partial(show_job_progress, application))
    has_failures = print_job(application, new_job, as_json)
    raise typer.Exit(1 if has_failures else 0)


def _print_canvases(application: "Application", request: "JobRequest") -> bool:
    """Print a JSON line for each canvas of the request, and return whether a source failed."""
    from limner.pipeline.dry_run import preview_canvases
    from limner.store.jobs import Problem

    has_failures = False
    for item in preview_canvases(application.settings, request):
        if isinstance(item, Problem):
            has_failures |= item.outcome == "failed"
            print_message(item.cause)
        else:
            print(json.dumps(item))
    return has_failures


def _print_estimate(application: "Application", request: "JobRequest") -> bool:
    """Print the request's size, time and disk use, and return whether a source failed."""
    from rich.filesize import decimal

    from limner.pipeline.dry_run import estimate_job

    estimate = estimate_job(application, request)
    for problem in estimate.problems:
        print_message(problem.cause)
    if estimate.canvases:
        print(
            f"Manifests: {estimate.manifests:,}. "
            f"Canvases: {estimate.canvases:,}, with an image: {sum(estimate.images.values()):,}."
        )
        rows = [(host or "local files", count) for host, count in estimate.images.items()]
        print_table(["host", "images"], rows)
        duration = timedelta(seconds=estimate.seconds)
        print_line(f"Time: about {duration}, bound by {estimate.bound_by}.")
        print(
            f"Disk: about {decimal(estimate.store_bytes)} of results "
            f"and {decimal(estimate.cache_bytes)} of cached images."
        )
        for note in estimate.notes:
            print_line(note)
    return any(problem.outcome == "failed" for problem in estimate.problems)
