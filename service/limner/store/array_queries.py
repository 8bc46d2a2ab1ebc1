"""Reads whole columns as arrays, without a Python object per row or value.

The database concatenates each column, so `sqlite3` steps one row and releases the GIL only once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    LargeBinary,
    Select,
    String,
    cast,
    event,
    func,
    literal_column,
    select,
)

from limner.store.bulk import is_in_integers
from limner.store.tables import vectors

IdArray = NDArray[np.int64]

_MAX_RANGE_TO_COUNT_RATIO = 1.5


def fetch_integer_columns(
    connection: Connection, query: Select[*tuple[Any, ...]]
) -> NDArray[np.int64]:
    """Run `query`, whose values must be non-null integers. Return one array row per column."""
    aggregates = map(_concatenate_integers, query.subquery().columns)
    return np.stack(
        [_parse_integers(text) for text in connection.execute(select(*aggregates)).one()]
    )


def fetch_vector_matrix(
    connection: Connection, space_id: int, condition: ColumnElement[bool]
) -> tuple[IdArray, NDArray[np.float16]]:
    """Return the picture IDs and the matrix of the vectors that meet `condition`, in any order."""
    id_text = _concatenate_integers(vectors.c.picture_id)
    query = select(id_text).where(vectors.c.recipe_id == space_id, condition)
    if connection.dialect.name == "sqlite":
        data = cast(func.group_concat(vectors.c.data, ""), LargeBinary)
        row = connection.execute(query.add_columns(data)).one()
    else:
        data = cast(func.string_agg(vectors.c.data, literal_column("''::bytea")), LargeBinary)
        with _use_binary_results(connection):
            row = connection.execute(query.add_columns(data)).one()
    picture_ids = _parse_integers(row[0])
    if not len(picture_ids):
        return picture_ids, np.zeros((0, 0), "<f2")
    return picture_ids, np.frombuffer(row[1], "<f2").reshape(len(picture_ids), -1)


def scale_to_integer(column: ColumnElement[float], factor: int) -> ColumnElement[int]:
    """Build `column * factor` as an integer, with an error below 1. Floats would lose digits."""
    return cast(column * literal_column(f"{factor}.0", Double), BigInteger)


def fill_id_gaps(sorted_ids: IdArray) -> IdArray:
    """Return the whole range of `sorted_ids` if they cover most of it, or else `sorted_ids`."""
    if sorted_ids[-1] - sorted_ids[0] < _MAX_RANGE_TO_COUNT_RATIO * len(sorted_ids):
        return np.arange(sorted_ids[0], sorted_ids[-1] + 1)
    return sorted_ids


def is_in_sorted(column: ColumnElement[int], sorted_ids: IdArray) -> ColumnElement[bool]:
    """Build `column IN sorted_ids`. Consecutive IDs become a range, which needs one index seek."""
    first_id, last_id = int(sorted_ids[0]), int(sorted_ids[-1])
    if last_id - first_id + 1 == len(sorted_ids):
        return column.between(first_id, last_id)
    return is_in_integers(column, sorted_ids.tolist())


@contextmanager
def _use_binary_results(connection: Connection) -> Iterator[None]:
    """Make PostgreSQL send bytes as they are. As hexadecimal text they take four times as long."""
    driver: Any = connection.dialect.loaded_dbapi

    def set_binary_format(_: Connection, cursor: Any, *arguments: Any) -> None:
        cursor.format = driver.pq.Format.BINARY

    event.listen(connection, "before_cursor_execute", set_binary_format)
    try:
        yield
    finally:
        event.remove(connection, "before_cursor_execute", set_binary_format)


def _concatenate_integers(column: ColumnElement[Any]) -> ColumnElement[str]:
    return func.aggregate_strings(cast(column, String), ",")


def _parse_integers(text: str | None) -> NDArray[np.int64]:
    return np.fromstring(text or "", np.int64, sep=",")
