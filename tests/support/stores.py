"""Creates empty stores quickly, and reads a store of any format."""

import secrets
import sqlite3
import tempfile
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from sqlalchemy import MetaData, select

from limner.application import create_data_directory
from limner.store.database import Database


def create_empty_store(settings):
    """Copy a migrated SQLite store into `data_dir`, which is faster than running the migrations."""
    create_data_directory(settings)
    path = settings.data_dir / f"{secrets.token_hex(8)}.db"
    path.write_bytes(_build_empty_store())
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE identity SET uid = ?", [secrets.token_hex(8)])
    # A link is atomic, and keeps a store that another process has created meanwhile.
    with suppress(FileExistsError):
        (settings.data_dir / "limner.db").hardlink_to(path)
    path.unlink()


@cache
def _build_empty_store():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "limner.db")
        Database(path).close()
        return path.read_bytes()


def dump_tables(engine):
    (reflected := MetaData()).reflect(engine)
    with engine.connect() as connection:
        return {
            table.name: [dict(row) for row in connection.execute(select(table)).mappings()]
            for table in reflected.sorted_tables
            if table.name != "alembic_version"
        }
