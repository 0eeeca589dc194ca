"""Pull the full history of 12 states into a new workspace, and check it against the raw files.

Run `python -m benchmarks.indicators`. The stand-in runs in this process: its time counts, its memory not.
"""

import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import psutil

from benchmarks.measure import SHARED, measure
from benchmarks.real_agencies import real_agencies
from features.indicators.joins import INDICATOR_OF_PREDICTOR
from pricegrove.demo.agencies import stand_in_toml
from pricegrove.demo.loopback import serve

CALIFORNIA_2017 = b"0040012017"  # NOAA's area 004, element 01
JANUARY = slice(10, 17)


def pricegrove(home: Path, *arguments: str) -> tuple[str, float]:
    """The command's output, and the peak memory in MB of its own process, without the servers."""
    command = [sys.executable, "-P", "-m", "pricegrove", *arguments]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PRICEGROVE_")}
    peak = 0
    with psutil.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            time.sleep(0.05)
            peak = max(peak, process.memory_info().rss)
        if process.returncode:
            sys.exit(f"pricegrove {arguments[0]} failed")
        return process.stdout.read(), peak / 1e6


def column(home: Path, query: str) -> list[str]:
    return [row[0] for row in csv.reader(io.StringIO(pricegrove(home, "sql", query)[0]))][1:]


def january_rain(home: Path, view: str = "analytics.indicators") -> float:
    where = "(indicator, region, period) = ('precip', 'CA', '2017-01-01')"
    return float(column(home, f"select value from {view} where {where}")[0])


def main() -> None:
    agencies = real_agencies(SHARED / "data" / "indicators")
    with tempfile.TemporaryDirectory() as folder, serve(agencies) as url:
        home = Path(folder)
        (home / "pricegrove.toml").write_text("offline = true\n" + stand_in_toml(url))
        with measure("First pull, with creating and starting the database and Prefect", children_only=True):
            outcome, peak = pricegrove(home, "pull")
        print(f"{outcome}Peak memory of the pull command alone: {peak:.0f} MB")

        arrived = set(column(home, "select distinct indicator from analytics.indicators"))
        print(
            f"Indicators of table 1 that arrived: {len(arrived & set(INDICATOR_OF_PREDICTOR.values()))} of 25"
        )
        count = "select count(*) from analytics.indicator_revisions"
        (stored,) = column(home, count)
        with measure("Second pull, nothing changed", children_only=True):
            pricegrove(home, "pull")
        print(f"Values stored: {int(stored):,}; after the second pull: {int(column(home, count)[0]):,}")

        (path,) = [path for path in agencies.files if "pcpnst" in path]
        (line,) = [line for line in agencies.files[path].splitlines() if line.startswith(CALIFORNIA_2017)]
        print(f"California's rain, 2017-01: {float(line[JANUARY])} in the file, {january_rain(home)} stored")
        agencies.files[path] = agencies.files[path].replace(
            line[: JANUARY.stop], CALIFORNIA_2017 + b"  11.11"
        )
        pricegrove(home, "pull", "noaa")
        before = january_rain(home, f"analytics.indicators_as_of('{date.today() - timedelta(1)}')")
        print(f"After the file is revised to 11.11: {january_rain(home)} now, {before} as of yesterday")


if __name__ == "__main__":
    main()
