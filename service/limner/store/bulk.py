"""SQL constructs whose cost in Python barely depends on the number of values.

SQLAlchemy spends microseconds on each value of an `IN` list, and sqlite3 releases the GIL for each
row of an `executemany`, which is slow beside a busy thread.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from sqlalchemy import Boolean, ColumnElement, Connection, Dialect, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import UserDefinedType

from limner.store.database import iter_value_lists


class _IntegerList(UserDefinedType[str]):
    """Comma-separated integers, sent as a JSON array or as a PostgreSQL array of unknown type."""

    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[str | None], str]:
        # A cast from text would not be a constant, and PostgreSQL would repeat it for each row.
        return ("[{}]" if dialect.name == "sqlite" else "{{{}}}").format


class _IsIn(FunctionElement[bool]):
    """The condition that its first argument is among the comma-separated integers of its second."""

    type = Boolean()
    inherit_cache = True
    # Otherwise SQLite gets `(…) = 1`, for which it uses no index.
    _is_implicitly_boolean = True

    def self_group(self, against: Any = None) -> Self:
        return self


@compiles(_IsIn, "sqlite")
def _compile_for_sqlite(element: _IsIn, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"({column} IN (SELECT value FROM json_each({values})))"


@compiles(_IsIn)
def _compile_for_postgresql(element: _IsIn, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    return f"({column} = ANY(CAST({values} AS bigint[])))"


def is_in_integers(column: ColumnElement[Any], integers: Iterable[int]) -> ColumnElement[bool]:
    """Build `column IN integers` with a single parameter, for any number of 64-bit integers."""
    return _IsIn(column, bindparam(None, ",".join(map(str, integers)), _IntegerList()))


def execute_with_rows(
    connection: Connection,
    statement: str,
    column_types: Mapping[str, str],
    rows: Sequence[Sequence[Any]],
) -> int:
    """Execute an `UPDATE … FROM input`, where the table `input` holds `rows`. Return the row count.

    `column_types` maps the names of the columns of `input` to their PostgreSQL types.
    """
    if not rows:
        return 0
    if connection.dialect.name == "sqlite":
        names = ", ".join(f"column{index} AS {name}" for index, name in enumerate(column_types, 1))
        return sum(
            connection.exec_driver_sql(
                statement.replace("FROM input", f"FROM (SELECT {names} FROM ({values})) AS input"),
                tuple(chain.from_iterable(chunk)),
            ).rowcount
            for values, chunk in iter_value_lists(rows, len(column_types))
        )
    arrays = ", ".join(f"%b::{type_name}[]" for type_name in column_types.values())
    source = f"FROM unnest({arrays}) AS input({', '.join(column_types)})"
    columns = tuple(map(list, zip(*rows, strict=True)))
    return connection.exec_driver_sql(statement.replace("FROM input", source), [columns]).rowcount
