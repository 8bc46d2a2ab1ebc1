"""Describes and renders the pages of an open PDF. Only a reader process imports this module."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
import pypdfium2
from numpy.typing import NDArray
from pypdfium2 import raw as pdfium

from limner import limits
from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Size
from limner.iiif.values import Rect
from limner.images.pdf.messages import PageText, PdfDescription, RenderedPage
from limner.images.pdf.text_layer import TextLayer
from limner.sdk import Box

_PIXELS_PER_POINT = 300 / 72
# Scanners give pages arbitrary dimensions, such as one point for each pixel.
_MIN_LONGEST_SIDE_PIXELS = 2048
_MAX_LONGEST_SIDE_PIXELS = 16384
_OVERSAMPLING_FACTOR = 2
# Small print must leave a trace at this fraction of the full size.
_INK_SCALE = 0.36
# PDFium keeps every object that it has parsed until the document is closed.
_MAX_PAGES_PER_DOCUMENT_HANDLE = 32
_MAX_BYTES_PER_DOCUMENT_HANDLE = 32 * 2**20
# A scanned page has its images among its first objects, and a drawing can have millions.
_MAX_INSPECTED_OBJECTS = 32
_RENDER_FLAGS = pdfium.FPDF_ANNOT | pdfium.FPDF_REVERSE_BYTE_ORDER
_WHITE = 255
_LOAD_ERROR_CAUSES = {
    pdfium.FPDF_ERR_PASSWORD: "the PDF needs a password. Save a copy without one.",
    pdfium.FPDF_ERR_SECURITY: "the PDF is encrypted by an unsupported method. Save a plain copy.",
}


@contextmanager
def translate_pdf_errors() -> Iterator[None]:
    """Convert the errors of reading a PDF to `SourceError`."""
    try:
        yield
    except pypdfium2.PdfiumError as error:
        if error.err_code is None:
            raise SourceError("the page is damaged. Replace the file.") from None
        cause = "the PDF is damaged, or has no pages. Replace the file."
        raise SourceError(_LOAD_ERROR_CAUSES.get(error.err_code, cause)) from None
    except OSError as error:
        raise SourceError(f"{error.strerror}. Check the file and its permissions.") from None


class PdfFile:
    """Owns `file`, and keeps its last page loaded. Pages are numbered from 1."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._open_document()

    def close(self) -> None:
        """Close the document and the file."""
        self._document.close()
        self._file.close()

    def describe_document(self) -> PdfDescription:
        """Read the page count and the document information."""
        document = self._document
        keys = ("Title", "Author", "Creator", "Producer")
        title, author, *software = (_read_information(document, key) for key in keys)
        return PdfDescription(len(document), document.count_attachments(), title, author, software)

    def measure_page(self, number: int) -> Size:
        """Return the page's size in pixels: at 300 dpi, within bounds on the longest side."""
        if number > len(self._document):
            raise SourceError(f"the PDF has no page {number}. Sync its source.")
        width, height = self._document.get_page_size(number - 1)
        longest = max(width, height)
        if not (min(width, height) > 0 and math.isfinite(longest)):
            raise SourceError(f"the page's size is {width:g} x {height:g} points.")
        pixels = longest * _PIXELS_PER_POINT
        scale = min(max(pixels, _MIN_LONGEST_SIDE_PIXELS), _MAX_LONGEST_SIDE_PIXELS) / longest
        return _scale_size((width, height), scale)

    def render_page(self, number: int, minimum_size: MinimumSize, crop: Box | None) -> RenderedPage:
        """Render the page, or its `crop`, at twice `minimum_size` or else at its full size."""
        full_size = self.measure_page(number)
        crop = crop or Box(0, 0, 1, 1)
        crop_size = crop.to_pixels((0, 0, *full_size))[2:]
        scale = min(
            1,
            _OVERSAMPLING_FACTOR * minimum_size.compute_scale(crop_size),
            math.sqrt(limits.MAX_RENDERED_PIXELS / math.prod(crop_size)),
        )
        page_size = _scale_size(full_size, scale)
        page = self._load_page(number)
        area = crop.to_pixels((0, 0, *page_size))
        pixels = _render_area(page, page_size, area)
        if crop.area == 1 and pixels.min() == _WHITE:
            _decode_images(page)
        return RenderedPage(pixels.tobytes(), area[2:], full_size)

    def read_text(self, number: int) -> PageText:
        """Read the lines of the page's text layer, without the words that the page conceals."""
        size = _scale_size(self.measure_page(number), _INK_SCALE)
        page = self._load_page(number)
        text_layer = TextLayer(page, size)
        if not (text_layer.words or text_layer.unmapped_count):
            return PageText()
        # Without interpolation, a scan renders six times faster and its print keeps its contrast.
        pixels = _render_area(page, size, (0, 0, *size), pdfium.FPDF_RENDER_NO_SMOOTHIMAGE)
        return text_layer.build_text(pixels)

    def _open_document(self) -> None:
        self._document = pypdfium2.PdfDocument(self._file)
        self._page: tuple[int, Any] | None = None
        page_count = len(self._document)
        bytes_per_page = self._file.seek(0, 2) / page_count
        self._remaining_loads = min(
            _MAX_PAGES_PER_DOCUMENT_HANDLE, _MAX_BYTES_PER_DOCUMENT_HANDLE / bytes_per_page
        )

    def _load_page(self, number: int) -> Any:
        if self._page and self._page[0] == number:
            return self._page[1]
        if self._remaining_loads <= 0:
            self._document.close()
            self._open_document()
        elif self._page:
            self._page[1].close()
            self._page = None
        self._remaining_loads -= 1
        page = self._document[number - 1]
        for image in _iter_images(page):
            width, height = image.get_px_size()
            if width * height > limits.MAX_IMAGE_PIXELS:
                raise SourceError(
                    f"the page has an image of {width:,} x {height:,} pixels, which is more than "
                    f"the limit of {limits.MAX_IMAGE_PIXELS:,}."
                )
        self._page = number, page
        return page


def _read_information(document: Any, key: str) -> str:
    try:
        return str(document.get_metadata_value(key))
    except UnicodeDecodeError:
        return ""


def _scale_size(size: tuple[float, float], scale: float) -> Size:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _render_area(page: Any, page_size: Size, area: Rect, flags: int = 0) -> NDArray[np.uint8]:
    """Render the `area` of a page that is scaled to `page_size`, as RGB on white."""
    x, y, width, height = area
    bitmap = pypdfium2.PdfBitmap.new_native(width, height, pdfium.FPDFBitmap_BGR, True)
    pixels: NDArray[np.uint8] = bitmap.to_numpy()
    pixels.fill(_WHITE)
    # Annotations are drawn, because one may cover something on purpose.
    pdfium.FPDF_RenderPageBitmap(bitmap, page, -x, -y, *page_size, 0, _RENDER_FLAGS | flags)
    return pixels


def _iter_images(page: Any) -> Iterator[Any]:
    for page_object in islice(page.get_objects(), _MAX_INSPECTED_OBJECTS):
        if page_object.type == pdfium.FPDF_PAGEOBJ_IMAGE:
            yield page_object


def _decode_images(page: Any) -> None:
    """Raise an error for an image that cannot be decoded. Rendering omits it without an error."""
    for image in _iter_images(page):
        try:
            image.get_bitmap().close()
        except pypdfium2.PdfiumError:
            raise SourceError("the page's image is damaged, or needs too much memory.") from None
