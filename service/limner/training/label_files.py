"""Reads labels from a table, or from a directory with one subdirectory per label."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from limner import limits
from limner.catalogues import columns
from limner.catalogues.columns import ColumnMapping
from limner.catalogues.file_names import LocalFileResolver, split_file_names, split_urls
from limner.errors import SourceError, UsageError
from limner.http.address_guard import is_url
from limner.iiif.dates import parse_years
from limner.iiif.values import extract_plain_text
from limner.sdk.slugs import make_slug
from limner.sdk.table_reader import (
    SPREADSHEET_ERROR,
    Line,
    Table,
    TableFile,
    normalize_heading,
    read_tables,
    reject_serial_date,
)
from limner.sources.directories import walk_directory
from limner.store.catalogue import ManifestListing
from limner.store.lookup import is_uid

# The accepted headings of each field, in order of precedence. The first is the field's name.
_PICTURE_HEADINGS = (
    *("file", "files", "filename", "file name", "path"),
    *("picture", "id", "image", "canvas", "manifest", "url"),
)
_LABEL_HEADINGS = ("label", "labels", "class", "category")
_BOOK_HEADINGS = ("book", "group")
_LIBRARY_HEADINGS = ("library", "institution")
_YEAR_HEADINGS = ("year", "date")
_ALIAS_HEADINGS = ("alias", "spelling", "written", "value")
_MAPPABLE_FIELDS = (
    *("file", "picture", "canvas", "manifest", "label"),
    *(*_BOOK_HEADINGS, "library", *_YEAR_HEADINGS),
)


@dataclass(frozen=True, slots=True)
class LabelRow:
    """The labels that a user has given to a picture, a canvas or a manifest."""

    error_location: str
    """How an error message refers to the row, as in `labels.csv, line 4`."""
    picture_name: str
    """An absolute path, a URL or a picture ID."""
    labels: Sequence[str]
    book: str | None = None
    library: str | None = None
    year: int | None = None


def read_label_rows(
    path: Path,
    column_assignments: Iterable[str] = (),
    report_notices: Callable[[Sequence[str]], None] | None = None,
) -> list[LabelRow]:
    """Read a labels table or directory. A row with an empty label cell has no labels.

    `column_assignments` are `FIELD=HEADER` texts. Without `report_notices`, an omitted sheet is an
    error.
    """
    mapping = columns.parse_column_mapping(column_assignments, _MAPPABLE_FIELDS)
    try:
        if path.is_dir():
            rows, notices = _read_directory_rows(path.resolve())
        else:
            file = _read_labels_file(path, _PICTURE_HEADINGS, mapping)
            if not report_notices:
                file.reject_omissions()
            rows = _read_table_rows(path, file.tables, mapping)
            notices = [f"{path}: {notice}" for notice in file.notices]
    except SourceError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error
    if report_notices:
        report_notices(notices)
    if not any(row.labels for row in rows):
        advice = "Make a subfolder for each label" if path.is_dir() else "Fill in the column label"
        raise UsageError(f"{path} has no labelled picture. {advice}.")
    return rows


def read_aliases(path: Path) -> dict[str, str]:
    """Read an aliases table, and map the slug of each alias to its label."""
    try:
        file = _read_labels_file(path, _ALIAS_HEADINGS, None)
        file.reject_omissions()
        return _parse_aliases(file.tables)
    except SourceError as error:
        raise UsageError(f"Cannot read {path}: {error}") from error


def _parse_aliases(tables: Sequence[Table]) -> dict[str, str]:
    labels: dict[str, str] = {}
    first_lines: dict[str, Line] = {}
    for table in tables:
        for line, row in _iter_fields(table, (_ALIAS_HEADINGS, _LABEL_HEADINGS), {}):
            alias, label = extract_plain_text(row["alias"]), extract_plain_text(row["label"])
            alias_slug = make_slug(alias)
            if not (alias_slug and make_slug(label)):
                raise SourceError(f"line {line} needs both an alias and a label.")
            first_line = first_lines.setdefault(alias_slug, line)
            if make_slug(labels.setdefault(alias_slug, label)) != make_slug(label):
                raise SourceError(f"lines {first_line} and {line} give {alias!r} two labels.")
    return labels


def _read_labels_file(
    path: Path, key_headings: Sequence[str], mapping: ColumnMapping | None
) -> TableFile:
    """Read the tables with a key column and a label column. `mapping` is None if unsupported."""

    def is_header(cells: Sequence[str]) -> bool:
        names = {*map(normalize_heading, cells), *columns.find_mapped_columns(cells, mapping or {})}
        has_both = not names.isdisjoint(key_headings) and not names.isdisjoint(_LABEL_HEADINGS)
        return has_both and len(cells) > 1

    file = read_tables(path, is_header)
    columns.require_mapped_headers(file, mapping or {})
    if not file.tables:
        sentences = [
            f"it needs a header with the columns {key_headings[0]} and label.",
            file.format_headings(),
        ]
        if mapping is not None:
            sentences.append("Name them, as in `column` file=HEADER `column` label=HEADER.")
        raise SourceError(" ".join([*sentences, *file.notices]))
    return file


def _find_column(
    table: Table, accepted_headings: Sequence[str], mapping: ColumnMapping
) -> int | None:
    """Return the index of the mapped column, or else of the first of `accepted_headings`."""
    mapped_columns = columns.find_mapped_columns(table.headings, mapping)
    mapped_indexes = {index for indexes in mapped_columns.values() for index in indexes}
    named_columns: dict[str, list[int]] = {}
    for index, heading in enumerate(table.headings):
        if index not in mapped_indexes:
            named_columns.setdefault(normalize_heading(heading), []).append(index)
    for candidates in (mapped_columns, named_columns):
        for name in accepted_headings:
            if len(candidates.get(name, ())) > 1:
                heading = mapping.get(name, name)
                raise SourceError(f"it has two columns named {heading}. Rename or remove one.")
            if name in candidates:
                return candidates[name][0]
    return None


def _iter_fields(
    table: Table, fields: Sequence[Sequence[str]], mapping: ColumnMapping
) -> Iterator[tuple[Line, Mapping[str, str]]]:
    """Yield each row's cells by field name. Each of `fields` lists its accepted headings."""
    indexes = {headings[0]: _find_column(table, headings, mapping) for headings in fields}
    for line, cells in table.rows:
        row = {name: "" if index is None else cells[index] for name, index in indexes.items()}
        for cell in filter(SPREADSHEET_ERROR.fullmatch, row.values()):
            raise SourceError(
                f"line {line} has {cell}, which a spreadsheet wrote in place of a value."
            )
        if (year_index := indexes.get("year")) is not None:
            reject_serial_date(line, table.headings[year_index], row["year"])
        yield line, row


