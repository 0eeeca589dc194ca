"""Connections, statements and locks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, CursorResult, Engine, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, IntegrityError

from common.errors import PricegroveError
from db.connection_files import with_absolute_files
from db.waits import watch_statements

to_json = partial(json.dumps, default=str)

LOCK_SCHEMA = "pricegrove_locks"
HOLDER_PREFIX = "pricegrove: "  # with the lock's name, the application name of a session in `exclusive`
_LOCKS = f"{LOCK_SCHEMA}.held"


def open_engine(url: str | URL) -> Engine:
    try:
        address = make_url(url).set(drivername="postgresql+psycopg2")
    except (ArgumentError, ValueError):
        # The address holds a password, so it stays out of the message.
        raise PricegroveError("the database address is not of the form postgresql://user@host/name") from None
    options = {"client_encoding": "utf8", "fallback_application_name": "pricegrove"}
    engine = create_engine(
        with_absolute_files(address), pool_pre_ping=True, hide_parameters=True, connect_args=options
    )
    watch_statements(engine)
    return engine


def execute(connection: Connection, sql: str, /, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    """Run SQL with `:name` parameters. Lists become arrays and dicts become JSON."""
    return connection.execute(text(sql), {name: _bindable(value) for name, value in parameters.items()})


def insert(connection: Connection, table: str, returning: str = "null", /, **row: Any) -> Any:
    """Add a row, and return its column `returning`."""
    names, values = ", ".join(row), ", ".join(f":{name}" for name in row)
    sql = f"insert into {table} ({names}) values ({values}) returning {returning}"
    return execute(connection, sql, **row).scalar_one()


def _bindable(value: Any) -> Any:
    if isinstance(value, dict):
        return to_json(value)
    return value.tolist() if hasattr(value, "tolist") else value  # the driver knows none of NumPy's types


def run_script(connection: Connection, sql: str) -> None:
    """Run the project's own SQL as written, colons and percent signs included."""
    connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def server_major(connection: Connection) -> int:
    return int(execute(connection, "show server_version_num").scalar_one()) // 10_000


def create_lock_table(engine: Engine) -> None:
    """It has a schema of its own, since migrating and restoring the others is done under a lock."""
    # Of two processes that create it at once, one fails when the other has succeeded.
    with suppress(IntegrityError), engine.begin() as connection:
        if execute(connection, "select to_regclass(:table)", table=_LOCKS).scalar() is None:
            run_script(
                connection,
                f"""create schema if not exists {LOCK_SCHEMA};
                    create unlogged table if not exists {_LOCKS} (name text primary key)""",
            )


def lock(connection: Connection, name: str) -> None:
    """Wait for the named lock, and hold it until the transaction ends.

    Any login can take an advisory lock, so this is a key in a table that analysts cannot reach. Whoever
    inserts the same key must wait for this transaction, although it has deleted the row again.
    """
    connection.execute(
        text(f"insert into {_LOCKS} values (:name); delete from {_LOCKS} where name = :name"),
        {"name": name},
        execution_options={"waiting_for": f"the lock on {name}"},
    )


@contextmanager
def exclusive(engine: Engine, *names: str) -> Iterator[None]:
    """Hold the named locks across transactions. The server frees them if this process dies."""
    with engine.connect() as connection:
        try:
            execute(
                connection,
                "set idle_in_transaction_session_timeout = 0; set application_name = :program",
                program=HOLDER_PREFIX + ", ".join(names),
            )
            for name in names:
                lock(connection, name)
            yield
        finally:
            connection.invalidate()  # ends the session, and the lock with it
