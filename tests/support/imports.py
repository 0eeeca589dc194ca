"""Small files of listings and trades, and ways to load them and look at the result."""

import csv

from common.markets.dwellings import Rentals
from common.markets.trade_terms import TradeSettings
from common.markets.water import Water
from common.read_options import ReadOptions
from db.engine import execute
from ingest.imports import import_file
from ingest.listings.load import Listings
from ingest.settings import FileLimits
from ingest.trades.load import Trades

US_TERMS = TradeSettings(unit="acre-foot", currency="USD", money="nominal")


def listing(n=0, **changes):
    """A valid listing with an id, a place and an area of its own for each n."""
    row = {
        "id": f"70000000{n:02}",
        "posted_on": "2020-03-15",
        "lat": round(37.7 + n / 1000, 4),
        "lon": -122.4,
    }
    return row | {"rent": 2000 + n, "sqft": 700 + n, "bedrooms": 1} | changes


def trade(**changes):
    row = {"traded_on": "2020-03-15", "region": "CO", "direction": "ag_to_urban", "duration_years": ""}
    return row | {"quantity": 10, "price": 5000, "price_basis": "per_annual_unit"} | changes


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list({name: None for row in rows for name in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


class Importer:
    def __init__(self, engine, folder, observations):
        self.engine, self.folder, self.observations = engine, folder, observations

    def __call__(self, name, rows=None, source=None, replace=None, **options):
        path = self.folder / name
        if rows is not None:
            write_csv(path, rows)
        return import_file(self.engine, self.observations(), path, ReadOptions(**options), source, replace)

    def rows(self, sql):
        with self.engine.connect() as connection:
            return [tuple(row) for row in execute(connection, sql)]

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def reasons(self):
        return self.column("select reason from analytics.quarantine order by batch_id, source_row")

    def run(self, function, *arguments):
        with self.engine.begin() as connection:
            return function(connection, *arguments)


def rentals(name="rent", **limits):
    return Listings(Rentals(name=name, limits=limits), FileLimits())


def listing_importer(engine, folder):
    return Importer(engine, folder, rentals)


def trade_importer(engine, folder, settings=US_TERMS):
    return Importer(engine, folder, lambda: Trades(Water(name="water", trades=settings), FileLimits()))


def counts(report):
    return report.rows_loaded, report.rows_duplicate, report.rows_quarantined
