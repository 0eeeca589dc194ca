"""Time and peak memory of `predict rent` on a large file: python -m benchmarks.predict_buildings [ROWS]

The champion is trained on the real Bay Area listings, and the buildings are scattered over its zones.
A file a quarter the size is priced too, to show that memory does not follow the length.
"""

import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import SHARED, measure
from flows.context import Context
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from ingest.listings.load import Listings
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from pricegrove.settings_file import write_settings
from pricegrove.workspace import session

RENT = SHARED / "data/rent"


def main(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        write_settings(home, offline=True)
        with session(home=home) as context:
            _train(context)
            for rows in (size // 4, size):
                write_buildings(home / "buildings.csv", rows)
                command = [sys.executable, "-m", "pricegrove", "predict", "rent", "buildings.csv"]
                with (
                    (home / "priced.csv").open("w") as priced,
                    measure(f"{rows:,} buildings", children_only=True),
                ):
                    subprocess.run(command, cwd=home, stdout=priced, check=True)


def _train(context: Context) -> None:
    engine = context.engine
    for kind in ("walk", "drive"):
        nodes, edges = (RENT / f"network/{kind}_{part}.csv.gz" for part in ("nodes", "edges"))
        import_network(engine, kind, nodes, edges)
    import_zones(engine, [RENT / "zones.csv.gz"])
    for path in sorted(RENT.glob("listings/bay_2019/*.csv")):
        import_file(engine, Listings(context.settings.declaration("rent"), context.settings.imports), path)
    refresh(engine, context.market("rent"), Options(holdout_from=date(2019, 9, 15)))


def write_buildings(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    zones = pd.read_csv(RENT / "zones.csv.gz")
    chosen = rng.choice(len(zones), rows, p=zones["units"] / zones["units"].sum())
    places = zones[["lat", "lon"]].take(chosen).reset_index(drop=True) + rng.normal(0, 0.002, (rows, 2))
    bedrooms = rng.integers(5, size=rows)
    sqft = ((450 + 330 * bedrooms) * rng.lognormal(0, 0.15, rows)).astype(int)
    places.round(6).assign(sqft=sqft, bedrooms=bedrooms).to_csv(path, index_label="building_id")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2_000_000)
