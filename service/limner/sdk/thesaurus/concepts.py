"""A thesaurus as it was read, independent of its file format."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import quote

from limner import limits
from limner.sdk.vocabulary import URI_PATTERN
from limner.text import replace_invalid_characters

UNDETERMINED_LANGUAGE = "und"
LOCAL_URI_PREFIX = "urn:x-local:"
_URI_DELIMITERS = "%/:?#[]@!$&'()*+,;="
_MAX_EXAMPLES_IN_WARNING = 3
_MAX_EXAMPLE_CHARACTERS = 80

TaggedText = tuple[str, str]
"""A language tag, which may be empty, and a text."""


@dataclass(slots=True)
class Concept:
    """A node of a thesaurus. Its texts are as the file gives them."""

    uri: str | None = None
    preferred_labels: list[TaggedText] = field(default_factory=list)
    alternative_labels: list[TaggedText] = field(default_factory=list)
    notes: list[TaggedText] = field(default_factory=list)
    """In order of precedence: only the first of each language is used."""
    broader_keys: list[str] = field(default_factory=list)
    notation: str = ""
    exclusion: str | None = None
    """Why it is not a label, as a plural noun phrase. It still links its narrower concepts."""


class ReadingReport:
    """Counts what a reader omitted or repaired, by kind."""

    def __init__(self) -> None:
        self._subjects_by_kind: dict[str, list[str]] = defaultdict(list)

    def add_case(self, kind: str, subject: str) -> None:
        """Record that `subject`, such as a URI or a line, is a case of `kind`."""
        self._subjects_by_kind[kind].append(subject)

    def format_warnings(self) -> tuple[str, ...]:
        """Return a line for each kind, with its count and its first subjects."""
        warnings = []
        for kind, subjects in self._subjects_by_kind.items():
            examples = [
                clean_text(subject)[:_MAX_EXAMPLE_CHARACTERS]
                for subject in subjects[:_MAX_EXAMPLES_IN_WARNING]
            ]
            ellipsis = ["…"] if len(subjects) > len(examples) else []
            warnings.append(f"{kind}: {len(subjects):,} ({'; '.join([*examples, *ellipsis])}).")
        return tuple(warnings)


def clean_text(text: str) -> str:
    """Normalize the white space and the Unicode form, and replace invalid characters."""
    if not text.isprintable():
        text = replace_invalid_characters(text)
    return " ".join(unicodedata.normalize("NFC", text).split())


def convert_to_uri(identifier: str) -> str:
    """Return `identifier` as a valid URI. One that is not global gets LOCAL_URI_PREFIX."""
    scheme, colon, rest = identifier.partition(":")
    uri = re.sub(r'[\s<>"{}|\\^`\x00-\x1f\x7f]', lambda match: quote(match[0]), rest)
    uri = f"{scheme.lower()}{colon}{uri}"
    if not re.match(URI_PATTERN, uri):
        uri = LOCAL_URI_PREFIX + quote(identifier, safe=_URI_DELIMITERS)
    if len(uri) > limits.MAX_URL_BYTES:
        raise ValueError(f"the URI {uri[:60]}… has more than {limits.MAX_URL_BYTES:,} characters")
    return uri


def validate_concept_count(concept_count: int) -> None:
    """Raise ValueError if `concept_count` exceeds MAX_VOCABULARY_LABELS."""
    if concept_count > limits.MAX_VOCABULARY_LABELS:
        raise ValueError(
            f"it has more than {limits.MAX_VOCABULARY_LABELS:,} concepts. "
            "Export only the branches that describe pictures"
        )
