"""Tell a database's own address from that of a connection pooler such as PgBouncer."""

from contextlib import closing
from typing import Any

import psycopg2
from sqlalchemy import Engine

from common.errors import PricegroveError

_PROBE_SCHEMA = "pricegrove_probe"


def refuse_pooler(engine: Engine) -> None:
    """A pooler is known by what it does to sessions. A plain proxy or tunnel leaves them alone."""
    _, arguments = engine.dialect.create_connect_args(engine.url)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        first: Any = connection.connection.dbapi_connection
        pid = _ask(first, "pg_backend_pid()")
        if pid == first.info.backend_pid:  # nothing stands in between
            return
        options = f"{arguments.get('options', '')} -c search_path={_PROBE_SCHEMA}"
        try:
            second = psycopg2.connect(**{**arguments, "options": options})
        except psycopg2.OperationalError as error:
            if "startup parameter" not in str(error):
                raise
            raise _refusal("refuses a session's settings") from None
        with closing(second):
            second.autocommit = True
            if _ask(second, "pg_backend_pid()") == pid or _ask(first, "pg_backend_pid()") != pid:
                raise _refusal("passes one session from client to client")
            if _ask(second, "current_setting('search_path')") != _PROBE_SCHEMA:
                raise _refusal("drops a session's settings")


def _ask(connection: Any, expression: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(f"select {expression}")
        return cursor.fetchone()[0]


def _refusal(fault: str) -> PricegroveError:
    return PricegroveError(
        f"the database address is that of a connection pooler, such as PgBouncer, which {fault}; "
        "pricegrove and Prefect need sessions of their own, so set PRICEGROVE_DATABASE_URL to the "
        "server's direct address"
    )
