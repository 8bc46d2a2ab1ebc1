"""Reads the text that comes with a local page: its ALTO file, or else its PDF's text layer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from limner import limits
from limner.errors import SourceError
from limner.iiif.alto import NotAltoError, read_alto_pages
from limner.iiif.model import LocalImage
from limner.iiif.page_content import PageContent
from limner.images.local_files import open_local_image
from limner.images.pdf.messages import PageText
from limner.images.source_images import PageFile


def read_page_text(image: LocalImage, file: IO[bytes]) -> PageText:
    """Read the text of `image`, whose open file is `file`. A failure gives a notice."""
    notice = None
    alto = PageContent()
    if image.alto_path:
        try:
            alto = _read_alto_page(image)
        except NotAltoError:
            pass
        except (SourceError, OSError) as error:
            notice = f"The page is read without {Path(image.alto_path).name}: {error}"
    if alto.texts or not (isinstance(file, PageFile) and file.is_pdf):
        return PageText(alto, notice)
    from limner.images.pdf.client import read_text

    try:
        text = read_text(file, file.page)
    except SourceError as error:
        return PageText(alto, f"The page is read without its text layer: {error}")
    content = replace(text.layout, illustrations=alto.illustrations)
    return PageText(content, " ".join(filter(None, [notice, text.notice])) or None)


def _read_alto_page(image: LocalImage) -> PageContent:
    assert image.alto_path
    layouts = _load_alto_file(image.alto_path, image.text_stamp)
    if (image.page or 1) > len(layouts) or (not image.page and len(layouts) > 1):
        raise SourceError(f"its number of pages is {len(layouts)}, which does not match.")
    return layouts[(image.page or 1) - 1]


@lru_cache(maxsize=1)
def _load_alto_file(path: str, _stamp: str | None) -> Sequence[PageContent]:
    """Parse the file once for all pages of a document."""
    if not Path(path).is_file():
        raise SourceError("it is missing, or not an ordinary file.")
    with open_local_image(LocalImage(path, "")) as file:
        content = file.read(limits.MAX_ALTO_BYTES + 1)
    if len(content) > limits.MAX_ALTO_BYTES:
        raise SourceError(f"it is larger than the limit of {limits.MAX_ALTO_BYTES // 2**20} MB.")
    return read_alto_pages(content)
