"""The child process of `reader.py`: converts the workbook on standard input to JSON lines."""

import io
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import orjson
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from limner import limits
from limner.errors import SourceError, format_error
from limner.workbooks import archives
from limner.workbooks.archives import MergedRange, WorksheetScan
from limner.workbooks.reader import SECTION_SEPARATOR, SIZE_ADVICE

_ALWAYS_ALLOWED_BYTES = 2**27
_BASE_MEMORY_BYTES = 2**29
_MEMORY_BYTES_PER_CONTENT_BYTE = 16
# A spreadsheet keeps 15 significant digits.
_MAX_EXACT_INTEGER = 10**15
_MIDNIGHT = time()


class _WorkbookConverter:
    """Writes the sheets of one workbook to `output`."""

    def __init__(self, content: bytes, output: IO[bytes], scratch_directory: Path) -> None:
        self._output = output
        self._archive = ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
        expanded_bytes = _measure_expanded_bytes(self._archive, len(content))
        _limit_memory(expanded_bytes)
        self._scan = WorksheetScan()
        if self._archive:
            self._scan = archives.scan_worksheets(self._archive, limits.MAX_WORKBOOK_CELLS)
        if self._scan.cell_count > limits.MAX_WORKBOOK_CELLS:
            raise _build_cell_limit_error()
        # Unless a suffix selects the parser, the library hides the cause of every error.
        self._suffix = _detect_suffix(content, self._archive)
        path = scratch_directory / f"workbook{self._suffix}"
        path.write_bytes(content)
        self._workbook = CalamineWorkbook.from_path(path)
        self._ods_ranges: dict[str, list[MergedRange]] = {}
        if self._archive and self._suffix == ".ods":
            self._ods_ranges = archives.read_ods_merged_ranges(self._archive)
        self._cell_count = self._byte_count = 0
        self._notices: dict[str, str] = {}

    def write_sheets(self) -> dict[str, Any]:
        """Write a section for each sheet with a value, and return the summary."""
        sheets = []
        for index, metadata in enumerate(self._workbook.sheets_metadata):
            if metadata.typ == SheetTypeEnum.WorkSheet and self._write_sheet(index):
                sheets.append((metadata.name, metadata.visible != SheetVisibleEnum.Visible))
        if reference := self._scan.uncalculated_cell:
            self._notices["formula"] = (
                f"Formulas without a saved value, as in cell {reference}, are read as empty. "
                "Open the file in a spreadsheet program, and save it."
            )
        return {"sheets": sheets, "notices": list(self._notices.values())}

    def _write_sheet(self, index: int) -> bool:
        # For an xlsx file, loading the merged cells parses the sheet a second time.
        loads_merges = self._scan.has_merged_cells or self._suffix in (".xls", ".xlsb")
        sheet = self._workbook.get_sheet_by_index(index, load_merged_cells=loads_merges)
        self._cell_count += sheet.height * sheet.width
        if self._cell_count > limits.MAX_WORKBOOK_CELLS:
            raise _build_cell_limit_error()
        if not sheet.start:
            return False
        merged_ranges = (
            sheet.merged_cell_ranges if loads_merges else self._ods_ranges.get(sheet.name, ())
        )
        separator = b""
        for row in _fill_merged_cells(self._iter_rows(index, sheet), merged_ranges, sheet.start[1]):
            self._byte_count += self._output.write(separator + orjson.dumps(row))
            separator = b"\n"
            if self._byte_count > limits.MAX_TABLE_BYTES:
                raise SourceError(f"it has more than {limits.MAX_TABLE_BYTES // 2**20} MB of text.")
        if separator:
            self._output.write(SECTION_SEPARATOR)
        return bool(separator)

    def _iter_rows(self, index: int, sheet: CalamineSheet) -> Iterator[tuple[int, list[str]]]:
        """Yield the non-empty rows. They are numbered from the top of the sheet."""
        number_rows: Iterator[tuple[int, list[Any]]] | None = None
        rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
        for row_number, values in enumerate(rows, 1):
            if values.count("") == len(values):
                continue
            if time in map(type, values):
                if self._scan.has_negative_numbers:
                    number_rows = number_rows or self._iter_number_rows(index)
                    numbers = next(row for number, row in number_rows if number == row_number)
                    values = list(map(self._restore_early_date, values, numbers))
                elif _MIDNIGHT in values and not self._archive:
                    self._notices.setdefault(
                        "date",
                        f"Dates before 1900 in an xls file, as in row {row_number}, are read as "
                        "00:00:00. Save it as xlsx or ods.",
                    )
            yield row_number, [cell if type(cell) is str else _format_cell(cell) for cell in values]

    def _iter_number_rows(self, index: int) -> Iterator[tuple[int, list[Any]]]:
        sheet = self._unstyled_workbook.get_sheet_by_index(index, load_merged_cells=False)
        return enumerate(sheet.iter_rows(), 1)

    def _restore_early_date(self, value: Any, number: Any) -> Any:
        """Return the date that a negative `number` stands for. The parser keeps only its time."""
        if type(value) is time and isinstance(number, int | float) and number < 0:
            with suppress(OverflowError):
                return self._epoch + timedelta(seconds=round(number * 86_400))
        return value

    @cached_property
    def _epoch(self) -> datetime:
        assert self._archive
        return archives.read_epoch(self._archive)

    @cached_property
    def _unstyled_workbook(self) -> CalamineWorkbook:
        assert self._archive
        return CalamineWorkbook.from_filelike(archives.remove_styles(self._archive))


