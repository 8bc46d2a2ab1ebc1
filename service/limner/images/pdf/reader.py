"""A PDF reader process: keeps the last file open, and answers its parent's requests."""

import sys
import threading
from pathlib import Path

from limner import limits
from limner.child_processes.child_runtime import ParentConnection
from limner.errors import SourceError
from limner.images.pdf.messages import FileVersion, PdfRequest, get_file_version
from limner.images.pdf.pdf_file import PdfFile, translate_pdf_errors

# An open file prevents its share from being unmounted.
_IDLE_SECONDS = 2


class _LastFile:
    """The file of the last request."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._key: tuple[str, FileVersion] | None = None
        self._pdf: PdfFile | None = None

    def handle_request(self, request: PdfRequest) -> object:
        """Return the answer to `request`."""
        if self._key != (request.path, request.version):
            self.close()
        with self._lock, translate_pdf_errors():
            if not self._pdf:
                file = Path(request.path).open("rb")  # noqa: SIM115 (`PdfFile` owns it)
                if get_file_version(file.fileno()) != request.version:
                    raise SourceError("it changed while it was read. Try again.")
                self._pdf = PdfFile(file)
                self._key = request.path, request.version
            return getattr(self._pdf, request.method)(*request.arguments)

    def close(self) -> None:
        """Close the file, from any thread."""
        with self._lock:
            if self._pdf:
                self._pdf.close()
            self._key = self._pdf = None


def serve_parent(parent: ParentConnection) -> None:
    """Serve requests until the parent exits."""
    if sys.platform == "linux":
        import resource

        _, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
        if not 0 < hard_limit < limits.MAX_PDF_MEMORY_BYTES:
            resource.setrlimit(resource.RLIMIT_AS, (limits.MAX_PDF_MEMORY_BYTES, hard_limit))
    last_file = _LastFile()
    while True:
        idle_timer = threading.Timer(_IDLE_SECONDS, last_file.close)
        idle_timer.start()
        request = parent.receive()
        idle_timer.cancel()
        try:
            parent.send(last_file.handle_request(request))
        except SourceError as error:
            parent.send(error)
