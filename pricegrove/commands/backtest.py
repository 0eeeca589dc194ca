"""`pricegrove backtest`."""

from datetime import datetime
from pathlib import Path

import click

from pricegrove.commands.options import DATE, MARKET
from pricegrove.commands.pages import page_option, write_page
from pricegrove.workspace import session


@click.command()
@click.argument("market", type=MARKET, is_eager=True)
@click.option(
    "--period",
    type=click.Choice(["day", "week", "month", "quarter", "year"]),
    help="Time between refreshes. Default: the longest that gives four periods.",
)
@click.option(
    "--from", "start", type=DATE, metavar="DATE", help="Default: a third of the way through the rows."
)
@page_option("backtest-MARKET.html")
def backtest(market: str, period: str | None, start: datetime | None, output: Path) -> None:
    """Run past data through the gate and compare four refresh policies. Nothing is published."""
    with session(prefect=True):
        from flows.backtest import backtest_market

        table, page = backtest_market(market, period, start.date() if start else None)
    click.echo(table)
    write_page(page, output)
