"""From a declaration to the code that prices its family."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from common.markets.declaration import Declaration
from db.markets import stored_market
from features.settings import AccessibilitySettings
from modeling.markets.dwellings.market import DwellingMarket
from modeling.markets.dwellings.presentation import DwellingPresentation
from modeling.markets.dwellings.report import DwellingReport
from modeling.markets.market import Market
from modeling.markets.presentation import Presentation
from modeling.markets.report import MarketReport
from modeling.markets.water.market import WaterMarket
from modeling.markets.water.presentation import WaterPresentation
from modeling.markets.water.report import WaterReport

FAMILIES: dict[str, Callable[[Any, AccessibilitySettings], Market]] = {
    "dwellings": DwellingMarket,
    "water": lambda declaration, _: WaterMarket(declaration),
}
PRESENTATIONS: dict[str, type[Presentation]] = {"dwellings": DwellingPresentation, "water": WaterPresentation}
REPORTS: dict[str, type[MarketReport]] = {"dwellings": DwellingReport, "water": WaterReport}


def market_of(declaration: Declaration, accessibility: AccessibilitySettings) -> Market:
    return FAMILIES[declaration.family](declaration, accessibility)


def presentation_of(connection: Connection, market: Market) -> Presentation:
    return PRESENTATIONS[market.settings.family](market, stored_market(connection, market.name))
