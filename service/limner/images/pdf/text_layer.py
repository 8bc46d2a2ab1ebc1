"""Converts a PDF page's text layer to lines, without the words that the page conceals.

A black bar that is drawn over a name leaves the name in the text layer.
"""

import ctypes
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pypdfium2 import raw as pdfium

from limner import limits
from limner.errors import SourceError
from limner.iiif.model import Size
from limner.iiif.page_content import PageContent
from limner.images.pdf.messages import PageText
from limner.sdk import Box, Text, Word
from limner.text import replace_invalid_characters

_LINE_END_HYPHEN = "\x02"
"""PDFium puts this in place of a hyphen and the line break after it."""
_WORD_PATTERN = re.compile(rf"([^\s{_LINE_END_HYPHEN}]+)([\s{_LINE_END_HYPHEN}]*)")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_CONTROL_PATTERN = re.compile(r"[\x00\x01\x03-\x08\x0e-\x1f]")
_MAX_CONTROL_FRACTION = 0.02
_DEVICE_PRECISION = 64
_MIN_INK_CONTRAST = 24
_MAX_BAR_BRIGHTNESS = 80
_MAX_CONCEALED_FRACTION = 1 / 3
# Two columns of text, or two cells of a table, are further apart than this many line heights.
_MAX_WORD_GAP = 3
_MIN_SCAN_COVERAGE = 0.5
# The margins, as fractions of the page, in which text on a scan counts as a stamp. Invisible text
# usually comes from OCR, so its margin is narrower.
_VISIBLE_STAMP_MARGIN = 0.15
_INVISIBLE_STAMP_MARGIN = 0.07
_MAX_WATERMARK_WORDS = 5

_Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""


@dataclass(slots=True)
class _Word:
    """A run of characters without white space. It has two parts if it is hyphenated."""

    text: str
    line_index: int
    corners: _Corners
    letter_indexes: Sequence[int]
    """The character indexes of its letters and digits."""
    continues: bool


