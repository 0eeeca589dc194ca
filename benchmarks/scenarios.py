"""Scenarios against the simulated city's true effect of jobs, and their cost on the real Bay Area.

python -m benchmarks.scenarios [city] [bay] [--listings N] [--seeds N...]
"""

import argparse
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import measure
from benchmarks.real_data import RENT, load_bay_geography, load_listings, scratch_workspace
from common.positions import in_space
from db.frames import read_frame
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from operations.context import Context
from operations.settings import Settings
from pricegrove.demo.city import simulate_city
from pricegrove.demo.rentals import job_premium
from pricegrove.scenarios import run_scenario

JOBS = 5000
# Where in the simulated city they are added, as shares of its width from the west and the south.
SITES = {"downtown": (0.5, 0.55), "suburb": (0.3, 0.7)}
NEAR_KM = 3
# The champion has no bearing on a scenario's change, so the city gets a small one.
QUICK = {"candidates": ["extra_trees"], "trees": 12, "selection_fits": 4}
OAKLAND = {"lat": 37.8044, "lon": -122.2712}
BEYOND_KM = 35  # the widest radius, and the longest way to a drive node at each end


def km_from(points: pd.DataFrame, site: pd.Series | dict[str, float]) -> np.ndarray:
    apart = in_space(points["lat"], points["lon"]) - in_space([site["lat"]], [site["lon"]])
    return np.linalg.norm(apart, axis=1) / 1000


def rents(context: Context, name: str) -> pd.DataFrame:
    with context.engine.connect() as connection:
        sql = "select * from analytics.scenario_rents where scenario = :name and bedrooms = 2"
        return read_frame(connection, sql, name=name).set_index("zone_id")


def city(listings: int, seed: int) -> list[dict[str, object]]:
    """The scenario's average change over the true one, in all zones and in those near the site."""
    simulated, rows = simulate_city(listings, seed, months=12, end=date(2024, 12, 31)), []
    zones = simulated.zones
    across = zones[["lon", "lat"]].rank(pct=True).to_numpy()
    sites = {name: np.linalg.norm(across - place, axis=1).argmin() for name, place in SITES.items()}
    cases = {name: zones["jobs"] + JOBS * (zones.index == site) for name, site in sites.items()}
    with scratch_workspace() as (workspace, folder):
        context = Context(workspace.engine, Settings.model_validate({"offline": True, "rent": QUICK}))
        paths = simulated.write(folder)
        for kind in ("walk", "drive"):
            import_network(context.engine, kind, paths[f"{kind}_nodes"], paths[f"{kind}_edges"])
        import_zones(context.engine, [paths["zones"]])
        load_listings(context.engine, [paths["listings"]])
        refresh(context.engine, context.market("rent"), Options())
        for name, jobs in (cases | {"a fifth more": 1.2 * zones["jobs"]}).items():
            zones.assign(jobs=jobs).to_csv(folder / "changed.csv", index=False)
            scenario = run_scenario(context, name, {"zones": [folder / "changed.csv"]}, "benchmark").scenario
            found = rents(context, name).loc[zones["zone_id"].astype(str)]
            change = (found["scenario_rent"] / found["predicted_rent"] - 1).to_numpy()
            true = np.expm1(job_premium(zones, jobs) - job_premium(zones, zones["jobs"]))
            average = scenario.average_change(scenario.zones["is_priced"])
            near = km_from(zones, zones.iloc[sites[name]]) < NEAR_KM if name in sites else None
            rows.append(
                {
                    "jobs": name,
                    "seed": seed,
                    "true %": 100 * true.mean(),
                    "found / true": change.mean() / true.mean(),
                    "near the site": np.nan if near is None else change[near].mean() / true[near].mean(),
                    "range holds it": average["change_low"] <= true.mean() <= average["change_high"],
                }
            )
    return rows


def bay() -> None:
    with scratch_workspace() as (context, folder):
        load_bay_geography(context.engine)
        load_listings(context.engine, (RENT / "listings" / "bay_2019").glob("*.csv"))
        refresh(context.engine, context.market("rent"), Options(holdout_from=date(2019, 9, 15)))
        bay_scenarios(context, folder)


def bay_scenarios(context: Context, folder: Path) -> None:
    """Each is timed as a command, with the database already running."""
    zones = pd.read_csv(RENT / "zones.csv.gz")
    with context.engine.connect() as connection:
        by_zone = read_frame(connection, "select * from analytics.rent_by_zone where bedrooms = 2")
    print(
        f"{len(zones):,} rows of {zones['zone_id'].nunique():,} zones; rent_by_zone has {len(by_zone):,}: "
        f"{by_zone['is_fallback'].sum():,} fallbacks, {by_zone['predicted_rent'].isna().sum():,} unpriced"
    )
    site = zones.iloc[km_from(zones, OAKLAND).argmin()]
    zones.assign(jobs=zones["jobs"] + JOBS * (zones.index == site.name)).to_csv(
        folder / "all.csv", index=False
    )
    pd.DataFrame([OAKLAND | {"jobs": JOBS}]).to_csv(folder / "new.csv", index=False)
    nodes, edges = (RENT / "network" / f"drive_{part}.csv.gz" for part in ("nodes", "edges"))
    drive = pd.read_csv(nodes)
    shores = {"lat": 37.73, "lon": -122.38}, {"lat": 37.77, "lon": -122.28}
    ends = [drive["node_id"].iloc[km_from(drive, shore).argmin()] for shore in shores]
    drive.head(0).to_csv(folder / "nodes.csv", index=False)
    (folder / "edges.csv").write_text(f"from_id,to_id,length_m,oneway\n{ends[0]},{ends[1]},10000,no\n")
    walk = [RENT / "network" / f"walk_{part}.csv.gz" for part in ("nodes", "edges")]
    cases: dict[str, list[str | Path]] = {
        "empty": [],
        "jobs in a whole file": ["--zones", "all.csv"],
        "jobs in a new zone": ["--zones", "new.csv"],
        "a bridge": ["--network", "drive", "nodes.csv", "edges.csv"],
        "both whole networks unchanged": ["--network", "drive", nodes, edges, "--network", "walk", *walk],
    }
    for name, arguments in cases.items():
        with measure(name, children_only=True):
            command = [sys.executable, "-P", "-m", "pricegrove", "scenario", name, *map(str, arguments)]
            subprocess.run(command, cwd=folder, check=True)
        found = rents(context, name)
        moved = found["scenario_rent"].ne(found["predicted_rent"]) & found["predicted_rent"].notna()
        missing = (~zones["zone_id"].astype(str).isin(found.index)).sum()
        print(f"  {len(found):,} zones, {missing} missing, {moved.sum():,} with another rent")
        if "jobs" in name:
            far = km_from(found, OAKLAND) > BEYOND_KM
            print(f"  {moved[far].sum()} of the {far.sum():,} beyond {BEYOND_KM} km with another rent")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["city", "bay"], help="city, bay or both")
    parser.add_argument("--listings", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(10, 15))
    arguments = parser.parse_args()
    if "city" in arguments.parts:
        results = pd.DataFrame([row for seed in arguments.seeds for row in city(arguments.listings, seed)])
        print(results.sort_values(["jobs", "seed"]).round(2).to_string(index=False), flush=True)
    if "bay" in arguments.parts:
        bay()


if __name__ == "__main__":
    main()
