"""Recognizes a line with PP-OCR's model, which is more robust and slower than Tesseract."""

import itertools
from statistics import fmean

import numpy as np

from limner_plugins.ocr.geometry import Image, LineBox, crop_line
from limner_plugins.ocr.models import RECOGNIZER_FILENAME, open_session
from limner_plugins.ocr.readings import WordReading

_INPUT_HEIGHT = 48
_STEP_PIXELS = 8
# The characters from here on are symbols and ideographs, which noise often resembles.
_FIRST_SYMBOL = "\u2200"
# The model often prefers a blank to a space.
_MIN_SPACE_PROBABILITY = 0.15
# In line heights. Of an unknown script, the model confidently reads a few scattered letters.
_MAX_CHARACTER_PITCH = 1.7
_MIN_WIDTH_PIXELS = 48
_MAX_WIDTH_PIXELS = 6400


class PpOcrRecognizer:
    """Reads Latin, Chinese and Japanese script. It can be called from several threads."""

    def __init__(self, has_ideographs: bool) -> None:
        self._session = open_session(RECOGNIZER_FILENAME)
        characters = self._session.get_modelmeta().custom_metadata_map["character"]
        # Class 0 is the blank of CTC.
        self._characters = ["", *characters.splitlines(), " "]
        self._classes = np.flatnonzero(
            [has_ideographs or character < _FIRST_SYMBOL for character in self._characters]
        )
        self._characters = [self._characters[index] for index in self._classes]

    def read_line(self, image: Image, box: LineBox) -> list[WordReading]:
        """Return the words in a box of an RGB image."""
        stretch = min(1, _MAX_WIDTH_PIXELS * box.height / (_INPUT_HEIGHT * box.length))
        crop = crop_line(image, box, _INPUT_HEIGHT, stretch)
        width = crop.shape[1]
        pixels = np.zeros((1, 3, _INPUT_HEIGHT, max(width + _STEP_PIXELS, _MIN_WIDTH_PIXELS)), "f")
        pixels[0, :, :, :width] = crop[..., ::-1].transpose(2, 0, 1) / np.float32(127.5) - 1
        probabilities = self._session.run(None, {"x": pixels})[0][0][:, self._classes]
        classes = probabilities.argmax(axis=1)
        is_space = (classes == 0) & (probabilities[:, -1] > _MIN_SPACE_PROBABILITY)
        classes[is_space] = len(self._characters) - 1
        starts = np.flatnonzero(np.diff(classes, prepend=-1))
        confidences = np.maximum.reduceat(probabilities[np.arange(len(classes)), classes], starts)
        characters = [
            (self._characters[classes[step]], (step + 0.5) * _STEP_PIXELS / width, confidence)
            for step, confidence in zip(starts.tolist(), confidences.tolist(), strict=True)
            if classes[step]
        ]
        coverage = min(1, _MAX_CHARACTER_PITCH * len(characters) * box.height / box.length)
        words = []
        for is_separator, group in itertools.groupby(characters, lambda item: item[0].isspace()):
            if not is_separator:
                values, centers, scores = zip(*group, strict=True)
                margin = 0.3 * box.height / box.length
                start, end = min(centers[0], 1) - margin, centers[-1] + margin
                span = box.select_span(max(start, 0), min(end, 1))
                words.append(
                    WordReading("".join(values), span, coverage * (min(scores) + fmean(scores)) / 2)
                )
        return words
