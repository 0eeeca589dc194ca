"""`pricegrove quote`."""

from pathlib import Path
from typing import Any

import click

from pricegrove.commands.file_options import assignments
from pricegrove.commands.options import DATE
from pricegrove.commands.pages import write_page

on_date = click.option("--date", "day", type=DATE, help="The date to price for, if not today.")
save = click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Save a printable page.",
)


@click.group()
def quote() -> None:
    """Price one dwelling or trade, with its reasons."""


@quote.command()
@click.option("--lat", required=True, type=float, help="Latitude, WGS84.")
@click.option("--lon", required=True, type=float, help="Longitude, WGS84.")
@click.option("--sqft", required=True, help="Floor area in square feet.")
@click.option("--bedrooms", help="0 is a studio.")
@click.option("--bathrooms")
@on_date
@save
def rent(day: Any, save: Path | None, **terms: Any) -> None:
    """Quote the monthly asking rent of a dwelling."""
    _quote("rent", terms | {"posted_on": day}, save)


@quote.command()
@click.option("--region", required=True, help="A state, or the region as the trades name it.")
@click.option("--quantity", required=True, help="Volume a year, in the unit of the workspace's trades.")
@click.option("--duration-years", help="Length of a lease. Without it, the trade is a sale.")
@click.option("--direction", help="Use before and after, such as ag_to_urban.")
@click.option(
    "--committed-quantity", help="Volume over the whole contract, if the discount rate is not to give it."
)
@click.option(
    "--set",
    "further",
    multiple=True,
    metavar="NAME=VALUE",
    callback=assignments,
    help="A further term, such as reliability=High.",
)
@on_date
@save
def water(day: Any, save: Path | None, further: dict[str, str], **terms: Any) -> None:
    """Quote the price of a sale or lease of water."""
    _quote("water", terms | {"traded_on": day, "attributes": further}, save)


def _quote(market_name: str, terms: dict[str, Any], save: Path | None) -> None:
    from flows.pricing import make_quote
    from modeling.products.quote_page import (
        caveats,
        comparables,
        headlines,
        quote_page,
        subject,
        support_sentence,
    )
    from pricegrove.output import printable
    from pricegrove.workspace import session

    with session() as context:
        made = make_quote(context, market_name, terms)
    simulated = context.settings.simulated
    lines = ["Simulated data: this is no real price."] * simulated + [subject(made)]
    lines += [f"  {label}: {figure}" for label, figure in headlines(made).items()]
    lines += [*caveats(made), support_sentence(made)]
    if len(similar := comparables(made)):
        listed = similar.to_string(index=False, na_rep="", float_format=lambda n: f"{round(n, 2):,.10g}")
        lines += ["", "Comparables:", *listed.split("\n")]
    click.echo("\n".join(map(printable, lines)))
    if save:
        write_page(quote_page(made, simulated), save)
