"""A mark is a named value with the time it was last set, such as the scheduler's pulse or the last backup."""

from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from db.engine import execute


class Mark(NamedTuple):
    value: str
    age: timedelta  # by the database's clock, which all hosts share


def set_mark(connection: Connection, name: str, value: str = "") -> None:
    execute(
        connection,
        """insert into core.marks (name, value) values (:name, :value)
           on conflict (name) do update set value = excluded.value, marked_at = now()""",
        name=name,
        value=value,
    )


def read_mark(connection: Connection, name: str) -> Mark | None:
    sql = "select value, now() - marked_at from core.marks where name = :name"
    row = execute(connection, sql, name=name).first()
    return Mark(*row) if row else None


def clear_mark(connection: Connection, name: str) -> None:
    execute(connection, "delete from core.marks where name = :name", name=name)
