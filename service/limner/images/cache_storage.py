"""Storage backends of the image cache: a local directory, or an S3 bucket through fsspec."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import IO

from limner.errors import ServiceUnavailableError, StorageError, UsageError, format_error
from limner.files import write_atomically


class DirectoryStorage:
    """Stores files in subdirectories that are named after their first two characters."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.document_directory: Path | None = directory / "documents"

    def open(self, name: str) -> IO[bytes]:
        """Open the file `name`. Raises `FileNotFoundError` if it does not exist."""
        return self._get_path(name).open("rb")

    def write(self, name: str, content: bytes) -> None:
        """Write the file `name` atomically."""
        try:
            write_atomically(self._get_path(name), content)
        except OSError as error:
            raise StorageError(
                f"Cannot write to the image cache {self._directory}: {error.strerror}. Free some "
                "disk space or lower LIMNER_CACHE_SIZE, then run the same command to resume."
            ) from error

    def delete(self, names: Collection[str]) -> None:
        """Delete the files `names`, ignoring missing ones."""
        for name in names:
            self._get_path(name).unlink(missing_ok=True)

    def _get_path(self, name: str) -> Path:
        return self._directory / name[:2] / name


class S3Storage:
    """Stores files under an S3 URL. The endpoint and credentials come from `AWS_*` variables."""

    document_directory: Path | None = None

    def __init__(self, url: str) -> None:
        if not find_spec("s3fs"):
            raise UsageError(
                'S3 needs the extra `s3`. In the clone of Limner, run `pip install ".[s3]"`.'
            )
        from fsspec.core import url_to_fs

        self._url = url
        self._filesystem, self._prefix = url_to_fs(url.rstrip("/"))

    def open(self, name: str) -> IO[bytes]:
        """Download the object `name`. Raises `FileNotFoundError` if it does not exist."""
        with self._translate_errors(FileNotFoundError):
            return BytesIO(self._filesystem.cat_file(f"{self._prefix}/{name}"))

    def write(self, name: str, content: bytes) -> None:
        """Upload the object `name`."""
        with self._translate_errors():
            self._filesystem.pipe_file(f"{self._prefix}/{name}", content)

    def delete(self, names: Collection[str]) -> None:
        """Delete the objects `names`."""
        with self._translate_errors():
            for name in names:
                self._filesystem.rm_file(f"{self._prefix}/{name}")

    @contextmanager
    def _translate_errors(self, *exempt_types: type[Exception]) -> Iterator[None]:
        """Convert every exception, except `exempt_types`, to a `StorageError`."""
        try:
            yield
        except exempt_types:
            raise
        # s3fs converts only some botocore errors to OSError, and the two share no base class.
        except Exception as error:
            is_permanent = (
                isinstance(error, PermissionError | FileNotFoundError)
                or "Credentials" in type(error).__name__
            )
            error_class = StorageError if is_permanent else ServiceUnavailableError
            raise error_class(
                f"Cannot use the image cache {self._url}: {format_error(error)}. "
                "Check LIMNER_CACHE_URL, the AWS_ variables, and the permissions to get, put, "
                "delete and list objects."
            ) from error


CacheStorage = DirectoryStorage | S3Storage


def open_cache_storage(cache_url: str | Path) -> CacheStorage:
    """Return the backend for `cache_url`: a path, a `file://` URL or an `s3://` URL."""
    location = str(cache_url).removeprefix("file://")
    if location.startswith("s3://") and "@" not in location:
        return S3Storage(location)
    if "://" in location:
        # The value is not shown, since it may contain a password.
        raise UsageError(
            "The setting cache_url must be a directory or look like s3://bucket/prefix."
        )
    return DirectoryStorage(Path(location).expanduser())
