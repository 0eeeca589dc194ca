"""From a market to the code that words its family's pages."""

from sqlalchemy import Connection

from db.markets import stored_market
from modeling.markets.market import Market
from modeling.reports.dwellings.presentation import DwellingPresentation
from modeling.reports.presentation import Presentation
from modeling.reports.water.presentation import WaterPresentation

PRESENTATIONS: dict[str, type[Presentation]] = {"dwellings": DwellingPresentation, "water": WaterPresentation}


def presentation_of(connection: Connection, market: Market) -> Presentation:
    return PRESENTATIONS[market.settings.family](market, stored_market(connection, market.name))
