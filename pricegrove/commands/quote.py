"""`pricegrove quote`, with a subcommand for each market whose options are its family's terms."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click

from common.markets.declaration import BUILT_IN, Declaration
from pricegrove.commands.file_options import assignments
from pricegrove.commands.options import DATE, declared
from pricegrove.commands.pages import write_page
from pricegrove.settings_file import FILE_NAME, chosen_home, load_settings


class Markets(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        home = chosen_home()
        return list(load_settings(home).declarations if (home / FILE_NAME).is_file() else BUILT_IN)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        return _command(declared(cmd_name))


@click.group(cls=Markets, subcommand_metavar="MARKET [OPTIONS]")
def quote() -> None:
    """Price one dwelling or trade, with its reasons."""


def _command(market: Declaration) -> click.Command:
    @click.option(
        "--set",
        "further",
        multiple=True,
        metavar="NAME=VALUE",
        callback=assignments,
        help="An attribute, such as year_built=1960 or reliability=High.",
    )
    @click.option("--date", "day", type=DATE, help="The date to price for, if not today.")
    @click.option(
        "--save",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE.html",
        help="Save a printable page.",
    )
    def run(further: dict[str, str], day: datetime | None, save: Path | None, **terms: Any) -> None:
        attributes = {}
        for name, value in further.items():
            if (term := name.lower().replace("-", "_")) not in terms:
                attributes[name] = value
            elif terms[term] is None:
                terms[term] = value
            else:
                raise click.UsageError(f"{term} is given twice")
        _quote(market.name, terms | {market.date_field: day, "attributes": attributes}, save)

    for field in reversed(market.terms):
        flag = f"--{field.name.replace('_', '-')}"
        run = click.option(flag, metavar=field.kind.upper(), help=field.description)(run)
    return click.command(market.name, help=f"Quote a {market.price_words}.")(run)


def _quote(name: str, terms: dict[str, Any], save: Path | None) -> None:
    import pandas as pd

    from modeling.products.quote_page import quote_lines, quote_page
    from modeling.products.quotes import make_quote
    from pricegrove.output import printable
    from pricegrove.workspace import session

    with session() as context:
        made = make_quote(context.engine, context.market(name), context.parser(name)(pd.DataFrame([terms])))
    simulated = context.settings.simulated
    click.echo("\n".join(map(printable, quote_lines(made, simulated))))
    if save:
        write_page(quote_page(made, simulated), save)
