"""Arguments and options that several commands share."""

import getpass
from collections.abc import Callable
from pathlib import Path

import click

from common.markets.declaration import BUILT_IN, Declaration
from operations.settings import Settings
from pricegrove.settings_file import FILE_NAME, chosen_home, find_home, load_settings


def declared(name: str) -> Declaration:
    """The market as the workspace's settings declare it. It starts no server."""
    if name.lower() in BUILT_IN and not (chosen_home() / FILE_NAME).is_file():
        return Settings().declaration(name)  # so that --help works outside a workspace
    return load_settings(find_home()).declaration(name)


class MarketName(click.ParamType):
    name = "market"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return declared(value).name


MARKET = MarketName()
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DATE = click.DateTime(["%Y-%m-%d"])


def recorded(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --who and --why, which go on record with an operator's action."""
    why = click.option("--why", default="no reason given", help="The reason, for the record.")
    who = click.option("--who", default=getpass.getuser, help="Who decided. Default: your login name.")
    return who(why(command))
