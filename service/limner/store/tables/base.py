"""The schema's metadata, and the column types and helpers that all tables share."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    MetaData,
    String,
    false,
)
from sqlalchemy.types import TypeEngine

schema = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite's INTEGER has 64 bits, and only that spelling makes a key the row id.
ID_TYPE = BigInteger().with_variant(Integer(), "sqlite")
JSON_TYPE = JSON(none_as_null=True)
_ColumnType = TypeEngine[Any] | type[TypeEngine[Any]]


def define_id() -> Column[int]:
    """Define the integer primary key `id`."""
    return Column("id", ID_TYPE, primary_key=True)


def define_required(name: str, column_type: _ColumnType = String, **options: Any) -> Column[Any]:
    """Define a NOT NULL column."""
    return Column(name, column_type, nullable=False, **options)


def define_flag(name: str) -> Column[bool]:
    """Define a NOT NULL boolean column that defaults to false."""
    return Column(name, Boolean, nullable=False, server_default=false())


def define_reference(
    name: str, table: str, *, nullable: bool = False, **options: Any
) -> Column[int]:
    """Define a foreign key. Deleting its target deletes the row or, if `nullable`, sets NULL."""
    key = ForeignKey(f"{table}.id", ondelete="SET NULL" if nullable else "CASCADE")
    return Column(name, ID_TYPE, key, nullable=nullable, **options)