def _measure_expanded_bytes(archive: ZipFile | None, file_bytes: int) -> int:
    """Return the size of the content. Raises `SourceError` if it is too large, or a zip bomb."""
    expanded_bytes = (
        sum(member.file_size for member in archive.infolist()) if archive else file_bytes
    )
    max_bytes = max(_ALWAYS_ALLOWED_BYTES, limits.MAX_WORKBOOK_COMPRESSION_RATIO * file_bytes)
    max_bytes = min(max_bytes, limits.MAX_EXPANDED_WORKBOOK_BYTES)
    if expanded_bytes > max_bytes:
        raise SourceError(
            f"it expands to {expanded_bytes // 2**20:,} MB, which is more than the limit of "
            f"{max_bytes // 2**20:,} MB for a file of its size. Save it as CSV UTF-8."
        )
    return expanded_bytes


def _detect_suffix(content: bytes, archive: ZipFile | None) -> str:
    if archive is None:
        # An encrypted xlsx file has the container of an xls file.
        return ".xlsx" if "EncryptedPackage".encode("utf-16-le") in content else ".xls"
    if archives.is_ods(archive):
        return ".ods"
    return ".xlsb" if "xl/workbook.bin" in archive.namelist() else ".xlsx"


def _format_cell(value: object) -> str:
    """Format a value that is not a string, as a CSV file would have it."""
    if type(value) is float:
        if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
            return str(int(value))
        return f"{value:.15G}"
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds").removesuffix("T00:00:00")
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    return value.value if isinstance(value, CellError) else str(value)


def _fill_merged_cells(
    rows: Iterator[tuple[int, list[str]]], merged_ranges: Sequence[MergedRange], first_column: int
) -> Iterator[tuple[int, list[str]]]:
    """Repeat the value of a merged range in each of its rows, in the range's first column."""
    spans_by_row = defaultdict(list)
    for (top, left), (bottom, _) in merged_ranges:
        if bottom > top:
            spans_by_row[top + 1].append((left - first_column, bottom + 1))
    active_spans: dict[int, tuple[int, str]] = {}
    for row_number, cells in rows:
        for column, (last_row_number, text) in active_spans.items():
            if row_number <= last_row_number:
                cells[column] = text
        for column, last_row_number in spans_by_row.get(row_number, ()):
            if 0 <= column < len(cells):
                active_spans[column] = last_row_number, cells[column]
        yield row_number, cells


def _limit_memory(content_bytes: int) -> None:
    """Limit this process in proportion to the content, so that a small file fails early."""
    if sys.platform == "linux":
        import resource

        max_bytes = min(
            _BASE_MEMORY_BYTES + _MEMORY_BYTES_PER_CONTENT_BYTE * content_bytes,
            limits.MAX_WORKBOOK_MEMORY_BYTES,
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # A lower hard limit cannot be raised.
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))


def _build_cell_limit_error() -> SourceError:
    return SourceError(
        f"its sheets span more than {limits.MAX_WORKBOOK_CELLS:,} cells. {SIZE_ADVICE}"
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, SourceError):
        return str(error)
    if isinstance(error, PasswordError):
        return "it is protected by a password. Save a copy without one."
    if "Cell limit exceeded" in str(error):
        return str(_build_cell_limit_error())
    cause = "the archive is damaged" if isinstance(error, BadZipFile) else format_error(error)
    return f"it is not a valid xlsx, xls or ods file ({cause[:200]}). Save it again."


def main() -> None:
    """Write the sections of the sheets, followed by the summary or the error."""
    with open(sys.stdout.fileno(), "wb", buffering=2**16, closefd=False) as output:
        try:
            converter = _WorkbookConverter(sys.stdin.buffer.read(), output, Path(sys.argv[1]))
            summary = converter.write_sheets()
        except MemoryError:
            raise
        except Exception as error:
            output.write(SECTION_SEPARATOR)
            summary = {"error": _describe_error(error)}
        output.write(orjson.dumps(summary))


if __name__ == "__main__":
    main()
