"""Extracts the concepts of a table with a column of labels, and optional further columns."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from limner.sdk.slugs import normalize_label
from limner.sdk.table_reader import (
    SPREADSHEET_ERROR,
    Line,
    Table,
    TableFile,
    normalize_heading,
    read_tables,
)
from limner.sdk.thesaurus.concepts import (
    Concept,
    ReadingReport,
    TaggedText,
    convert_to_uri,
    validate_concept_count,
)

# Headings are compared without spaces, a leading `skos` and a plural `s`.
_HEADINGS_BY_FIELD = {
    "uri": "uri iri url concepturi conceptiri termuri",
    "id": "id identifier conceptid termid",
    "concept": "concept",
    "notation": "notation code",
    "label": "label preflabel preferredlabel term preferredterm name subject descriptor keyword",
    "alternative": "altlabel alternativelabel alternatelabel alternativeterm synonym usedfor uf",
    "note": "scopenote note sn definition description",
    "broader": "broader broaderterm broaderconcept broaderuri broaderid broaderlabel "
    "broadertermuri bt parent parenturi parentid parentterm parentlabel",
    "language": "language lang",
    "deprecated": "deprecated obsolete",
}
_FIELDS_BY_HEADING = {
    heading: name for name, headings in _HEADINGS_BY_FIELD.items() for heading in headings.split()
}
_TEXT_FIELDS = ("label", "alternative", "note")
_REPEATABLE_FIELDS = ("alternative", "note", "broader")
_LANGUAGE_SUFFIX = re.compile(r"(.+?) ([a-z]{2,3}(?: [a-z]{2}| [a-z]{4})?)")
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")
# pandas writes a column of integers in this way if it has an empty cell.
_FLOAT_INTEGER = re.compile(r"\d+\.0")
_FALSE_VALUES = ("", "0", "false", "no", "n")


class _Column(NamedTuple):
    field: str
    language: str = ""


def read_concept_tables(path: Path, *, min_column_count: int = 1) -> TableFile:
    """Read the tables whose header has a label column among enough known ones."""

    def is_header(headings: Sequence[str]) -> bool:
        fields = [column.field for column in _parse_headings(headings) if column]
        return "label" in fields and len(fields) >= min_column_count

    return read_tables(path, is_header)


def extract_concepts(tables: Sequence[Table], report: ReadingReport) -> dict[str, Concept]:
    """Return the concepts by identifier, or else by label. Rows of one concept are merged."""
    concepts: dict[str, Concept] = {}
    references = _ReferenceResolver()
    broader_cells = []
    for line, row in _iter_rows(tables, report):
        labels = row.list_texts("label")
        identifiers = [_strip_brackets(cell) for cell in row.list_cells("uri", "id", "notation")]
        if not (labels or identifiers):
            report.add_case("Rows without a label, ignored", f"line {line}")
            continue
        uri = convert_to_uri(identifiers[0]) if identifiers else None
        key = uri or normalize_label(labels[0][1])
        if key in concepts and not uri:
            report.add_case("Rows that repeat a label, merged", f"line {line}")
        concept = concepts.setdefault(key, Concept(uri))
        validate_concept_count(len(concepts))
        row.update_concept(concept)
        references.add_concept(key, identifiers, [text for _, text in labels])
        broader_cells += [(line, key, cell) for cell in row.list_cells("broader")]
    for line, key, cell in broader_cells:
        concepts[key].broader_keys += references.resolve_cell(cell, key, line, report)
    return concepts


def _iter_rows(tables: Sequence[Table], report: ReadingReport) -> Iterator[tuple[Line, "_Row"]]:
    for table in tables:
        columns = _parse_headings(table.headings)
        for heading, column in zip(table.headings, columns, strict=True):
            if not column:
                report.add_case("Columns with an unknown heading, ignored", heading or "no heading")
            elif column.field not in _REPEATABLE_FIELDS and columns.count(column) > 1:
                raise ValueError(f"it has two columns like {heading!r}. Rename or remove one")
        for line, cells in table.rows:
            yield line, _Row(line, columns, cells)


def _parse_headings(headings: Sequence[str]) -> list[_Column | None]:
    columns = [_parse_heading(normalize_heading(heading)) for heading in headings]
    # `concept` holds the URI in a SPARQL result, and the label in a list of terms.
    has_label = any(column and column.field == "label" for column in columns)
    concept_column = _Column("uri" if has_label else "label")
    return [concept_column if column == _Column("concept") else column for column in columns]


def _parse_heading(heading: str) -> _Column | None:
    if name := _find_field(heading):
        return _Column(name)
    match = _LANGUAGE_SUFFIX.fullmatch(heading)
    if match and (name := _find_field(match[1])) and name in _TEXT_FIELDS:
        return _Column(name, match[2].replace(" ", "-"))
    return None


def _find_field(heading: str) -> str | None:
    return _FIELDS_BY_HEADING.get(heading.replace(" ", "").removeprefix("skos").removesuffix("s"))


def _strip_brackets(identifier: str) -> str:
    return identifier.removeprefix("<").removesuffix(">")


def _split_values(cell: str) -> list[str]:
    separator = "|" if "|" in cell else ";"
    return [value for part in cell.split(separator) if (value := part.strip())]


class _Row:
    """The non-empty cells of a row, by field."""

    def __init__(self, line: Line, columns: Sequence[_Column | None], cells: Sequence[str]) -> None:
        self._cells: dict[str, list[TaggedText]] = {}
        for column, cell in zip(columns, cells, strict=True):
            if not (column and cell):
                continue
            is_rounded = column.field not in _TEXT_FIELDS and _ROUNDED_NUMBER.fullmatch(cell)
            if is_rounded or SPREADSHEET_ERROR.fullmatch(cell):
                raise ValueError(
                    f"line {line} has {cell}, which a spreadsheet wrote in place of a value"
                )
            if column.field in ("id", "broader") and _FLOAT_INTEGER.fullmatch(cell):
                cell = cell.removesuffix(".0")
            self._cells.setdefault(column.field, []).append((column.language, cell))
        self._language = "".join(self.list_cells("language")).lower()

    def list_cells(self, *fields: str) -> list[str]:
        return [cell for name in fields for _, cell in self._cells.get(name, ())]

    def list_texts(self, name: str) -> list[TaggedText]:
        return [(language or self._language, cell) for language, cell in self._cells.get(name, ())]

    def update_concept(self, concept: Concept) -> None:
        for language, text in self.list_texts("label"):
            spellings = (
                normalize_label(old) for tag, old in concept.preferred_labels if tag == language
            )
            if normalize_label(text) not in spellings:
                concept.preferred_labels.append((language, text))
        for language, cell in self.list_texts("alternative"):
            concept.alternative_labels += [(language, text) for text in _split_values(cell)]
        notes: dict[str, list[str]] = defaultdict(list)
        for language, text in self.list_texts("note"):
            notes[language].append(text)
        concept.notes += [(language, " ".join(texts)) for language, texts in notes.items()]
        concept.notation = concept.notation or "".join(self.list_cells("notation"))
        if "".join(self.list_cells("deprecated")).lower() not in _FALSE_VALUES:
            concept.exclusion = "Deprecated concepts"


class _ReferenceResolver:
    """Finds the concepts that a cell of the broader column names, by identifier or by label."""

    def __init__(self) -> None:
        self._keys_by_identifier: dict[str, set[str]] = defaultdict(set)
        self._keys_by_label: dict[str, set[str]] = defaultdict(set)
        self._keys_by_normalized_label: dict[str, set[str]] = defaultdict(set)

    def add_concept(self, key: str, identifiers: Sequence[str], labels: Sequence[str]) -> None:
        for identifier in identifiers:
            self._keys_by_identifier[identifier].add(key)
        for label in labels:
            self._keys_by_label[label].add(key)
            self._keys_by_normalized_label[normalize_label(label)].add(key)

    def resolve_cell(self, cell: str, key: str, line: Line, report: ReadingReport) -> Iterator[str]:
        """Yield the keys that `cell` names. An unknown or ambiguous name is reported."""
        references = [cell]
        if not self._find_keys(cell):
            references = _split_values(re.sub(r"[,; ]+(?=<?https?://)", "|", cell))
        for reference in references:
            keys = self._find_keys(reference)
            # A concept may have the label of its broader concept.
            if len(keys) > 1:
                keys = keys - {key}
            if len(keys) == 1:
                yield from keys
            elif keys:
                kind = "Broader terms that name several concepts, ignored. Give their URIs"
                report.add_case(kind, f"line {line}: {reference}")
            else:
                report.add_case(
                    "Broader links to unknown concepts, ignored", f"line {line}: {reference}"
                )

    def _find_keys(self, reference: str) -> set[str]:
        return (
            self._keys_by_identifier.get(_strip_brackets(reference))
            or self._keys_by_label.get(reference)
            or self._keys_by_normalized_label.get(normalize_label(reference), set())
        )
