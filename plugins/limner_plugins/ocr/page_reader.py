"""Reads an image: detects its lines, finds their orientation, recognizes them and drops noise."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor
from statistics import median

import cv2
import numpy as np

from limner_plugins.ocr.columns import correct_lines
from limner_plugins.ocr.detection import LineDetector
from limner_plugins.ocr.geometry import Image, LineBox, estimate_direction
from limner_plugins.ocr.languages import Language
from limner_plugins.ocr.line_reader import LineReader, PageImage
from limner_plugins.ocr.noise import remove_noise
from limner_plugins.ocr.reading_order import sort_lines
from limner_plugins.ocr.readings import LineReading

# Both models return plausible but wrong words for lower lines.
_MIN_LINE_HEIGHT_PIXELS = 7.5
_SMALL_PRINT_HEIGHTS_PIXELS = (_MIN_LINE_HEIGHT_PIXELS, 9.5, 12)
_MIN_SAMPLED_GROUP_SIZE = 50
_MIN_LEGIBLE_CONFIDENCE = 0.75
_MAX_SPARSE_LENGTH_HEIGHTS = 120
_SAMPLE_LINE_COUNT = 5
_SAMPLE_LENGTH_HEIGHTS = 10
_CERTAIN_CONFIDENCE = 0.85
_CERTAIN_SIGN_CONFIDENCE = 0.97
# The fraction of the missing confidence that an image must gain to be read upside down.
_FLIP_MARGIN = 0.4


class PageReader:
    """Transcribes images. `executor` runs the models, and must not be the caller's executor."""

    def __init__(self, languages: Sequence[Language], executor: Executor) -> None:
        self._executor = executor
        self._detector = LineDetector(executor)
        self._line_reader = LineReader(languages)
        self._languages = languages

    def read_page(self, image: Image) -> list[LineReading]:
        """Return the legible lines of an RGB image, in reading order."""
        if min(image.shape[:2]) < _MIN_LINE_HEIGHT_PIXELS:
            return []
        gray_image = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
        boxes = self._detector.detect_lines(image, gray_image)
        boxes = [box for box in boxes if min(box.height, box.length) >= _MIN_LINE_HEIGHT_PIXELS]
        if not boxes:
            return []
        total_length = sum(box.length / box.height for box in boxes)
        page = PageImage(image, gray_image, total_length <= _MAX_SPARSE_LENGTH_HEIGHTS)
        direction = estimate_direction(boxes)
        boxes = [_orient_box(box, direction) for box in boxes]
        language, is_flipped = self._sample_lines(page, boxes, direction)
        if is_flipped:
            direction, boxes = -direction, [box.reverse() for box in boxes]
        boxes = correct_lines(gray_image, boxes, direction)
        boxes = self._remove_illegible_print(page, boxes, language)

        def read_line(box: LineBox) -> LineReading:
            reading = self._line_reader.read_line(page, box, language)
            is_crosswise = abs((box.direction / direction).imag) > 0.7
            if is_crosswise and reading.confidence < _CERTAIN_SIGN_CONFIDENCE:
                flipped = self._line_reader.read_line(page, box.reverse(), language)
                return max(reading, flipped, key=lambda candidate: candidate.confidence)
            return reading

        readings = remove_noise(list(self._executor.map(read_line, boxes)), page.is_sparse)
        # Noise is removed first, because a false box across two columns would mix them.
        order = sort_lines([line.box for line in readings], direction, language.is_right_to_left)
        return [readings[index] for index in order]

    def _remove_illegible_print(
        self, page: PageImage, boxes: list[LineBox], language: Language
    ) -> list[LineBox]:
        """Remove each size of small print whose sample is illegible, which saves reading it all."""
        for min_height, max_height in itertools.pairwise(_SMALL_PRINT_HEIGHTS_PIXELS):
            group = [box for box in boxes if min_height <= box.height < max_height]
            if len(group) >= _MIN_SAMPLED_GROUP_SIZE:
                readings = self._executor.map(
                    lambda box: self._line_reader.read_line(page, box, language),
                    group[:: len(group) // _SAMPLE_LINE_COUNT],
                )
                if median(reading.confidence for reading in readings) < _MIN_LEGIBLE_CONFIDENCE:
                    boxes = [box for box in boxes if not min_height <= box.height < max_height]
        return boxes

    def _sample_lines(
        self, page: PageImage, boxes: Sequence[LineBox], direction: complex
    ) -> tuple[Language, bool]:
        """Return the main language, and whether the boxes are upside down, from a few lines."""
        # Tesseract alone cannot read most signs in either orientation.
        read_box = self._line_reader.read_line if page.is_sparse else self._line_reader.read_once
        samples = []
        for box in sorted(boxes, key=lambda box: box.height / box.length)[:_SAMPLE_LINE_COUNT]:
            fraction = min(1, _SAMPLE_LENGTH_HEIGHTS * box.height / box.length)
            samples.append(box.select_span((1 - fraction) / 2, (1 + fraction) / 2))

        def score_samples(language: Language, samples: Sequence[LineBox]) -> float:
            def score_sample(box: LineBox) -> float:
                return read_box(page, box, language).confidence

            return float(np.mean(list(self._executor.map(score_sample, samples))))

        scores = {
            (language, False): score_samples(language, samples) for language in self._languages
        }
        # PP-OCR can be confident of a wrong reading of a sign that is upside down.
        if max(scores.values()) < (
            _CERTAIN_SIGN_CONFIDENCE if page.is_sparse else _CERTAIN_CONFIDENCE
        ):
            margin = _FLIP_MARGIN * (1 - max(scores.values())) if abs(direction.real) > 0.7 else 0
            samples = [box.reverse() for box in samples]
            for language in self._languages:
                scores[language, True] = score_samples(language, samples) - margin
        return max(scores, key=lambda key: scores[key])


def _orient_box(box: LineBox, direction: complex) -> LineBox:
    """Return the box running along `direction` rather than against it."""
    # The detector returns a shape without a clear axis as a horizontal box.
    if abs(direction.imag) > 0.7 and box.start.imag == box.end.imag and box.length < 2 * box.height:
        offset = direction * box.height / 2
        return LineBox(box.center - offset, box.center + offset, box.length)
    return box.reverse() if (box.direction / direction).real < 0 else box
