"""Maps the headers of a table, in any language, to the fields that Limner interprets."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

from limner.errors import SourceError, UsageError
from limner.sdk.table_reader import TableFile

ColumnMapping = Mapping[str, str]
"""The header of each field that the user has mapped."""


def parse_column_mapping(assignments: Iterable[str], fields: Collection[str]) -> ColumnMapping:
    """Parse `FIELD=HEADER` assignments, whose fields must be among `fields`. "" assigns nothing."""
    mapping: dict[str, str] = {}
    for assignment in filter(str.strip, assignments):
        name, _, header = map(str.strip, assignment.partition("="))
        field = name.casefold()
        if not (field and header):
            raise UsageError(f"`column` must be FIELD=HEADER, got {assignment!r}.")
        if field not in fields:
            is_reversed = header.casefold() in fields
            advice = f" The field comes first: {header}={name}." if is_reversed else ""
            raise UsageError(
                f"`column` has the unknown field {name!r}. "
                f"The fields are: {', '.join(fields)}.{advice}"
            )
        if mapping.setdefault(field, header) != header:
            raise UsageError(
                f"`column` maps {field} twice, to {mapping[field]!r} and {header!r}. Keep one."
            )
    return mapping


def fold_header(header: str) -> str:
    """Normalize `header` for comparison. It keeps symbols and marks, which some scripts need."""
    text = unicodedata.normalize("NFKC", header).casefold()
    return " ".join(re.split(r"[\s_]+", text)).strip(" :") or text


def find_mapped_columns(headings: Sequence[str], mapping: ColumnMapping) -> dict[str, list[int]]:
    """Return the indexes of the columns of each mapped field that `headings` has."""
    folded_headings = list(map(fold_header, headings))
    return {
        field: [index for index, heading in enumerate(folded_headings) if heading == folded]
        for field, header in mapping.items()
        if (folded := fold_header(header)) in folded_headings
    }


def find_missing_fields(file: TableFile, mapping: ColumnMapping) -> list[str]:
    """List the mapped fields whose header is in no table of `file`."""
    tables = file.tables or file.other_tables
    headings = [heading for table in tables for heading in table.headings]
    present_fields = find_mapped_columns(headings, mapping)
    return [field for field in mapping if field not in present_fields]


def require_mapped_headers(file: TableFile, mapping: ColumnMapping) -> None:
    """Raise `SourceError` if `file` lacks a header of `mapping`."""
    for field in find_missing_fields(file, mapping):
        raise SourceError(
            f"it has no header {mapping[field]!r}, which is mapped to {field}. "
            f"{file.format_headings()}"
        )
