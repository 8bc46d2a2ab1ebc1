"""Converts the concepts of a thesaurus to a multi-label vocabulary."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from limner import limits
from limner.sdk.thesaurus.concepts import (
    UNDETERMINED_LANGUAGE,
    Concept,
    ReadingReport,
    TaggedText,
    clean_text,
    validate_concept_count,
)
from limner.sdk.thesaurus.hierarchy import resolve_hierarchy
from limner.sdk.thesaurus.slug_assignment import KnownLabels, SlugSource, assign_slugs
from limner.sdk.vocabulary import Vocabulary
from limner.text import get_primary_language

# ISO 25964 writes a node label, or guide term, in angle brackets.
_GUIDE_TERM = re.compile(r"\s*<[^<>]+>\s*")
# Catalogues often have a language's name, or its code in ISO 639-2.
_ALIASES_BY_LANGUAGE = {
    "de": "deu ger german",
    "en": "eng english",
    "es": "spa spanish",
    "fr": "fra fre french",
    "it": "ita italian",
    "nl": "nld dut dutch",
}
_LANGUAGES_BY_ALIAS = {
    alias: language
    for language, aliases in _ALIASES_BY_LANGUAGE.items()
    for alias in aliases.split()
}
GUIDE_TERM_EXCLUSION = "Collections and guide terms"


def convert_concepts(
    concepts: Mapping[str, Concept], known_labels: KnownLabels, report: ReadingReport
) -> Vocabulary:
    """Build the vocabulary of `concepts`, with its labels in the order of their slugs."""
    for key, concept in concepts.items():
        concept.exclusion = concept.exclusion or _find_exclusion(concept)
        if concept.exclusion:
            report.add_case(f"{concept.exclusion}, not used as labels", key)
    included = {key: concept for key, concept in concepts.items() if not concept.exclusion}
    if not included:
        raise ValueError(" ".join(["it has no usable concept.", *report.format_warnings()]))
    validate_concept_count(len(included))
    broader_keys = resolve_hierarchy(concepts, report)
    rank_language = _build_language_ranking(included.values())
    entries = {
        key: _build_entry(key, concept, rank_language, report) for key, concept in included.items()
    }
    names = {key: next(iter(entry["names"].values())) for key, entry in entries.items()}
    slug_sources = {
        key: SlugSource(
            concept.uri,
            names[key],
            min((names[target] for target in broader_keys[key]), default=""),
            concept.notation,
        )
        for key, concept in included.items()
    }
    slugs = assign_slugs(slug_sources, known_labels, report)
    _report_indistinct_homonyms(slug_sources, slugs, report)
    labels = {}
    for key in sorted(included, key=slugs.__getitem__):
        broader = sorted(slugs[target] for target in broader_keys[key])
        labels[slugs[key]] = entries[key] | {"broader": tuple(broader) or None}
    return Vocabulary.model_validate({"labels": labels, "multi_label": True})


def _report_indistinct_homonyms(
    sources: Mapping[str, SlugSource], slugs: Mapping[str, str], report: ReadingReport
) -> None:
    first_slugs: dict[tuple[str, str], str] = {}
    for key, source in sources.items():
        names = source.name.casefold(), source.broader_name
        if (first_slug := first_slugs.setdefault(names, slugs[key])) != slugs[key]:
            report.add_case(
                "Concepts with the same name and broader term, which may get the same tags",
                f"{slugs[key]} and {first_slug}",
            )


def _find_exclusion(concept: Concept) -> str | None:
    labels = [text for _, text in concept.preferred_labels if text.strip()]
    if not labels:
        return "Concepts without a preferred label"
    return GUIDE_TERM_EXCLUSION if all(map(_GUIDE_TERM.fullmatch, labels)) else None


@cache
def _normalize_language(tag: str) -> str:
    language = get_primary_language(tag.replace("_", "-"))
    language = _LANGUAGES_BY_ALIAS.get(language, language)
    return language if re.fullmatch("[a-z]{2,3}", language) else UNDETERMINED_LANGUAGE


def _build_language_ranking(concepts: Iterable[Concept]) -> Callable[[str], tuple[Any, ...]]:
    """Return a sort key for language tags: English, then the most frequent; `en` before `en-GB`."""
    counts = Counter(
        _normalize_language(tag) for concept in concepts for tag, _ in concept.preferred_labels
    )

    @cache
    def rank_language(tag: str) -> tuple[Any, ...]:
        language = _normalize_language(tag)
        return language != "en", -counts[language], language, len(tag), tag

    return rank_language


def _build_entry(
    key: str,
    concept: Concept,
    rank_language: Callable[[str], tuple[Any, ...]],
    report: ReadingReport,
) -> dict[str, Any]:
    """Return the fields of an `Entry`. A language's further preferred labels become synonyms."""

    def group_texts(texts: list[TaggedText], max_characters: int) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for tag, raw_text in sorted(texts, key=lambda item: rank_language(item[0])):
            text = clean_text(raw_text)
            if len(text) > max_characters:
                report.add_case(f"Texts cut to {max_characters:,} characters", key)
                text = f"{text[: max_characters - 1]}…"
            language = _normalize_language(tag)
            if language == UNDETERMINED_LANGUAGE and tag not in ("", language):
                report.add_case("Texts with an unknown language code, used without one", tag)
            if text:
                groups.setdefault(language, []).append(text)
        return groups

    preferred = group_texts(concept.preferred_labels, limits.MAX_TERM_CHARACTERS)
    alternative = group_texts(concept.alternative_labels, limits.MAX_TERM_CHARACTERS)
    notes = group_texts(concept.notes, limits.MAX_SCOPE_NOTE_CHARACTERS)
    if len(set(concept.preferred_labels)) > len(dict(concept.preferred_labels)):
        report.add_case("Concepts with two preferred labels, of which one became a synonym", key)
    names = {language: texts[0] for language, texts in preferred.items()}
    synonyms = {}
    for language in preferred | alternative:
        terms = dict.fromkeys([*preferred.get(language, ()), *alternative.get(language, ())])
        terms.pop(names.get(language, ""), None)
        if terms:
            synonyms[language] = tuple(terms)
    first_notes = {language: texts[0] for language, texts in notes.items()}
    return {"names": names, "synonyms": synonyms, "notes": first_notes, "uri": concept.uri}
