"""The command line. Commands import their dependencies when they run, so `--help` is fast."""

import atexit
import gc
import io
import os
import sys
import threading
from typing import Annotated, NoReturn

import typer

from limner import __version__
from limner.cli import (
    admin,
    audit,
    backup,
    demo,
    enrich,
    explore,
    export,
    models,
    motifs,
    plugins,
    precision,
    print_shop,
    review,
    reviewers,
    rules,
    search,
    serve,
    sources,
    status,
    train,
)
from limner.cli.console import close_databases, print_message
from limner.cli.errors import EXIT_FAILURE, EXIT_INTERRUPTED, Command, get_exit_status, render_error
from limner.errors import LimnerError

_GC_THRESHOLD = 50_000

app = typer.Typer(
    help="Enrich IIIF collections with machine-made tags, vectors and annotations.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, command in (
    ("demo", demo.run_demo),
    ("enrich", enrich.enrich_sources),
    ("sync", sources.sync_sources),
    ("status", status.show_status),
    ("cancel", status.cancel_job),
    ("retry", enrich.retry_job),
    ("search", search.search_pictures),
    ("reuse", motifs.find_reuse),
    ("cluster", explore.cluster_pictures),
    ("timeline", explore.show_timeline),
    ("trends", explore.show_trends),
    ("export", export.export_pictures),
    ("publish", rules.publish_targets),
    ("unpublish", rules.unpublish_targets),
    ("forget", rules.take_down_targets),
    ("resolve", rules.resolve_withheld_pictures),
    ("move", sources.move_sources),
    ("train", train.train_model),
    ("evaluate", train.evaluate_model),
    ("apply", train.apply_plugins),
    ("audit", audit.audit_plugin),
    ("policy", precision.update_policy),
    ("plugins", plugins.list_plugins),
    ("serve", serve.run_server),
    ("token", serve.create_token),
    ("backup", backup.create_backup),
    ("restore", backup.restore_backup),
    ("worker", admin.run_worker),
    ("reindex", admin.rebuild_index),
    ("migrate", admin.migrate_database),
    ("doctor", admin.check_installation),
):
    app.command(name, cls=Command)(command)
for name, group in (
    ("sources", sources.app),
    ("models", models.app),
    ("review", review.app),
    ("reviewers", reviewers.app),
    ("precision", precision.app),
    ("print-shop", print_shop.app),
):
    for command_info in group.registered_commands:
        command_info.cls = Command
    app.add_typer(group, name=name)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"limner {__version__}")
        raise typer.Exit


@app.callback()
def _apply_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    debug: Annotated[bool, typer.Option("--debug", help="Log plugin tracebacks.")] = False,
) -> None:
    if debug:
        import logging

        logging.basicConfig()
        logging.getLogger("limner").setLevel(logging.DEBUG)


def main() -> None:
    """Run the command in `sys.argv`.

    The exit status is 0 for success, 1 for a failure, 2 for invalid usage or settings, and 130 for
    an interrupt.
    """
    # NumPy's idle BLAS threads otherwise spin on the cores that the encoder needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # A batch is many small objects without cycles, which the collector would traverse repeatedly.
    gc.set_threshold(_GC_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    exit_status = EXIT_FAILURE
    # Registered first, so that it runs after every library's own clean-up.
    atexit.register(lambda: _exit_if_threads_remain(exit_status))
    atexit.register(close_databases)
    try:
        app()
    except (LimnerError, OSError) as error:
        _exit_immediately(get_exit_status(error), render_error(error))
    except SystemExit as exit_request:
        code = exit_request.code
        if code == EXIT_INTERRUPTED:
            _exit_immediately(
                EXIT_INTERRUPTED,
                "Interrupted. Finished work is kept; run the same command to resume.",
            )
        # Otherwise the interpreter's final garbage collection would traverse every module.
        gc.freeze()
        exit_status = code if isinstance(code, int) else int(code is not None)
        raise


def _exit_if_threads_remain(exit_status: int) -> None:
    """Skip interpreter shutdown, which aborts the process if it unwinds a thread inside PyTorch."""
    if threading.active_count() > 1:
        try:
            sys.stdout.flush()
        except OSError:
            exit_status = exit_status or EXIT_FAILURE
        os._exit(exit_status)


def _exit_immediately(exit_status: int, message: str) -> NoReturn:
    print_message(message)
    # An orderly exit would wait for threads that are running a model or a download.
    os._exit(exit_status)
