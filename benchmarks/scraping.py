"""A crawl of an unreliable local site, killed midway: `python -m benchmarks.scraping [POSTINGS]`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.measure import measure
from benchmarks.unreliable_site import UnreliableSite
from db.engine import execute
from pricegrove.demo.city import simulate_city
from pricegrove.demo.loopback import serve
from pricegrove.demo.site import POSTING_PATH, site_profile
from pricegrove.workspace import session

NEW_POSTINGS = 50
SETTINGS = """offline = true
simulated = true
http = { backoff_seconds = 0 }

[scrape]
delay_seconds = 0
max_pages = 1_000_000
max_page_seconds = 1

[scrape.sites.city]
"""


def postings_asked(site: UnreliableSite) -> set[str]:
    return {path.removeprefix(POSTING_PATH) for path in list(site.requests) if path.startswith(POSTING_PATH)}


def crawl(home: Path, progress: Callable[[], int], kill_at: int | None = None) -> dict[int, float]:
    """Run `pricegrove scrape`; returns its resident megabytes by the number of postings asked for."""
    memory: dict[int, float] = {}
    command = [sys.executable, "-m", "pricegrove", "scrape"]
    with subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL) as process:
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            memory.setdefault(progress(), watched.memory_info().rss / 1e6)
            if kill_at and progress() >= kill_at:
                process.kill()
            time.sleep(0.1)
    if process.returncode and not kill_at:
        sys.exit("the crawl failed; see analytics.scrape_runs")
    return memory


def main(size: int) -> None:
    city = simulate_city(2 * size, months=2)
    homes = city.listings[city.truth["junk"].isna()]
    site = UnreliableSite(one_in=100, stall_seconds=1.5)
    site.publish(homes[:size])
    with tempfile.TemporaryDirectory() as folder, serve(site) as url:
        home = Path(folder)
        (home / "pricegrove.toml").write_text(SETTINGS + site_profile(url))
        with session(prefect=True, home=home) as context:

            def check_stored() -> None:
                with context.engine.connect() as connection:
                    stored = execute(connection, "select source_id from analytics.listings").scalars().all()
                live = site.live()
                lost, doubled = len(live - set(stored)), len(stored) - len(set(stored))
                print(f"{len(live):,} live postings: {len(stored):,} stored, {lost} lost, {doubled} doubled")
                if sorted(stored) != sorted(live):
                    sys.exit("the stored postings are not the live ones")

            with measure(f"{size:,} postings, killed once"):
                crawl(home, lambda: len(postings_asked(site)), kill_at=size * 9 // 20)
                killed_at = len(postings_asked(site))
                memory = crawl(home, lambda: len(postings_asked(site)))
            print(f"killed with SIGKILL after {killed_at:,} postings; faults served: {dict(site.faults)}")
            check_stored()
            marks = [min(memory, key=lambda n: abs(n - size * share)) for share in (0.55, 0.7, 0.85, 0.99)]
            print("resident memory:", ", ".join(f"{memory[n]:.0f} MB at posting {n:,}" for n in marks))

            known = set(site.postings)
            site.publish(homes[size : size + NEW_POSTINGS])
            site.sound = set(site.postings) - known
            before = site.requests.copy()
            crawl(home, lambda: 0)
            asked = site.requests - before
            postings = {path.removeprefix(POSTING_PATH) for path in asked if path.startswith(POSTING_PATH)}
            print(
                f"after {NEW_POSTINGS} new postings: fetched {len(postings & site.sound)} new and "
                f"{len(postings & known)} known, and {sum('search' in path for path in asked)} result pages"
            )
            check_stored()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5000)
