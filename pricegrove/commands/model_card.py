"""`pricegrove model-card`."""

from pathlib import Path

import click

from pricegrove.commands.options import MARKET
from pricegrove.commands.pages import page_option, write_page
from pricegrove.workspace import session


@click.command()
@click.argument("market", type=MARKET, is_eager=True)
@page_option("model-card-MARKET.html")
def model_card(market: str, output: Path) -> None:
    """Save the champion's model card as one HTML page."""
    from modeling.reports.cards.model_card import champion_card

    with session() as context:
        write_page(champion_card(context.engine, context.market(market)), output)
