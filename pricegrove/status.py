"""Gather a workspace's health, as data for a monitor and as text for a person."""

from datetime import datetime
from textwrap import shorten
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError
from tabulate import tabulate

from common.errors import PricegroveError
from db.analysts.answering import is_answering
from db.engine import execute, open_engine
from db.journal.events import Incident
from db.journal.marks import read_mark
from db.journal.runs import first_line
from db.pooling import refuse_pooler
from db.schema.migrate import schema_state
from operations.health import (
    LAST_BACKUP,
    disk_problems,
    overdue,
    read_health,
    scheduler_is_alive,
    source_freshness,
)
from pricegrove.output import printable
from pricegrove.services.daemon import is_locked
from pricegrove.workspace import Workspace

Status = dict[str, Any]

SCHEDULER_DOWN = Incident(
    "scheduler down", "Start `pricegrove up`. If it runs, see that a worker is online under Work Pools."
)
NO_DATABASE = Incident("database unavailable", "Start `pricegrove up`, or mend what the cause names.")
CELL_CHARACTERS = 90  # in a table; --json has the whole text
_TABLES = {
    "champions": """
        select market, model_id, estimator, trained_through, promoted_at, published_at, promotion_suspended
        from analytics.champions order by market""",
    "decisions": """
        select distinct on (market) market, decided_at, decision, reason
        from core.promotions order by market, promotion_id desc""",
    "data": """
        select kind, market, count(*) as batches,
               sum(rows_loaded) filter (where status = 'loaded') as rows_loaded,
               sum(rows_quarantined) as rows_quarantined, count(*) filter (where status = 'held') as held,
               max(created_at) as last_batch_at
        from core.batches group by kind, market order by kind, market""",
    "runs": """
        select distinct on (coalesce(job, flow)) name, started_at,
               coalesce(outcome, 'running') as outcome, coalesce(message, result) as message
        from core.runs order by coalesce(job, flow), started_at desc""",
}


def check(workspace: Workspace) -> Status:
    """The status as it can be told without starting or changing anything."""
    try:
        if workspace.owns_database and not workspace.cluster.is_running():
            raise PricegroveError("the workspace's database is not running")
        engine = open_engine(workspace.database_url.update_query_dict({"connect_timeout": "10"}))
        refuse_pooler(engine)
        with engine.connect() as connection:
            execute(connection, "set statement_timeout = '20s'")
            if schema_state(connection) != "current":
                raise PricegroveError("the database needs `pricegrove upgrade`")
            return gather(workspace, connection)
    except (DBAPIError, PricegroveError) as error:
        problems = {NO_DATABASE: first_line(error)}
        return _summary(workspace, problems, scheduling=is_locked(workspace.up_lock))


def gather(workspace: Workspace, connection: Connection) -> Status:
    settings = workspace.settings
    # On the workspace's own host, the lock tells of a killed `up` before its pulse has grown old.
    scheduling = scheduler_is_alive(connection) and (
        not workspace.owns_database or is_locked(workspace.up_lock)
    )
    backup = read_mark(connection, LAST_BACKUP)
    health = read_health(connection)
    incidents = {
        Incident(item.item, item.advice or ""): item.summary for item in health if item.state == "problem"
    }
    tables = {
        name: [dict(row) for row in execute(connection, sql).mappings()] for name, sql in _TABLES.items()
    }
    return {
        **_summary(workspace, incidents | overdue(connection, settings), scheduling),
        "answering": is_answering(connection),
        "health": [item._asdict() for item in health],
        "last_backup": backup and backup.value,
        **tables,
        "sources": source_freshness(connection, settings),
    }


def as_text(status: Status) -> str:
    head = {
        "Workspace": status["workspace"] + (" (simulated data)" if status["simulated"] else ""),
        "Database": status["database"],
        "Scheduler": status["scheduler"],
        "Requests": "answered at once" if status["answering"] else "wait for the next refresh",
    }
    if "last_backup" in status:
        head["Last backup"] = status["last_backup"] or "none"
    parts = ["\n".join(f"{label + ':':<13}{value}" for label, value in head.items())]
    problems = [
        f"- {printable(p['problem'])}: {printable(p['cause'])}\n  What to do: {p['advice']}"
        for p in status["problems"]
        if p["problem"] != SCHEDULER_DOWN.key
    ]
    parts.append("\n".join(["Problems", *problems]) if problems else "Problems: none")
    parts += _health_text(status.get("health", []))
    for name in ("data", "sources", "runs"):
        if rows := status.get(name):
            columns = [column for column in rows[0] if any(row[column] is not None for row in rows)]
            cells = [[_cell(row[column]) for column in columns] for row in rows]
            parts.append(f"{name.capitalize()}\n{tabulate(cells, columns, disable_numparse=True)}")
    return "\n\n".join(parts)


def _health_text(items: list[dict[str, Any]]) -> list[str]:
    """Each market, and the workspace's warnings."""
    sections: dict[str, list[str]] = {}
    for item in items:
        if item["state"] == "warning" or (item["state"] == "ok" and item["market"]):
            lines = sections.setdefault(f"Market {item['market']}" if item["market"] else "To note", [])
            lines.append(f"  {item['item'] + ':':<15}{printable(item['summary'])}")
            lines += [f"  {'!':>13}  {item['advice']}"] if item["advice"] else []
    return ["\n".join([title, *lines]) for title, lines in sections.items()]


def _summary(workspace: Workspace, problems: dict[Incident, str], scheduling: bool) -> Status:
    problems = problems | disk_problems(workspace.settings, workspace.home)
    if not scheduling:
        problems = {SCHEDULER_DOWN: "`pricegrove up` is not running, or has no worker"} | problems
    by_key = {incident.key: (incident.advice, cause) for incident, cause in problems.items()}
    return {
        "ok": not problems,
        "answering": False,
        "problems": [
            {"problem": key, "cause": cause, "advice": advice} for key, (advice, cause) in by_key.items()
        ],
        "workspace": str(workspace.home),
        "simulated": workspace.settings.simulated,
        "database": "the workspace's own" if workspace.owns_database else "external",
        "scheduler": "running" if scheduling else "not running",
    }


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%F %R}"
    return "" if value is None else shorten(printable(str(value)), CELL_CHARACTERS, placeholder=" …")
