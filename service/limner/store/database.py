"""Opens and migrates a SQLite or PostgreSQL database, and provides transactions."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Table,
    create_engine,
    event,
    inspect,
    literal_column,
    make_url,
    text,
)
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError, OperationalError

from limner.errors import ServiceUnavailableError, StorageError, UsageError

SCHEMA_REVISION = "0010"
_FIRST_TRANSCRIPTION_REVISION = "0010"
_LOCK_TIMEOUT_SECONDS = 120
_BUSY_RETRY_SECONDS = 0.01
_MAX_ROWS_PER_STATEMENT = 512
_WRITER_LOCK_KEY = 0x4C494D4E
_SET_PLANNING = text(
    "SELECT set_config('plan_cache_mode', :mode, true),"
    " set_config('enable_seqscan', :allow_scan, true)"
)
Item = TypeVar("Item")


class Database:
    """A connection pool. Threads, processes and machines may share one database.

    `location` is a database URL, or the path of a SQLite file. The constructor applies any pending
    migrations.
    """

    def __init__(self, location: str | Path) -> None:
        self.engine = _create_engine(location)
        self._is_sqlite = self.engine.name == "sqlite"
        url = self.engine.url
        self._display_name = (
            url.database if self._is_sqlite else f"{url.database} on {url.host or 'this machine'}"
        )
        # SQLite's busy handler sleeps for increasing intervals, which would starve a thread.
        self._write_lock = threading.Lock() if self._is_sqlite else nullcontext()
        self.last_write_time = 0.0
        """The monotonic time of this object's latest commit, by which pollers skip a query."""
        with self.read() as connection:
            revision = _read_revision(connection)
        if revision != SCHEMA_REVISION:
            self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Open a read-only transaction on a consistent snapshot. Writers do not block it."""
        begin = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._open_transaction("BEGIN" if self._is_sqlite else begin) as connection:
            yield connection

    @contextmanager
    def write(self, *, concurrent: bool = False) -> Iterator[Connection]:
        """Open a write transaction. By default it is exclusive, so what it reads stays valid.

        On PostgreSQL, transactions with `concurrent` run in parallel with each other. They must
        lock shared rows in this order: canvases, the change log, tasks, the job.

        On SQLite, a commit is flushed to disk before it returns. A `concurrent` commit is not: it
        holds a job's progress, which is recomputed if a power failure discards it.
        """
        if self._is_sqlite:
            statements = [
                f"PRAGMA synchronous={'NORMAL' if concurrent else 'FULL'}",
                "BEGIN IMMEDIATE",
            ]
        else:
            suffix = "_shared" if concurrent else ""
            statements = [f"SELECT pg_advisory_xact_lock{suffix}({_WRITER_LOCK_KEY})"]
        with (
            self._write_lock,
            self._open_transaction(*statements, is_small=concurrent) as connection,
        ):
            yield connection
        self.last_write_time = time.monotonic()

    def close(self) -> None:
        """Close all pooled connections."""
        self.engine.dispose()

    @contextmanager
    def _open_transaction(
        self, *begin_statements: str, is_small: bool = False
    ) -> Iterator[Connection]:
        """Open a transaction, and convert driver errors to StorageError or a subclass.

        With `is_small`, SQLite keeps its statement journals and sorts in memory and not in files,
        which makes multi-row inserts a quarter faster.
        """
        try:
            with self.engine.begin() as connection:
                if self._is_sqlite and connection.info.get("is_small", False) != is_small:
                    connection.exec_driver_sql(
                        f"PRAGMA temp_store={'MEMORY' if is_small else 'FILE'}"
                    )
                    connection.info["is_small"] = is_small
                for statement in begin_statements:
                    connection.exec_driver_sql(statement)
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            cause = (
                f"Cannot use the database {self._display_name}: {str(error.orig).splitlines()[0]}."
            )
            if self._is_sqlite:
                raise StorageError(
                    f"{cause} Check that the disk has space and the directory is "
                    "writable, then run the same command to resume."
                ) from error
            is_transient = isinstance(error, OperationalError) or error.connection_invalidated
            error_class = ServiceUnavailableError if is_transient else StorageError
            raise error_class(f"{cause} Check the server and LIMNER_DATABASE_URL.") from error

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config
        from alembic.script import ScriptDirectory

        from limner.store.rule_effects import refresh_all_visibility
        from limner.store.text_verdicts import upgrade_texts

        config = Config()
        script_directory = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", script_directory.replace("%", "%%"))
        known_revisions = {
            script.revision for script in ScriptDirectory(script_directory).walk_revisions()
        }
        with self.write() as connection:
            stored_revision = _read_revision(connection)
            if stored_revision not in {None, *known_revisions}:
                raise UsageError(
                    f"The database {self._display_name} was written by a newer Limner. "
                    "Upgrade Limner."
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            refresh_all_visibility(connection)
            if stored_revision and stored_revision < _FIRST_TRANSCRIPTION_REVISION:
                upgrade_texts(connection)


def _create_engine(location: str | Path) -> Engine:
    try:
        url = (
            make_url(location)
            if isinstance(location, str)
            else URL.create("sqlite", database=str(location))
        )
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    if url.get_backend_name() in ("postgresql", "postgres"):
        # With these timeouts, a lost connection neither holds locks nor blocks the client.
        options = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000}
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={key: value for key, value in options.items() if key not in url.query},
            pool_pre_ping=True,
            pool_size=5,
            max_overflow=5,
            pool_timeout=_LOCK_TIMEOUT_SECONDS,
        )
        event.listen(engine, "connect", _configure_postgresql)
        return engine
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise UsageError(
            "The setting database_url must look like postgresql://user:password@host/name "
            "or sqlite:///path/to/limner.db."
        )
    arguments = {
        "timeout": _LOCK_TIMEOUT_SECONDS,
        "isolation_level": None,
        "cached_statements": 512,
    }
    engine = create_engine(url, connect_args=arguments, pool_size=8, max_overflow=-1)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Five vectors fill an 8 KB page, whereas two leave a quarter of a 4 KB page empty.
    connection.executescript("PRAGMA page_size=8192; PRAGMA foreign_keys=ON")
    enable_write_ahead_log(connection)


def enable_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to WAL mode, retrying while the file is locked.

    Two processes may do this at once on a new file, and SQLite's busy timeout does not apply to it.
    """
    deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
    while True:
        try:
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL")
            return
        except sqlite3.OperationalError as error:
            primary_code = error.sqlite_errorcode & 0xFF
            if primary_code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_BUSY_RETRY_SECONDS)


