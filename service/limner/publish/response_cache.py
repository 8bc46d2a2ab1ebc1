"""A bounded cache of built responses, in a directory that the web processes of a machine share."""

import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from limner import limits
from limner.errors import ServerBusyError
from limner.files import replace_atomically, write_atomically
from limner.store import document_state, identifiers
from limner.store.database import Database

log = logging.getLogger(__name__)

# Each file counts as at least this size, which bounds the number of files.
_MIN_ACCOUNTED_BYTES = 64 * 2**10
# Other processes also fill the cache, so each one recounts after writing 1/20 of its capacity.
_RECOUNTS_PER_CAPACITY = 20
_LOCK_POLL_SECONDS = 0.02


class ResponseCache:
    """A least-recently-used cache with one version of each key. A take-down empties it.

    If the directory cannot be written, nothing is cached.
    """

    def __init__(
        self, database: Database, data_dir: Path, max_bytes: int = limits.MAX_RESPONSE_CACHE_BYTES
    ) -> None:
        self._database = database
        self._directory = data_dir / "responses"
        self._entry_directory = self._directory / "entries"
        self._takedown_state_path = self._directory / "takedowns"
        self._max_bytes = max_bytes
        self._bytes_until_recount = 0

    def open_entry(self, key: object, version: str) -> IO[bytes] | None:
        """Open this `version` of `key`, positioned at its content. Return None if it is absent."""
        path = self._get_path(key)
        try:
            file = path.open("rb")
        except OSError:
            return None
        header = file.readline()
        if header != _format_header(version, os.fstat(file.fileno()).st_size - len(header)):
            file.close()
            return None
        with suppress(OSError):
            os.utime(path)
        return file

    @contextmanager
    def create_entry(self, key: object) -> Iterator["EntryWriter"]:
        """Yield a writer for `key`. Read the content from the store inside this block.

        The entry is discarded if a take-down occurs meanwhile, since the purge may have missed it.
        """
        takedown_state = None
        with suppress(OSError):
            self._create_directory()
            takedown_state = self.purge_taken_down()
        writer = EntryWriter(self._get_path(key), self._max_bytes if takedown_state else 0)
        yield writer
        if not writer.written_bytes:
            return
        if self._load_takedown_state() != takedown_state:
            writer.path.unlink(missing_ok=True)
        self._bytes_until_recount -= max(writer.written_bytes, _MIN_ACCOUNTED_BYTES)
        if self._bytes_until_recount <= 0:
            self._evict_entries()

    def purge_taken_down(self) -> str:
        """Empty the cache if a take-down has occurred since the last call. Return that state."""
        takedown_state = self._load_takedown_state()
        with suppress(FileNotFoundError):
            if self._takedown_state_path.read_text() == takedown_state:
                return takedown_state
        if self._directory.is_dir():
            shutil.rmtree(self._entry_directory, ignore_errors=True)
            write_atomically(self._takedown_state_path, takedown_state.encode())
        return takedown_state

    @contextmanager
    def acquire_lock(self, name: str, deadline: float) -> Iterator[None]:
        """Hold the lock `name` against all processes. At `deadline`, raise `ServerBusyError`."""
        with ExitStack() as stack:
            try:
                self._create_directory()
                # Only the holder of the first lock polls for the second, so no process starves.
                with self._acquire_file_lock(f"{name}-queue", deadline):
                    stack.enter_context(self._acquire_file_lock(name, deadline))
            except Timeout:
                raise ServerBusyError from None
            except OSError as error:
                log.warning("Cannot create a lock in %s: %s", self._directory, error)
            yield

    @contextmanager
    def _acquire_file_lock(self, name: str, deadline: float) -> Iterator[None]:
        timeout_seconds = max(0, deadline - time.monotonic())
        lock = FileLock(self._directory / f"{name}.lock")
        with lock.acquire(timeout_seconds, _LOCK_POLL_SECONDS):
            yield

    def _create_directory(self) -> None:
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _get_path(self, key: object) -> Path:
        return self._entry_directory / identifiers.compute_uid(key)

    def _load_takedown_state(self) -> str:
        with self._database.read() as connection:
            return document_state.load_takedown_state(connection)

    def _evict_entries(self) -> None:
        self._bytes_until_recount = self._max_bytes // _RECOUNTS_PER_CAPACITY
        entries = []
        for path in self._entry_directory.glob("*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        free_bytes = self._max_bytes - self._bytes_until_recount
        for _, size, path in sorted(entries, reverse=True):
            free_bytes -= max(size, _MIN_ACCOUNTED_BYTES)
            if free_bytes < 0:
                # Windows cannot delete a file that is being sent.
                with suppress(OSError):
                    path.unlink()


class EntryWriter:
    """Writes the entry at `path`, unless it is larger than `max_bytes`."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self.path = path
        self.written_bytes = 0
        self._max_bytes = max_bytes

    def write_content(self, version: str, *chunks: bytes) -> None:
        """Replace the entry with the concatenation of `chunks`. A failure is only logged."""
        size = sum(map(len, chunks))
        if size > self._max_bytes:
            return
        try:
            with replace_atomically(self.path) as path, path.open("wb") as file:
                file.writelines([_format_header(version, size), *chunks])
        except FileNotFoundError:
            log.debug("The response cache was purged during a write.")
        except OSError as error:
            log.warning("Cannot write to the response cache %s: %s", self.path.parent, error)
        else:
            self.written_bytes = size


def _format_header(version: str, size: int) -> bytes:
    """The size reveals a file that a power failure has truncated."""
    return f"{version} {size}\n".encode()
