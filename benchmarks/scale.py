"""From import to published predictions at the rent paper's scale, against LightGBM.

    python -m benchmarks.scale [--listings 363010 3630100]

Simulated listings lie where the housing is, on the real Bay Area networks. Services are up throughout, and
memory is that of the command's own process.
"""

import argparse
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from benchmarks.against_lightgbm import compare
from benchmarks.real_data import RENT, load_bay_geography, scratch_workspace
from benchmarks.timed_commands import UNSCHEDULED, pricegrove
from db.engine import execute
from pricegrove.demo.rentals import simulate_listings

# The next four days end a quarter, when its summaries have most rows. A sixth would bring a contest.
END, DAYS = date(2024, 9, 26), 5
DAY_ROWS = 1000
LIGHTGBM_JOB = {
    "places": None,
    "price": "rent",
    "plausible": (150, 30_000),
    "dates": ["posted_on"],
    "columns": ["lat", "lon", "sqft", "bedrooms", "bathrooms"],
    "categories": [],
}
LOOK_UPS = {
    "listing": "select * from analytics.rent_predictions where listing_id = 123456",
    "zone": "select * from analytics.rent_predictions where zone_id = '10001'",
    "date": "select * from analytics.rent_predictions where posted_on = '2024-03-15'",
    "comparables": "select * from analytics.rent_comparables(123456)",
}


def write_listings(folder: Path, size: int) -> tuple[Path, list[Path]]:
    """The history, and a file for each of the next days: other flats in the buildings of recent listings."""
    zones = pd.read_csv(RENT / "zones.csv.gz")
    history = simulate_listings(zones, size, months=21, end=END).listings
    history.to_csv(folder / "history.csv", index=False)
    days = [folder / f"day{number}.csv" for number in range(1, DAYS + 1)]
    for number, path in enumerate(days, 1):
        day = history.tail(DAY_ROWS * number).head(DAY_ROWS)
        day = day.assign(posted_on=END + timedelta(number), repost_of=None)
        day.assign(id=day["id"] + size, sqft=day["sqft"] + 1).to_csv(path, index=False)
    return folder / "history.csv", days


def print_stages(engine: Engine) -> None:
    from prefect.client.orchestration import get_client
    from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId
    from prefect.client.schemas.sorting import FlowRunSort

    with get_client(sync_client=True) as client:
        [latest] = client.read_flow_runs(sort=FlowRunSort.START_TIME_DESC, limit=1)
        tasks = client.read_task_runs(flow_run_filter=FlowRunFilter(id=FlowRunFilterId(any_=[latest.id])))
        tasks.sort(key=lambda task: str(task.start_time))
    print(
        "  stages:", ", ".join(f"{task.name} {task.total_run_time.total_seconds():.1f} s" for task in tasks)
    )
    with engine.connect() as connection:
        size = execute(
            connection,
            """select sum(length(data))
               from core.payload_chunks, analytics.champions join core.models using (model_id)
               where sha256 in (metadata_sha256, model_sha256, reference_sha256)""",
        )
        print(f"  champion in the database: {size.scalar_one() / 1e6:.0f} MB")


def time_look_ups(engine: Engine) -> None:
    with engine.connect() as connection:
        for name, sql in LOOK_UPS.items():
            times = []
            for _ in range(5):
                started = time.perf_counter()
                rows = execute(connection, sql).all()
                times.append(time.perf_counter() - started)
            print(f"look-up by {name}: {len(rows):,} rows, median {1000 * sorted(times)[2]:.0f} ms")


def time_day(home: Path, file: Path, label: str) -> None:
    costs = [
        pricegrove("  import", home, "import", "listings", file),
        pricegrove("  refresh", home, "refresh", "rent"),
    ]
    print(f"a day, {label}: {sum(cost.seconds for cost in costs):.1f} s", flush=True)


def time_days(home: Path, days: list[Path]) -> None:
    for day in days[:-1]:
        time_day(home, day, "as most are")
    (home / "pricegrove.toml").write_text(UNSCHEDULED + "[rent]\nzone_reprice_days = 1")
    time_day(home, days[-1], "that also reprices every zone")


def time_market(history: Path, days: list[Path]) -> None:
    with scratch_workspace(prefect=True) as (context, home):
        load_bay_geography(context.engine)
        (home / "pricegrove.toml").write_text(UNSCHEDULED)
        ours = [
            pricegrove("import", home, "import", "listings", history),
            pricegrove("first refresh", home, "refresh", "rent"),
        ]
        print(f"in all: {sum(cost.seconds for cost in ours):.1f} s", flush=True)
        print_stages(context.engine)
        compare(context.engine, home, LIGHTGBM_JOB | {"file": history}, ours)
        time_days(home, days)
        time_look_ups(context.engine)
        for arguments in (["--help"], ["status"], ["sql", "select * from analytics.champions"]):
            pricegrove(arguments[0], home, *arguments)


def main(sizes: list[int]) -> None:
    for size in sizes:
        print(f"== {size:,} simulated listings", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            time_market(*write_listings(Path(folder), size))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--listings", type=int, nargs="+", default=[363_010, 3_630_100])
    main(parser.parse_args().listings)
