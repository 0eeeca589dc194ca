"""A short-lived database beside the workspace's own, into which a backup is restored to prove it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from common.errors import PricegroveError
from db.engine import exclusive, execute, open_engine, run_script
from db.journal.runs import first_line

_LOCK = "trial database"
_CREATE = """select format('create database %I template template0 encoding %L lc_collate %L lc_ctype %L',
                           :name, pg_encoding_to_char(encoding), datcollate, datctype)
             from pg_database where datname = current_database()"""


class NoTrialDatabase(PricegroveError):
    """The server does not let this user create another database, or connect to one."""


@contextmanager
def trial_database(engine: Engine) -> Iterator[Engine]:
    with exclusive(engine, _LOCK), _outside_transactions(engine) as connection:
        name = _name(connection)
        trial = open_engine(engine.url.difference_update_query(["dbname"]).set(database=name))
        _drop(connection)
        try:
            try:
                run_script(connection, execute(connection, _CREATE, name=name).scalar_one())
                run_script(connection, f"revoke all on database {name} from public")
                trial.connect().close()
            except DBAPIError as error:
                raise NoTrialDatabase(first_line(error)) from None
            yield trial
        finally:
            trial.dispose()
            with _outside_transactions(engine) as fresh:  # the first may have been lost meanwhile
                _drop(fresh)


def drop_abandoned_trial(engine: Engine) -> None:
    """Remove the database that a killed trial has left."""
    with exclusive(engine, _LOCK), _outside_transactions(engine) as connection:
        _drop(connection)


def _outside_transactions(engine: Engine) -> Connection:
    return engine.connect().execution_options(isolation_level="AUTOCOMMIT")


def _name(connection: Connection) -> str:
    """The name is always the same for one workspace, so that what a killed trial left can be found."""
    database = execute(connection, "select current_database()").scalar_one()
    return f"pricegrove_trial_{hashlib.sha256(database.encode()).hexdigest()[:12]}"


def _drop(connection: Connection) -> None:
    name = _name(connection)
    is_ours = "select from pg_database where datname = :name and pg_has_role(datdba, 'usage')"
    if execute(connection, is_ours, name=name).rowcount:
        # WITH (FORCE) can fail for an ordinary user while autovacuum is at work in the database.
        end_sessions = """select pg_terminate_backend(pid, 5000) from pg_stat_activity
                          where datname = :name and usename = session_user"""
        execute(connection, end_sessions, name=name)
        run_script(connection, f"drop database {name}")
