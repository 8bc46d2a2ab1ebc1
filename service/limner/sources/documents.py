"""Lists a PDF or a multi-page TIFF as a manifest with a canvas for each page."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from limner import limits
from limner.errors import SourceError
from limner.http.address_guard import is_url
from limner.http.client import Download
from limner.iiif.embedded_description import EmbeddedValues, apply_description, select_description
from limner.iiif.model import Canvas, LocalImage, Manifest, Painting
from limner.images.decode import count_pages
from limner.images.document_copies import DocumentCopies
from limner.images.embedded_metadata import read_embedded_metadata
from limner.images.local_files import build_local_image, open_local_image
from limner.images.source_images import has_pdf_header, is_pdf
from limner.sources.local_canvases import LazyCanvases
from limner.sources.path_dates import parse_path_years
from limner.store.catalogue import ManifestListing
from limner.store.jobs import Problem
from limner.text import replace_invalid_characters

_METADATA_LANGUAGE = "x-default"


def format_page_label(title: str, canvas_key: str) -> str:
    """Return the label of a page, whose canvas has its number as the key."""
    return f"{title}, page {canvas_key}"


def has_several_pages(image: LocalImage) -> bool:
    """Return whether a file is a document, or is so damaged that some pages may be missing.

    Raises `SourceError` if it cannot be opened.
    """
    with open_local_image(image) as file:
        try:
            return has_pdf_header(file) or count_pages(file) > 1
        except (SourceError, OSError):
            return True


def read_document_file(
    location: str, name: str, image: LocalImage
) -> Iterator[ManifestListing | Problem]:
    """Yield the listing of the document in the file `image`, and what it cannot include."""
    try:
        if replace_invalid_characters(location) != location:
            raise SourceError("its name is not valid text. Rename the file.")
        yield from _list_pages(location, name, image)
    except (SourceError, OSError) as error:
        yield Problem(location, None, f"Cannot read {location}: {error}")


def is_paged_content(content: bytes) -> bool:
    """Return whether a response body is a PDF or a multi-page TIFF."""
    return is_pdf(content) or count_pages(io.BytesIO(content)) > 1


def read_remote_document(
    url: str, download: Download, copies: DocumentCopies | None
) -> list[ManifestListing | Problem]:
    """Save a copy of the document at `url`, and list it. Without `copies`, the copy is deleted."""
    name = replace_invalid_characters(unquote(urlsplit(url).path).rstrip("/").rpartition("/")[2])
    with ExitStack() as stack:
        copies = copies or DocumentCopies(Path(stack.enter_context(TemporaryDirectory())))
        path = copies.save_copy(url, download)
        results = _list_pages(url, name or "Document", build_local_image(str(path), path.stat()))
        return [
            replace(result, restricted=download.is_restricted)
            if isinstance(result, ManifestListing)
            else result
            for result in results
        ]


def _list_pages(location: str, name: str, image: LocalImage) -> Iterator[ManifestListing | Problem]:
    attachment_count = 0
    with open_local_image(image) as file:
        if has_pdf_header(file):
            from limner.images.pdf.client import describe_document

            pdf = describe_document(file)
            page_count, attachment_count = pdf.page_count, pdf.attachment_count
            values = EmbeddedValues(
                titles=[pdf.title], creators=[pdf.author], device_names=pdf.software_names
            )
            description = select_description(values, name)
            image = replace(image, text_stamp=f"{image.text_stamp or ''}/{image.stamp}")
        elif image.path.lower().endswith(".pdf"):
            raise SourceError("it is not a PDF file. Check its name and its content.")
        else:
            page_count = count_pages(file)
            description = read_embedded_metadata(file, name, _METADATA_LANGUAGE).description
    if page_count > limits.MAX_DOCUMENT_PAGES:
        raise SourceError(
            f"it has {page_count:,} pages, which is more than the limit of "
            f"{limits.MAX_DOCUMENT_PAGES:,}. Split it into smaller files."
        )

    manifest = apply_description(Manifest(None, 3, name, ()), description)
    title = manifest.label
    years = parse_path_years(unquote(urlsplit(location).path) if is_url(location) else location)

    def build_canvas(page: int) -> Canvas:
        painting = Painting(replace(image, page=page))
        label = format_page_label(title, str(page))
        return Canvas(str(page), None, label, (painting,), years=years)

    manifest = replace(manifest, canvases=LazyCanvases(range(1, page_count + 1), build_canvas))
    yield ManifestListing("document", location, manifest)
    if attachment_count:
        cause = f"The files that are attached to {location} are not read: {attachment_count}."
        yield Problem(f"{location}#attachments", None, cause, "skipped")
