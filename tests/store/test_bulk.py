"""The set-based SQL constructs, on both databases."""

import pytest
from sqlalchemy import select

from limner.store.bulk import execute_with_rows, is_in_integers
from limner.store.database import bulk_insert_values
from limner.store.tables import catalogue_rows

pytestmark = pytest.mark.both_databases
KEYS = [-(2**63), *range(1000), 2**63 - 1]


@pytest.fixture
def connection(limner):
    with limner.open_application().database.write() as connection:
        columns = ("source", "key", "line", "fields", "matched")
        rows = [("a", key, 0, "{}", False) for key in KEYS]
        bulk_insert_values(connection, catalogue_rows, columns, rows)
        yield connection


@pytest.mark.parametrize("values", [[], [5, 5, 2000], KEYS, range(-50_000, 3)], ids=len)
def test_is_in_integers_selects_same_rows_as_set_membership(connection, values):
    query = select(catalogue_rows.c.key)
    condition = is_in_integers(catalogue_rows.c.key, values)

    assert set(connection.scalars(query.where(condition))) == set(KEYS) & set(values)
    assert set(connection.scalars(query.where(~condition))) == set(KEYS) - set(values)


def test_execute_with_rows_updates_each_matching_row(connection):
    statement = (
        'UPDATE catalogue_rows SET line = input.line FROM input WHERE "key" = input.row_key'
        " AND source = 'a'"
    )
    rows = [(key, index) for index, key in enumerate([*KEYS[1:], 5000], 1)]
    column_types = {"row_key": "bigint", "line": "integer"}

    assert execute_with_rows(connection, statement, column_types, rows) == len(KEYS) - 1
    lines = connection.scalars(select(catalogue_rows.c.line).order_by(catalogue_rows.c.key))
    assert list(lines) == list(range(len(KEYS)))
