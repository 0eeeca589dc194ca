"""`pricegrove login`."""

import getpass

import click

from db.analysts.access import repair_statements, setup_statements
from db.analysts.logins import add_login, closed_logins, list_logins, open_login, revoke_login
from db.analysts.roles import as_script
from db.journal.events import record_action
from pricegrove.output import write_rows
from pricegrove.services.listening import CERTIFICATE, public_host
from pricegrove.workspace import Workspace, session


@click.group()
def login() -> None:
    """Manage analysts' personal logins, which read analytics, add requests and keep views in sandbox."""


@login.command()
@click.argument("name", type=str.lower)
@click.option("--reset", is_flag=True, help="Give an existing login a new password.")
def add(name: str, reset: bool) -> None:
    """Create a login, and show its password this once."""
    workspace = Workspace()
    access = workspace.settings.access
    with workspace.session() as context, context.engine.begin() as connection:
        made = add_login(connection, name, access, reset)
        record_action(connection, "add login", name, getpass.getuser(), "new password" if reset else "")
        setup = setup_statements(connection)
    address = workspace.for_analysts(context.engine.url.set(username=made.role)._replace(password=None))
    is_remote = workspace.owns_database and access.listen_address is not None
    if is_remote:
        tls = {"sslmode": "verify-full", "sslrootcert": CERTIFICATE}
        address = address.set(host=public_host(access), query=tls)
    click.echo(f"Address:  {address.render_as_string()}\nPassword: {made.password}")
    if is_remote and not access.certificate:
        click.echo(f"Give them a copy of {workspace.cluster.folder / CERTIFICATE}")
    _ask_administrator(setup + made.left_to_run)
    if setup:
        click.echo("-- Afterwards run `pricegrove login setup`, which lets the new roles read the views.")


@login.command()
@click.argument("name", type=str.lower)
def revoke(name: str) -> None:
    """Close a login and end its sessions. Its views pass to the other analysts."""
    with session() as context:
        left_to_run = revoke_login(context.engine, name)
        with context.engine.begin() as connection:
            record_action(connection, "revoke login", name, getpass.getuser(), "")
    if left_to_run:
        _ask_administrator(left_to_run)
        raise click.ClickException(f"{name} may still log in until an administrator has run that")
    click.echo(f"Revoked {name}.")


@login.command("open")
@click.argument("names", nargs=-1, type=str.lower)
@click.option("--all", "every", is_flag=True, help="Open every closed login.")
def open_(names: tuple[str, ...], every: bool) -> None:
    """Open logins that a restore has left closed, with the passwords they had at the backup.

    Leave out anyone whose login was revoked, or whose password was reset, after the backup.
    """
    if bool(names) == every:
        raise click.UsageError("name the logins, or give --all")
    with session() as context, context.engine.begin() as connection:
        chosen = dict.fromkeys(names or closed_logins(connection))
        opened = {name: open_login(connection, name, context.settings.access) for name in chosen}
        for name in opened:
            record_action(connection, "open login", name, getpass.getuser(), "")
    for name, made in opened.items():
        if made.password:
            click.echo(
                f"Opened {name}. This server takes no stored password, so the new one is {made.password}"
            )
        elif not made.left_to_run:
            click.echo(f"Opened {name}.")
    if not opened:
        click.echo("No login is closed.")
    _ask_administrator([statement for made in opened.values() for statement in made.left_to_run])


@login.command("list")
def list_() -> None:
    """Show the logins and their state."""
    with session() as context, context.engine.connect() as connection:
        write_rows(["name", "role", "state", "created_on"], [list_logins(connection)])


@login.command()
def setup() -> None:
    """Print the SQL that an administrator must run where the workspace may not create roles."""
    with session() as context:
        left_to_run = repair_statements(context.engine)
    _ask_administrator(left_to_run)
    if not left_to_run:
        click.echo("-- The analysts' roles are in place; there is nothing to run.")


def _ask_administrator(statements: list[str]) -> None:
    if statements:
        click.echo("-- Ask an administrator to run this in the workspace's database:")
        click.echo(as_script(statements), nl=False)
