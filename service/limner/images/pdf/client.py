"""Sends requests to a pool of PDF reader processes.

PDFium is not thread-safe, and a damaged file can make it crash, hang or exhaust memory.
"""

import os
import threading
from typing import IO, Any

from PIL import Image

from limner import limits
from limner.child_processes.child_process import ChildExitError, ChildProcess
from limner.errors import SourceError
from limner.iiif.image_requests import MinimumSize
from limner.iiif.model import Size
from limner.images.decode import DecodedImage
from limner.images.pdf.messages import (
    PageText,
    PdfDescription,
    PdfRequest,
    RenderedPage,
    get_file_version,
)
from limner.sdk import Box, count_usable_cores

_READER_MODULE = "limner.images.pdf.reader"
_READER_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}
_MAX_READER_COUNT = 4


class _ReaderPool:
    """Starts a reader when all others are busy."""

    def __init__(self) -> None:
        self._idle_readers: list[ChildProcess] = []
        self._slots = threading.Semaphore(min(count_usable_cores(), _MAX_READER_COUNT))

    def send_request(self, request: PdfRequest) -> Any:
        """Return the answer to `request`. Raises `SourceError` if the file cannot be read."""
        with self._slots:
            reader = self._acquire_reader()
            try:
                reader.send(request)
                return reader.receive(limits.PDF_TIMEOUT_SECONDS, threading.Event())
            except ChildExitError as error:
                raise SourceError(
                    f"the PDF reader {error}. The file is damaged, or needs more than "
                    f"{limits.MAX_PDF_MEMORY_BYTES // 2**30} GB of memory."
                ) from None
            except SourceError:
                raise
            except BaseException:
                # Its answer would be taken for that of the next request.
                reader.kill()
                raise
            finally:
                self._idle_readers.append(reader)

    def _acquire_reader(self) -> ChildProcess:
        while True:
            try:
                reader = self._idle_readers.pop()
            except IndexError:
                return ChildProcess(
                    _READER_MODULE, None, _READER_ENVIRONMENT, timeout_name="the limit for a page"
                )
            if reader.is_running:
                return reader


# By process ID, so that a forked web process never shares its parent's pipes.
_pools: dict[int, _ReaderPool] = {}


def describe_document(file: IO[bytes]) -> PdfDescription:
    """Read the page count and the document information of the PDF `file`."""
    description: PdfDescription = _call_reader(file, "describe_document")
    return description


def measure_page(file: IO[bytes], page: int) -> Size:
    """Return the size in pixels of the page number `page`."""
    size: Size = _call_reader(file, "measure_page", page)
    return size


def render_page(
    file: IO[bytes], page: int, minimum_size: MinimumSize, crop: Box | None
) -> DecodedImage:
    """Render the page number `page`, or its `crop`, as `decode_image` decodes an image."""
    rendered: RenderedPage = _call_reader(file, "render_page", page, minimum_size, crop)
    return DecodedImage(Image.frombytes("RGB", rendered.size, rendered.pixels), rendered.full_size)


def read_text(file: IO[bytes], page: int) -> PageText:
    """Read the text layer of the page number `page`."""
    text: PageText = _call_reader(file, "read_text", page)
    return text


def _call_reader(file: IO[bytes], method: Any, *arguments: object) -> Any:
    pool = _pools.get(os.getpid()) or _pools.setdefault(os.getpid(), _ReaderPool())
    version = get_file_version(file.fileno())
    return pool.send_request(PdfRequest(str(file.name), version, method, arguments))
