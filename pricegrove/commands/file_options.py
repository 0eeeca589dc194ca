"""The options of every command that reads a table from a file."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from common.read_options import ReadOptions


def assignments(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    assigned: dict[str, str] = {}
    for assignment in given:
        field, _, value = (part.strip() for part in assignment.partition("="))
        if not field or not value:
            raise click.BadParameter(f"{assignment!r} is not of the form {option.metavar}")
        if assigned.setdefault(field, value) != value:
            raise click.BadParameter(f"{field} is given twice")
    return assigned


OPTIONS = {
    "columns": click.option(
        "--map",
        "columns",
        multiple=True,
        metavar="FIELD=HEADER",
        callback=assignments,
        help="The column that holds a field.",
    ),
    "constants": click.option(
        "--set",
        "constants",
        multiple=True,
        metavar="FIELD=VALUE",
        callback=assignments,
        help="One value for every row.",
    ),
    "ignore": click.option("--ignore", multiple=True, metavar="HEADER", help="A column not to read."),
    "date_order": click.option(
        "--date-order", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2024."
    ),
    "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    "encoding": click.option("--encoding", metavar="NAME", help="Of a text file, if not UTF-8."),
    "sheet": click.option("--sheet", metavar="NAME", help="Of a workbook, if several would do."),
}


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command receives them all as one argument, `options: ReadOptions`."""

    @wraps(command)
    def with_options(**arguments: Any) -> None:

        given = {name: value for name in OPTIONS if (value := arguments.pop(name))}
        command(options=ReadOptions(**given), **arguments)

    decorated: Callable[..., None] = with_options
    for option in reversed(OPTIONS.values()):
        decorated = option(decorated)
    return decorated
