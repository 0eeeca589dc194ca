"""The real series of rents and sales, each loaded as a user would load it.

Run as a program, it prints what becomes of each file's rows, and of the Bay Area's posts.
"""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from benchmarks.measure import SHARED
from common.markets.declaration import Declaration
from common.read_options import ReadOptions
from ingest.batches.reports import BatchReport
from ingest.imports import import_file
from ingest.listings.load import Listings
from ingest.listings.places import import_places
from ingest.settings import FileLimits

DATA = SHARED / "data"


@dataclass(frozen=True)
class Series:
    file: Path
    kind: str
    price_column: str
    date_columns: tuple[str, ...]
    options: ReadOptions
    places: Path | None = None

    def read(self) -> pd.DataFrame:
        """Every cell as typed."""
        return pd.read_csv(self.file, dtype="str", keep_default_na=False)

    def dates(self, rows: pd.DataFrame) -> pd.Series:
        """The first day of the month, where a row has no more."""
        first, *others = (rows[column].str.zfill(2) for column in self.date_columns)
        return pd.to_datetime(first.str.cat(others, sep="-") if others else first, format="ISO8601")


SERIES = {
    "poland": Series(
        DATA / "rent/series/poland.csv.gz",
        "rentals",
        "price",
        ("file_month",),
        ReadOptions(
            constants={"currency": "PLN"},
            attributes=["buildingMaterial", "hasSecurity", "hasStorageRoom", "centreDistance", "poiCount"],
        ),
    ),
    "singapore": Series(
        DATA / "rent/series/singapore.csv.gz",
        "rentals",
        "monthly_rent",
        ("year", "month"),
        ReadOptions(constants={"currency": "SGD"}, attributes=["lease_commence_date"]),
    ),
    "new_york": Series(
        DATA / "rent/series/new_york.csv.gz",
        "rentals",
        "price",
        ("date_listed",),
        ReadOptions(
            constants={"currency": "USD"}, attributes=["no_fee", "lease_months", "months_free", "zip_code"]
        ),
        DATA / "rent/series/new_york_neighborhoods.csv",
    ),
    "seattle": Series(
        DATA / "sales/seattle.csv.gz",
        "home-sales",
        "sale_price",
        ("sale_date",),
        ReadOptions(constants={"currency": "USD"}, attributes=["wfnt", "bldg_grade", "age", "eff_age"]),
    ),
    "bronx": Series(
        DATA / "sales/bronx.csv.gz",
        "home-sales",
        "SALE PRICE",
        ("SALE DATE",),
        ReadOptions(),
        DATA / "sales/new_york_zip_centres.csv",
    ),
}


def load_series(
    engine: Engine, declaration: Declaration, series: Series, rows: pd.DataFrame | None = None
) -> BatchReport:
    """Load the whole file into the market, or only `rows`, a part of `series.read()`."""
    if series.places:
        import_places(engine, series.places)
    with tempfile.TemporaryDirectory() as folder:
        path = series.file
        if rows is not None:
            path = Path(folder) / f"{series.file.name.partition('.')[0]}.csv"
            rows.to_csv(path, index=False)
        return import_file(engine, Listings(declaration, FileLimits()), path, series.options)


def main(names: list[str]) -> None:
    from benchmarks.real_data import scratch_workspace
    from operations.context import store_settings
    from operations.settings import Settings

    markets = {name: {"kind": SERIES[name].kind} for name in names}
    settings = Settings.model_validate({"offline": True, "markets": markets})
    with scratch_workspace() as (context, _):
        store_settings(context.engine, settings)
        bay = sorted((DATA / "rent/listings/bay_2019").glob("*.csv"))
        posts = sum(
            import_file(context.engine, context.observations("rent"), file).rows_loaded for file in bay
        )
        print(f"bay_2019: {posts:,} posts loaded", flush=True)
        for name in names:
            started = time.process_time()
            report = load_series(context.engine, settings.declaration(name), SERIES[name])
            share = 1 - report.rows_quarantined / report.rows_read
            print(report.summary())
            seconds = time.process_time() - started
            print(f"  {share:.2%} loaded or duplicate, in {seconds:.1f} CPU seconds of Python", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SERIES))
