"""The commands `limner worker`, `reindex`, `migrate` and `doctor`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from limner.cli.console import open_application, print_message, print_table, split_names
from limner.errors import UsageError

PluginsOption = Annotated[
    str | None, typer.Option(metavar="A,B", help="These plugins and their dependencies.")
]


def run_worker(
    queues: Annotated[
        str, typer.Option(metavar="A,B", help="`fetch` reads and downloads; `analyze` runs models.")
    ] = "fetch,analyze",
    plugins: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="By default, the default and all external plugins."),
    ] = None,
    alive_file: Annotated[
        Path | None, typer.Option(help="Touch this file every few seconds, for a liveness probe.")
    ] = None,
) -> None:
    """Process the jobs that are queued in Redis."""
    from limner.defaults import DEFAULT_PLUGINS
    from limner.logging_config import configure_service_logging
    from limner.pipeline.signals import install_shutdown_handlers

    configure_service_logging()
    shutdown_event = install_shutdown_handlers()
    queue_kinds = split_names(queues) or []
    if not queue_kinds or set(queue_kinds) - {"fetch", "analyze"}:
        raise UsageError(f"--queues must name fetch, analyze or both, got {queues!r}.")
    application = open_application(create=True, retry_until=shutdown_event)
    if not application.settings.redis_url:
        raise UsageError(
            "A worker needs LIMNER_REDIS_URL. Without it, `limner serve` runs the jobs."
        )
    from limner.pipeline.runners.distributed import run_distributed_worker

    plugin_names = split_names(plugins)
    if not plugin_names:
        plugin_names = [*DEFAULT_PLUGINS, *application.registry.list_external_names()]
    report_liveness = alive_file.touch if alive_file else lambda: None
    run_distributed_worker(application, queue_kinds, plugin_names, shutdown_event, report_liveness)
    # Threads may still wait for a slow server. All finished work is committed.
    os._exit(0)


def rebuild_index() -> None:
    """Rebuild the search index from the database."""
    from limner.operations.indexing import rebuild_indexes

    rebuild_indexes(open_application())
    print_message("The search index is rebuilt.")


def migrate_database() -> None:
    """Migrate the database to this version. Every other command does so too."""
    open_application(create=True)
    print_message("The database is up to date.")


def check_installation(plugins: PluginsOption = None) -> None:
    """Check the database, cache, search, Redis, device and models."""
    from limner.defaults import DEFAULT_PLUGINS
    from limner.operations.diagnostics import run_diagnostics
    from limner.settings import load_settings

    results = list(run_diagnostics(load_settings(), split_names(plugins) or DEFAULT_PLUGINS))
    rows = [(result.name, "ok" if result.is_ok else "FAILED", result.detail) for result in results]
    print_table(["check", "state", "detail"], rows)
    raise typer.Exit(0 if all(result.is_ok for result in results) else 1)