def _read_table_rows(path: Path, tables: Sequence[Table], mapping: ColumnMapping) -> list[LabelRow]:
    fields = (_PICTURE_HEADINGS, _LABEL_HEADINGS, _BOOK_HEADINGS, _LIBRARY_HEADINGS, _YEAR_HEADINGS)
    all_rows = (row for table in tables for row in _iter_fields(table, fields, mapping))
    table_rows = list(islice(all_rows, limits.MAX_EXAMPLE_COUNT + 1))
    if len(table_rows) > limits.MAX_EXAMPLE_COUNT:
        raise SourceError(
            f"it has more than {limits.MAX_EXAMPLE_COUNT:,} rows. Keep a sample of them."
        )
    resolver = _PictureNameResolver(path.resolve().parent)
    label_rows = []
    for line, row in table_rows:
        label_text = extract_plain_text(row["label"])
        labels = [part.strip() for part in re.split(r"[;|]", label_text) if part.strip()]
        if labels and not row["file"]:
            raise SourceError(f"line {line} names no file. Fill it in, or remove the line.")
        years = parse_years(row["year"]) if row["year"] else None
        label_rows += [
            LabelRow(
                error_location=f"{path.name}, line {line}",
                picture_name=picture_name,
                labels=labels,
                book=row["book"].casefold() or None,
                library=row["library"].casefold() or None,
                year=years[0] if years else None,
            )
            for picture_name in (resolver.resolve_names(row["file"], line) if labels else [""])
        ]
    return label_rows


class _PictureNameResolver:
    """Converts the picture cells of a table in `base_directory` to URLs, IDs or absolute paths."""

    def __init__(self, base_directory: Path) -> None:
        self._file_resolver = LocalFileResolver([str(base_directory)], base_directory)

    def resolve_names(self, cell: str, line: Line) -> list[str]:
        """Resolve each name in `cell`. It may differ in case, or omit directory or extension."""
        if is_url(cell):
            return split_urls(cell)
        return [self._resolve_name(name, line) for name in split_file_names(cell, self._exists)]

    def _resolve_name(self, name: str, line: Line) -> str:
        if is_uid(name.lower()):
            return name.lower()
        if is_url(name):
            return name
        path = self._file_resolver.make_absolute(name)
        if os.path.exists(path):  # noqa: PTH110 (Path raises if the name is too long)
            return path
        return self._file_resolver.resolve_file(name, line) or path

    def _exists(self, name: str) -> bool:
        path = self._file_resolver.make_absolute(name)
        return os.path.exists(path) or self._file_resolver.has_file(name)  # noqa: PTH110


def _read_directory_rows(root: Path) -> tuple[list[LabelRow], list[str]]:
    """Label each image and document with the subdirectory of `root` that contains it."""
    rows = []
    notices = []
    for listing in walk_directory(root):
        if not isinstance(listing, ManifestListing):
            if listing.outcome == "failed":
                raise SourceError(listing.cause)
            notices.append(listing.cause)
            continue
        paths = [Path(listing.location)]
        if listing.kind == "folder":
            paths = []
            for canvas in listing.manifest.canvases:
                path = Path(listing.location, canvas.key)
                if canvas.paintings:
                    paths.append(path)
                else:
                    notices.append(f"{path} is not read: {canvas.skip_reason}.")
        for path in paths:
            labels = path.parent.relative_to(root).parts[:1]
            rows.append(LabelRow(str(path.relative_to(root.parent)), str(path), labels))
    return rows, notices
