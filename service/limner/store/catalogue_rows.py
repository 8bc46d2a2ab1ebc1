"""Stores the rows of metadata files, by source and by join key."""

import os
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import orjson
from sqlalchemy import Connection, Integer, String, cast, delete, func, select, update

from limner.iiif.model import Pairs
from limner.store import identifiers
from limner.store.bulk import is_in_integers
from limner.store.bulk_queries import build_text_column, fetch_rows, is_in_texts
from limner.store.database import bulk_insert_values, insert_rows, iter_chunks
from limner.store.tables import catalogue_rows, public_columns

JoinKey = tuple[str, str]
"""What a row is joined on: `path`, `file`, `canvas`, `manifest` or `identifier`, and the value."""

_ROWS_PER_INSERT = 20_000


class CatalogueRow(NamedTuple):
    """A row to store. Its fields are JSON, which takes a fifth of the memory of the pairs."""

    line_number: int
    sheet: str | None
    fields_json: str


def replace_rows(
    connection: Connection, sources: Sequence[str], rows: Mapping[JoinKey, CatalogueRow]
) -> None:
    """Replace the metadata rows of `sources`.

    A row that is joined on a path is stored only for the sources that contain that path.
    """
    is_selected = is_in_texts(connection, catalogue_rows.c.source, sources)
    connection.execute(delete(catalogue_rows).where(is_selected))
    # Inserting in the order of the primary key is about twice as fast.
    entries = sorted(
        ((identifiers.compute_digest(*key), key, row) for key, row in rows.items()),
        key=itemgetter(0),
    )
    column_names = ("source", "key", "line", "sheet", "fields", "matched")
    for source in sources:
        prefix = source.rstrip(os.sep) + os.sep
        source_rows = (
            (source, digest, *row, 0)
            for digest, (key_type, value), row in entries
            if key_type != "path" or value == source or value.startswith(prefix)
        )
        for chunk in iter_chunks(source_rows, _ROWS_PER_INSERT):
            bulk_insert_values(connection, catalogue_rows, column_names, chunk)


def replace_public_columns(
    connection: Connection, sources: Sequence[str], heading_keys: Collection[str]
) -> None:
    """Replace the metadata columns that are public for `sources`."""
    for chunk in iter_chunks(sources):
        connection.execute(delete(public_columns).where(public_columns.c.source.in_(chunk)))
    rows = [{"source": source, "heading_key": key} for source in sources for key in heading_keys]
    insert_rows(connection, public_columns, rows)


def load_public_columns(connection: Connection, sources: Collection[str]) -> set[tuple[str, str]]:
    """Load the pairs of source and heading key that `--public-columns` named."""
    query = select(public_columns).where(public_columns.c.source.in_(sources))
    return {(row.source, row.heading_key) for row in connection.execute(query)}


def list_headings(connection: Connection, sources: Collection[str]) -> set[str]:
    """List the column headings in the metadata rows of `sources`."""
    query = select(catalogue_rows.c.fields)
    return {
        heading
        for chunk in iter_chunks(sources)
        for fields in connection.scalars(query.where(catalogue_rows.c.source.in_(chunk)))
        for heading, _ in fields
    }


def find_sources_with_rows(connection: Connection, sources: Collection[str]) -> set[str]:
    """Return those of `sources` that have metadata rows."""
    source = build_text_column(connection, sources)
    has_rows = select(catalogue_rows.c.line).filter_by(source=source).exists()
    return set(connection.scalars(select(source).where(has_rows)))


def match_rows(
    connection: Connection, sources: Sequence[str], requested_keys: Collection[JoinKey]
) -> dict[JoinKey, tuple[str, Pairs]]:
    """Return the source and fields of the row for each requested key, and mark it as matched.

    If several of `sources` have a row for one key, the last source takes precedence.
    """
    key_by_digest = {identifiers.compute_digest(*key): key for key in requested_keys}
    columns = catalogue_rows.c
    query = select(columns.source, columns.key, cast(columns.fields, String), columns.matched)
    has_source = columns.source.in_(sources)
    query = query.where(has_source, is_in_integers(columns.key, key_by_digest))
    stored_rows = sorted(fetch_rows(connection, query), key=lambda row: sources.index(row[0]))
    if new_digests := [digest for _, digest, _, is_matched in stored_rows if not is_matched]:
        statement = update(catalogue_rows).values(matched=True)
        connection.execute(statement.where(has_source, is_in_integers(columns.key, new_digests)))
    return {
        key_by_digest[digest]: (source, list(map(tuple, orjson.loads(fields_json))))
        for source, digest, fields_json, _ in stored_rows
    }


def list_unmatched_lines(
    connection: Connection, sources: Collection[str]
) -> list[tuple[int, str | None]]:
    """List the line number and sheet of each row that has a key which no source has matched."""
    columns = catalogue_rows.c
    has_source = is_in_texts(connection, columns.source, sources)
    unmatched_keys = select(columns.key).where(has_source, ~columns.matched)
    query = (
        select(columns.line, columns.sheet)
        .where(has_source, columns.key.in_(unmatched_keys))
        .group_by(columns.key, columns.line, columns.sheet)
        .having(func.max(cast(columns.matched, Integer)) == 0)
    )
    lines = {(line_number, sheet) for line_number, sheet in connection.execute(query)}
    return sorted(lines, key=lambda line: (line[1] or "", line[0]))
