"""The commands `limner backup` and `limner restore`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from limner.cli.console import open_application, print_message


def create_backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the whole store into one file. It is safe while the server and workers run."""
    from limner.operations import backups

    row_counts = backups.create_backup(open_application(), file)
    print_message(f"Wrote {file} ({_format_row_counts(row_counts)}).")


def restore_backup(
    file: Annotated[
        Path, typer.Argument(help="A file from `limner backup`.", exists=True, dir_okay=False)
    ],
) -> None:
    """Fill a new installation, on SQLite or PostgreSQL, from a backup."""
    from limner.operations import backups
    from limner.settings import load_settings

    row_counts = backups.restore_backup(load_settings(), file)
    print_message(
        f"Restored ({_format_row_counts(row_counts)}). "
        "Run `limner reindex`, or the first search will wait for the index to be built."
    )


def _format_row_counts(row_counts: Mapping[str, int]) -> str:
    tables = ("pictures", "reviews", "models")
    return ", ".join(f"{table}: {row_counts[table]:,}" for table in tables)
