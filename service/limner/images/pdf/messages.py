"""The messages between a process and its PDF reader."""

import os
from typing import Any, Literal, NamedTuple

from limner.iiif.model import Size
from limner.iiif.page_content import PageContent

FileVersion = tuple[int, int, int]
"""A file's inode, size and modification time."""


class PdfRequest(NamedTuple):
    """Calls a method of the `PdfFile` at `path`, which must still have `version`."""

    path: str
    version: FileVersion
    method: Literal["describe_document", "measure_page", "render_page", "read_text"]
    arguments: tuple[Any, ...]


class PdfDescription(NamedTuple):
    """What a PDF says about itself."""

    page_count: int
    attachment_count: int
    title: str
    author: str
    software_names: list[str]


class RenderedPage(NamedTuple):
    """A page, or a crop of it, as RGB bytes."""

    pixels: bytes
    size: Size
    full_size: Size


class PageText(NamedTuple):
    """The text of a page, with a message if some of it was not read."""

    layout: PageContent = PageContent()
    notice: str | None = None


def get_file_version(descriptor: int) -> FileVersion:
    """Return the version of an open file."""
    status = os.fstat(descriptor)
    return status.st_ino, status.st_size, status.st_mtime_ns
