"""The result of recognizing one line."""

from collections.abc import Sequence
from dataclasses import dataclass

from limner_plugins.ocr.geometry import LineBox
from limner_plugins.ocr.languages import Language


@dataclass(frozen=True, slots=True)
class WordReading:
    """A word, with a confidence from 0 to 1."""

    value: str
    box: LineBox
    confidence: float


@dataclass(frozen=True, slots=True)
class LineReading:
    """A line's words in reading order."""

    box: LineBox
    words: Sequence[WordReading]
    language: Language

    @property
    def confidence(self) -> float:
        return compute_confidence(self.words)

    @property
    def character_count(self) -> int:
        """The number of letters and digits."""
        return sum(character.isalnum() for word in self.words for character in word.value)


def compute_confidence(words: Sequence[WordReading]) -> float:
    """Return the mean confidence of the words, weighted by their lengths, or 0 for no words."""
    character_count = sum(len(word.value) for word in words)
    return sum(len(word.value) * word.confidence for word in words) / max(character_count, 1)
