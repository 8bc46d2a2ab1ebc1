"""Separates transcribed lines from readings of pictures, ornaments and illegible print."""

from collections.abc import Sequence

import numpy as np

from limner_plugins.ocr.readings import LineReading

# Tesseract alone reports lower confidences than it does together with PP-OCR.
_TESSERACT_CONFIDENCE_OFFSET = 0.15
# For a line among much other text.
_MIN_BODY_CONFIDENCE = 0.65
_MIN_BODY_LINE_CHARACTERS = 5
_MIN_PAGE_CHARACTERS = 200
# For an isolated or short line, which may be a pattern in a picture.
_MIN_ISOLATED_CONFIDENCE = 0.8
_MIN_ISOLATED_CHARACTERS = 3
# For two characters in an image with less other text than `_MIN_CONTEXT_CHARACTERS`.
_MIN_NUMBER_CONFIDENCE = 0.98
_MIN_CONTEXT_CHARACTERS = 30
# For small print, of which the models make plausible words, and for one or two characters.
_MIN_STRICT_CONFIDENCE = 0.88
_MAX_SMALL_PRINT_PIXELS = 15


def remove_noise(readings: Sequence[LineReading], is_sparse: bool) -> list[LineReading]:
    """Return the readings that are probably text, in their order."""
    certain_character_count = sum(
        reading.character_count
        for reading in readings
        if reading.character_count >= _MIN_ISOLATED_CHARACTERS
        and _get_confidence(reading) >= _MIN_ISOLATED_CONFIDENCE
    )
    is_text_page = certain_character_count >= _MIN_PAGE_CHARACTERS
    small_confidences = [_get_confidence(reading) for reading in readings if _is_small(reading)]
    is_small_print_legible = is_sparse or (
        np.quantile(small_confidences or [1], 0.25) >= _MIN_ISOLATED_CONFIDENCE
    )

    def is_text(reading: LineReading) -> bool:
        confidence, character_count = _get_confidence(reading), reading.character_count
        if character_count < _MIN_ISOLATED_CHARACTERS:
            if certain_character_count >= _MIN_CONTEXT_CHARACTERS:
                return character_count > 0 and confidence >= _MIN_STRICT_CONFIDENCE
            return character_count > 1 and reading.confidence >= _MIN_NUMBER_CONFIDENCE
        if _is_small(reading) and not is_small_print_legible:
            return confidence >= _MIN_STRICT_CONFIDENCE
        if is_text_page and character_count >= _MIN_BODY_LINE_CHARACTERS:
            return confidence >= _MIN_BODY_CONFIDENCE
        return confidence >= _MIN_ISOLATED_CONFIDENCE

    return list(filter(is_text, readings))


def _is_small(reading: LineReading) -> bool:
    return reading.box.height < _MAX_SMALL_PRINT_PIXELS


def _get_confidence(reading: LineReading) -> float:
    offset = 0 if reading.language.has_ppocr_script else _TESSERACT_CONFIDENCE_OFFSET
    return reading.confidence + offset
