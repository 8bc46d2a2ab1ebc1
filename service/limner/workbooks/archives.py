"""Reads from the zip archive of an xlsx or ods file what python-calamine does not report."""

import io
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZipFile

MergedRange = tuple[tuple[int, int], tuple[int, int]]
"""The zero-based row and column of its first cell, and those of its last cell."""

_CHUNK_BYTES = 2**20
_OVERLAP_BYTES = 2**14
_ODS_CONTENT = "content.xml"
_ODS_CELLS = ("table:table-cell", "table:covered-table-cell")
_ROW_SPAN = re.compile(rb"""number-rows-spanned=["'](?!1["'])""")
_WORKSHEET_NAME = re.compile(r"xl/worksheets/[^/]+\.xml")
_FORMULA_END = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
# A formula whose result is the empty string has the type `str`.
_UNCALCULATED_CELL = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*' + _FORMULA_END.pattern
)
_DATE_1904 = re.compile(rb"""date1904=["'](1|true)""")


@dataclass
class WorksheetScan:
    """What the XML of the sheets of an xlsx file contains."""

    cell_count: int = 0
    """Of the cells that have a value or a formula."""
    has_negative_numbers: bool = False
    has_merged_cells: bool = False
    uncalculated_cell: str | None = None
    """The reference of a cell that has a formula but no saved value."""


def scan_worksheets(archive: ZipFile, max_cell_count: int) -> WorksheetScan:
    """Scan the sheets without parsing them. It stops after more than `max_cell_count` cells."""
    scan = WorksheetScan()
    for name in filter(_WORKSHEET_NAME.fullmatch, archive.namelist()):
        for window, start in _iter_windows(archive, name):
            scan.cell_count += window.count(b"</c>", start)
            if scan.cell_count > max_cell_count:
                return scan
            scan.has_negative_numbers = scan.has_negative_numbers or b"v>-" in window
            scan.has_merged_cells = scan.has_merged_cells or b"mergeCell" in window
            # The first pattern is many times faster than the second.
            if not scan.uncalculated_cell and _FORMULA_END.search(window):
                match = _UNCALCULATED_CELL.search(window)
                scan.uncalculated_cell = match[1].decode() if match else None
    return scan


def read_epoch(archive: ZipFile) -> datetime:
    """Return the day from which an xlsx file counts negative dates."""
    if _search_member(archive, "xl/workbook.xml", _DATE_1904):
        return datetime(1904, 1, 1)
    return datetime(1899, 12, 30)


def remove_styles(archive: ZipFile) -> io.BytesIO:
    """Copy an xlsx file without its number formats, so that its dates are read as numbers."""
    output = io.BytesIO()
    with ZipFile(output, "w", ZIP_DEFLATED, compresslevel=1) as copy:
        for name in set(archive.namelist()):
            if name.lower().endswith((".xml", ".rels")) and not name.lower().endswith("styles.xml"):
                with archive.open(name) as source, copy.open(name, "w") as target:
                    shutil.copyfileobj(source, target)
    output.seek(0)
    return output


def is_ods(archive: ZipFile) -> bool:
    """Return whether `archive` is an OpenDocument file."""
    return _ODS_CONTENT in archive.namelist()


def read_ods_merged_ranges(archive: ZipFile) -> dict[str, list[MergedRange]]:
    """Return the first column of each range that spans several rows, by sheet name."""
    ranges: dict[str, list[MergedRange]] = defaultdict(list)
    sheet_name = ""
    row = next_row = column = 0

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet_name, row, next_row, column
        if tag in _ODS_CELLS:
            if (row_count := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                ranges[sheet_name].append(((row, column), (row + row_count - 1, column)))
            column += int(attributes.get("table:number-columns-repeated", 1))
        elif tag == "table:table-row":
            row, column = next_row, 0
            next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag == "table:table":
            sheet_name, next_row = attributes.get("table:name", ""), 0

    if _search_member(archive, _ODS_CONTENT, _ROW_SPAN):
        parser = expat.ParserCreate()
        parser.StartElementHandler = start_element
        with archive.open(_ODS_CONTENT) as member:
            parser.ParseFile(member)
    return ranges


def _search_member(archive: ZipFile, name: str, pattern: re.Pattern[bytes]) -> bool:
    return any(pattern.search(window) for window, _ in _iter_windows(archive, name))


def _iter_windows(archive: ZipFile, name: str) -> Iterator[tuple[bytes, int]]:
    """Yield overlapping parts of a member, each with the offset at which its new bytes start."""
    window = b""
    with archive.open(name) as member:
        while chunk := member.read(_CHUNK_BYTES):
            window = window[-_OVERLAP_BYTES:] + chunk
            yield window, len(window) - len(chunk)
