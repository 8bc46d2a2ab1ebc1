"""Rejoins the words that are hyphenated across two lines, so that a search finds them."""

from collections.abc import Iterable
from itertools import pairwise

# Includes the soft hyphen, and the signs with which OCR and transcribers render a double hyphen.
_HYPHENS = ("-", "\u2010", "\u2011", "\u00ad", "\u00ac", "\u2e17", "\u2e40", "=")


def is_hyphenated(line: str, next_line: str) -> bool:
    """Return whether the last word of `line` may continue on `next_line`."""
    line = line.rstrip()
    return (
        line.endswith(_HYPHENS) and bool(line[-2:-1].strip()) and next_line.lstrip()[:1].isalpha()
    )


def list_hyphenated_words(lines: Iterable[str]) -> list[str]:
    """Return each word that continues on the next of `lines`, without its hyphen."""
    return [
        line.rsplit(maxsplit=1)[-1][:-1] + next_line.split(maxsplit=1)[0]
        for line, next_line in pairwise(lines)
        if is_hyphenated(line, next_line)
    ]
