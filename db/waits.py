"""No wait for a lock is silent or endless: it names who is in the way, and ends in time."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any, NamedTuple

import psycopg2
from sqlalchemy import Connection, Engine, event
from sqlalchemy.exc import SQLAlchemyError

from common.errors import PricegroveError

log = logging.getLogger(__name__)

CHECK_SECONDS = 1.0
REMINDER_SECONDS = 300
# How long each kind of session is waited for. An analyst's is then ended; otherwise the wait is given up.
PATIENCE_SECONDS = {"analyst": 30.0, "other": 600.0, "own": 12 * 3600.0}
ANALYST_COMMENT = "Made by pricegrove for the database of "

_SESSIONS = """
    select pid, usename, application_name, extract(epoch from clock_timestamp() - xact_start)::float,
           case when usename = session_user then 'own'
                when starts_with(shobj_description(usesysid, 'pg_authid'), %(comment)s) then 'analyst'
                else 'other' end
    from pg_stat_activity where backend_type = 'client backend' and pid in ({pids}) order by pid"""
_WAITER = "pid = %(pid)s or (application_name = %(program)s and usename = session_user)"
_BLOCKERS = f"select unnest(pg_blocking_pids(pid)) from pg_stat_activity where {_WAITER}"
_TABLE_USERS = """
    from pg_locks join pg_class c on c.oid = relation join pg_namespace n on n.oid = relnamespace
    where database = (select oid from pg_database where datname = current_database())
      and nspname in ('core', 'analytics')"""


class Blocker(NamedTuple):
    pid: int
    user: str
    program: str
    open_seconds: float | None
    kind: str

    def __str__(self) -> str:
        details = [f"process {self.pid}", *([self.program] if self.program else [])]
        if self.open_seconds is not None:
            details.append(f"in a transaction for {_duration(self.open_seconds)}")
        return f"{self.user} ({', '.join(details)})"


class Wait:
    """A session that may be blocked: `pid`'s, or that of the program with this application name."""

    def __init__(self, engine: Engine, what: str, pid: int | None = None, program: str | None = None) -> None:
        self.engine = engine
        self.what = what
        self.waiter = {"pid": pid, "program": program}
        self.began = time.monotonic()
        self.given_up: str | None = None
        self._first_seen: dict[int, float] = {}
        self._reminded: dict[int, float] = {}
        self.checking = threading.Lock()
        self._context = copy_context()  # so that the watcher's lines reach the waiting run's log

    def check(self) -> None:
        with suppress(psycopg2.Error, SQLAlchemyError), _cursor(self.engine) as cursor:
            self._context.run(self.deal_with, cursor, _sessions(cursor, _BLOCKERS, **self.waiter))
            if self.given_up:
                sql = f"select pg_cancel_backend(pid) from pg_stat_activity where {_WAITER}"
                cursor.execute(sql, self.waiter)

    def deal_with(self, cursor: Any, blockers: list[Blocker], longest: float = float("inf")) -> None:
        now = time.monotonic()
        self._first_seen = {blocker.pid: self._first_seen.get(blocker.pid, now) for blocker in blockers}
        for blocker in blockers:
            patience = min(PATIENCE_SECONDS[blocker.kind], longest)
            left = self._first_seen[blocker.pid] + patience - now
            if left > 0:
                self._remind(blocker, left, now)
            elif blocker.kind == "analyst" and _end_session(cursor, blocker):
                log.warning("Ended the session of %s, which held up %s.", blocker, self.what)
            else:
                self.given_up = (
                    f"waited {_duration(patience)} for {self.what}, held by {blocker}; try again once it is "
                    f"done, or have it ended with: select pg_terminate_backend({blocker.pid})"
                )

    def _remind(self, blocker: Blocker, left: float, now: float) -> None:
        if now - self._reminded.get(blocker.pid, float("-inf")) >= REMINDER_SECONDS:
            self._reminded[blocker.pid] = now
            then = "Ending that session" if blocker.kind == "analyst" else "Giving up"
            log.info("Waiting for %s, held by %s. %s in %s.", self.what, blocker, then, _duration(left))


class _WatchedConnection(psycopg2.extensions.connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        with self, self.cursor() as cursor:
            cursor.execute("select pg_backend_pid()")  # a proxy tells the driver a number of its own
            (self.pid,) = cursor.fetchall()[0]


_waits: set[Wait] = set()
_watcher_started = threading.Lock()


@contextmanager
def watched(wait: Wait) -> Iterator[None]:
    """Have the watcher look after `wait`. A failure after it has given up is reported with its cause."""
    if _watcher_started.acquire(blocking=False):
        threading.Thread(target=_watch, name="lock watcher", daemon=True).start()
    _waits.add(wait)
    try:
        yield
    except Exception:
        if wait.given_up:
            raise PricegroveError(wait.given_up) from None
        raise
    finally:
        _waits.discard(wait)
        with wait.checking:  # a check under way may still log, or cancel this session's next statement
            pass


def watch_statements(engine: Engine) -> None:
    """Watch every statement that goes through the engine."""

    @event.listens_for(engine, "do_connect")
    def know_pid(dialect: object, record: object, arguments: object, options: dict[str, Any]) -> None:
        options["connection_factory"] = _WatchedConnection

    @event.listens_for(engine, "do_execute")
    @event.listens_for(engine, "do_execute_no_params")
    def run(cursor: Any, *arguments: Any) -> bool:
        *statement, context = arguments
        what = context.execution_options.get("waiting_for", "a table")
        with watched(Wait(engine, what, cursor.connection.pid)):
            cursor.execute(*statement)
        return True


def wait_for_readers(connection: Connection) -> None:
    """Let the transactions now using the tables end. Asking for their locks would hold up new readers."""
    own_pid = connection.exec_driver_sql("select pg_backend_pid()").scalar()
    wait = Wait(connection.engine, "the tables that must be changed")
    with _cursor(connection.engine) as cursor:
        cursor.execute(f"select distinct virtualtransaction {_TABLE_USERS} and pid <> %s", [own_pid])
        transactions = [name for (name,) in cursor.fetchall()]
        still_open = f"select pid {_TABLE_USERS} and virtualtransaction = any (%(transactions)s::text[])"
        while blockers := _sessions(cursor, still_open, transactions=transactions):
            wait.deal_with(cursor, blockers, longest=PATIENCE_SECONDS["analyst"])
            if wait.given_up:
                raise PricegroveError(wait.given_up)
            time.sleep(CHECK_SECONDS)


def _watch() -> None:
    while True:
        time.sleep(CHECK_SECONDS)
        for wait in _waits.copy():
            with wait.checking:
                if wait in _waits and time.monotonic() - wait.began >= CHECK_SECONDS:
                    wait.check()


@contextmanager
def _cursor(engine: Engine) -> Iterator[Any]:
    """The driver's own cursor, whose statements are not watched in their turn."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        yield connection.connection.cursor()


def _sessions(cursor: Any, pids: str, **parameters: Any) -> list[Blocker]:
    cursor.execute(_SESSIONS.format(pids=pids), {"comment": ANALYST_COMMENT, **parameters})
    return [Blocker(*row) for row in cursor.fetchall()]


def _end_session(cursor: Any, blocker: Blocker) -> bool:
    try:
        cursor.execute("select pg_terminate_backend(%s, 5000)", [blocker.pid])
    except psycopg2.errors.InsufficientPrivilege:
        return False
    return True


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
