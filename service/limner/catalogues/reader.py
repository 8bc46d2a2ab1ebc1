"""Converts a catalogue's tables to rows by join key, and checks that its keys can match."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import orjson

from limner.catalogues import columns
from limner.catalogues.columns import ColumnMapping
from limner.catalogues.fields import IDENTIFIER_LABEL, KEY_HEADINGS, get_key_field
from limner.catalogues.file_names import (
    LocalFileResolver,
    normalize_name,
    split_file_names,
    split_urls,
)
from limner.errors import SourceError
from limner.iiif.description import is_date_label
from limner.iiif.values import extract_plain_text
from limner.sdk.table_reader import (
    SPREADSHEET_ERROR,
    Line,
    Table,
    TableFile,
    parse_tables,
    reject_serial_date,
)
from limner.store.catalogue_rows import CatalogueRow, JoinKey

_URI_OR_PATH = re.compile(r"[a-z][\w+.-]*:\S|/", re.IGNORECASE)
_MAX_SAMPLE_ROWS = 50
_MAX_QUOTED_CHARACTERS = 100


@dataclass
class Catalogue:
    """The rows of a catalogue, each under its most specific key, and what was omitted."""

    rows: dict[JoinKey, CatalogueRow]
    column_mapping: ColumnMapping
    filled_headings: set[str]
    notices: list[str]
    unmatched_lines: list[Line] = field(default_factory=list)
    """The rows that are already known to match nothing."""


def parse_catalogue(
    content: bytes,
    resolver: LocalFileResolver,
    mapping: ColumnMapping,
    *,
    is_mapping_required: bool = True,
) -> Catalogue:
    """Parse a CSV file or workbook. Raises `SourceError` if it is invalid or cannot match.

    Unless `is_mapping_required`, the entries of `mapping` whose header is absent are dropped.
    """

    def is_header(cells: Sequence[str]) -> bool:
        return sum(map(bool, cells)) > 1 and bool(_find_key_columns(cells, mapping))

    file = parse_tables(content, is_header)
    notices = file.notices
    if is_mapping_required:
        columns.require_mapped_headers(file, mapping)
    missing_fields = columns.find_missing_fields(file, mapping)
    notices += (
        f"It has no header {mapping[name]!r}, so that is no longer mapped to {name}."
        for name in missing_fields
    )
    mapping = {name: header for name, header in mapping.items() if name not in missing_fields}
    readers = [_TableReader(table, resolver, mapping) for table in file.tables]
    try:
        for reader in readers:
            reader.read_rows()
        return _merge_tables(file, readers, resolver, Catalogue({}, mapping, set(), notices))
    except SourceError as error:
        raise SourceError(" ".join([str(error), *notices])) from error


def _merge_tables(
    file: TableFile,
    readers: Sequence["_TableReader"],
    resolver: LocalFileResolver,
    catalogue: Catalogue,
) -> Catalogue:
    """Add the rows of the tables that have a usable key to `catalogue`, and return it."""
    if not any(reader.has_usable_key for reader in readers):
        raise _build_key_error(file, readers, resolver)
    for reader in readers:
        if not reader.has_usable_key:
            catalogue.notices.append(
                f"The sheet {reader.table.header_line.sheet!r} has no key that can match, "
                "and was not read."
            )
            continue
        if reader.first_error:
            raise reader.first_error
        for key in catalogue.rows.keys() & reader.rows.keys():
            reader.rows[key] = _merge_rows(catalogue.rows[key], reader.rows[key], key)
        catalogue.rows |= reader.rows
        catalogue.filled_headings |= reader.filled_headings
        catalogue.unmatched_lines += reader.unmatched_lines
        catalogue.notices += reader.format_notices()
    return catalogue


def _merge_rows(first: CatalogueRow, second: CatalogueRow, key: JoinKey) -> CatalogueRow:
    """Combine the rows of two sheets for one key, unless they give a column two values."""
    fields = orjson.loads(first.fields_json)
    values = {columns.fold_header(heading): value for heading, value in fields}
    for heading, value in orjson.loads(second.fields_json):
        if columns.fold_header(heading) not in values:
            fields.append((heading, value))
        elif values[columns.fold_header(heading)] != value:
            raise _build_duplicate_error(first, second, key[1])
    return first._replace(fields_json=orjson.dumps(fields).decode())


def _build_duplicate_error(first: CatalogueRow, second: CatalogueRow, name: str) -> SourceError:
    lines = " and ".join(str(Line(row.line_number, row.sheet)) for row in (first, second))
    return SourceError(f"lines {lines} both describe {name!r}. Remove one.")


def _build_key_error(
    file: TableFile, readers: Sequence["_TableReader"], resolver: LocalFileResolver
) -> SourceError:
    """Explain why no row can match, and suggest the column that names files, if there is one."""
    samples = [(reader.table, reader.sample_rows) for reader in readers]
    samples += [(table, table.take_rows(_MAX_SAMPLE_ROWS)) for table in file.other_tables]
    if readers and not any(reader.sample_rows for reader in readers):
        return SourceError("it has a header but no rows. Check that it is the right file.")
    file_counts = Counter(
        heading
        for table, rows in samples
        for cells in rows
        for heading, cell in zip(table.headings, cells, strict=True)
        if heading
        and cell
        and any(map(resolver.has_file, split_file_names(cell, resolver.has_file)))
    )
    cause = "it needs a column named file, canvas, manifest or identifier, and one more."
    if first_key := next((reader.first_key for reader in readers if reader.first_key), None):
        heading, cell = first_key
        cause = (
            f"no value of its key column {heading!r}, such as {cell[:_MAX_QUOTED_CHARACTERS]!r}, "
            "matches the sources."
        )
    elif reader := next((reader for reader in readers if reader.keyless_lines), None):
        cause = f"line {reader.keyless_lines[0]} names no {reader.key_heading}, nor does any other."
    header = max(file_counts, key=file_counts.__getitem__, default="HEADER")
    assignment = f'"file={header}"' if re.search(r"\W", header) else f"file={header}"
    return SourceError(
        f"{cause} {file.format_headings()} Name the key column, as in `column` {assignment}."
    )


def _find_key_columns(headings: Sequence[str], mapping: ColumnMapping) -> list[tuple[int, str]]:
    """Return the index and the field of each key column, with the most specific field first."""
    mapped_columns = columns.find_mapped_columns(headings, mapping)
    mapped_indexes = {index for indexes in mapped_columns.values() for index in indexes}
    named_fields = list(map(get_key_field, headings))
    return [
        (index, name)
        for name in KEY_HEADINGS
        for index in mapped_columns.get(name)
        or [
            index
            for index, named_field in enumerate(named_fields)
            # A column that is mapped as the file name can still be the identifier.
            if named_field == name and (name == "identifier" or index not in mapped_indexes)
        ]
    ]


class _TableReader:
    """Reads one table. An error in a row is deferred, since the table may not be a catalogue."""

    def __init__(self, table: Table, resolver: LocalFileResolver, mapping: ColumnMapping) -> None:
        self.table = table
        self.rows: dict[JoinKey, CatalogueRow] = {}
        self.filled_headings: set[str] = set()
        self.has_usable_key = False
        self.first_error: SourceError | None = None
        self.first_key: tuple[str, str] | None = None
        self.sample_rows: list[list[str]] = []
        self.unmatched_lines: list[Line] = []
        self.keyless_lines: list[Line] = []
        self.error_cell_lines: list[Line] = []
        self._resolver = resolver
        # Nothing can be checked against an empty directory, which the job reports itself.
        self._is_local = resolver.has_only_local_files and bool(resolver.paths)
        self._key_columns = _find_key_columns(table.headings, mapping)
        self.key_heading = table.headings[self._key_columns[0][0]]
        mapped_columns = columns.find_mapped_columns(table.headings, mapping)
        self._field_columns = list(self._iter_field_columns(mapped_columns))
        self._date_columns = mapped_columns.get("date", []) or [
            index
            for index, heading in self._field_columns
            if is_date_label(heading) and "date" not in mapping
        ]

    def read_rows(self) -> None:
        """Read all rows into `rows`."""
        for line, cells in self.table.rows:
            if len(self.sample_rows) < _MAX_SAMPLE_ROWS:
                self.sample_rows.append(cells)
            try:
                self._add_row(line, cells)
            except SourceError as error:
                self.first_error = self.first_error or error

    def format_notices(self) -> list[str]:
        """Return a sentence for each kind of row or cell that was omitted."""
        lines_by_kind = {
            f"Rows that name no {self.key_heading}, and were not read": self.keyless_lines,
            "Cells with an error such as #N/A are read as empty": self.error_cell_lines,
        }
        return [
            f"{kind}: {len(lines):,}, from line {lines[0]} on."
            for kind, lines in lines_by_kind.items()
            if lines
        ]

    def _iter_field_columns(self, mapped: dict[str, list[int]]) -> Iterator[tuple[int, str]]:
        """Yield each stored column with its label. Of the keys, only identifiers are stored."""
        key_indexes = {index for index, _ in self._key_columns}
        for name, indexes in mapped.items():
            if name not in KEY_HEADINGS:
                key_indexes.difference_update(indexes)
        for index, heading in enumerate(self.table.headings):
            if (index, "identifier") in self._key_columns:
                yield index, IDENTIFIER_LABEL
            if heading and index not in key_indexes:
                # Another column is mapped as the identifier, so this one must not pass for it.
                yield index, heading.lower() if heading == IDENTIFIER_LABEL else heading

    def _add_row(self, line: Line, cells: list[str]) -> None:
        text = "".join(cells)
        if "#" in text or "Err:" in text:
            cells = self._clear_error_cells(line, cells)
        name, keys = self._resolve_keys(line, cells)
        if not keys:
            return
        for index in self._date_columns:
            reject_serial_date(line, self.table.headings[index], cells[index])
        if "<" in text or "&" in text:
            cells = [
                extract_plain_text(cell) if "<" in cell or "&" in cell else cell for cell in cells
            ]
        fields = [(label, cells[index]) for index, label in self._field_columns if cells[index]]
        if len(self.filled_headings) < len(self._field_columns):
            self.filled_headings.update(dict(fields))
        row = CatalogueRow(*line, orjson.dumps(fields).decode())
        for key in keys:
            first_row = self.rows.setdefault(key, row)
            if first_row.fields_json != row.fields_json:
                raise _build_duplicate_error(first_row, row, name if len(keys) == 1 else key[1])

    def _clear_error_cells(self, line: Line, cells: list[str]) -> list[str]:
        cleared = ["" if SPREADSHEET_ERROR.fullmatch(cell) else cell for cell in cells]
        self.error_cell_lines += [line] * (cleared.count("") - cells.count(""))
        return cleared

    def _resolve_keys(self, line: Line, cells: Sequence[str]) -> tuple[str, list[JoinKey]]:
        """Return the first key cell that is of a usable kind, or else the last, with its keys."""
        selected = None
        for index, kind in self._key_columns:
            if cell := cells[index]:
                selected = cell, kind
                self.first_key = self.first_key or (self.table.headings[index], cell)
                if self._can_match(kind, cell):
                    break
        if not selected:
            self.keyless_lines.append(line)
            return "", []
        cell, kind = selected
        try:
            keys = self._build_keys(kind, cell, line)
        except SourceError:
            # An ambiguous name fits files, so the column is a key.
            self.has_usable_key = True
            raise
        if self._is_local:
            match_flags = [self._is_local_key(key) for key in keys]
        else:
            match_flags = [self._can_match(kind, cell)]
        self.has_usable_key = self.has_usable_key or any(match_flags)
        if not all(match_flags):
            self.unmatched_lines.append(line)
        return cell, keys

    def _can_match(self, kind: str, cell: str) -> bool:
        if self._is_local:
            return kind in ("file", "manifest")
        return kind in ("file", "identifier") or bool(_URI_OR_PATH.match(cell))

    def _is_local_key(self, key: JoinKey) -> bool:
        kind, value = key
        return kind == "path" or (kind == "manifest" and self._is_local_manifest(value))

    def _is_local_manifest(self, path: str) -> bool:
        return path in self._resolver.directories or path in self._resolver.paths

    def _build_keys(self, kind: str, cell: str, line: Line) -> list[JoinKey]:
        resolver = self._resolver
        if kind == "identifier":
            return [(kind, normalize_name(cell))]
        if kind == "manifest" and resolver.paths:
            path = resolver.make_absolute(cell)
            if self._is_local_manifest(path):
                return [(kind, path)]
        if kind != "file":
            return [(kind, url) for url in split_urls(cell)]
        keys = []
        for name in split_file_names(cell, resolver.has_file if resolver.paths else None):
            if file_path := resolver.resolve_file(name, line):
                keys.append(("path", file_path))
            else:
                keys.append(("file", normalize_name(str(PurePosixPath(name.replace("\\", "/"))))))
        return keys
