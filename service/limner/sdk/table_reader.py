"""Reads tables from CSV files and workbooks, tolerating the variations that people produce."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from limner import limits
from limner.errors import SourceError
from limner.text import INVALID_CHARACTER
from limner.workbooks.reader import is_workbook, read_workbook

SPREADSHEET_ERROR = re.compile(
    r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?|GETTING_DATA)|Err:\d{3}"
)
"""What a spreadsheet writes in place of the value of a formula that has failed."""

_DELIMITERS = (",", ";", "\t", "|")
_MAX_HEADER_SEARCH_ROWS = 20
_MAX_LISTED_HEADINGS = 50
_MAX_LISTED_HEADING_CHARACTERS = 60
_SERIAL_DATE = re.compile(r"\d{5}([.,]\d+)?")
_ENCODING_ERROR = "it is not UTF-8. Save it again as CSV UTF-8."
# Zero-width spaces and byte order marks, which come with pasted text.
_PADDING = " \u200b\ufeff"

_NumberedCells = tuple[int, list[str]]
IsHeader = Callable[[Sequence[str]], bool]


class Line(NamedTuple):
    """The position of a row. `sheet` is set only if the workbook has several sheets with rows."""

    number: int
    sheet: str | None = None

    def __str__(self) -> str:
        return f"{self.number} of sheet {self.sheet!r}" if self.sheet else str(self.number)


Row = tuple[Line, list[str]]


@dataclass(frozen=True)
class Table:
    """A CSV file, or one sheet of a workbook."""

    headings: Sequence[str]
    rows: Iterator[Row]
    """Parsed on demand, so it can raise `SourceError`. Each row has a cell for every heading."""
    header_line: Line

    def take_rows(self, row_count: int) -> list[list[str]]:
        """Return the cells of up to `row_count` further rows, stopping at an invalid one."""
        rows = []
        with suppress(SourceError):
            for _, cells in islice(self.rows, row_count):
                rows.append(cells)
        return rows


@dataclass
class TableFile:
    """The tables of a file that have a header, and what was omitted."""

    tables: list[Table] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_tables: list[Table] = field(default_factory=list)
    """The visible tables without such a header. The headings are those of the widest early row."""

    def format_headings(self) -> str:
        """Return a sentence that lists the file's headings, for an error message."""
        tables = [*self.tables, *self.other_tables]
        headings = dict.fromkeys(heading for table in tables for heading in table.headings)
        names = [repr(heading[:_MAX_LISTED_HEADING_CHARACTERS]) for heading in headings if heading]
        if len(names) > _MAX_LISTED_HEADINGS:
            names[_MAX_LISTED_HEADINGS:] = ["…"]
        return f"Its headers are: {', '.join(names)}." if names else "It has no rows to read."

    def reject_omissions(self) -> None:
        """Raise `SourceError` if anything was omitted, for a caller that cannot report it."""
        if self.notices:
            raise SourceError(f"not all of it can be read. {' '.join(self.notices)}")


def normalize_heading(heading: str) -> str:
    """Case-fold `heading` and replace punctuation by spaces: `Manifest_URL` is `manifest url`."""
    return " ".join(re.findall(r"[^\W_]+", heading.casefold()))


def read_table_bytes(path: Path) -> bytes:
    """Read the file at `path`, or raise `SourceError` if it is too large for a table."""
    with path.open("rb") as file:
        content = file.read(limits.MAX_TABLE_BYTES + 1)
    if len(content) > limits.MAX_TABLE_BYTES:
        raise SourceError(f"it is larger than {limits.MAX_TABLE_BYTES // 2**20} MB. Split it.")
    return content


def read_tables(path: Path, is_header: IsHeader) -> TableFile:
    """Read the CSV file or workbook at `path`. See `parse_tables`."""
    return parse_tables(read_table_bytes(path), is_header)


def parse_tables(content: bytes, is_header: IsHeader) -> TableFile:
    """Parse a CSV file, or each visible sheet of a workbook.

    The header is the first row whose cells satisfy `is_header`. In a CSV file it determines the
    delimiter. Rows above it, and repetitions of it, are ignored.
    """
    return (
        _parse_workbook(content, is_header)
        if is_workbook(content)
        else _parse_csv(content, is_header)
    )


def reject_serial_date(line: Line, heading: str, date: str) -> None:
    """Raise `SourceError` if `date` is a spreadsheet's serial number for a date.

    The number is ambiguous: some spreadsheets count days from 1900, and others from 1904.
    """
    if _SERIAL_DATE.fullmatch(date):
        raise SourceError(
            f"line {line} has {date} under {heading!r}, which looks like a spreadsheet's "
            "count of days. Format that column as dates, and save it again."
        )


def read_text(path: Path) -> str:
    """Read a UTF-8 file, in normalization form C."""
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SourceError(_ENCODING_ERROR) from error


