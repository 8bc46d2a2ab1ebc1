"""Removes inferences about gender, age and race from an English caption."""

import re
from collections.abc import Iterable
from pathlib import Path

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from limner.sdk import UsageError

_DECADE_REGEX = r"(?:\d0'?s|teens|twenties|thirties|forties|fifties|sixties|seventies|eighties)"
_AGE_REGEX = r"\w+-year-old"
# Phrases after a noun, such as "in his late 30s", "of African descent" or "with pale skin".
_MODIFIER_PHRASE_PATTERN = re.compile(
    r",? (?:who (?:is|are|appears? to be) )?(?:(?:likely|possibly|probably) )?"
    rf"(?:in (?:his|her|their) (?:(?:early|mid|late)[ -])?{_DECADE_REGEX}"
    rf"(?: (?:or|to) (?:\w+ )?{_DECADE_REGEX})?"
    r"|of (?:\w+[ -]){1,2}(?:descent|ethnicity|ancestry)"
    r"|with (?:dark|light|fair|pale) skin(?: tone)?)(?:,(?= (?:is|are|\w+s)\b))?",
    re.I,
)
# "her" is an object pronoun ("them"), not a possessive ("their"), unless a noun phrase follows.
_OBJECT_HER_PATTERN = re.compile(
    r"\bher\b(?!\s+(?!(?:and|is|are|in|on|at|to|with|a|the|as|from)\b)\w)", re.I
)
_PRONOUNS = frozenset(
    {"he", "she", "he's", "she's", "his", "her", "hers", "him", "himself", "herself", "their"}
    | {"them", "theirs", "themselves", "the person", "the person is"}
)
# Inserted at each edit, so that the article and the capitalization there can be corrected.
_EDIT_MARKER = "\0"


class WordList(BaseModel):
    """The schema of a word list file such as neutral.yaml."""

    model_config = ConfigDict(extra="forbid")

    replace: dict[str, list[str]] = {}
    """The words to replace, by their neutral replacement."""
    drop: list[str] = []
    """Adjectives that are removed where they describe a person."""
    people: list[str] = []
    """Other nouns that refer to a person."""


class Neutralizer:
    """Rewrites captions according to the word list at `path`."""

    def __init__(self, path: Path) -> None:
        self.words = words = _read_word_list(path)
        self._replacements = {
            original.lower(): replacement
            for replacement, originals in words.replace.items()
            for original in originals
        }
        self._replaceable_pattern = re.compile(
            rf"(?<![\w-])(?:{_build_alternation(self._replacements)})(?![\w-])", re.I
        )
        nouns = [*words.people, *words.replace, *self._replacements]
        person = _build_alternation(noun for noun in nouns if noun.lower() not in _PRONOUNS)
        adjective = f"(?:{_build_alternation(words.drop)}|{_AGE_REGEX})"
        adjectives = rf"(?<![\w-])(?:{adjective},? (?:and (?={adjective}))?)+"
        # Adjectives before a person noun: "young and old" in "young and old workers".
        self._attributive_pattern = re.compile(rf"{adjectives}(?=(?:{person})\b)", re.I)
        # A whole sentence that ends in such an adjective: "They appear to be Asian."
        self._predicative_pattern = re.compile(
            rf"[^.!?]*\b(?:he|she|they|{person}) (?:is|are|(?:appears?|seems?|looks?)(?: to be)?) "
            rf"(?:{adjective}|\w+ years old)(?: and {adjective})?[.!?]",
            re.I,
        )

    def __call__(self, caption: str) -> str:
        """Return the neutral version of `caption`."""
        text = self._predicative_pattern.sub("", caption) or caption
        text = _MODIFIER_PHRASE_PATTERN.sub("", text)
        text = self._attributive_pattern.sub(_EDIT_MARKER, text)
        if "her" in self._replacements:
            text = _OBJECT_HER_PATTERN.sub("them", text)
        text = self._replaceable_pattern.sub(self._replace_word, text)
        text = re.sub(rf"\b([Aa])n? {_EDIT_MARKER}+(\w)", _correct_article, text)
        text = re.sub(rf"(^\s*|[.!?]\s+){_EDIT_MARKER}+(\w)", _capitalize_sentence, text)
        return text.replace(_EDIT_MARKER, "").strip()

    def _replace_word(self, match: re.Match[str]) -> str:
        return _EDIT_MARKER + self._replacements[match[0].lower()]


def _read_word_list(path: Path) -> WordList:
    try:
        return WordList.model_validate(yaml.safe_load(path.read_bytes()) or {})
    except (OSError, yaml.YAMLError, ValidationError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UsageError(f"Cannot read the neutral_words file {path}: {cause}") from error


def _correct_article(match: re.Match[str]) -> str:
    """Choose "a" or "an" for the letter that now follows the article."""
    article, next_letter = match.groups()
    if next_letter.lower() in "aeiou":
        article += "n"
    return f"{article} {next_letter}"


def _capitalize_sentence(match: re.Match[str]) -> str:
    separator, first_letter = match.groups()
    return f"{separator}{first_letter.upper()}"


def _build_alternation(words: Iterable[str]) -> str:
    """Return a regex that matches any of `words`, longest first, or nothing if there are none."""
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
