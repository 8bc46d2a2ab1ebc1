"""Opens the application for a command, and prints output safely."""

import json
import logging
import re
import sys
from collections.abc import Iterable
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from limner.cli.errors import render_parameters
from limner.errors import ServiceUnavailableError

if TYPE_CHECKING:
    from pydantic import BaseModel

    from limner.application import Application
    from limner.store.database import Database

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_CONNECT_RETRY_SECONDS = 2
_IDENTIFIER_HEADINGS = ("id", "job", "plugin", "review", "may be")
_PIPED_TABLE_WIDTH = 200
# Laying out a row takes a millisecond, so a longer table is printed as tab-separated values.
_MAX_WRAPPED_TABLE_ROWS = 2_000

_open_databases: list["Database"] = []


def open_application(
    *, create: bool = False, retry_until: Event | None = None, new_model_name: str = ""
) -> "Application":
    """Open the application with the current settings.

    With `retry_until`, retry while the database is unavailable, until that event is set.
    """
    from limner import application
    from limner.settings import load_settings

    while True:
        try:
            opened = application.open_application(
                load_settings(), create=create, pending_model_name=new_model_name
            )
        except ServiceUnavailableError as error:
            if retry_until is None or retry_until.wait(_CONNECT_RETRY_SECONDS):
                raise
            logging.getLogger(__name__).error("%s", error)
        else:
            _open_databases.append(opened.database)
            return opened


def close_databases() -> None:
    """Close what `open_application` opened, so that SQLite checkpoints its write-ahead log."""
    while _open_databases:
        _open_databases.pop().close()


def split_names(text: str | None) -> list[str] | None:
    """Split a list such as `a,b` into lower-case names."""
    return None if text is None else text.lower().replace(",", " ").split()


def replace_control_characters(text: str) -> str:
    """Replace control characters, so that a manifest cannot send escape codes to the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def print_line(text: str) -> None:
    """Print a result that may contain untrusted text to standard output."""
    print(replace_control_characters(text), flush=True)


def print_message(message: str) -> None:
    """Print a message that may contain untrusted text to standard error."""
    print(replace_control_characters(message), file=sys.stderr, flush=True)


def print_warnings(warnings: Iterable[str]) -> None:
    """Print the warnings of an operation, with parameter names replaced by flags."""
    for warning in warnings:
        print_message(render_parameters(warning))


def print_json(view: "BaseModel") -> None:
    """Print `view` as one line of ASCII JSON."""
    print(view.model_dump_json(ensure_ascii=True))


def print_items(views: "Iterable[BaseModel]", **other_lists: "Iterable[BaseModel]") -> None:
    """Print a JSON object with `views` under the key `items`, and any other lists by their name."""
    document = {
        key: [view.model_dump(mode="json") for view in listed_views]
        for key, listed_views in {"items": views, **other_lists}.items()
    }
    print(json.dumps(document))


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a table. Identifiers are never truncated or wrapped, so that they can be copied."""
    cell_rows = [[replace_control_characters(str(cell)) for cell in row] for row in rows]
    if len(cell_rows) > _MAX_WRAPPED_TABLE_ROWS:
        print("\n".join(map("\t".join, [headings, *cell_rows])))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(heading, overflow="fold", no_wrap=heading in _IDENTIFIER_HEADINGS)
        for heading in headings
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for cells in cell_rows:
        table.add_row(*map(Text, cells))
    Console(width=None if sys.stdout.isatty() else _PIPED_TABLE_WIDTH).print(table)
