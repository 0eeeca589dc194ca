"""A small simulated rent market in a database, refreshed with quick settings."""

from dataclasses import replace
from datetime import date

import pandas as pd

from common.markets.trade_terms import TradeSettings
from common.markets.water import Water
from db.frames import read_frame
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from ingest.settings import ImportSettings
from ingest.trades.load import Trades
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from operations.context import Context
from operations.settings import Settings
from pricegrove.demo.city import simulate_city
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.trades import simulate_trades
from tests.support.imports import listing_importer

QUICK = {"candidates": ["extra_trees"], "trees": 12, "selection_fits": 4}
END = date(2021, 6, 30)
CITY = simulate_city(2400, seed=3, months=4, end=END)
LISTINGS = CITY.listings[CITY.truth["junk"].isna()]


def posted(first="2000-01-01", last=END):
    return LISTINGS[LISTINGS["posted_on"].between(pd.Timestamp(first), pd.Timestamp(last))]


class MarketUnderTest:
    def __init__(self, engine, name):
        self.engine = engine
        self.market = Context(engine, Settings(rent=QUICK, water=QUICK)).market(name)

    def configure(self, **settings):
        self.market = replace(self.market, settings=self.market.settings.model_copy(update=settings))

    def refresh(self, **options):
        return refresh(self.engine, self.market, Options(**options))

    def frame(self, sql):
        with self.engine.connect() as connection:
            return read_frame(connection, sql)

    def column(self, sql):
        return self.frame(sql).iloc[:, 0].tolist()

    def predictions(self):
        return self.frame(f"select * from analytics.{self.market.name}_predictions order by 1")

    def champion(self):
        [champion] = self.frame("select * from analytics.champions").itertuples()
        return champion


class Rents(MarketUnderTest):
    def __init__(self, engine, folder):
        super().__init__(engine, "rent")
        self.folder, self.importer = folder, listing_importer(engine, folder)

    def load(self, listings):
        name = f"listings-{len(list(self.folder.iterdir()))}.csv"
        listings.to_csv(self.folder / name, index=False)
        return self.importer(name)

    def load_geography(self, zones=CITY.zones):
        paths = replace(CITY, zones=zones).write(self.folder / "city")
        for kind in ("walk", "drive"):
            import_network(self.engine, kind, paths[f"{kind}_nodes"], paths[f"{kind}_edges"])
        import_zones(self.engine, [paths["zones"]])


def quick_rents(engine, folder):
    rents = Rents(engine, folder)
    rents.configure(candidates=("ols",))
    return rents


def few_trades(engine, folder):
    """The water market, with 300 simulated trades loaded."""
    trades = simulate_trades(simulate_indicators(years=3, end=date(2010, 1, 15)), 300)
    trades.workbook.to_csv(path := folder / "trades.csv", index=False)
    terms = TradeSettings(unit="acre-foot", currency="USD", money="nominal")
    import_file(engine, Trades(Water(name="water", trades=terms), ImportSettings()), path)
    return MarketUnderTest(engine, "water")
