"""Recognizes a line with Tesseract's LSTM model for one language."""

import threading
from pathlib import Path

import tesserocr
from tesserocr import OEM, PSM, RIL

from limner.sdk import PluginError
from limner_plugins.ocr.geometry import Image, LineBox, crop_dark_on_light
from limner_plugins.ocr.readings import WordReading

# With its context, a crop has the model's input height of 36 pixels.
_LINE_HEIGHT_PIXELS = 28
_CONTEXT_PIXELS = 4
# The time is proportional to the width. Narrower glyphs cause errors.
_STRETCH = 0.95
_MAX_WIDTH_PIXELS = 8000
_SPACE_PIXELS = 7
# The Fraktur models were trained with fonts that have ligatures in place of the two signs.
# Not every search engine matches a long s with an s.
_FRAKTUR_REPLACEMENTS = str.maketrans({"<": "ch", ">": "ck", "\N{LATIN SMALL LETTER LONG S}": "s"})
_VARIABLES = {"tessedit_do_invert": "0", "user_defined_dpi": "300"}


class TesseractRecognizer:
    """Reads with one traineddata file. Each thread gets its own instance of the engine."""

    def __init__(self, path: Path, is_fraktur: bool) -> None:
        self._path = path
        self._is_fraktur = is_fraktur
        self._thread_state = threading.local()
        self._load_engine()

    def read_line(self, gray_image: Image, box: LineBox) -> list[WordReading]:
        """Return the words in a box, in reading order."""
        stretch = min(_STRETCH, _MAX_WIDTH_PIXELS * box.height / (_LINE_HEIGHT_PIXELS * box.length))
        crop = crop_dark_on_light(gray_image, box, _LINE_HEIGHT_PIXELS, _CONTEXT_PIXELS, stretch)
        height, width = crop.shape
        engine = self._load_engine()
        engine.SetImageBytes(crop.tobytes(), width, height, 1, width)
        engine.Recognize()
        iterator = engine.GetIterator()
        results = [
            (
                word.GetUTF8Text(RIL.WORD).strip(),
                word.BoundingBox(RIL.WORD),
                word.Confidence(RIL.WORD),
            )
            for word in (tesserocr.iterate_level(iterator, RIL.WORD) if iterator else ())
            if not word.Empty(RIL.WORD)
        ]
        lefts = [bounds[0] for _, bounds, _ in results]
        words = []
        for value, (left, _, right, _), percentage in results:
            # Tesseract often extends a word's box over the words to its right.
            if overlapped_lefts := [other for other in lefts if left < other < right]:
                right = min(overlapped_lefts) - _SPACE_PIXELS
            span = box.select_span(left / width, max(right, left + 1) / width)
            if self._is_fraktur and any(map(str.isalpha, value)):
                value = value.translate(_FRAKTUR_REPLACEMENTS)
            if value:
                # Tesseract confidently reads the word I as a bar.
                words.append(WordReading(value, span, 0 if "|" in value else percentage / 100))
        return words

    def _load_engine(self) -> tesserocr.PyTessBaseAPI:
        """Return the calling thread's engine, which the first call creates."""
        if not hasattr(self._thread_state, "engine"):
            try:
                self._thread_state.engine = tesserocr.PyTessBaseAPI(
                    str(self._path.parent),
                    self._path.stem,
                    psm=PSM.RAW_LINE,
                    oem=OEM.LSTM_ONLY,
                    variables=_VARIABLES,
                )
            except RuntimeError as error:
                raise PluginError(
                    f"{self._path} is not an LSTM model that Tesseract can load. Reinstall it."
                ) from error
        return self._thread_state.engine
