"""The command `limner demo`."""

import os
import shutil
import subprocess
import sys
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from limner.cli.console import open_application
from limner.cli.search import print_hits
from limner.cli.serve import HostOption, PortOption
from limner.cli.status import print_job

_EXAMPLE_QUERY = "eine Katze"
_EXAMPLE_HIT_COUNT = 3


def run_demo(
    source: Annotated[
        str | None, typer.Argument(help="Your own manifest or directory, instead of the samples.")
    ] = None,
    then_serve: Annotated[bool, typer.Option("--serve/--no-serve")] = True,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8000,
) -> None:
    """Enrich ten sample pictures with the real models, then serve the results."""
    from limner.cli.progress import show_job_progress
    from limner.operations.jobs import build_job_request, run_enrichment
    from limner.search.engine import Query
    from limner.store.visibility import Audience

    application = open_application(create=True)
    uses_samples = not source
    source = source or str(copy_samples(application.settings.data_dir / "demo"))
    request = build_job_request(application, [source], public=uses_samples, is_trusted=True)
    job = run_enrichment(application, request, progress=partial(show_job_progress, application))
    has_failures = print_job(application, job, as_json=False)
    if uses_samples and not has_failures:
        print(f'\nlimner search "{_EXAMPLE_QUERY}"')
        query = Query(_EXAMPLE_QUERY, limit=_EXAMPLE_HIT_COUNT)
        print_hits(application.search.search_pictures(query, Audience.STAFF))
    if not then_serve or (has_failures and not application.search.get_space()):
        raise typer.Exit(1 if has_failures else 0)
    print(flush=True)
    # A new process, since forking web workers from one that has loaded models is not safe.
    command = [sys.executable, "-P", "-m", "limner", "serve", "--host", host, "--port", str(port)]
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def copy_samples(directory: Path) -> Path:
    """Copy the sample pictures into `directory`, and return it."""
    directory.mkdir(parents=True, exist_ok=True)
    for sample in (files("limner") / "samples").iterdir():
        if sample.name.endswith((".jpg", ".png")):
            shutil.copy2(str(sample), directory)
    return directory
