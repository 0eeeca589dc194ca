"""`pricegrove status`"""

import json

import click

from common.errors import PricegroveError
from pricegrove.status import as_text, check, gather
from pricegrove.workspace import Workspace


@click.command()
@click.option(
    "--check", "is_check", is_flag=True, help="Start no service, and exit non-zero if anything is wrong."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for a monitor.")
def status(is_check: bool, as_json: bool) -> None:
    """Show open incidents with what to do, each market's champion, accuracy and data, and the latest runs.

    With --check, these are failures: a scheduler or database that is down, low disk,
    an overdue backup or source, and any open incident.
    """
    workspace = Workspace()
    if is_check:
        found = check(workspace)
    else:
        with workspace.session() as context, context.engine.begin() as connection:
            found = gather(workspace, connection)
    click.echo(json.dumps(found, indent=2, default=str) if as_json else as_text(found))
    if is_check and not found["ok"]:
        raise PricegroveError("; ".join(problem["problem"] for problem in found["problems"]))
