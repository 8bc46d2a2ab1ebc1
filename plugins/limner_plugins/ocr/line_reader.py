"""Recognizes a line with Tesseract, which is fast, and its doubtful words again with PP-OCR."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from limner_plugins.ocr.geometry import Image, LineBox
from limner_plugins.ocr.languages import FRAKTUR_SCRIPT, Language
from limner_plugins.ocr.ppocr import PpOcrRecognizer
from limner_plugins.ocr.readings import LineReading, WordReading, compute_confidence
from limner_plugins.ocr.tesseract import TesseractRecognizer

_MIN_ACCEPTED_CONFIDENCE = 0.8
# In line heights. Tesseract is often sure of a wrong reading of a shorter line.
_MIN_TESSERACT_LENGTH = 4
# If more of a line is doubtful, all of it is read again.
_MAX_DOUBTFUL_FRACTION = 0.6
# How much more confident another language must be than the page's main language.
_LANGUAGE_MARGIN = 0.05
# In line heights. PP-OCR needs more space around the text than Tesseract tolerates.
_PPOCR_MARGIN = 0.15


@dataclass(frozen=True, slots=True)
class PageImage:
    """An image to read. The few lines of a sparse one are worth the slower recognizer."""

    rgb: Image
    gray: Image
    is_sparse: bool


class LineReader:
    """Combines the recognizers that `languages` have. It can be called from several threads."""

    def __init__(self, languages: Sequence[Language]) -> None:
        self._ppocr = PpOcrRecognizer(any(language.has_ideographs for language in languages))
        self._tesseracts = {
            language: TesseractRecognizer(language.data_path, language.script == FRAKTUR_SCRIPT)
            for language in languages
            if language.data_path
        }

    def read_once(self, page: PageImage, box: LineBox, language: Language) -> LineReading:
        """Read the box with one recognizer: Tesseract if it has the language."""
        if tesseract := self._tesseracts.get(language):
            return LineReading(box, tesseract.read_line(page.gray, box), language)
        return LineReading(box, self._read_with_ppocr(page, box), language)

    def read_line(self, page: PageImage, box: LineBox, language: Language) -> LineReading:
        """Return the best reading of the box. `language` is tried before the others."""
        reading = self.read_once(page, box, language)
        if not reading.words or any(map(_is_doubtful, reading.words)):
            for other_language in self._tesseracts:
                if other_language != language:
                    candidate = self.read_once(page, box, other_language)
                    if candidate.confidence > reading.confidence + _LANGUAGE_MARGIN:
                        reading = candidate
        if not (reading.language.data_path and reading.language.has_ppocr_script):
            return reading
        if page.is_sparse or box.length < _MIN_TESSERACT_LENGTH * box.height:
            words = self._read_with_ppocr(page, box)
            # PP-OCR sometimes omits a space.
            if _join_characters(words) == _join_characters(reading.words):
                words = max(words, list(reading.words), key=len)
                # The two models rarely agree on a wrong reading.
                words = [
                    replace(word, confidence=max(word.confidence, _MIN_ACCEPTED_CONFIDENCE))
                    for word in words
                ]
            return replace(reading, words=words)
        return replace(reading, words=self._reread_doubtful_words(page, box, reading.words))

    def _read_with_ppocr(self, page: PageImage, box: LineBox) -> list[WordReading]:
        return self._ppocr.read_line(page.rgb, box.add_margin(_PPOCR_MARGIN))

    def _reread_doubtful_words(
        self, page: PageImage, box: LineBox, words: Sequence[WordReading]
    ) -> list[WordReading]:
        doubtful_length = sum(word.box.length for word in words if _is_doubtful(word))
        if doubtful_length >= _MAX_DOUBTFUL_FRACTION * sum(word.box.length for word in words):
            return _select_words(list(words), self._read_with_ppocr(page, box))
        gaps = ((word.box.end + other.box.start) / 2 for word, other in itertools.pairwise(words))
        wide_box = box.add_margin(_PPOCR_MARGIN)
        boundaries = [wide_box.start, *gaps, wide_box.end]
        result: list[WordReading] = []
        start = 0
        for is_doubtful, group in itertools.groupby(words, _is_doubtful):
            run = list(group)
            span = LineBox(boundaries[start], boundaries[start + len(run)], box.height)
            start += len(run)
            if is_doubtful and ((span.end - span.start) / box.direction).real > 1:
                run = _select_words(run, self._ppocr.read_line(page.rgb, span))
            result += run
        return result


def _is_doubtful(word: WordReading) -> bool:
    return word.confidence < _MIN_ACCEPTED_CONFIDENCE


def _join_characters(words: Sequence[WordReading]) -> str:
    return "".join(word.value for word in words)


def _select_words(
    tesseract_words: list[WordReading], ppocr_words: list[WordReading]
) -> list[WordReading]:
    """Return the better of two readings of the same pixels."""
    if not ppocr_words:
        # Tesseract reads a speck or a rule as punctuation.
        return [word for word in tesseract_words if any(map(str.isalnum, word.value))]
    if _join_characters(tesseract_words) == "|" and _join_characters(ppocr_words) in ("1", "l"):
        return [replace(ppocr_words[0], value="I")]
    # Without the rest of the line, PP-OCR cannot tell the case of a letter such as s or w.
    if _join_characters(tesseract_words).lower() == _join_characters(ppocr_words).lower() and (
        len(tesseract_words) == len(ppocr_words)
    ):
        return [
            replace(word, confidence=max(word.confidence, other.confidence))
            for word, other in zip(tesseract_words, ppocr_words, strict=True)
        ]
    return max(ppocr_words, tesseract_words, key=compute_confidence)
