"""The first refresh on the real Bay Area listings, with no service up. Memory includes the servers'.

python -m benchmarks.bay_refresh
"""

import subprocess
import sys
import tempfile
import time

import psutil

from benchmarks.measure import SHARED

RENT = SHARED / "data" / "rent"


def resident_mb(home: str) -> float:
    """Of the command and of the servers, which run detached, in the workspace's folders."""
    processes = psutil.process_iter(["cwd", "memory_info"])
    ours = [p for p in processes if (p.info["cwd"] or "").startswith(home) and p.info["memory_info"]]
    return sum(process.info["memory_info"].rss for process in ours) / 1e6


def pricegrove(home: str, *arguments: object) -> None:
    command = [sys.executable, "-P", "-m", "pricegrove", *map(str, arguments)]
    started, peak_mb = time.perf_counter(), 0.0
    with subprocess.Popen(command, cwd=home) as process:
        while process.poll() is None:
            peak_mb = max(peak_mb, resident_mb(home))
            time.sleep(0.25)
    assert process.returncode == 0
    print(f"{' '.join(command[4:6])}: {time.perf_counter() - started:.1f} s, {peak_mb:.0f} MB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        pricegrove(home, "init", "--offline")
        for kind in ("walk", "drive"):
            files = [RENT / "network" / f"{kind}_{part}.csv.gz" for part in ("nodes", "edges")]
            pricegrove(home, "import", "network", kind, *files)
        pricegrove(home, "import", "zones", RENT / "zones.csv.gz")
        pricegrove(home, "import", "listings", *sorted((RENT / "listings" / "bay_2019").glob("*.csv")))
        pricegrove(home, "refresh", "rent", "--holdout-from", "2019-09-15")
        pricegrove(home, "sql", "select * from analytics.rent_predictions limit 5")


if __name__ == "__main__":
    main()
