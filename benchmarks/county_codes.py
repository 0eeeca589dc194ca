"""From county codes to a champion with accessibility features, on a simulated metro and services.

python -m benchmarks.county_codes
"""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import measure
from benchmarks.metro import Metro, addresses
from pricegrove.demo.loopback import serve
from pricegrove.demo.rentals import simulate_listings

COUNTIES = ["29095", "29047"]


def main() -> None:
    metro = Metro(rows=40, county_columns=20)
    homes = metro.blocks[metro.blocks["county"].isin(COUNTIES)].rename(columns={"block": "zone_id"})
    homes = homes.assign(units=homes["residents"], households=homes["residents"], rich=homes["residents"] / 4)
    with tempfile.TemporaryDirectory() as home, serve(metro) as url:

        def run(*arguments: str) -> str:
            environment = os.environ | {"PRICEGROVE_HOME": home, "CENSUS_API_KEY": ""}
            command = [sys.executable, "-m", "pricegrove", *arguments]
            return subprocess.run(
                command, env=environment, check=True, stdout=subprocess.PIPE, text=True
            ).stdout

        run("init", "--offline")
        chosen = [f"counties = {COUNTIES}", *(f"{key} = {value!r}" for key, value in addresses(url).items())]
        settings = Path(home, "pricegrove.toml")
        text = settings.read_text(encoding="utf-8").replace(
            "[geography]", "\n".join(["[geography]", *chosen]), 1
        )
        settings.write_text(f"simulated = true\n{text}", encoding="utf-8")
        simulate_listings(homes, 6000, months=6).listings.to_csv(
            listings := Path(home, "listings.csv"), index=False
        )
        for arguments in (["pull"], ["import", "listings", str(listings)], ["refresh", "rent"]):
            with measure(" ".join(arguments[:2]), children_only=True):
                print(run(*arguments))
        for query in (
            "select c.estimator, geography_version "
            "from analytics.champions c join analytics.models using (model_id)",
            "select count(*) as listings, count(jobs_25000) as with_jobs_25000 from analytics.rent_features",
            "select count(*) as rents_by_zone from analytics.rent_by_zone",
        ):
            print(run("sql", query))
        query = "select key, value loaded from analytics.geography, jsonb_each(summary -> 'county_totals')"
        totals = pd.read_csv(io.StringIO(run("sql", query)), index_col="key")
    print(totals.assign(source=pd.Series(metro.source_totals(COUNTIES, 2023))))


if __name__ == "__main__":
    main()
