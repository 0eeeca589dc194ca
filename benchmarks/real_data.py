"""The real data sets, loaded into a database by the product's own importers."""

from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import Engine

from benchmarks.measure import SHARED
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from ingest.listings.load import Listings
from ingest.settings import ImportSettings
from ingest.trades.load import Trades
from ingest.trades.settings import TradeSettings

RENT = SHARED / "data" / "rent"
WATER = SHARED / "data" / "water"


def load_bay_geography(engine: Engine) -> None:
    for kind in ("walk", "drive"):
        import_network(
            engine, kind, *(RENT / "network" / f"{kind}_{part}.csv.gz" for part in ("nodes", "edges"))
        )
    import_zones(engine, [RENT / "zones.csv.gz"])


def load_listings(engine: Engine, files: Iterable[Path]) -> None:
    for path in sorted(files):
        import_file(engine, Listings(ImportSettings()), path)


def load_victoria(engine: Engine) -> None:
    for path in sorted(WATER.glob("victoria_trades_*.csv")):
        import_file(engine, Trades(TradeSettings(), ImportSettings()), path)
