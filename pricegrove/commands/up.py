"""`pricegrove up`"""

import click

from pricegrove.services.supervisor import supervise
from pricegrove.workspace import Workspace


@click.command()
@click.option("--db-only", is_flag=True, help="Serve the database to analysts, with no UI and no schedules.")
@click.option("--no-worker", is_flag=True, help="Leave the runs to workers that you start elsewhere.")
@click.option("--hide-passwords", is_flag=True, help="Print no passwords, even to a terminal.")
def up(db_only: bool, no_worker: bool, hide_passwords: bool) -> None:
    """Run the database, the Prefect UI and the schedules until Ctrl-C or SIGTERM."""
    supervise(Workspace(), db_only, worker=not no_worker, passwords=not hide_passwords)
