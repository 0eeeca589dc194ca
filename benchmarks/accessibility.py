"""Accessibility for 363,010 listings on the Bay Area networks, against pandana.

    python -m benchmarks.accessibility

Both sides compute the same variables in a fresh process on all cores, and the clock starts once the points
are in memory. pandana has read its files by then. pricegrove still has to fetch its networks from
PostgreSQL, and to write every node and place back.
"""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import URL

from benchmarks.measure import measure
from db.engine import execute, open_engine
from features.geography.accessibility_cache import accessibility
from features.geography.settings import AccessibilitySettings
from features.geography.versions import current_version, load_version

LISTINGS = 363_010


def timed(url: URL, version: int, points_file: Path, result_file: Path) -> None:
    points = pd.read_parquet(points_file)
    started, cpu_started = time.perf_counter(), time.process_time()
    found = accessibility(open_engine(url), version, points)
    found.attrs = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
    found.to_parquet(result_file)


def main() -> None:
    # Imported here, so that the measured process does not carry the importers' libraries.
    from benchmarks import peer_environment
    from benchmarks.real_data import RENT, load_bay_geography
    from pricegrove.demo.rentals import simulate_listings
    from pricegrove.settings_file import write_settings
    from pricegrove.workspace import session

    python = peer_environment.peer_python()
    zones = pd.read_csv(RENT / "zones.csv.gz")
    listings = simulate_listings(zones, LISTINGS + 1000, months=21).listings[["lat", "lon"]]
    history, day = listings[:LISTINGS], listings[LISTINGS:] + 0.0005
    scattered = history + np.random.default_rng(0).normal(0, 0.002, history.shape)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        points_file, result_file, variables_file = home / "points", home / "result", home / "variables"
        write_settings(home, offline=True)
        with session(home=home) as context:
            engine = context.engine
            load_bay_geography(engine)
            with engine.begin() as connection:
                version = current_version(connection, AccessibilitySettings())
                assert version is not None
                variables = {
                    n: v.model_dump() for n, v in load_version(connection, version).variables.items()
                }
            accessibility(engine, version, day[:1], remember=False)  # numba compiles once after installation

            def ours(label: str, points: pd.DataFrame, from_nothing: bool = False) -> pd.DataFrame:
                if from_nothing:
                    with engine.begin() as connection:
                        execute(connection, "truncate core.node_accessibility, core.snapped_places")
                points.to_parquet(points_file)
                with (
                    measure(f"{label}, whole process", True),
                    ProcessPoolExecutor(1, get_context("spawn")) as pool,
                ):
                    pool.submit(timed, engine.url, version, points_file, result_file).result()
                return result(label, result_file)

            ours("every listing at a place of its own", scattered, from_nothing=True)
            found = ours(f"{LISTINGS:,} listings", history, from_nothing=True)
            ours("the same again", history)
            ours("1,000 more at new places", day)
            ours(f"{len(zones):,} zone centres", zones[["lat", "lon"]])

        history.to_parquet(points_file)
        variables_file.write_text(json.dumps(variables))
        script = Path(__file__).with_name("peer_accessibility.py")
        with measure("pandana, whole process", children_only=True):
            command = [python, "-P", script, RENT, points_file, variables_file, result_file]
            subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        peer = result("pandana", result_file)

    alike = np.isclose(found[list(variables)], peer[list(variables)], rtol=1e-3, equal_nan=True)
    print(f"{len(variables)} variables; {alike.mean():.2%} of the values are within 0.1% of pandana's")
    print(f"pricegrove is {peer.attrs['seconds'] / found.attrs['seconds']:.1f} times as fast")


def result(label: str, path: Path) -> pd.DataFrame:
    found = pd.read_parquet(path)
    print(f"{label}: {found.attrs['seconds']:.2f} s, {found.attrs['cpu_seconds']:.2f} CPU s", flush=True)
    return found


if __name__ == "__main__":
    main()
