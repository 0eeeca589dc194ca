"""`pricegrove init`."""

import click

from pricegrove.home import chosen_home
from pricegrove.settings_file import write_settings


@click.command()
@click.option("--offline", is_flag=True, help="Leave every network source off.")
def init(offline: bool) -> None:
    """Make this folder a workspace, with a commented pricegrove.toml."""
    click.echo(f"Wrote {write_settings(chosen_home(), offline)}")
