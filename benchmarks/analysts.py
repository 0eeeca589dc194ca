"""What analysts' products cost on the real Bay Area zones: python -m benchmarks.analysts [LISTINGS]

The listings are simulated, and go straight into their table. The rows of core.predictions are placeholders
of the right number and shape, since only the time to find them is measured.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from benchmarks.measure import SHARED, measure
from db.access import open_analyst_engine
from db.engine import execute
from db.frames import copy_frame, read_frame
from db.standing import mark_screened
from flows.context import Context
from ingest.geography.zone_files import import_zones
from modeling.summaries.update import update_summaries
from pricegrove.demo.rentals import Rentals, simulate_listings
from pricegrove.settings_file import write_settings
from pricegrove.workspace import session

ZONES = SHARED / "data/rent/zones.csv.gz"
DAILY_LISTINGS = 1000
SUBJECTS = 200
LOOK_UPS = {
    "comparables of a listing": "select * from analytics.rent_comparables(:listing_id)",
    "listing by id": "select * from analytics.listings where listing_id = :listing_id",
    "prediction by listing": "select * from analytics.rent_predictions where listing_id = :listing_id",
    "predictions by zone": "select * from analytics.rent_predictions where zone_id = :zone_id",
    "predictions by date": "select * from analytics.rent_predictions where posted_on = :posted_on",
    "summary of a county": "select * from analytics.rent_summary where area = :county",
}


def main(size: int) -> None:
    zones = pd.read_csv(ZONES, dtype={"county": str}).assign(zone_id=lambda z: z.index.astype(str))
    rentals = simulate_listings(zones, size, months=21, end=pd.Timestamp("2018-09-30").date())
    rows = rentals.listings.join(rentals.truth)[rentals.truth["junk"].isna()]
    rows = rows.assign(county=rows["zone_id"].map(zones.set_index("zone_id")["county"]))
    with tempfile.TemporaryDirectory() as folder:
        write_settings(Path(folder), offline=True)
        with session(home=Path(folder)) as context:
            engine = context.engine
            import_zones(engine, [ZONES])
            _load(engine, rows.iloc[:-DAILY_LISTINGS])
            with measure(f"summarise {len(rows):,} listings"):
                _summarise(context)
            _load(engine, rows.iloc[-DAILY_LISTINGS:])
            with measure(f"summarise after {DAILY_LISTINGS:,} more"):
                _summarise(context)
            with measure("summarise with nothing new"):
                _summarise(context)
            _report_trend(engine, rentals)
            _time_look_ups(open_analyst_engine(engine), rows.sample(SUBJECTS, random_state=0))


def _summarise(context: Context) -> None:
    with context.engine.begin() as connection:
        mark_screened(connection, "rent")
        update_summaries(connection, context.market("rent"))


def _load(engine: Engine, rows: pd.DataFrame) -> None:
    listings = rows[["lat", "lon", "sqft", "bedrooms", "bathrooms"]].assign(
        price=rows["rent"],
        listing_id=rows["id"],
        dwelling_id=rows["dwelling"],
        posted_on=rows["posted_on"].astype("date32[pyarrow]"),
        known_on=lambda frame: frame["posted_on"],
        source="simulated",
        batch_id=1,
    )
    predictions = rows[["county", "zone_id"]].assign(
        observation_id=rows["id"],
        predicted=rows["fair_rent"],
        market="rent",
        split="new",
        model_id=0,
        out_of_range=False,
    )
    with engine.begin() as connection:
        copy_frame(connection, "core.listings", listings)
        copy_frame(connection, "core.predictions", predictions)
        execute(connection, "analyze core.listings, core.predictions")


def _report_trend(engine: Engine, rentals: Rentals) -> None:
    with engine.connect() as connection:
        index = read_frame(
            connection, "select * from analytics.rent_index where area = '(all)' order by quarter"
        )
    index = index[index["quarter"] >= index["base_quarter"]]
    truth = rentals.trend.resample("QS").mean()[index["quarter"]].to_numpy()
    truth = 100 * truth / truth[0]
    miss = (index["index_value"] - truth).abs().max()
    plain = 100 * index["median_rent"] / index["median_rent"].iloc[0]
    print(
        f"last quarter, from 100: true {truth[-1]:.2f}, mix-adjusted {index['index_value'].iloc[-1]:.2f}, "
        f"plain median {plain.iloc[-1]:.2f}; largest miss {miss:.2f} points"
    )


def _time_look_ups(analyst: Engine, subjects: pd.DataFrame) -> None:
    keys = subjects.assign(listing_id=subjects["id"], posted_on=subjects["posted_on"].dt.date)
    with analyst.connect() as connection:
        for label, sql in LOOK_UPS.items():
            times = []
            for key in keys[["listing_id", "zone_id", "posted_on", "county"]].to_dict("records"):
                started = time.perf_counter()
                execute(connection, sql, **key).all()
                times.append(1000 * (time.perf_counter() - started))
            median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
            print(f"{label}: median {median:.1f} ms, 95% {slow:.1f}, most {max(times):.1f}")
    analyst.dispose()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 363_010)
