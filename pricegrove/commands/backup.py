"""`pricegrove backup` and `pricegrove restore`"""

import logging
from pathlib import Path

import click

from common.errors import PricegroveError
from db.analysts.logins import close_logins, closed_logins
from db.analysts.roles import as_script
from db.backups.backup import restore_backup, restore_sandbox
from db.backups.dump_header import dump_versions
from db.journal.marks import clear_mark, read_mark, set_mark
from operations.backups import LAST_VERIFIED, back_up, verify_backup
from operations.health import LAST_BACKUP, PULSE
from operations.settings import Settings
from pricegrove.settings_file import FILE_NAME, chosen_home, load_settings
from pricegrove.workspace import SETTINGS_FILE_MARK, Workspace, session

log = logging.getLogger(__name__)


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--verify", is_flag=True, help="Then prove it, by restoring it into a trial database.")
def backup(folder: Path | None, verify: bool) -> None:
    """Write one file with the workspace's data, models, settings and logins, and print its path.

    It goes to FOLDER, or else to the folder set under [backup].
    """
    with session() as context:
        click.echo(path := back_up(context, "manual", folder and folder.resolve()))
        if verify:
            log.info("The backup was %s.", verify_backup(context, path))


@click.command()
@click.argument("file", type=click.Path(exists=True, path_type=Path))
def restore(file: Path) -> None:
    """Restore a backup into this folder, which must be a new workspace or none yet.

    Given a folder of backups, it takes the latest.
    """
    if file.is_dir():
        if not (backups := sorted(file.glob("pricegrove-*.dump"))):
            raise PricegroveError(f"{file} holds no backup")
        file = backups[-1]
    home = chosen_home()
    home.mkdir(parents=True, exist_ok=True)
    settings_file = home / FILE_NAME
    workspace = Workspace(home, load_settings(home) if settings_file.exists() else Settings())
    programs = workspace.settings.services.postgres_programs
    workspace.cluster.oldest_major = dump_versions(file).server
    with workspace.database() as engine:
        log.info("Restoring %s", file)
        restore_backup(engine, file.resolve(), programs)
        with engine.begin() as connection:
            clear_mark(connection, PULSE)
            clear_mark(connection, LAST_VERIFIED)
            left_to_run = close_logins(connection)
            closed = closed_logins(connection)
            set_mark(connection, LAST_BACKUP, str(file.resolve()))
            saved = read_mark(connection, SETTINGS_FILE_MARK)
        if saved:
            if settings_file.exists() and settings_file.read_text(encoding="utf-8-sig") != saved.value:
                log.info(
                    "The settings that were here are now in %s", settings_file.rename(f"{settings_file}.old")
                )
            settings_file.write_text(saved.value, encoding="utf-8")
        # The backup is its own safety copy.
        workspace.upgrade(engine, back_up=False, force=True)
        Workspace(home).prepare(engine)
        restore_sandbox(engine, file.resolve(), programs)
    click.echo(f"Restored {file.name} into {home}.")
    if closed:
        click.echo(
            f"These logins are closed, as they may have been revoked since the backup: {', '.join(closed)}.\n"
            "Open them with `pricegrove login open NAME...` or `pricegrove login open --all`."
        )
    if left_to_run:
        click.echo(f"-- Ask an administrator to close the server's logins:\n{as_script(left_to_run)}")
