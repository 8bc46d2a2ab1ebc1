"""The commands `limner sync`, `limner move` and `limner sources`."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.arguments import get_current_user
from limner.cli.console import (
    JsonOption,
    open_application,
    print_items,
    print_json,
    print_line,
    print_message,
)
from limner.cli.status import print_job
from limner.errors import UsageError

if TYPE_CHECKING:
    from limner.application import Application
    from limner.operations.source_views import Removal, SourceView

app = typer.Typer(help="List, schedule and remove sources.")

SourceNames = Annotated[list[str], typer.Argument(help="Sources, by URL, path or id.")]

_MAX_LISTED_LINES = 10


def sync_sources(
    sources: Annotated[
        list[str] | None, typer.Argument(help="By URL, path or id. By default, every source.")
    ] = None,
    check_images: Annotated[
        bool,
        typer.Option("--check-images", help="Fetch every image again, to notice a replaced scan."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Read known sources again: enrich what is new or changed, and hide what was removed."""
    from limner.cli.progress import show_job_progress
    from limner.operations.jobs import run_sync

    application = open_application()
    jobs = run_sync(
        application,
        sources or (),
        check_images=check_images,
        progress=partial(show_job_progress, application),
    )
    failure_flags = []
    for job in jobs:
        failure_flags.append(print_job(application, job, as_json))
        _print_failing_sources(application, job.id)
    if not failure_flags:
        print_message("No source has been enriched in full yet, so there is nothing to sync.")
    raise typer.Exit(1 if any(failure_flags) else 0)


