"""Reads the rows and cells of a table of decisions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from limner.errors import SourceError, UsageError
from limner.publish.export import escape_formula
from limner.sdk.table_reader import Line, Table, normalize_heading, read_tables
from limner.store.anchors import ANCHOR_ADAPTER, Anchor
from limner.text import replace_invalid_characters

CsvRow = Mapping[str, str]
"""The cells of one row, by normalized heading."""

COLUMNS = (
    "picture",
    "address",
    "tag",
    "verdict",
    "reviewer",
    "time",
    "note",
    "review",
    "action",
    "undone_by",
    "undone_at",
    "text",
    "line",
    "anchor",
)


def parse_anchor_cell(cell: str) -> Anchor | None:
    """Parse a cell of the column `anchor`, which may be empty."""
    try:
        anchor = ANCHOR_ADAPTER.validate_json(cell) if cell else None
    except ValidationError as error:
        raise UsageError(
            f"The anchor {cell[:50]!r} is not as it was exported. Leave it empty."
        ) from error
    return anchor and replace(anchor, text=anchor.text and replace_invalid_characters(anchor.text))


def parse_line_number(cell: str) -> int | None:
    """Parse a cell of the column `line`, which may be empty."""
    if cell and not re.fullmatch(r"[0-9]{1,9}", cell):
        raise UsageError(f"The column line must hold a whole number, got {cell[:50]!r}.")
    return int(cell) if cell else None


def read_rows(path: Path) -> dict[Line, CsvRow]:
    """Return the rows that have a verdict, by line. Missing columns are empty."""
    try:
        file = read_tables(path, _is_header)
        if not file.tables:
            raise UsageError(
                f"{path.name} needs a header with the columns picture, tag and verdict. "
                f"{file.format_headings()}"
            )
        file.reject_omissions()
        return dict(row for table in file.tables for row in _iter_decision_rows(table))
    except SourceError as error:
        raise UsageError(f"Cannot read {path.name}: {error}") from error


def _iter_decision_rows(table: Table) -> Iterator[tuple[Line, CsvRow]]:
    headings = [normalize_heading(heading) for heading in table.headings]
    empty_row = dict.fromkeys(map(normalize_heading, COLUMNS), "")
    for line, cells in table.rows:
        row = empty_row | dict(zip(headings, map(_unescape_formula, cells), strict=True))
        if row["verdict"]:
            yield line, row


def _is_header(cells: Sequence[str]) -> bool:
    headings = set(map(normalize_heading, cells))
    return not headings.isdisjoint(("picture", "address")) and headings >= {"tag", "verdict"}


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` adds."""
    return cell[1:] if cell.startswith("'") and escape_formula(cell[1:]) == cell else cell
