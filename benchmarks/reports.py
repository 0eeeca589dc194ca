"""The reports of the Bay Area, Singapore and Victoria: time, size, and what they load from elsewhere.

python -m benchmarks.reports [FOLDER]

Each is timed as a whole command, with the database stopped beforehand. FOLDER keeps the pages.
"""

import re
import sys
import tempfile
from pathlib import Path

from bs4 import BeautifulSoup

from benchmarks.forward import pricegrove
from benchmarks.measure import measure
from benchmarks.real_data import RENT, WATER

MAX_MB, MAX_SECONDS = 5, 30
REPORTS = {
    "bay-area": ["rent", "--title", "Bay Area rents"],
    "bay-area-provisional": ["rent", "--title", "Bay Area rents", "--provisional"],
    "singapore": ["singapore"],
    "victoria": ["water", "--title", "Victorian water shares"],
}


def publish(home: Path) -> None:
    pricegrove(home, "init", "--offline")
    pricegrove(home, "market", "add", "singapore", "--kind", "rentals")
    for kind in ("walk", "drive"):
        files = [RENT / "network" / f"{kind}_{part}.csv.gz" for part in ("nodes", "edges")]
        pricegrove(home, "import", "network", kind, *files)
    pricegrove(home, "import", "zones", RENT / "zones.csv.gz")
    bay = sorted((RENT / "listings" / "bay_2019").glob("*.csv"))
    pricegrove(home, "import", "listings", *bay, "--set", "currency=USD")
    singapore = RENT / "series" / "singapore.csv.gz"
    pricegrove(home, "import", "listings", singapore, "--market", "singapore", "--set", "currency=SGD")
    pricegrove(home, "import", "trades", *sorted(WATER.glob("victoria_trades_*.csv")))
    pricegrove(home, "import", "indicators", WATER / "victoria_indicators.csv")
    pricegrove(home, "refresh", "rent", "--holdout-from", "2019-09-15")
    for market in ("singapore", "water"):
        pricegrove(home, "refresh", market)


def outside_references(html: str) -> list[str]:
    """Whatever could make a browser fetch something."""
    page = BeautifulSoup(html, "lxml")
    addresses = [
        str(value)
        for tag in page(True)
        for name, value in tag.attrs.items()
        if name in ("src", "srcset", "href", "xlink:href", "data") and not str(value).startswith("data:")
    ]
    return [*addresses, *re.findall(r"<script|@import|url\(", html)]


def time_reports(home: Path, folder: Path) -> bool:
    all_met = True
    for name, arguments in REPORTS.items():
        path = folder / f"{name}.html"
        with measure(name, children_only=True) as cost:
            pricegrove(home, "report", *arguments, "--save", path)
        size_mb, outside = path.stat().st_size / 1e6, outside_references(path.read_text(encoding="utf-8"))
        print(f"  {size_mb:.2f} MB, {len(outside)} outside references", flush=True)
        all_met &= size_mb < MAX_MB and cost.seconds < MAX_SECONDS and not outside
    return all_met


def main(folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as home:
        pages = Path(folder or home).resolve()
        pages.mkdir(parents=True, exist_ok=True)
        publish(Path(home))
        if not time_reports(Path(home), pages):
            sys.exit(f"A report is over {MAX_MB} MB or {MAX_SECONDS} s, or loads something from elsewhere.")


if __name__ == "__main__":
    main(*sys.argv[1:])
