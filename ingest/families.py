"""From a declaration to the code that reads and stores its family's rows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from common.markets.declaration import Declaration
from ingest.batches.reports import BatchReport
from ingest.batches.rows import ObservationTable
from ingest.imports import import_file, is_saved_page
from ingest.listings.load import Listings
from ingest.scrape.settings import ScrapeSettings
from ingest.settings import ImportSettings
from ingest.trades.load import Trades

FAMILIES: dict[str, Callable[[Any, ImportSettings], ObservationTable]] = {
    "dwellings": Listings,
    "water": Trades,
}
# What loads a saved web page, in the families that have any. It is imported only when it is needed.
PAGE_IMPORTERS = {"dwellings": "ingest.scrape.saved.import_saved_page"}


def observation_table(declaration: Declaration, limits: ImportSettings) -> ObservationTable:
    return FAMILIES[declaration.family](declaration, limits)


def importer(declaration: Declaration, path: Path, scrape: ScrapeSettings) -> Callable[..., BatchReport]:
    """The function that loads this file into the market. It takes the arguments of `import_file`."""
    if is_saved_page(path) and declaration.family in PAGE_IMPORTERS:
        return partial(resolve_name(PAGE_IMPORTERS[declaration.family]), scrape=scrape)
    return import_file
