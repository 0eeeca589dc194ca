"""How far the reading of a source's lists has come."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from db.engine import execute


@dataclass
class Pass:
    """One reading of the lists. A sweep reads them to the end; other passes stop at what is known."""

    source: str
    scope: str
    started_at: datetime | None
    is_sweep: bool
    is_whole: bool
    frontier: list[Any] | None
    pages_read: int
    current_to: datetime | None
    swept_at: datetime | None
    pages_when_whole: int
    not_before: datetime | None

    def save(self, connection: Connection) -> None:
        values = asdict(self) | {"frontier": None if self.frontier is None else json.dumps(self.frontier)}
        assignments = ", ".join(f"{name} = :{name}" for name in values)
        execute(connection, f"update core.scrape_passes set {assignments} where source = :source", **values)

    def finish(self, connection: Connection) -> None:
        """Only a whole pass moves the dates from which the next one works out what to ask for."""
        if self.is_whole:
            self.current_to, self.pages_when_whole = self.started_at, self.pages_read
        if self.is_sweep:
            self.swept_at = self.started_at if self.is_whole else None
        self.started_at, self.frontier = None, None
        self.save(connection)


def database_time(connection: Connection) -> datetime:
    return execute(connection, "select now()").scalar_one()


def open_pass(connection: Connection, source: str, scope: object, sweep_days: float, full: bool) -> Pass:
    """Go on with the unfinished pass, or start one.

    An unfinished pass keeps its start time. If it saved no place, it reads from the top again.
    """
    execute(
        connection, "insert into core.scrape_passes (source) values (:s) on conflict do nothing", s=source
    )
    row = execute(connection, "select * from core.scrape_passes where source = :source", source=source)
    state, now = Pass(**row.mappings().one()), database_time(connection)
    if state.scope != json.dumps(scope):
        state.scope, state.pages_when_whole = json.dumps(scope), 0
        state.started_at = state.current_to = state.swept_at = None
    if state.started_at is None or (full and not state.is_sweep):
        state.started_at, state.frontier = now, None
        state.is_sweep = full or state.swept_at is None or now - state.swept_at >= timedelta(sweep_days)
    if state.frontier is None:
        state.is_whole, state.pages_read = True, 0
    state.save(connection)
    return state
