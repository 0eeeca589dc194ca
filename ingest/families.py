"""From a declaration to the code that reads and stores its family's rows."""

from collections.abc import Callable
from typing import Any

from common.markets.declaration import Declaration
from ingest.batches.rows import ObservationTable
from ingest.listings.load import Listings
from ingest.settings import ImportSettings
from ingest.trades.load import Trades

FAMILIES: dict[str, Callable[[Any, ImportSettings], ObservationTable]] = {
    "dwellings": Listings,
    "water": Trades,
}


def observation_table(declaration: Declaration, limits: ImportSettings) -> ObservationTable:
    return FAMILIES[declaration.family](declaration, limits)
