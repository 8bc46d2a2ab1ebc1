"""Reads vocabulary files: YAML, lists of labels, tables and SKOS thesauri."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError

from limner import limits
from limner.errors import SourceError, UsageError, format_error, format_validation_error
from limner.sdk.slugs import SlugRegistry
from limner.sdk.table_reader import read_text
from limner.sdk.thesaurus import tables
from limner.sdk.thesaurus.concepts import ReadingReport, clean_text, validate_concept_count
from limner.sdk.thesaurus.conversion import convert_concepts
from limner.sdk.thesaurus.slug_assignment import KnownLabels
from limner.sdk.vocabulary import Entry, Vocabulary
from limner.workbooks.reader import WORKBOOK_SUFFIXES

FileFormat = Literal["list", "yaml", "table", "turtle", "n-triples", "rdf-xml", "json-ld"]
VocabularyKind = Literal["list", "thesaurus", "explicit"]
"""The slugs of an explicit vocabulary are its author's. The others' are generated."""

MAX_EXCLUSIVE_LIST_LENGTH = 50
"""A longer list is a list of subject terms, of which a picture can have several."""
_FORMATS_BY_SUFFIX: dict[str, FileFormat] = {
    "": "list",
    ".txt": "list",
    ".csv": "table",
    ".tsv": "table",
    **dict.fromkeys(WORKBOOK_SUFFIXES, "table"),
    ".ttl": "turtle",
    ".n3": "turtle",
    ".nt": "n-triples",
    ".rdf": "rdf-xml",
    ".xml": "rdf-xml",
    ".owl": "rdf-xml",
    ".skos": "rdf-xml",
    ".jsonld": "json-ld",
    ".json": "json-ld",
}
_ARCHIVE_SUFFIXES = (".zip", ".gz", ".bz2")
_MAX_CAUSE_CHARACTERS = 1_000


@dataclass(frozen=True)
class ParsedVocabulary:
    """A vocabulary, with a warning for each kind of content that was omitted or repaired."""

    vocabulary: Vocabulary
    kind: VocabularyKind = "explicit"
    warnings: tuple[str, ...] = ()


class _StrictLoader(yaml.CBaseLoader):
    """Loads all scalars, such as `no` and `1920`, as strings, and rejects duplicate keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise ValueError(f"line {key.start_mark.line + 1} repeats {key.value!r}")
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_vocabulary(path: Path) -> Vocabulary:
    """Read a vocabulary file of any format, without regard to earlier editions."""
    return parse_vocabulary_file(path, {}).vocabulary


def parse_vocabulary_file(
    path: Path,
    known_labels: KnownLabels,
    file_format: FileFormat | None = None,
    display_name: str | None = None,
) -> ParsedVocabulary:
    """Read a vocabulary, whose format is by default that of its suffix.

    The concepts of a thesaurus keep the slugs that they have in `known_labels`.
    """
    try:
        if path.stat().st_size > limits.MAX_VOCABULARY_BYTES:
            raise ValueError(f"it is larger than {limits.MAX_VOCABULARY_BYTES // 2**20} MB")
        return _parse_file(path, file_format or _get_file_format(path), known_labels)
    except ValidationError as error:
        cause = format_validation_error(error)[:_MAX_CAUSE_CHARACTERS]
    except UnicodeDecodeError:
        cause = "it is not encoded as UTF-8"
    except (ValueError, SourceError) as error:
        cause = str(error)
    except (OSError, yaml.YAMLError) as error:
        cause = format_error(error)
    ending = "" if cause.endswith(".") else ". Correct the file."
    raise UsageError(f"Cannot read the vocabulary {display_name or path}: {cause}{ending}")


def parse_label_list(lines: Iterable[str]) -> ParsedVocabulary:
    """Build a vocabulary from one label name per line, ignoring blank lines and `#` comments."""
    registry = SlugRegistry(limits.MAX_VOCABULARY_LABELS)
    report = ReadingReport()
    for line_number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        label_count = len(registry.names)
        try:
            registry.register_label(clean_text(line))
        except ValueError as error:
            raise ValueError(f"line {line_number}: {error}") from error
        if len(registry.names) == label_count:
            report.add_case("Lines that repeat a label, merged", f"line {line_number}: {line}")
    if not registry.names:
        raise ValueError("it lists no label")
    vocabulary = Vocabulary(
        labels={slug: Entry(names={"en": name}) for slug, name in registry.names.items()},
        multi_label=len(registry.names) > MAX_EXCLUSIVE_LIST_LENGTH,
    )
    return ParsedVocabulary(vocabulary, "list", report.format_warnings())


def _get_file_format(path: Path) -> FileFormat:
    suffix = path.suffix.lower()
    if suffix in _ARCHIVE_SUFFIXES:
        raise ValueError("it is compressed. Extract it first.")
    # JSON is also a way to write a YAML vocabulary. Every JSON-LD thesaurus has these keywords.
    if suffix == ".json" and not re.search(rb'"@(context|id)"', path.read_bytes()):
        return "yaml"
    return _FORMATS_BY_SUFFIX.get(suffix, "yaml")


def _parse_file(path: Path, file_format: FileFormat, known_labels: KnownLabels) -> ParsedVocabulary:
    report = ReadingReport()
    notices: list[str] = []
    if file_format == "yaml":
        return _parse_yaml_vocabulary(path.read_text(encoding="utf-8-sig"))
    if file_format in ("list", "table"):
        # Spreadsheets save a tab-delimited table as `.txt`.
        file = tables.read_concept_tables(path, min_column_count=2 if file_format == "list" else 1)
        if file_format == "list" and not file.tables:
            return parse_label_list(read_text(path).splitlines())
        if not file.tables:
            raise ValueError(
                "it needs a header with the column label, and optionally uri and broader. "
                f"For one label per line, save it as .txt. {file.format_headings()}"
            )
        notices = file.notices
        concepts = tables.extract_concepts(file.tables, report)
    else:
        from limner.sdk.thesaurus import rdf_files, skos

        quads = rdf_files.iter_quads(path.read_bytes(), file_format)
        concepts = skos.extract_concepts(quads, report)
    vocabulary = convert_concepts(concepts, known_labels, report)
    return ParsedVocabulary(vocabulary, "thesaurus", (*notices, *report.format_warnings()))


def _parse_yaml_vocabulary(text: str) -> ParsedVocabulary:
    document = yaml.load(text, _StrictLoader)
    if isinstance(document, list) and all(isinstance(item, str) for item in document):
        return parse_label_list(document)
    if isinstance(document, str):
        raise ValueError("it has no key `labels`. For one label per line, name it .txt")
    if isinstance(document, dict) and isinstance(document.get("labels"), dict):
        # A label with no keys, such as `mill:`, is loaded as an empty string.
        document["labels"] = {slug: entry or {} for slug, entry in document["labels"].items()}
        validate_concept_count(len(document["labels"]))
    return ParsedVocabulary(Vocabulary.model_validate(document))
