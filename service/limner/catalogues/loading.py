"""Loads a catalogue file for a group of sources, and stores its rows with their origin."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from limner.catalogues.columns import ColumnMapping
from limner.catalogues.file_names import LocalFileResolver
from limner.catalogues.reader import Catalogue, parse_catalogue
from limner.sdk.table_reader import Line
from limner.store import catalogue_files, catalogue_rows, identifiers
from limner.store.catalogue_files import CatalogueFile

_MAX_REPORTED_LINES = 10


class LoadedCatalogue(NamedTuple):
    """A catalogue that is ready to be stored."""

    file: CatalogueFile
    content: bytes
    catalogue: Catalogue


def create_resolver(path: Path, sources: Sequence[str]) -> LocalFileResolver:
    """Create the resolver for the file names in the catalogue at `path`."""
    return LocalFileResolver(sources, path.absolute().parent)


def load_catalogue(
    content: bytes,
    resolver: LocalFileResolver,
    path: Path,
    sources: Sequence[str],
    mapping: ColumnMapping,
    *,
    is_mapping_required: bool = True,
) -> LoadedCatalogue:
    """Parse `content`, which was read from `path`. Raises `SourceError` if it is invalid."""
    catalogue = parse_catalogue(content, resolver, mapping, is_mapping_required=is_mapping_required)
    file = CatalogueFile(
        # It is not resolved, so that a link to the latest export can be redirected.
        str(path.absolute()),
        sources,
        catalogue.column_mapping,
        catalogue.notices,
        identifiers.compute_content_digest(content),
        resolver.compute_listing_digest(),
    )
    return LoadedCatalogue(file, content, catalogue)


def save_catalogue(
    connection: Connection, loaded: LoadedCatalogue, catalogue_id: int | None = None
) -> None:
    """Replace the rows and the catalogue file of its sources, or update the file `catalogue_id`."""
    catalogue_rows.replace_rows(connection, loaded.file.sources, loaded.catalogue.rows)
    catalogue_files.save_catalogue_file(connection, loaded.file, loaded.content, catalogue_id)


def format_notices(file: CatalogueFile) -> list[str]:
    """Return a message for each thing that was omitted when `file` was read."""
    return [f"{file.path}: {notice}" for notice in file.notices]


def format_unmatched_lines(lines: Sequence[Line]) -> str:
    """Return the message about the rows at `lines`, which have a key that matches nothing."""
    line_list = ", ".join(map(str, lines[:_MAX_REPORTED_LINES]))
    if len(lines) > _MAX_REPORTED_LINES:
        line_list += ", …"
    return f"Metadata rows that match no canvas or manifest: {len(lines)} (line {line_list})."
