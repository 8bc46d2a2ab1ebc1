"""Finds the words of a query in the lines of a page. It does no I/O."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from limner.publish.hyphenation import is_hyphenated

_TERM = re.compile(r"[^\W_]+")


class _CombiningMarkTable(dict[int, int | None]):
    """A table for `str.translate` that deletes combining marks."""

    def __missing__(self, code_point: int) -> int | None:
        is_mark = unicodedata.combining(chr(code_point))
        return self.setdefault(code_point, None if is_mark else code_point)


_WITHOUT_MARKS = _CombiningMarkTable()


@dataclass(frozen=True, slots=True)
class Span:
    """The items `start` to `end` of `lines[line_index].split()`."""

    line_index: int
    start: int
    end: int


class _Term(NamedTuple):
    value: str
    token_index: int


def fold_text(text: str) -> str:
    """Remove case and diacritics."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKD", text.casefold()).translate(_WITHOUT_MARKS)


def extract_terms(text: str) -> list[str]:
    """Return the folded runs of letters and digits in `text`."""
    return _TERM.findall(fold_text(text))


def find_matches(lines: Sequence[str], query_terms: Sequence[str]) -> Iterator[list[Span]]:
    """Yield the spans of each match of `query_terms`, in reading order.

    A match is the phrase, which may cross lines and hyphens, or else one line with every term.
    """
    page = _Page(lines)
    first_term = query_terms[0]
    for index, line in enumerate(lines):
        if first_term not in fold_text(line) and not page.is_hyphenated(index):
            continue
        terms = page.get_terms(index)
        phrases = [
            spans
            for term_index, term in enumerate(terms)
            if first_term.startswith(term.value)
            and (spans := page.match_phrase(index, term_index, query_terms))
        ]
        if phrases:
            # One token, such as "no-no", may hold several matches.
            yield from map(list, dict.fromkeys(map(tuple, phrases)))
        elif {term.value for term in terms}.issuperset(query_terms):
            token_indexes = {term.token_index for term in terms if term.value in query_terms}
            yield [Span(index, start, start + 1) for start in sorted(token_indexes)]


class _Page:
    """Lines whose terms are extracted on demand, because most lines are never needed."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._terms_by_index: dict[int, list[_Term]] = {}

    def is_hyphenated(self, index: int) -> bool:
        return index + 1 < len(self._lines) and is_hyphenated(*self._lines[index : index + 2])

    def get_terms(self, index: int) -> list[_Term]:
        if index not in self._terms_by_index:
            self._terms_by_index[index] = [
                _Term(value, token_index)
                for token_index, token in enumerate(self._lines[index].split())
                for value in extract_terms(token)
            ]
        return self._terms_by_index[index]

    def match_phrase(
        self, line_index: int, term_index: int, query_terms: Sequence[str]
    ) -> list[Span]:
        """Return the spans of the phrase that starts at this term, or none if it differs."""
        following_terms = self._iter_terms(line_index, term_index)
        token_indexes: dict[int, list[int]] = {}
        for query_term in query_terms:
            remainder = query_term
            while remainder:
                entry = next(following_terms, None)
                if entry is None:
                    return []
                index, term, is_continued = entry
                if term.value != remainder and not (
                    is_continued and remainder.startswith(term.value)
                ):
                    return []
                remainder = remainder.removeprefix(term.value)
                token_indexes.setdefault(index, []).append(term.token_index)
        return [Span(index, tokens[0], tokens[-1] + 1) for index, tokens in token_indexes.items()]

    def _iter_terms(self, line_index: int, term_index: int) -> Iterator[tuple[int, _Term, bool]]:
        """Yield each term from this one on, with its line and whether it is hyphenated."""
        for index in range(line_index, len(self._lines)):
            terms = self.get_terms(index)
            for term in terms[term_index if index == line_index else 0 :]:
                yield index, term, term is terms[-1] and self.is_hyphenated(index)