def _configure_postgresql(connection: Any, _: object) -> None:
    # A plan cached while the tables of a new store were empty would keep scanning them.
    connection.execute(
        "SET tcp_keepalives_idle = 10; SET tcp_user_timeout = 30000; SET jit = off;"
        "SET plan_cache_mode = force_custom_plan"
    )
    connection.commit()


def _read_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))  # type: ignore[no-any-return]


def build_clock_expression(connection: Connection) -> ColumnElement[float]:
    """Build SQL for the database's time in Unix seconds. The workers' clocks may disagree."""
    if connection.dialect.name == "sqlite":
        # 2440587.5 is the Julian day of the Unix epoch.
        return literal_column("((julianday('now') - 2440587.5) * 86400)", Double)
    return literal_column("extract(epoch FROM clock_timestamp())::float8", Double)


def acquire_advisory_lock(connection: Connection, key: int) -> None:
    """Lock `key` until the transaction ends. SQLite needs no lock, since it has a single writer."""
    if connection.dialect.name != "sqlite":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": key})


def insert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert `rows`, which may be empty."""
    if rows:
        connection.execute(table.insert(), rows)


def bulk_insert_values(
    connection: Connection, table: Table, column_names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert `rows` by the driver's fastest method, with no type conversion: JSON is text."""
    target = table.name + '("' + '", "'.join(column_names) + '")'
    if connection.dialect.name == "sqlite":
        for values, chunk in iter_value_lists(list(rows), len(column_names)):
            connection.exec_driver_sql(
                f"INSERT INTO {target} {values}", tuple(chain.from_iterable(chunk))
            )
        return
    driver: Any = connection.dialect.loaded_dbapi
    statement = f"COPY {target} FROM STDIN"
    # Otherwise each row's foreign key checks are planned anew, which takes most of the time. The
    # cached plans must use the index, even if they are made while the tables are small.
    connection.execute(_SET_PLANNING, {"mode": "force_generic_plan", "allow_scan": "off"})
    try:
        with closing(connection.connection.cursor()) as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except driver.Error as error:
        raise DBAPIError.instance(statement, None, error, driver.Error) from error
    connection.execute(_SET_PLANNING, {"mode": "force_custom_plan", "allow_scan": "on"})


def iter_value_lists(
    rows: Sequence[Item], column_count: int
) -> Iterator[tuple[str, Sequence[Item]]]:
    """Split `rows` into chunks, and yield each with a SQLite `VALUES` clause for it.

    The chunks' lengths are powers of two, so that the driver reuses its prepared statements.
    """
    placeholders = "(" + ",".join("?" * column_count) + ")"
    start = 0
    while start < len(rows):
        row_count = min(_MAX_ROWS_PER_STATEMENT, 1 << (len(rows) - start).bit_length() - 1)
        yield "VALUES " + ",".join([placeholders] * row_count), rows[start : start + row_count]
        start += row_count


def upsert_rows(
    connection: Connection,
    table: Table,
    key_columns: Sequence[str],
    rows: Sequence[Mapping[str, Any]],
) -> None:
    """Insert `rows`. Where a row with the same `key_columns` exists, update the given columns."""
    if rows:
        connection.execute(
            _build_upsert(connection.dialect.name, table, (*key_columns,), (*rows[0],)), rows
        )


@cache
def _build_upsert(
    dialect: str, table: Table, key_columns: tuple[str, ...], columns: tuple[str, ...]
) -> Any:
    """Build an upsert. It is cached, since building takes longer than executing it on few rows."""
    statement = import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    new_values = {name: statement.excluded[name] for name in columns if name not in key_columns}
    if new_values:
        return statement.on_conflict_do_update(index_elements=key_columns, set_=new_values)
    return statement.on_conflict_do_nothing(index_elements=key_columns)


def iter_chunks(items: Iterable[Item], size: int = 500) -> Iterator[list[Item]]:
    """Yield `items` in lists of up to `size`, to bound SQL parameters and transaction length."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
