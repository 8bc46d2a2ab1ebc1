"""Gives concepts readable slugs, and keeps each slug with its concept between editions."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from limner.sdk.slugs import make_slug
from limner.sdk.thesaurus.concepts import ReadingReport

_MAX_STEM_CHARACTERS = 60
_MAX_SUFFIX_CHARACTERS = 30
_HASH_CHARACTERS = 10

KnownLabels = Mapping[str, str | None]
"""The URI of every label that a plugin has ever had, by slug. Reviews refer to these slugs."""


@dataclass(frozen=True, slots=True)
class SlugSource:
    """The properties of a concept from which its slug is made."""

    uri: str | None
    name: str
    broader_name: str
    notation: str


def assign_slugs(
    sources: Mapping[str, SlugSource], known_labels: KnownLabels, report: ReadingReport
) -> dict[str, str]:
    """Return a unique slug for each key of `sources`.

    A known URI keeps its slug, and no concept gets the slug of another URI. Homonyms all get a
    suffix, so that none inherits the reviews of a label that had no URI.
    """
    known_slugs: dict[str, str] = {}
    for slug, uri in sorted(known_labels.items(), reverse=True):
        if uri:
            known_slugs[normalize_uri(uri)] = slug
    # If a file has a URI with both http and https, the exact spelling takes precedence.
    keys = sorted(
        sources, key=lambda key: (not _has_known_uri(sources[key], known_labels, known_slugs), key)
    )
    slugs: dict[str, str] = {}
    for key in keys:
        if (uri := sources[key].uri) and (known_slug := known_slugs.pop(normalize_uri(uri), None)):
            slugs[key] = known_slug

    stems = {
        key: _shorten_slug(source.name, _MAX_STEM_CHARACTERS) for key, source in sources.items()
    }
    stem_counts = Counter(stems.values())
    qualified_counts = Counter((stems[key], source.broader_name) for key, source in sources.items())
    used_slugs = set(slugs.values())
    # Unambiguous names go first, so that a homonym's suffix cannot take their slug.
    for key in sorted(sources.keys() - slugs, key=lambda key: (stem_counts[stems[key]], key)):
        source, stem = sources[key], stems[key]
        is_unique = stem_counts[stem] == 1
        has_unique_broader = qualified_counts[stem, source.broader_name] == 1
        for slug in _iter_candidates(key, source, stem, is_unique, has_unique_broader):
            # A concept without a URI is identified by its name alone.
            if slug and slug not in used_slugs and not (source.uri and known_labels.get(slug)):
                break
        if source.uri and is_unique and known_labels.get(stem):
            report.add_case(
                "Concepts named like an earlier one with another URI, which keeps its reviews",
                f"{slug}, not {stem}",
            )
        slugs[key] = slug
        used_slugs.add(slug)
    return slugs


def normalize_uri(uri: str) -> str:
    """Remove the difference between http and https, which publishers change between editions."""
    return uri.removeprefix("https://").removeprefix("http://")


def _has_known_uri(
    source: SlugSource, known_labels: KnownLabels, known_slugs: Mapping[str, str]
) -> bool:
    slug = known_slugs.get(normalize_uri(source.uri or ""))
    return slug is not None and known_labels[slug] == source.uri


def _iter_candidates(
    key: str, source: SlugSource, stem: str, is_unique: bool, has_unique_broader: bool
) -> Iterator[str]:
    """Yield slugs from the most to the least readable, without end."""
    if is_unique:
        yield stem
    local_name = re.split("[/#:=]", (source.uri or "").rstrip("/"))[-1]
    qualifiers = (source.broader_name * has_unique_broader, source.notation, unquote(local_name))
    for qualifier in qualifiers:
        if suffix := _shorten_slug(qualifier, _MAX_SUFFIX_CHARACTERS):
            yield f"{stem}-{suffix}".strip("-")
    digest = source.uri or source.name or key
    while True:
        digest = hashlib.sha256(digest.encode()).hexdigest()
        yield f"{stem}-{digest[:_HASH_CHARACTERS]}".strip("-")


def _shorten_slug(name: str, max_characters: int) -> str:
    """Return the slug of `name`, cut after the last whole word that fits."""
    slug = make_slug(name)
    if len(slug) <= max_characters:
        return slug
    return slug[: max_characters + 1].rpartition("-")[0] or slug[:max_characters]
