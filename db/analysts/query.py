"""Run one statement of an analyst's, which may read, or add requests, and do nothing else."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from psycopg2 import errors, extensions
from sqlalchemy import Engine

from common.errors import PricegroveError

ROWS_PER_FETCH = 20_000
ONE_STATEMENT = "give one statement: a query, or an insert into analytics.requests"

# The text reaches the server as a value, and a cursor takes a single statement that returns rows.
# That rules out `...; commit; ...`, SET, RESET ROLE and all DDL with the server's own parser.
OPEN_CURSOR = """do $$ declare answer refcursor := 'answer';
                 begin open answer no scroll for execute current_setting('pricegrove.statement'); end $$"""

WRITE_TARGETS = """
    select c.oid = 'analytics.requests'::regclass from pg_locks l join pg_class c on c.oid = l.relation
    where pid = pg_backend_pid() and mode <> 'AccessShareLock' and relkind not in ('i', 'S')"""

# Everything that the parsed statement names and that an analyst's role could not reach.
OUT_OF_BOUNDS = r"""
    with named as (
        select found[1] as kind, found[2]::oid as oid
        from pg_proc, regexp_matches(prosqlbody::text, ':(relid|funcid) (\d+)', 'g') found
        where pg_proc.oid = 'pg_temp.probe'::regproc
    )
    select nspname || '.' || relname
    from named join pg_class c using (oid) join pg_namespace n on n.oid = relnamespace
    where kind = 'relid' and nspname !~ '^(analytics$|snapshot_)'
      and not (nspname in ('pg_catalog', 'information_schema') and relname !~ '^pg_stats'
               and has_table_privilege('public', c.oid, 'select'))
    union all
    select 'function ' || proname
    from named join pg_proc p using (oid) join pg_namespace n on n.oid = pronamespace
    where kind = 'funcid' and nspname <> 'analytics'
      and not (nspname = 'pg_catalog' and proname !~ '_to_xml'
               and (provolatile <> 'v' or proname in ('random', 'clock_timestamp', 'pg_sleep')))"""

AS_TEXT = extensions.new_type(tuple(extensions.string_types), "AS_TEXT", lambda value, _: value)
BOOLEAN_OID = 16
AS_WORD = extensions.new_type(
    (BOOLEAN_OID,), "AS_WORD", lambda value, _: {"t": "true", "f": "false"}.get(value)
)


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    type_oids: list[int]
    batches: Iterator[Sequence[Sequence[str | None]]]  # cells as the server writes them


@contextmanager
def run_as_analyst(engine: Engine, statement: str, timeout_seconds: int) -> Iterator[QueryResult]:
    """Stream the statement's rows from one consistent state of the database."""
    connection: Any = engine.raw_connection()
    connection.detach()  # nothing that the statement leaves in its session returns to the pool
    try:
        cursor = connection.cursor()
        cursor.execute("select has_schema_privilege('core', 'usage')")
        is_owner = cursor.fetchall()[0][0]
        cursor.execute(
            """set local search_path = analytics; set local statement_timeout = %s;
               set local cursor_tuple_fraction = 1; set local datestyle = iso""",
            [f"{timeout_seconds}s"],
        )
        statement = _open(cursor, statement.strip().rstrip(";"))
        cursor.execute(WRITE_TARGETS)
        writes = [is_request for (is_request,) in cursor.fetchall()]
        if not all(writes):
            raise PricegroveError("permission denied: analysts can write only to analytics.requests")
        if is_owner:
            _confine(cursor, statement)
        if not writes:
            cursor.execute("set transaction read only")
        extensions.register_type(AS_TEXT, cursor)
        extensions.register_type(AS_WORD, cursor)
        first = _fetch(cursor)
        columns = cursor.description or []
        if writes:  # commit before anything is shown, so that a printed request is a stored one
            batches = iter(list(_batches(cursor, first)))
            connection.commit()
        else:
            batches = _batches(cursor, first)
        yield QueryResult([column[0] for column in columns], [column[1] for column in columns], batches)
    finally:
        connection.close()


def _open(cursor: Any, statement: str) -> str:
    """Open the cursor, which runs nothing yet. An insert is made to return its rows."""
    cursor.execute("savepoint unopened")
    try:
        _open_as_written(cursor, statement)
    except errors.InvalidCursorDefinition:
        cursor.execute("rollback to unopened")
        statement += "\nreturning *"
        try:
            _open_as_written(cursor, statement)
        except (errors.InvalidCursorDefinition, errors.SyntaxError):
            raise PricegroveError(f"not permitted; {ONE_STATEMENT}") from None
    cursor.execute("release unopened")
    return statement


def _open_as_written(cursor: Any, statement: str) -> None:
    cursor.execute("select set_config('pricegrove.statement', %s, true)", [statement])
    cursor.execute(OPEN_CURSOR)


def _confine(cursor: Any, statement: str) -> None:
    """On the owner's connection, let the server parse the statement, and check what it names."""
    cursor.execute("savepoint probing")
    try:
        cursor.execute(f"create function pg_temp.probe() returns void begin atomic {statement}\n; end")
    except errors.FeatureNotSupported:
        raise PricegroveError(f"not permitted on the owner's connection; {ONE_STATEMENT}") from None
    cursor.execute(OUT_OF_BOUNDS)
    if forbidden := cursor.fetchone():
        raise PricegroveError(f"permission denied for {forbidden[0]}: analysts read the schema analytics")
    cursor.execute("rollback to probing; release probing")


def _fetch(cursor: Any) -> list[Any]:
    cursor.execute(f"fetch {ROWS_PER_FETCH} from answer")
    return cursor.fetchall()


def _batches(cursor: Any, rows: list[Any]) -> Iterator[list[Any]]:
    while rows:
        yield rows
        rows = _fetch(cursor)
