"""The command `limner export`, and the output files of all commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from limner.cli.console import open_application, print_message
from limner.cli.filters import NO_FILTERS, FilterOptions, add_filter_options
from limner.defaults import DEFAULT_TRANSCRIBER
from limner.errors import UsageError

if TYPE_CHECKING:
    from limner.application import Application
    from limner.search.filters import Filters


class ExportFormat(StrEnum):
    """The values of `--format`."""

    JSONL = "jsonl"
    CSV = "csv"
    IIIF = "iiif"
    ALTO = "alto"
    TEXT = "text"


@add_filter_options
def export_pictures(
    output_format: Annotated[
        ExportFormat, typer.Option("--format", case_sensitive=False)
    ] = ExportFormat.JSONL,
    out: Annotated[
        Path | None,
        typer.Option(help="A file (by default stdout), or a directory for iiif, alto and text."),
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="For iiif: the URL of the directory.")
    ] = None,
    published_only: Annotated[
        bool, typer.Option("--published-only", help="Omit unpublished predictions.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only pictures enriched since then, as 2027-01-31."),
    ] = None,
    filter_options: FilterOptions = NO_FILTERS,
) -> None:
    """Write the pictures with their tags and texts, the pages' text, or a static IIIF site."""
    from limner.operations.exports import iter_exported_pictures
    from limner.publish.export import write_csv, write_jsonl
    from limner.store.recipes import list_plugins_with_findings

    application = open_application()
    filters = filter_options.build_filters(application)
    since_timestamp = _parse_timestamp(since) if since else None
    if output_format is ExportFormat.IIIF:
        if since or filters.build_conditions() or not out:
            raise UsageError(
                "--format iiif needs --out DIRECTORY, and exports everything public: "
                "drop the filters."
            )
        _export_site(application, out, base_url)
        return
    if output_format in (ExportFormat.ALTO, ExportFormat.TEXT):
        _export_text(application, filters, output_format, out, since_timestamp, published_only)
        return
    pictures = iter_exported_pictures(
        application, filters, since_timestamp=since_timestamp, published_only=published_only
    )
    if output_format is ExportFormat.JSONL:
        with open_output(out, "utf-8") as file:
            write_jsonl(pictures, file)
        return
    with application.database.read() as connection:
        plugin_names = list_plugins_with_findings(connection)
    # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
    with open_output(out, "utf-8-sig") as file:
        write_csv(pictures, plugin_names, file)


@contextmanager
def open_output(path: Path | None, encoding: str) -> Iterator[TextIO]:
    """Open `path` for writing, or standard output if it is None.

    A regular file is replaced atomically, so a failed export leaves the earlier file intact.
    """
    from limner.files import replace_atomically

    if path is None:
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")  # type: ignore[union-attr]
        yield sys.stdout
        sys.stdout.flush()
        return
    is_special_file = path.exists() and not path.is_file()
    with (
        nullcontext(path) if is_special_file else replace_atomically(path) as write_path,
        write_path.open("w", encoding=encoding, errors="replace", newline="") as file,
    ):
        yield file


def _export_text(
    application: "Application",
    filters: "Filters",
    output_format: ExportFormat,
    out: Path | None,
    since_timestamp: int | None,
    published_only: bool,
) -> None:
    from limner.operations.exports import export_transcriptions

    is_alto = output_format is ExportFormat.ALTO
    is_file = out is None or (
        not out.is_dir() and (out.exists() or out.suffix.lower() in (".txt", ".xml"))
    )
    if is_alto and is_file:
        raise UsageError("--format alto writes a file for each page, so it needs --out DIRECTORY.")
    with nullcontext(out) if out and not is_file else open_output(out, "utf-8") as output:
        report = export_transcriptions(
            application,
            filters,
            "alto" if is_alto else "text",
            output,
            since_timestamp=since_timestamp,
            published_only=published_only,
        )
    print_message(f"Pages with text: {report.written_count:,}.")
    if report.deleted_count:
        print_message(f"Outdated files of an earlier export deleted: {report.deleted_count:,}.")
    if not report.written_count:
        print_message(f"`limner enrich SOURCE --plugins {DEFAULT_TRANSCRIBER}` reads their text.")


def _export_site(application: "Application", output_directory: Path, base_url: str | None) -> None:
    from limner.operations.exports import export_static_site

    report, urls = export_static_site(application, output_directory, base_url)
    print_message(
        f"Public manifests written: {report.manifest_count:,}. Serve {output_directory} at "
        f"{urls.base}/ with CORS, and start at {urls.build_collection_url('all')}."
    )
    if not report.manifest_count:
        print_message("`limner publish SOURCE` makes a source public.")
    for problem in report.problems:
        print_message(problem)
    if report.problems:
        raise typer.Exit(1)


def _parse_timestamp(text: str) -> int:
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError, OSError) as error:
        raise UsageError(
            f"--since must be a date such as 2027-01-31 or 2027-01-31T14:00:00Z, got {text!r}."
        ) from error