def move_sources(
    old: Annotated[
        str, typer.Argument(help="The old URL prefix, such as https://old.example.org/.")
    ],
    new: Annotated[str, typer.Argument(help="The new URL prefix.")],
) -> None:
    """Move manifests to a new URL, keeping their ids, results and rules."""
    from limner.operations import sources

    moved_count = sources.move_sources(open_application(), old, new)
    print(f"Manifests and collections that moved: {moved_count:,}. `limner sync` reads them there.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_sources(as_json)
    elif as_json:
        raise UsageError(f"Put --json after {context.invoked_subcommand}.")


@app.command("list")
def list_sources(as_json: JsonOption = False) -> None:
    """List the sources with their state, counts and last sync. `limner sources` does the same."""
    from limner.operations.source_views import list_source_views

    application = open_application()
    with application.database.read() as connection:
        source_list = list_source_views(connection)
    views = source_list.items
    if as_json:
        print_json(source_list)
    elif views:
        _print_sources(views)
    else:
        print_message("There are no sources. `limner enrich SOURCE` adds one.")
    _warn_if_schedules_idle(application, views)


@app.command("remove")
def remove_sources(
    sources: SourceNames,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be withdrawn, and change nothing.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Stop syncing a source, and withdraw what no other source lists. Nothing is erased."""
    from limner.operations import sources as operations

    author = get_current_user(None).name
    removal = operations.remove_sources(open_application(), sources, author, dry_run=dry_run)
    if as_json:
        print_json(removal)
    else:
        _print_removal(removal)


@app.command("schedule")
def schedule_sources(
    sources: SourceNames,
    every: Annotated[
        str | None,
        typer.Option(metavar="INTERVAL", help="Such as 30m, 6h, 1d or 2w. At least 1m."),
    ] = None,
    cron: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Five fields, such as '0 2 * * *'.")
    ] = None,
    time_zone: Annotated[
        str | None,
        typer.Option(metavar="ZONE", help="For --cron, such as Europe/Berlin. By default, UTC."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove the schedule.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Have `limner serve` or the workers sync a source regularly."""
    from limner.operations.sources import set_schedule
    from limner.sources.schedules import parse_schedule

    if clear and (every, cron, time_zone) != (None, None, None):
        raise UsageError("Give `clear` without `every`, `cron` and `time_zone`.")
    schedule = None if clear else parse_schedule(every, cron, time_zone)
    application = open_application()
    views = set_schedule(application, sources, schedule)
    if as_json:
        print_items(views)
    else:
        for view in views:
            print_line(_format_schedule_change(view))
    _warn_if_schedules_idle(application, views)


def _format_schedule_change(view: "SourceView") -> str:
    if not (view.schedule and view.next_sync):
        return f"{view.source} has no schedule."
    return (
        f"{view.source} has the schedule {view.schedule.format_text()}. "
        f"Next sync: {view.next_sync.astimezone():%Y-%m-%d %H:%M %Z}."
    )


def _format_time(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M}" if time else ""


def _print_sources(views: Sequence["SourceView"]) -> None:
    """Print a block for each source. A table of this many columns would not fit a terminal."""
    lines = []
    for view in views:
        state = view.state.replace("_", " ")
        if view.state == "failing":
            state += f" since {_format_time(view.failing_since)}"
        counts = view.counts
        failed = f", failed: {counts.failed:,}" if counts.failed else ""
        schedule = view.schedule and view.schedule.format_text()
        details = {
            "state": state,
            "cause": view.cause and " ".join(view.cause.split()),
            view.kind or "contents": view.state != "never_read"
            and f"manifests: {counts.manifests:,}, canvases: {counts.canvases:,}{failed}",
            "plugins": ", ".join(view.plugins),
            "catalogue": view.catalogue,
            "last sync": view.last_sync and _format_time(view.last_sync),
            "next sync": schedule and f"{_format_time(view.next_sync)}, {schedule}",
            "job": view.state != "ok" and view.job,
        }
        lines.append(f"{view.id}  {view.source}")
        lines += [f"  {name:<10}  {value}" for name, value in details.items() if value]
    print_line("\n".join(lines))


def _warn_if_schedules_idle(application: "Application", views: Sequence["SourceView"]) -> None:
    from limner.pipeline.scheduler import is_scheduler_running

    with application.database.read() as connection:
        if is_scheduler_running(connection) or not any(view.schedule for view in views):
            return
    command = "limner worker" if application.settings.redis_url else "limner serve"
    print_message(f"Nothing runs the schedules now. Start `{command}`.")


def _print_failing_sources(application: "Application", job_id: int) -> None:
    """Print the next step for each source that the job could not read."""
    from limner.store.source_listing import list_failing_sources

    with application.database.read() as connection:
        rows = list_failing_sources(connection, job_id)
    for row in rows[:_MAX_LISTED_LINES]:
        command = f"`limner sources remove {row.uid}`"
        if not row.is_read:
            print_message(
                f"{row.source} has never been read. Each sync tries it again. "
                f"If it was a mistake, run {command}."
            )
            continue
        since = _format_time(datetime.fromtimestamp(row.failing_since))
        action = "run `limner move`" if "://" in row.source else "enrich it at its new path"
        print_message(
            f"{row.source} has been failing since {since}. If it has moved, {action}. "
            f"If it is gone for good, run {command}."
        )
    if len(rows) > _MAX_LISTED_LINES:
        print_message(f"{len(rows):,} sources could not be read. `limner sources` lists them.")


def _print_removal(removal: "Removal") -> None:
    prefix = "Would be " if removal.dry_run else ""

    def print_effect(action: str, subject: str) -> None:
        print_line(f"{(prefix + action).capitalize()}: {subject}")

    for address in removal.sources:
        print_effect("removed", address)
    print_effect("withdrawn", f"manifests: {removal.manifests:,}, canvases: {removal.canvases:,}")
    if removal.kept_manifests:
        others = ", ".join(removal.kept_by[:_MAX_LISTED_LINES])
        print_effect("kept", f"manifests: {removal.kept_manifests:,}, also listed by {others}")
    for rule_id in removal.undone_rules:
        print_effect("undone", f"publish rule {rule_id}")
    if removal.undone_rules and removal.kept_manifests:
        print_message("A kept manifest that only this rule made public then needs a token.")
    for job_id in removal.cancelled_jobs:
        print_effect("cancelled", f"job {job_id}")
    if removal.manifests and not removal.dry_run:
        print_message("Results, reviews and take-downs are kept. Enrich it again to restore it.")
