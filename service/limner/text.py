"""Normalization of text and language tags from external input."""

import re

INVALID_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")


def replace_invalid_characters(text: str) -> str:
    """Replace control characters and lone surrogates, which databases reject, by U+FFFD."""
    return INVALID_CHARACTER.sub("\ufffd", text)


def get_primary_language(language: str) -> str:
    """Return the primary subtag of a language tag: `en-GB` becomes `en`."""
    return language.partition("-")[0].lower()
