"""Converts a workbook to rows of text, through a child process.

The parser allocates the whole rectangle of a sheet, and aborts its process if that fails. A file
of a few bytes can describe billions of cells.
"""

import io
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import orjson

from limner import limits
from limner.errors import SourceError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SECTION_SEPARATOR = b"\n\n"
"""Ends each sheet in the child's output. The last section is a JSON object: the summary."""
SIZE_ADVICE = "Delete any stray cells far outside the table, or save it as CSV UTF-8."

# A zip archive, and the compound file of an xls or encrypted workbook.
_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")


@dataclass(frozen=True)
class Sheet:
    """A sheet that has at least one value."""

    name: str
    is_hidden: bool
    json_lines: bytes

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number and the cells of each non-empty row. A date cell is in ISO 8601."""
        return map(orjson.loads, io.BytesIO(self.json_lines))


def is_workbook(content: bytes) -> bool:
    """Return whether `content` starts like a workbook."""
    return content.startswith(_SIGNATURES)


def read_workbook(content: bytes) -> tuple[list[Sheet], list[str]]:
    """Return the sheets, and notices about omitted values. Raises `SourceError` if invalid."""
    try:
        with TemporaryDirectory() as scratch_directory:
            process = subprocess.run(
                [sys.executable, "-P", "-m", "limner.workbooks.conversion", scratch_directory],
                input=content,
                capture_output=True,
                timeout=limits.WORKBOOK_TIMEOUT_SECONDS,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "RUST_BACKTRACE": "0"},
            )
    except subprocess.TimeoutExpired:
        raise SourceError(
            f"reading it takes more than {limits.WORKBOOK_TIMEOUT_SECONDS:g} s. {SIZE_ADVICE}"
        ) from None
    if process.returncode:
        message = process.stderr.decode(errors="replace").strip()
        if "memory" in message.lower() or not message:
            raise SourceError(f"its sheets exceed the memory limit for a workbook. {SIZE_ADVICE}")
        raise SourceError(f"its parser failed ({message.splitlines()[-1][:200]}). Save it again.")
    *sections, last_section = process.stdout.split(SECTION_SEPARATOR)
    summary = orjson.loads(last_section)
    if "error" in summary:
        raise SourceError(summary["error"])
    sheets = [
        Sheet(name, is_hidden, section)
        for (name, is_hidden), section in zip(summary["sheets"], sections, strict=True)
    ]
    return sheets, summary["notices"]
