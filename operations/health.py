"""What can be wrong without any run failing: a silent scheduler, a full disk, a late backup or source."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from db.engine import execute, lock
from db.journal.events import Incident, close_incident, open_incident
from db.journal.marks import read_mark
from operations.context import Context
from operations.settings import Settings
from operations.webhook import WAITING

PULSE = "scheduler pulse"
LAST_BACKUP = "last backup"
_RUN_LIMIT_HOURS = 12
_PULSE_LIMIT = timedelta(minutes=2)
LOW_DISK = Incident(
    "low disk", "Move old backups away, or clear the inbox's done/ folders. Never delete in .pricegrove/."
)
UNDELIVERED = Incident(
    "alerts undelivered", "Run `test alert`, and correct PRICEGROVE_WEBHOOK_URL if that fails."
)
BACKUP_OVERDUE = Incident(
    "backup overdue", "Run `backup`, which names the cause if it fails. Is `housekeeping` paused?"
)
RUN_OVERDUE = Incident("{job} run overdue", "Read the log of the running `{job}`. If it is stuck, cancel it.")
SOURCE_OVERDUE = Incident(
    "{source} overdue",
    "Run `indicators` or `scrape` for {source} and read the result. If the source is gone for good, "
    "switch it off in the settings.",
)


class HealthItem(NamedTuple):
    """A row of analytics.health."""

    market: str | None
    item: str
    state: str
    summary: str
    advice: str | None
    value: float | None = None
    since: datetime | None = None


def read_health(connection: Connection) -> list[HealthItem]:
    """Problems first, then the workspace, then market by market."""
    sql = f"select {', '.join(HealthItem._fields)} from analytics.health"
    return [HealthItem(*row) for row in execute(connection, sql)]


def scheduler_is_alive(connection: Connection) -> bool:
    pulse = read_mark(connection, PULSE)
    return pulse is not None and pulse.age < _PULSE_LIMIT


def disk_problems(settings: Settings, home: Path) -> dict[Incident, str]:
    for folder in (home, settings.backup.folder):
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        free_gb = shutil.disk_usage(existing).free / 1e9
        if free_gb < settings.alerts.min_free_disk_gb:
            return {
                LOW_DISK: f"{free_gb:.1f} GB free for {folder}, under {settings.alerts.min_free_disk_gb:g} GB"
            }
    return {}


def overdue(connection: Connection, settings: Settings) -> dict[Incident, str]:
    """The backup, sources, runs and alerts that are late, as a message for each incident."""
    problems = {}
    last = read_mark(connection, LAST_BACKUP)
    age = (
        last.age
        if last
        else execute(connection, "select now() - created_at from core.installation").scalar_one()
    )
    if settings.backup.scheduled and age > timedelta(hours=settings.backup.overdue_hours):
        problems[BACKUP_OVERDUE] = f"no backup for {age / timedelta(hours=1):.0f} hours"
    for source in source_freshness(connection, settings):
        if source["late"]:
            problems[SOURCE_OVERDUE.about(source=source["source"])] = source["late"]
    stuck = (
        "select job from core.runs where outcome is null and job is not null and started_at < now() - :limit"
    )
    for job in execute(connection, stuck, limit=timedelta(hours=_RUN_LIMIT_HOURS)).scalars():
        problems[RUN_OVERDUE.about(job=job)] = (
            f"a run has gone on for over {_RUN_LIMIT_HOURS} hours, and holds up later ones"
        )
    unsent = f"""select failure from core.notifications
                 where {WAITING} and failure is not null and created_at < now() - interval '10 minutes'"""
    if failure := execute(connection, unsent).scalar():
        problems[UNDELIVERED] = f"the webhook has taken no alert for over ten minutes ({failure})"
    return problems


def source_freshness(connection: Connection, settings: Settings) -> list[dict[str, Any]]:
    """The sources that are switched on and have been tried. `late` says why one is overdue."""
    rows = execute(
        connection,
        """select source, status, last_success_at, newest_period as newest,
                  case when overdue and not discontinued
                       then overdue_indicators || ' due on ' || due_on end as late
           from analytics.source_status where pulled and source = any (:agencies)
           union all
           select source, (array_agg(status order by started_at desc))[1],
                  max(finished_at) filter (where good), null,
                  case when now() - coalesce(max(finished_at) filter (where good), min(started_at))
                            > :hours * interval '1 hour'
                       then 'no good crawl for over ' || :hours_text || ' hours' end
           from (select *, status in ('ok', 'capped') as good from analytics.scrape_runs) crawls
           where source = any (:sites) group by source
           order by source""",
        agencies=settings.indicators.sources_to_pull(None, settings.offline),
        sites=settings.scrape.sources,
        hours=settings.alerts.site_overdue_hours,
        hours_text=f"{settings.alerts.site_overdue_hours:g}",
    )
    return [dict(row) for row in rows.mappings()]


def open_incidents(connection: Connection) -> dict[str, str]:
    sql = "select key, message from core.incidents where closed_at is null order by opened_at"
    return {row.key: row.message for row in execute(connection, sql)}


def review_health(context: Context, home: Path | None = None) -> None:
    """Open and close the incidents of this module. The disk is judged only on the workspace's host."""
    with context.engine.begin() as connection:
        lock(connection, "health")
        problems = overdue(connection, context.settings) | (
            disk_problems(context.settings, home) if home else {}
        )
        for key in sorted(open_incidents(connection).keys() - {incident.key for incident in problems}):
            if key.endswith((" overdue", UNDELIVERED.key)) or (home and key == LOW_DISK.key):
                close_incident(connection, key)
        for incident, message in problems.items():
            open_incident(connection, incident, message)
