"""Analysts' logins, and databases whose owner is no superuser."""

import secrets
from contextlib import contextmanager

from db.analysts.logins import add_login
from db.analysts.settings import AccessSettings
from db.engine import open_engine, run_script


def log_in(engine, name, settings=None, reset=False):
    with engine.begin() as connection:
        made = add_login(connection, name, settings or AccessSettings(), reset)
    return open_engine(engine.url.set(username=made.role, password=made.password))


def run_each(url, *statements):
    """Each text goes to the server as one batch, outside a transaction, as with `psql -c`."""
    engine = open_engine(url)
    try:
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in statements:
                run_script(connection, statement)
    finally:
        engine.dispose()


@contextmanager
def tenant_database(cluster, rights=""):
    """An empty database whose owner is a new role with these rights."""
    name = f"tenant_{secrets.token_hex(4)}"
    run_each(
        cluster.url,
        f"create role {name} login password 'tenant' {rights}",
        f"create database {name} owner {name}",
    )
    engine = open_engine(cluster.url.set(username=name, password="tenant", database=name))
    try:
        yield engine
    finally:
        engine.dispose()
        run_each(cluster.url, f"drop database {name} with (force)")