class TextLayer:
    """The words of `page`, placed on a rendering of `size`."""

    def __init__(self, page: Any, size: Size) -> None:
        self._page = page
        self._size = size
        self._text_page = page.get_textpage()
        self._matrix = _compute_device_matrix(page, size)
        self.unmapped_count = 0
        """The number of characters that were omitted because their font has no Unicode map."""
        self.words = list(self._iter_words())

    def build_text(self, pixels: NDArray[np.uint8]) -> PageText:
        """Join the words that leave a trace in the RGB rendering `pixels` into lines."""
        brightness = np.asarray(Image.fromarray(pixels).convert("L"))
        is_light_page = bool(np.median(brightness[::16, ::16]) > _MAX_BAR_BRIGHTNESS)
        words: list[_Word] = []
        concealed_count = 0
        is_continuation = False
        for word in self.words:
            if self._is_concealed(word, brightness, is_light_page=is_light_page):
                concealed_count += 1
                is_continuation = False
                continue
            if is_continuation:
                words[-1].text += word.text
            else:
                words.append(word)
            is_continuation = word.continues
        lines = [line for group in _group_lines(words) if (line := self._build_line(group))]
        notices = []
        if concealed_count:
            notices.append(
                f"Text that the page does not show is not stored. Words: {concealed_count}."
            )
        if self.unmapped_count:
            notices.append(
                "Text in a font without a Unicode map is not stored. A transcriber can read it."
            )
        content = PageContent(texts=lines, is_stamp_only=self._is_stamp_only(words))
        return PageText(content, " ".join(notices) or None)

    def _is_stamp_only(self, words: Sequence[_Word]) -> bool:
        """Return whether `words` are a page number, a stamp on a scan, or the lesser part."""
        if self.unmapped_count > sum(len(word.text) for word in words):
            return True
        watermark_count = 0
        has_letters = False
        for word in words:
            if not (word.letter_indexes and any(map(str.isalpha, word.text))):
                continue
            has_letters = True
            margin = self._measure_margin(word)
            if self._is_invisible(word):
                if margin > _INVISIBLE_STAMP_MARGIN:
                    return False
            elif margin > _VISIBLE_STAMP_MARGIN:
                watermark_count += 1
                if watermark_count > _MAX_WATERMARK_WORDS:
                    return False
        if not has_letters:
            return len(words) <= _MAX_WATERMARK_WORDS
        return _measure_image_coverage(self._page) >= _MIN_SCAN_COVERAGE

    def _measure_margin(self, word: _Word) -> float:
        """Return the distance from the word's centre to the nearest edge, in page fractions."""
        left, top, right, bottom = word.corners
        x, y = (left + right) / 2 / self._size[0], (top + bottom) / 2 / self._size[1]
        return min(x, y, 1 - x, 1 - y)

    def _iter_words(self) -> Iterator[_Word]:
        handle = self._text_page.raw
        count = pdfium.FPDFText_CountChars(handle)
        if count > limits.MAX_PAGE_CHARACTERS:
            raise SourceError(
                f"the page has {count:,} characters, which is more than the limit of "
                f"{limits.MAX_PAGE_CHARACTERS:,}."
            )
        # `FPDFText_GetText` omits some characters, so its indexes do not match those of the boxes.
        get_code = partial(pdfium.FPDFText_GetUnicode, handle)
        codes = np.fromiter(map(get_code, range(count)), np.uint32, count)
        text = "".join(map(chr, np.where(codes > sys.maxunicode, 0, codes).tolist()))
        # Without a Unicode map, PDFium returns glyph numbers. In some old fonts those are ASCII.
        has_glyph_numbers = len(_CONTROL_PATTERN.findall(text)) > _MAX_CONTROL_FRACTION * count
        line_index = 0
        for match in _WORD_PATTERN.finditer(text):
            characters, separator = match.groups()
            indexes = range(*match.span(1))
            continues = separator.startswith(_LINE_END_HYPHEN)
            if has_glyph_numbers and self._lacks_unicode(indexes):
                self.unmapped_count += len(indexes)
            elif word := _clean_text(characters):
                letters: Sequence[int] = indexes
                if not characters.isalnum():
                    letters = [index for index in indexes if text[index].isalnum()]
                corners = self._locate_characters(indexes[0], indexes[-1])
                yield _Word(word, line_index, corners, letters, continues)
            line_index += continues or "\n" in separator

    def _lacks_unicode(self, indexes: range) -> bool:
        handle = self._text_page.raw
        return any(pdfium.FPDFText_HasUnicodeMapError(handle, index) == 1 for index in indexes)

    def _locate_characters(self, first_index: int, last_index: int) -> _Corners:
        x_per_x, x_per_y, x_offset, y_per_x, y_per_y, y_offset = self._matrix
        rect = pdfium.FS_RECTF()
        xs, ys = [], []
        for index in (first_index, last_index):
            pdfium.FPDFText_GetLooseCharBox(self._text_page.raw, index, rect)
            for x, y in ((rect.left, rect.top), (rect.right, rect.bottom)):
                xs.append(x_per_x * x + x_per_y * y + x_offset)
                ys.append(y_per_x * x + y_per_y * y + y_offset)
        return min(xs), min(ys), max(xs), max(ys)

    def _is_concealed(
        self, word: _Word, brightness: NDArray[np.uint8], *, is_light_page: bool
    ) -> bool:
        """Return whether `word` is outside the page, or much of it has no contrast."""
        left, top, right, bottom = word.corners
        width, height = self._size
        if not (right > 0 and bottom > 0 and left < width and top < height):
            return True
        if not word.letter_indexes:
            return False
        if len(word.letter_indexes) < len(word.text):
            indexes = word.letter_indexes
            left, top, right, bottom = self._locate_characters(indexes[0], indexes[-1])
        area = brightness[
            max(0, int(top)) : max(0, int(bottom)) + 1, max(0, int(left)) : max(0, int(right)) + 1
        ]
        if not area.size:
            return True
        letter_count = len(word.letter_indexes)
        is_vertical = letter_count > 2 and area.shape[0] > 2 * area.shape[1]
        cells = _measure_cells(area.T if is_vertical else area, letter_count)
        flat_count = sum(lightest - darkest < _MIN_INK_CONTRAST for darkest, lightest in cells)
        dark_count = sum(lightest < _MAX_BAR_BRIGHTNESS for _, lightest in cells)
        max_count = _MAX_CONCEALED_FRACTION * len(cells)
        if max(flat_count, dark_count) <= max_count:
            return False
        # OCR text is never drawn and may be misplaced, so only a dark bar conceals it.
        if self._is_invisible(word):
            return is_light_page and dark_count > max_count
        return flat_count > max_count

    def _is_invisible(self, word: _Word) -> bool:
        text_object = pdfium.FPDFText_GetTextObject(self._text_page.raw, word.letter_indexes[0])
        mode = pdfium.FPDFTextObj_GetTextRenderMode(text_object)
        return bool(mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)

    def _build_line(self, words: Sequence[_Word]) -> Text | None:
        lefts, tops, rights, bottoms = zip(*(word.corners for word in words), strict=True)
        box = self._build_box((min(lefts), min(tops), max(rights), max(bottoms)))
        value = " ".join(word.text for word in words)
        if not (box and value.strip()):
            return None
        located_words = [
            Word(word.text, word_box)
            for word in words
            if word.text.strip() and (word_box := self._build_box(word.corners))
        ]
        return Text(value, box=box, words=located_words if len(located_words) == len(words) else ())

    def _build_box(self, corners: _Corners) -> Box | None:
        left, top, right, bottom = corners
        # Some fonts declare no extent.
        right, bottom = max(right, left + 1), max(bottom, top + 1)
        width, height = self._size
        try:
            return Box.from_corners(left, top, right, bottom, width=width, height=height)
        except ValueError:
            return None


