"""Digests and decodes an open image source: an image file, or one page of a document."""

from io import BufferedReader, FileIO
from typing import IO

from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Size
from limner.images.decode import DecodedImage, decode_image, read_image_size
from limner.sdk import Box
from limner.store import identifiers

# A page's digest is that of its pixels at this size, so it survives changes to other pages. The
# default plugins need the same size. Changing it would make every page appear to be rescanned.
_DIGEST_SIZE = MinimumSize(shortest=224)
_PDF_SIGNATURE = b"%PDF-"
_PDF_HEADER_BYTES = 1024
_OTHER_SIGNATURES = (b"II", b"MM", b"{", b"PK")
"""TIFF, JSON and ZIP files may contain a PDF."""


class PageFile(BufferedReader):
    """An open PDF or TIFF file that stands for its page number `page`."""

    def __init__(self, path: str, page: int) -> None:
        super().__init__(FileIO(path))
        self.page = page
        self.is_pdf = has_pdf_header(self)
        self._last_result: tuple[MinimumSize, Box | None, DecodedImage] | None = None

    def decode_page(self, minimum_size: MinimumSize, crop: Box | None) -> DecodedImage:
        """Decode the page, or return the result of the previous call if that was the same."""
        if not self._last_result or self._last_result[:2] != (minimum_size, crop):
            if self.is_pdf:
                from limner.images.pdf import client

                decoded = client.render_page(self, self.page, minimum_size, crop)
            else:
                self.seek(0)
                decoded = decode_image(self, minimum_size, crop, self.page - 1)
            self._last_result = minimum_size, crop, decoded
        return self._last_result[2]


def is_pdf(content: bytes) -> bool:
    """Return whether `content` starts like a PDF file, whose header may follow other bytes."""
    prefix, signature, _ = content[:_PDF_HEADER_BYTES].partition(_PDF_SIGNATURE)
    return bool(signature) and not prefix.lstrip().startswith(_OTHER_SIGNATURES)


def has_pdf_header(file: BufferedReader) -> bool:
    """Return whether `file`, which is at its start, is a PDF."""
    return is_pdf(file.peek(_PDF_HEADER_BYTES))


def compute_source_digest(file: IO[bytes]) -> int:
    """Compute the digest that identifies the image or page, and rewind `file`."""
    # A TIFF's first page has the file's digest, which recognizes a picture that was stored as
    # the whole file.
    if isinstance(file, PageFile) and (file.is_pdf or file.page > 1):
        decoded = file.decode_page(_DIGEST_SIZE, None)
        content = repr(decoded.full_size).encode() + decoded.image.tobytes()
        return identifiers.compute_content_digest(content)
    digest = identifiers.compute_content_digest(file)
    file.seek(0)
    return digest


def decode_source(
    file: IO[bytes], minimum_size: MinimumSize, crop: Box | None = None
) -> DecodedImage:
    """Do the same as `decode_image`, also for a page."""
    if isinstance(file, PageFile):
        return file.decode_page(minimum_size, crop)
    return decode_image(file, minimum_size, crop)


def read_source_size(file: IO[bytes]) -> Size:
    """Do the same as `read_image_size`, also for a page."""
    if not isinstance(file, PageFile):
        return read_image_size(file)
    if file.is_pdf:
        from limner.images.pdf import client

        return client.measure_page(file, file.page)
    return read_image_size(file, file.page - 1)