def _parse_workbook(content: bytes, is_header: IsHeader) -> TableFile:
    sheets, notices = read_workbook(content)
    file = TableFile(notices=notices)
    for sheet in sheets:
        if sheet.is_hidden:
            file.notices.append(f"The sheet {sheet.name!r} is hidden, and was not read.")
            continue
        first_rows = list(islice(_clean_rows(sheet.iter_rows()), _MAX_HEADER_SEARCH_ROWS))
        if not first_rows:
            continue
        header = next((row for row in first_rows if is_header(row[1])), None)
        name = sheet.name if len(sheets) > 1 else None
        rows = _clean_rows(sheet.iter_rows())
        # A cell beside the table is unambiguous in a workbook. It gets an empty heading.
        width = len(next(sheet.iter_rows())[1])
        if header:
            file.tables.append(_build_table(header, rows, name, width))
        else:
            widest_row = max(first_rows, key=_count_filled_cells)
            file.other_tables.append(_build_table(widest_row, rows, name, width))
    if file.tables:
        file.notices += (
            f"The sheet {table.header_line.sheet!r} has no header with the required columns, "
            "and was not read."
            for table in file.other_tables
        )
    return file


def _parse_csv(content: bytes, is_header: IsHeader) -> TableFile:
    """Try each delimiter, and use the header that has the most columns."""
    if csv.field_size_limit() < limits.MAX_CELL_CHARACTERS:
        csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
    headers = {}
    widest_rows = {}
    for delimiter in _DELIMITERS:
        rows = _clean_rows(_iter_csv_rows(content, delimiter, is_strict=False))
        first_rows = list(islice(rows, _MAX_HEADER_SEARCH_ROWS))
        widest_rows[delimiter] = max(first_rows, key=_count_filled_cells, default=(0, []))
        if header := next((row for row in first_rows if is_header(row[1])), None):
            headers[delimiter] = header
    candidates = headers or widest_rows
    delimiter = max(candidates, key=lambda delimiter: len(candidates[delimiter][1]))
    rows = _clean_rows(_iter_csv_rows(content, delimiter, is_strict=True))
    table = _build_table(candidates[delimiter], rows, None, 0, delimiter)
    return TableFile(tables=[table]) if headers else TableFile(other_tables=[table])


def _count_filled_cells(row: _NumberedCells) -> int:
    return sum(map(bool, row[1]))


def _build_table(
    header: _NumberedCells,
    rows: Iterator[_NumberedCells],
    sheet: str | None,
    min_column_count: int,
    delimiter: str = "",
) -> Table:
    header_number, header_cells = header
    headings = header_cells + [""] * (min_column_count - len(header_cells))

    def iter_data_rows() -> Iterator[Row]:
        for row_index, (number, cells) in enumerate(rows):
            if number <= header_number or cells == header_cells:
                continue
            if row_index > limits.MAX_TABLE_ROWS:
                raise SourceError(f"it has more than {limits.MAX_TABLE_ROWS:,} rows. Split it.")
            missing_count = len(headings) - len(cells)
            if missing_count < 0:
                raise SourceError(
                    f"line {number} has more cells than the header. "
                    f"Quote any cell that contains {delimiter!r}."
                )
            yield Line(number, sheet), cells + [""] * missing_count if missing_count else cells

    return Table(headings, iter_data_rows(), Line(header_number, sheet))


def _iter_csv_rows(content: bytes, delimiter: str, *, is_strict: bool) -> Iterator[_NumberedCells]:
    """Yield the rows. Invalid CSV raises `SourceError` if `is_strict`, and else ends the rows."""
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=is_strict)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except UnicodeDecodeError as error:
        raise SourceError(_ENCODING_ERROR) from error
    except csv.Error as error:
        if is_strict and "field limit" in str(error):
            raise SourceError(
                f"line {reader.line_num} has a cell of more than {csv.field_size_limit():,} "
                "characters. Shorten it, or close its quotes."
            ) from error
        if is_strict:
            raise SourceError(
                f"line {reader.line_num} is not valid CSV ({error}). Check its quotes."
            ) from error


def _clean_rows(rows: Iterable[_NumberedCells]) -> Iterator[_NumberedCells]:
    """Normalize the cells, and omit empty rows, comments and trailing empty cells."""
    for number, cells in rows:
        # One test of the whole row is several times faster than cleaning each cell.
        text = "|".join(["", *cells, ""])
        is_clean = text.isprintable() and unicodedata.is_normalized("NFC", text)
        if not is_clean or "  " in text or "| " in text or " |" in text:
            cells = list(map(_clean_cell, cells))
        if len(text) > limits.MAX_CELL_CHARACTERS < max(map(len, cells), default=0):
            raise SourceError(
                f"line {number} has a cell of more than {limits.MAX_CELL_CHARACTERS:,} characters. "
                "Shorten it."
            )
        while cells and not cells[-1]:
            cells.pop()
        is_comment = len(cells) == 1 and cells[0].startswith("# ")
        if cells and not is_comment:
            yield number, cells


def _clean_cell(cell: str) -> str:
    """Collapse white space, and remove control characters such as a database's NUL padding."""
    cell = " ".join(cell.split())
    if not cell.isprintable():
        cell = " ".join(INVALID_CHARACTER.sub("", cell).split()).strip(_PADDING)
    return unicodedata.normalize("NFC", cell)
