"""Make a backup as the settings say, prove that it restores, and note both for the health check."""

import shutil
from datetime import timedelta
from pathlib import Path

from sqlalchemy.exc import DBAPIError

from common.errors import PricegroveError
from db.backups.backup import read_through, restore_backup, write_backup
from db.backups.trial_database import NoTrialDatabase, trial_database
from db.engine import execute
from db.journal.events import Incident, close_incident, open_incident
from db.journal.marks import read_mark, set_mark
from db.journal.runs import first_line
from operations.context import Context
from operations.health import BACKUP_OVERDUE, LAST_BACKUP, open_incidents

LAST_VERIFIED = "last verified backup"
SETTINGS_FOLDER_MARK = "settings folder"
_LEEWAY = timedelta(hours=6)  # a daily run may start a little earlier than it did the time before
NOT_RESTORABLE = Incident(
    "backup does not restore",
    "Until this closes, do not count on the backups. Mend the cause, then run `housekeeping`, which "
    "writes a new backup and tries again.",
)


def back_up(context: Context, label: str, folder: Path | None = None) -> Path:
    settings = context.settings
    path = write_backup(
        context.engine, folder or settings.backup.folder, settings.services.postgres_programs, label
    )
    with context.engine.begin() as connection:
        set_mark(connection, LAST_BACKUP, str(path))
        close_incident(connection, BACKUP_OVERDUE.key)
    return path


def backup_to_verify(context: Context) -> Path | None:
    """The newest backup, if it is time to prove one. After a failure, it is time on every run."""
    days = context.settings.backup.verify_days
    with context.engine.connect() as connection:
        newest, verified = read_mark(connection, LAST_BACKUP), read_mark(connection, LAST_VERIFIED)
        has_failed = NOT_RESTORABLE.key in open_incidents(connection)
    is_due = days > 0 and (verified is None or verified.age > timedelta(days=days) - _LEEWAY)
    return Path(newest.value) if (is_due or has_failed) and newest and Path(newest.value).exists() else None


def verify_backup(context: Context, path: Path) -> str:
    """Restore the backup into a trial database, and say how far it was proved. A failure is an incident."""
    engine, programs = context.engine, context.settings.services.postgres_programs
    try:
        if not _has_room_for_a_copy(context):
            read_through(engine, path, programs)
            return "read through but not restored, as the disk has no room for a second database"
        try:
            with trial_database(engine) as trial:
                restore_backup(trial, path, programs)
            outcome = "restored into a trial database"
        except NoTrialDatabase as refusal:
            read_through(engine, path, programs)
            outcome = f"read through but not restored, as no trial database can be had ({refusal})"
    except (PricegroveError, DBAPIError, OSError) as error:
        cause = f"{path.name}: {first_line(error)}"
        with engine.begin() as connection:
            open_incident(connection, NOT_RESTORABLE, cause)
        raise PricegroveError(f"the {NOT_RESTORABLE.key}: {cause}") from None
    with engine.begin() as connection:
        set_mark(connection, LAST_VERIFIED, str(path))
        close_incident(connection, NOT_RESTORABLE.key)
    return outcome


def _has_room_for_a_copy(context: Context) -> bool:
    """Only the disk of a server in the workspace's own folder can be seen from here."""
    with context.engine.connect() as connection:
        home = read_mark(connection, SETTINGS_FOLDER_MARK)
        size = execute(connection, "select pg_database_size(current_database())").scalar_one()
    if not (home and Path(home.value).exists() and context.engine.url.host == "127.0.0.1"):
        return True
    return bool(shutil.disk_usage(home.value).free - size > context.settings.alerts.min_free_disk_gb * 1e9)
