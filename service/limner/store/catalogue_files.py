"""Stores the catalogue file of each source: its path, its column mapping and its last content."""

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete, select, update

from limner.store.bulk_queries import is_in_texts
from limner.store.database import insert_rows
from limner.store.tables import catalogue_files, source_catalogues

_COMPRESSION_LEVEL = 1


@dataclass(frozen=True, slots=True)
class CatalogueFile:
    """The state from which the catalogue rows of `sources` were derived."""

    path: str
    sources: Sequence[str]
    column_mapping: Mapping[str, str]
    """The heading of each field that the user has mapped."""
    notices: Sequence[str]
    """What was omitted when it was read."""
    content_digest: int
    listing_digest: int
    """Covers the paths of the local files of `sources`."""


def list_catalogue_files(
    connection: Connection, sources: Collection[str]
) -> dict[int, CatalogueFile]:
    """Return by ID the catalogue files of `sources`, each with all the sources that share it."""
    source_column = source_catalogues.c.source
    ids = select(source_catalogues.c.catalogue_id).where(
        is_in_texts(connection, source_column, sources)
    )
    query = select(*(column for column in catalogue_files.c if column.name != "content"))
    rows = connection.execute(query.where(catalogue_files.c.id.in_(ids)).order_by("id")).all()
    return {
        row.id: CatalogueFile(
            json.loads(row.path),
            sorted(connection.scalars(select(source_column).filter_by(catalogue_id=row.id))),
            row.column_mapping,
            row.notices,
            row.content_digest,
            row.listing_digest,
        )
        for row in rows
    }


def load_column_mappings(
    connection: Connection, sources: Collection[str]
) -> dict[str, Mapping[str, str]]:
    """Load by source the column mappings of those of `sources` that have a catalogue file."""
    query = select(source_catalogues.c.source, catalogue_files.c.column_mapping)
    query = query.join_from(source_catalogues, catalogue_files)
    return dict(connection.execute(query.where(source_catalogues.c.source.in_(sources))).all())


def load_content(connection: Connection, catalogue_id: int) -> bytes | None:
    """Load the last valid content of a catalogue file, or None if it has been replaced."""
    content = connection.scalar(select(catalogue_files.c.content).filter_by(id=catalogue_id))
    return None if content is None else zlib.decompress(content)


def save_catalogue_file(
    connection: Connection, file: CatalogueFile, content: bytes, catalogue_id: int | None = None
) -> None:
    """Update the record `catalogue_id`, or else replace the catalogue files of `file.sources`."""
    values = {
        # JSON escapes the lone surrogates of a path that is not valid UTF-8.
        "path": json.dumps(file.path),
        "column_mapping": dict(file.column_mapping),
        "notices": list(file.notices),
        "content_digest": file.content_digest,
        "listing_digest": file.listing_digest,
        "content": zlib.compress(content, _COMPRESSION_LEVEL),
    }
    if catalogue_id is not None:
        connection.execute(update(catalogue_files).filter_by(id=catalogue_id).values(values))
        return
    _detach_sources(connection, file.sources)
    statement = catalogue_files.insert().values(values).returning(catalogue_files.c.id)
    new_id = connection.execute(statement).scalar_one()
    links = [{"source": source, "catalogue_id": new_id} for source in file.sources]
    insert_rows(connection, source_catalogues, links)


def _detach_sources(connection: Connection, sources: Collection[str]) -> None:
    """Unlink `sources` from their catalogue files, and delete the files that no source has."""
    is_selected = is_in_texts(connection, source_catalogues.c.source, sources)
    connection.execute(delete(source_catalogues).where(is_selected))
    delete_unused_files(connection)


def delete_unused_files(connection: Connection) -> None:
    """Delete the catalogue files that no source has."""
    used_ids = select(source_catalogues.c.catalogue_id)
    connection.execute(delete(catalogue_files).where(catalogue_files.c.id.not_in(used_ids)))
