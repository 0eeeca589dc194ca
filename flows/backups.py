"""Make a backup as the settings say, and note it for the health check."""

from pathlib import Path

from db.backup import write_backup
from db.events import close_incident
from db.marks import set_mark
from flows.context import Context
from flows.health import BACKUP_OVERDUE, LAST_BACKUP


def back_up(context: Context, label: str, folder: Path | None = None) -> Path:
    settings = context.settings
    path = write_backup(
        context.engine, folder or settings.backup.folder, settings.services.postgres_programs, label
    )
    with context.engine.begin() as connection:
        set_mark(connection, LAST_BACKUP, str(path))
        close_incident(connection, BACKUP_OVERDUE)
    return path
