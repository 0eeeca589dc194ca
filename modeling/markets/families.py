"""From a declaration to the code that prices its family."""

from collections.abc import Callable
from typing import Any

from common.markets.declaration import Declaration
from features.geography.settings import AccessibilitySettings
from modeling.markets.dwellings.market import DwellingMarket
from modeling.markets.market import Market
from modeling.markets.water.market import WaterMarket

FAMILIES: dict[str, Callable[[Any, AccessibilitySettings], Market]] = {
    "dwellings": DwellingMarket,
    "water": lambda declaration, _: WaterMarket(declaration),
}


def market_of(declaration: Declaration, accessibility: AccessibilitySettings) -> Market:
    return FAMILIES[declaration.family](declaration, accessibility)
