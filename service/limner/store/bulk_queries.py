"""Reads and writes thousands of rows with one statement, at little cost in Python per row."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Select,
    String,
    Table,
    any_,
    func,
    literal,
    select,
)

from limner.store.database import bulk_insert_values


def build_text_column(connection: Connection, texts: Iterable[str]) -> ColumnElement[str]:
    """Build a column that holds `texts`, from a single parameter."""
    if connection.dialect.name == "sqlite":
        elements = func.json_each(json.dumps(list(texts), ensure_ascii=False))
        return elements.table_valued("value").c.value
    return func.unnest(literal(list(texts), ARRAY(String))).column_valued()


def is_in_texts(
    connection: Connection, column: ColumnElement[str], texts: Iterable[str]
) -> ColumnElement[bool]:
    """Build `column IN texts` with a single parameter, like `bulk.is_in_integers`."""
    if connection.dialect.name == "sqlite":
        return column.in_(select(build_text_column(connection, texts)))
    return column == any_(literal(list(texts), ARRAY(String)))


def fetch_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> Sequence[Sequence[Any]]:
    """Return the rows of `query` in any order. Its columns must be integers, booleans or text.

    `sqlite3` releases the GIL for each row, and regaining it from a busy thread takes milliseconds.
    SQLite therefore returns all rows as one JSON value, in which a boolean is 0 or 1.
    """
    if connection.dialect.name != "sqlite":
        return connection.execute(query).all()
    aggregate = func.json_group_array(func.json_array(*query.selected_columns))
    statement = query.with_only_columns(aggregate, maintain_column_froms=True)
    rows: list[list[Any]] = orjson.loads(connection.execute(statement).scalar_one())
    return rows


def acquire_advisory_locks(connection: Connection, keys: Collection[int]) -> None:
    """Lock `keys` until the transaction ends, in ascending order to prevent deadlocks."""
    if connection.dialect.name != "sqlite":
        key = func.unnest(literal(sorted(keys), ARRAY(BigInteger))).column_valued()
        connection.execute(select(func.pg_advisory_xact_lock(key)))


def allocate_ids(connection: Connection, table: Table, row_count: int) -> Sequence[int]:
    """Return ascending IDs for rows that this write transaction inserts into `table` next."""
    if connection.dialect.name == "sqlite":
        first_id = (connection.scalar(select(func.max(table.c.id))) or 0) + 1
        return range(first_id, first_id + row_count)
    sequence = select(func.pg_get_serial_sequence(table.name, "id")).scalar_subquery()
    query = select(func.nextval(sequence)).select_from(func.generate_series(1, row_count))
    return sorted(connection.scalars(query))


def bulk_insert_rows(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]
) -> None:
    """Do the same as `insert_rows`, several times faster. All `rows` must have the same keys."""
    if not rows:
        return
    values_by_name = {}
    for column in table.columns:
        key = column.key
        if key in rows[0]:
            values = [row[key] for row in rows]
        else:
            values = [getattr(column.default, "arg", None)] * len(rows)
        if values.count(None) < len(values):
            values_by_name[column.name] = _serialize_values(column, values)
    serialized_rows = zip(*values_by_name.values(), strict=True)
    bulk_insert_values(connection, table, list(values_by_name), serialized_rows)


def _serialize_values(column: Column[Any], values: list[Any]) -> list[Any]:
    if isinstance(column.type, JSON):
        return [None if value is None else _dump_json(value) for value in values]
    if isinstance(column.type, Boolean):
        # `sqlite3` binds an int directly, whereas it searches for an adapter for each bool.
        return [None if value is None else int(value) for value in values]
    return values


def _dump_json(value: object) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        # A file name that is not valid UTF-8 has lone surrogates, which only `json` escapes.
        return json.dumps(value)
