"""Rereads the catalogues of a job's sources, if they or the files that they name have changed."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection

from limner.catalogues import loading
from limner.catalogues.file_names import LocalFileResolver
from limner.catalogues.loading import LoadedCatalogue
from limner.errors import SourceError
from limner.pipeline.job_context import JobContext, open_reader_transaction
from limner.sdk.table_reader import Line, read_table_bytes
from limner.store import catalogue_files, catalogue_rows, identifiers, jobs
from limner.store.catalogue_files import CatalogueFile
from limner.store.jobs import Problem
from limner.store.read_checkpoints import ReadCheckpoints

_CHECKPOINT_PREFIX = "catalogue "


def refresh_catalogues(
    context: JobContext, checkpoints: ReadCheckpoints, sources: Sequence[str]
) -> None:
    """Update the stored rows of `sources`. An unreadable catalogue keeps its last valid rows."""
    with context.app.database.read() as connection:
        stored_files = catalogue_files.list_catalogue_files(connection, sources)
    for catalogue_id, stored in stored_files.items():
        checkpoint = f"{_CHECKPOINT_PREFIX}{catalogue_id}"
        if checkpoints.is_finished(checkpoint):
            continue
        reloader = _CatalogueReloader(context, catalogue_id, stored)
        loaded = reloader.load_if_changed()
        with open_reader_transaction(context, concurrent=loaded is None) as connection:
            # Another command may have replaced the catalogue in the meantime.
            if loaded and reloader.is_current(connection):
                loading.save_catalogue(connection, loaded, catalogue_id)
            notices = loading.format_notices(loaded.file if loaded else stored)
            problems = [Problem(None, None, notice, "notice") for notice in notices]
            jobs.save_problems(connection, context.job.id, [*reloader.problems, *problems])
            checkpoints.save_position(connection, checkpoint)


def report_unmatched_rows(
    context: JobContext, connection: Connection, sources: Sequence[str]
) -> None:
    """Report the catalogue rows of `sources` that have matched nothing."""
    if lines := catalogue_rows.list_unmatched_lines(connection, sources):
        cause = loading.format_unmatched_lines(list(map(Line._make, lines)))
        jobs.save_problems(connection, context.job.id, [Problem(None, None, cause, "notice")])


class _CatalogueReloader:
    """Compares one stored catalogue with its file, and with the local files of its sources."""

    def __init__(self, context: JobContext, catalogue_id: int, stored: CatalogueFile) -> None:
        self._database = context.app.database
        self._catalogue_id = catalogue_id
        self._stored = stored
        self._path = Path(stored.path)
        self._resolver: LocalFileResolver = loading.create_resolver(self._path, stored.sources)
        self.problems: list[Problem] = []

    def load_if_changed(self) -> LoadedCatalogue | None:
        """Parse the file if it has changed, or else the stored content if the listing has."""
        stored = self._stored
        try:
            content = self._read_file()
            if (
                content is not None
                and identifiers.compute_content_digest(content) != stored.content_digest
            ):
                return self._parse_content(content)
        except (SourceError, OSError) as error:
            self._report_error(error)
        if self._resolver.compute_listing_digest() == stored.listing_digest:
            return None
        with self._database.read() as connection:
            content = catalogue_files.load_content(connection, self._catalogue_id)
        try:
            return None if content is None else self._parse_content(content)
        except SourceError as error:
            if not any(problem.outcome == "failed" for problem in self.problems):
                self._report_error(error)
            return None

    def is_current(self, connection: Connection) -> bool:
        """Return whether the store still has the record that this comparison started from."""
        stored_files = catalogue_files.list_catalogue_files(connection, self._stored.sources)
        return stored_files.get(self._catalogue_id) == self._stored

    def _read_file(self) -> bytes | None:
        if self._path.is_file():
            return read_table_bytes(self._path)
        cause = f"The catalogue {self._path} was not found. Its last rows still apply."
        self.problems.append(Problem(None, None, cause, "notice"))
        return None

    def _parse_content(self, content: bytes) -> LoadedCatalogue:
        stored = self._stored
        return loading.load_catalogue(
            content, self._resolver, self._path, stored.sources, stored.column_mapping
        )

    def _report_error(self, error: SourceError | OSError) -> None:
        reason = f"{error.strerror}." if isinstance(error, OSError) else str(error)
        cause = f"Cannot read the catalogue {self._path}: {reason} Its last valid rows still apply."
        self.problems.append(Problem(None, None, cause, ancestor_urls=self._stored.sources))
