"""`pricegrove passwords`"""

import click

from pricegrove.services.addresses import describe_passwords
from pricegrove.workspace import Workspace


@click.command()
def passwords() -> None:
    """Show the UI's login and the analysts' shared address, with the passwords that `up` keeps from logs."""
    workspace = Workspace()
    with workspace.session() as context:
        click.echo(describe_passwords(workspace, context.engine))
