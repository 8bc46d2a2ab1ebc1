"""Reads lists of URLs, from a table or from a file with one URL per line."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from limner.errors import SourceError
from limner.http.address_guard import is_url
from limner.sdk.table_reader import (
    Line,
    Table,
    normalize_heading,
    parse_tables,
    read_table_bytes,
    read_text,
)
from limner.workbooks.reader import WORKBOOK_SUFFIXES, is_workbook

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
_URL_HEADINGS = (
    "manifest",
    "manifest url",
    "iiif",
    "iiif manifest",
    "service",
    "image service",
    "url",
)
"""In order of precedence."""


class UrlList(NamedTuple):
    """The URLs of a file, and notices about what was not read."""

    urls: list[str]
    notices: list[str]


def read_urls(path: Path) -> UrlList:
    """Read the URLs from a table with a URL column, or from a file with one URL per line."""
    content = read_table_bytes(path)
    is_sheet = is_workbook(content)
    file = parse_tables(
        content, lambda cells: _is_header(cells) or (is_sheet and _is_url_row(cells))
    )
    if file.tables or is_sheet:
        entries = [entry for table in file.tables for entry in _extract_url_column(table)]
    else:
        entries = _parse_url_lines(read_text(path))
    for line, entry in entries:
        if not is_url(entry):
            raise SourceError(f"line {line}, {entry[:80]!r}, is not a URL. Correct or remove it.")
    if not entries and file.other_tables and is_sheet:
        raise SourceError(f"it has no column named manifest or url. {file.format_headings()}")
    if not entries:
        raise SourceError("it lists no URL. Put one on each line, starting with https://.")
    return UrlList([url for _, url in entries], file.notices)


def _is_header(cells: Sequence[str]) -> bool:
    return any(normalize_heading(cell) in _URL_HEADINGS for cell in cells)


def _is_url_row(cells: Sequence[str]) -> bool:
    """Return whether a row has only a URL, as the first row of a list without a header has."""
    return is_url(cells[-1]) and not any(cells[:-1])


def _extract_url_column(table: Table) -> list[tuple[Line, str]]:
    """Return the line and value of each non-empty cell in the URL column."""
    headings = [normalize_heading(heading) for heading in table.headings]
    rows = list(table.rows)
    column = next((headings.index(name) for name in _URL_HEADINGS if name in headings), None)
    if column is None:
        column = next(index for index, heading in enumerate(headings) if heading)
        rows.insert(0, (table.header_line, list(table.headings)))
    return [(line, cells[column]) for line, cells in rows if cells[column]]


def _parse_url_lines(text: str) -> list[tuple[Line, str]]:
    """Return the numbered lines from the first URL on, without empty lines and comments."""
    entries = []
    for line_number, line in enumerate(text.splitlines(), 1):
        entry = line.strip().strip('"')
        if entry.strip(",;\t") and not entry.startswith("#"):
            entries.append((Line(line_number), _extract_single_value(line_number, entry)))
    return list(dropwhile(lambda numbered_entry: not is_url(numbered_entry[1]), entries))


def _extract_single_value(line_number: int, line: str) -> str:
    """Strip trailing delimiters. Raises `SourceError` if `line` has a URL and further columns."""
    if len(re.findall(r"(?:^|[\s,;\"])https?://", line, re.I)) > 1:
        raise SourceError(
            f"line {line_number} has several URLs. Give their column the heading `manifest`."
        )
    value = line.rstrip(",;\t ")
    if is_url(line) and re.search(r"[,;\t]\S*\s|\t", value):
        raise SourceError(
            f"line {line_number} has more than a URL. Give its column the heading `manifest`."
        )
    return value
