"""Importing simulated listings, then one more day of them, then reading them as buildings to be priced.

python -m benchmarks.imports [ROWS]
"""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import measure
from common.read_options import ReadOptions
from db.engine import execute
from ingest.batches.validation import present, validate
from ingest.imports import import_file
from ingest.listings.load import Listings
from ingest.proposals import read_proposals
from pricegrove.demo.city import simulate_city
from pricegrove.demo.rentals import simulate_listings
from pricegrove.settings_file import write_settings
from pricegrove.workspace import session

DAY_ROWS = 1_000


def write_listings(folder: Path, rows: int) -> None:
    zones = simulate_city(1_000).zones
    listings = simulate_listings(zones, rows + DAY_ROWS, seed=0, months=21).listings.sort_values("posted_on")
    listings[:-DAY_ROWS].to_csv(folder / "history.csv", index=False)
    listings[-DAY_ROWS:].to_csv(folder / "day.csv", index=False)


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, so that its memory is not counted.
        writer = multiprocessing.get_context("spawn").Process(target=write_listings, args=(folder, rows))
        writer.start()
        writer.join()
        write_settings(folder, offline=True)
        with measure("starting Great Expectations"):
            validate(pd.DataFrame({"rent": [1]}), [present("rent", "no rent")])
        with session(home=folder) as context:
            engine, settings = context.engine, context.settings
            with measure(f"reading {rows:,} proposals"):
                history = folder / "history.csv"
                for _ in read_proposals(
                    engine, settings.declaration("rent"), history, ReadOptions(), settings.imports
                ):
                    pass
            for file in ("history.csv", "history.csv", "day.csv"):
                with measure(f"importing {file}"):
                    print(
                        import_file(
                            engine, Listings(settings.declaration("rent"), settings.imports), folder / file
                        ).summary()
                    )
            with engine.connect() as connection:
                dwellings = execute(
                    connection, "select count(distinct dwelling_id) from core.listings"
                ).scalar()
            print(f"{dwellings:,} dwellings")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 363_010)
