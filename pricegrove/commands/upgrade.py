"""`pricegrove upgrade`"""

import click

from pricegrove.workspace import Workspace


@click.command()
@click.option("--no-backup", is_flag=True, help="Skip the backup, having made one by other means.")
def upgrade(no_backup: bool) -> None:
    """Back up the database and migrate it to this version.

    A workspace's own database does this by itself; an external one waits for this command.
    """
    workspace = Workspace()
    with workspace.database() as engine:
        found = workspace.upgrade(engine, back_up=not no_backup)
        workspace.prepare(engine)
    outcomes = {"empty": "was set up", "behind": "was migrated", "current": "is up to date"}
    click.echo(f"The database {outcomes[found]}.")
