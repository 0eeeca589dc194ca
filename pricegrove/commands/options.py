"""Arguments and options that several commands share."""

import getpass
from collections.abc import Callable

import click

from flows.markets import MARKETS

MARKET = click.Choice(MARKETS, case_sensitive=False)
DATE = click.DateTime(["%Y-%m-%d"])


def recorded(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --who and --why, which go on record with an operator's action."""
    why = click.option("--why", default="no reason given", help="The reason, for the record.")
    who = click.option("--who", default=getpass.getuser, help="Who decided. Default: your login name.")
    return who(why(command))
