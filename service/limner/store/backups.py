"""Backs up a store to one SQLite file, and restores such a file to SQLite or PostgreSQL.

A backup is itself a store, so the migrations upgrade a backup from an earlier release.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import JSON, Column, Connection, Table, Text, cast, func, null, select
from sqlalchemy.schema import AddConstraint, DropConstraint

from limner.errors import UsageError
from limner.store import tables, workers
from limner.store.database import Database, bulk_insert_values

# These tables are specific to one installation. The copy gets its own store ID, so that an index
# built from the original is never mistaken for the copy's.
_EXCLUDED_TABLES = {tables.identity, tables.search_indexes, tables.workers, tables.leader_roles}
_COPIED_TABLES = [table for table in tables.schema.sorted_tables if table not in _EXCLUDED_TABLES]
_USER_DATA_TABLES = (tables.manifests, tables.jobs, tables.models, tables.reviews, tables.reviewers)
_ROW_BATCH_SIZE = 2000

RowCounts = Mapping[str, int]


def create_backup(database: Database, backup_path: Path) -> RowCounts:
    """Write a consistent snapshot to `backup_path`, and return the row count of each table.

    Other processes can keep writing to `database` meanwhile.
    """
    if backup_path.exists():
        raise UsageError(f"{backup_path} exists already. Specify a new file.")
    backup_path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(
        prefix=f"{backup_path.name}.", suffix=".part", dir=backup_path.parent
    ) as directory:
        temporary_path = Path(directory, backup_path.name)
        temporary_path.touch(0o600)
        with (
            closing(Database(temporary_path)) as backup,
            backup.write() as target,
            database.read() as source,
        ):
            row_counts = _copy_tables(source, target)
        # SQLite cannot open a file in WAL mode from a read-only directory.
        with closing(sqlite3.connect(temporary_path)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")
        temporary_path.replace(backup_path)
    return row_counts


def restore_backup(backup_path: Path, database: Database, scratch_directory: Path) -> RowCounts:
    """Restore a backup into an unused `database` atomically, and return the row counts.

    Migrations run on a copy in `scratch_directory`, so `backup_path` is never modified.
    """
    with database.read() as connection:
        _validate_store_is_unused(connection)
    with TemporaryDirectory(prefix="restoring-", dir=scratch_directory) as directory:
        copy_path = Path(directory, backup_path.name)
        _copy_verified_file(backup_path, copy_path)
        with (
            closing(Database(copy_path)) as backup,
            backup.read() as source,
            database.write() as target,
        ):
            _validate_store_is_unused(target)
            return _copy_tables(source, target)


def _validate_store_is_unused(connection: Connection) -> None:
    if any(connection.scalar(select(table.c.id).limit(1)) for table in _USER_DATA_TABLES):
        raise UsageError(
            "This installation has data already, which a restore would destroy. "
            "Set LIMNER_DATA_DIR to a new directory, or LIMNER_DATABASE_URL to an empty database."
        )
    if workers.list_live_capabilities(connection):
        raise UsageError("A worker or a server is using this installation. Stop it first.")


def _copy_verified_file(backup_path: Path, copy_path: Path) -> None:
    """Copy a backup, after checking that it is an intact Limner store."""
    try:
        with (
            closing(
                sqlite3.connect(f"{backup_path.resolve().as_uri()}?mode=ro", uri=True)
            ) as source,
            closing(sqlite3.connect(copy_path)) as copy,
        ):
            source.execute("SELECT version_num, uid FROM alembic_version, identity")
            check_result = source.execute("PRAGMA quick_check(1)").fetchone()[0]
            if check_result != "ok":
                raise sqlite3.DatabaseError(" ".join(check_result.split()))
            source.backup(copy)
    except sqlite3.Error as error:
        raise UsageError(
            f"Cannot restore {backup_path}: {error}. Specify a complete file written by "
            "`limner backup`, and check that data_dir has free space of twice its size."
        ) from error


def _copy_tables(source: Connection, target: Connection) -> RowCounts:
    for table in reversed(_COPIED_TABLES):
        target.execute(table.delete())
    # PostgreSQL validates a foreign key much faster for a whole table than row by row.
    postgresql_tables = _COPIED_TABLES if target.dialect.name == "postgresql" else []
    foreign_keys = [key for table in postgresql_tables for key in table.foreign_key_constraints]
    for foreign_key in foreign_keys:
        target.execute(DropConstraint(foreign_key, isolate_from_table=False))
    row_counts = {table.name: _copy_table(source, target, table) for table in _COPIED_TABLES}
    for foreign_key in foreign_keys:
        target.execute(AddConstraint(foreign_key, isolate_from_table=False))
    if postgresql_tables:
        # Until the next autovacuum run, PostgreSQL would plan queries as if the tables were empty.
        target.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in postgresql_tables)}")
    return row_counts


def _copy_table(source: Connection, target: Connection, table: Table) -> int:
    query = select(*map(_build_column_expression, table.columns)).order_by(*table.primary_key)
    # Rows of these two tables hold large binary values.
    batch_size = 1 if table in (tables.models, tables.documents) else _ROW_BATCH_SIZE
    row_count = 0
    for rows in source.execute(query.execution_options(yield_per=batch_size)).partitions():
        bulk_insert_values(target, table, [column.name for column in table.columns], rows)
        row_count += len(rows)
    if target.dialect.name == "postgresql" and "id" in table.c:
        sequence_name = func.pg_get_serial_sequence(table.name, "id")
        target.execute(select(func.setval(sequence_name, func.max(table.c.id))))
    return row_count


def _build_column_expression(column: Column[Any]) -> Any:
    """Build the expression that selects `column` for copying.

    Worker IDs are cleared. That releases all leases, so unfinished work resumes as after a crash.
    """
    if column.name == "worker_id":
        return null()
    return cast(column, Text) if isinstance(column.type, JSON) else column