def _measure_image_coverage(page: Any) -> float:
    """Return the area of the page's images, as a fraction of the page's area."""
    image_area = 0.0
    for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
        # An image fills the unit square, which its matrix and those of its forms transform.
        area, page_object = 1.0, image
        while page_object is not None:
            matrix = page_object.get_matrix()
            area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
            page_object = page_object.container
        image_area += area
    width, height = page.get_size()
    return image_area / float(width * height)


def _compute_device_matrix(page: Any, size: Size) -> tuple[float, ...]:
    """Return the affine map from page points to pixels, which includes crop box and rotation."""
    left, bottom, right, top = page.get_bbox()
    device_size = [side * _DEVICE_PRECISION for side in size]
    points = [(left, bottom), (right, bottom), (left, top)]
    pixels = []
    for point in points:
        x, y = ctypes.c_int(), ctypes.c_int()
        pdfium.FPDF_PageToDevice(page, 0, 0, *device_size, 0, *point, x, y)
        pixels.append((x.value / _DEVICE_PRECISION, y.value / _DEVICE_PRECISION))
    solution, *_ = np.linalg.lstsq([(*point, 1) for point in points], pixels)
    return tuple(solution.T.ravel().tolist())


def _clean_text(text: str) -> str:
    """Join surrogate pairs, split ligatures and remove control characters."""
    if text.isascii() and text.isprintable():
        return text
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    characters = (character for character in text if unicodedata.category(character) != "Cc")
    return replace_invalid_characters("".join(characters).translate(_LIGATURES))


def _measure_cells(area: NDArray[np.uint8], letter_count: int) -> list[tuple[int, int]]:
    """Return the darkest and the lightest value in each letter's cell of a word's `area`.

    The margins are left out, since a bar need not cover them.
    """
    height, width = area.shape
    band = area[height // 4 : height - height // 4, width // 20 : width - width // 20]
    cell_count = max(1, min(letter_count, band.shape[1] // 3))
    # For so few values, bytes are faster than arrays.
    minima = np.minimum.reduce(band).tobytes()
    maxima = np.maximum.reduce(band).tobytes()
    edges = [index * len(minima) // cell_count for index in range(cell_count + 1)]
    return [(min(minima[start:end]), max(maxima[start:end])) for start, end in pairwise(edges)]


def _group_lines(words: Sequence[_Word]) -> Iterator[list[_Word]]:
    """Group `words` by their lines, and split a line at a gap between columns."""
    for _, line_words in groupby(words, attrgetter("line_index")):
        group: list[_Word] = []
        for word in line_words:
            if group and _is_distant(group[-1].corners, word.corners):
                yield group
                group = []
            group.append(word)
        yield group


def _is_distant(first: _Corners, second: _Corners) -> bool:
    gap = max(
        second[0] - first[2], first[0] - second[2], second[1] - first[3], first[1] - second[3]
    )
    line_height = max(min(box[2] - box[0], box[3] - box[1]) for box in (first, second))
    return gap > _MAX_WORD_GAP * line_height
