"""Connections, statements and advisory locks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import URL, Connection, CursorResult, Engine, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError

from common.errors import PricegroveError

to_json = partial(json.dumps, default=str)


def open_engine(url: str | URL) -> Engine:
    try:
        address = make_url(url).set(drivername="postgresql+psycopg2")
    except (ArgumentError, ValueError):
        # The address holds a password, so it stays out of the message.
        raise PricegroveError("the database address is not of the form postgresql://user@host/name") from None
    return create_engine(
        address, pool_pre_ping=True, hide_parameters=True, connect_args={"client_encoding": "utf8"}
    )


def execute(connection: Connection, sql: str, /, **parameters: Any) -> CursorResult[*tuple[Any, ...]]:
    """Run SQL with `:name` parameters. Lists become arrays and dicts become JSON."""
    bound = {name: to_json(v) if isinstance(v, dict) else v for name, v in parameters.items()}
    return connection.execute(text(sql), bound)


def run_script(connection: Connection, sql: str) -> None:
    """Run the project's own SQL as written, colons and percent signs included."""
    connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def lock(connection: Connection, name: str) -> None:
    """Wait for the named lock, and hold it until the transaction ends."""
    execute(connection, "select pg_advisory_xact_lock(hashtextextended(:name, 0))", name=name)


@contextmanager
def exclusive(engine: Engine, name: str) -> Iterator[None]:
    """Hold the named lock across transactions. The server frees it if this process dies."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            execute(connection, "select pg_advisory_lock(hashtextextended(:name, 0))", name=name)
            yield
        finally:
            connection.invalidate()  # ends the session, and the lock with it
