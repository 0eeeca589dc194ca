"""The soak's simulated days: the files that arrive, and the flows that deal with them."""

import gc
import os
from pathlib import Path
from pkgutil import resolve_name, walk_packages

import numpy as np
import pandas as pd

import db
import features
import flows
import ingest
import modeling
import operations
from operations.jobs import scheduled_jobs
from pricegrove.demo.city import simulate_city
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.trades import simulate_trades
from pricegrove.workspace import session

PRELOADED = [
    __name__,
    "prefect.flow_engine",
    "prefect.task_engine",
    "great_expectations",
    "statsmodels.api",
    "prefect.main",
    "prefect.deployments",
    "matplotlib.backends.backend_agg",
    *(
        module.name
        for package in (db, ingest, features, modeling, operations, flows)
        for module in walk_packages(package.__path__, f"{package.__name__}.")
    ),
]
ACCIDENT_EVERY_DAYS, ACCIDENT_ROWS = 8, 60
_QUICK = 'candidates = ["extra_trees"]\ntrees = 16\nselection_fits = 4'
_NO_SCHEDULES = "\n".join(
    f'{key} = ""'
    for key in ("scrape", "inbox", "indicators", "rent_refresh", "water_refresh", "reports", "housekeeping")
)
SETTINGS = f"""
offline = true
simulated = true
[rent]
{_QUICK}
[water]
{_QUICK}
[trades]
unit = "acre-foot"
currency = "USD"
money = "nominal"
[inbox]
settle_seconds = 0
[retention]
model_days = 0
[schedules]
refresh_on_new_data = false
{_NO_SCHEDULES}
"""


class Days:
    """Day 0 brings the history. Each later day brings its listings and, again, those of the day before."""

    def __init__(self, home: Path, cycles: int, seed: int) -> None:
        self._inbox = home / "inbox"
        city = simulate_city(8000, seed, months=14)
        is_clean = city.truth["junk"].isna()
        self._listings = city.listings[is_clean]
        self._day = (
            self._listings["posted_on"].rank(method="dense", ascending=False).rsub(cycles + 1).clip(lower=0)
        )
        self._trades = simulate_trades(simulate_indicators(seed), 1200, seed, faulty=False)
        order = self._trades.truth["traded_on"].rank(method="first", ascending=False)
        self._trade_day = (cycles // 10 - (order - 1) // 30).clip(lower=0).to_numpy() * 10
        self.rows_delivered = 0
        self.accident_ids: set[str] = set()

    def deliver(self, day: int) -> None:
        tables = {
            "listings": self._listings[self._day.between(max(day - 1, min(day, 1)), day)],
            "trades": self._trades.workbook[np.equal(self._trade_day, day)],
        }
        if day % ACCIDENT_EVERY_DAYS == ACCIDENT_EVERY_DAYS // 2:
            self._deliver("listings", f"day-{day:03}-accident", self._accident(day))
        for kind, table in tables.items():
            if len(table):
                self._deliver(kind, f"day-{day:03}", table)

    def _deliver(self, kind: str, name: str, table: pd.DataFrame) -> None:
        (self._inbox / kind).mkdir(parents=True, exist_ok=True)
        table.to_csv(draft := self._inbox.with_name("arriving.csv"), index=False)
        draft.rename(self._inbox / kind / f"{name}.csv")
        self.rows_delivered += len(table)

    def _accident(self, day: int) -> pd.DataFrame:
        """More listings like the latest, at half or at twice their rent. Nobody ever settles the holds."""
        rows = self._listings[self._day <= day].tail(ACCIDENT_ROWS)
        ids = 9_000_000_000 + 1000 * day + np.arange(len(rows))
        self.accident_ids |= set(map(str, ids))
        factor = (0.45, 2.2)[day // ACCIDENT_EVERY_DAYS % 2]
        return rows.assign(
            id=ids, repost_of=None, rent=(rows["rent"] * factor).round(), sqft=rows["sqft"] + 1
        )

    def expected_ids(self) -> tuple[set[str], int]:
        """The id of every listing delivered, and the number of trades."""
        return set(self._listings["id"].astype(str)) | self.accident_ids, len(self._trades.workbook)


def run_day(home: Path, is_tenth: bool, by_worker: bool) -> None:
    from prefect.deployments import run_deployment

    from flows.server.deployments import full_name

    gc.freeze()  # or the collector would walk, and so copy, everything that was preloaded
    os.dup2(os.open(home / "days.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    wanted = ["inbox", "rent refresh", *(["water refresh", "housekeeping"] if is_tenth else [])]
    with session(prefect=True, home=home) as context:
        for job in (job for job in scheduled_jobs(context.settings) if job.name in wanted):
            if by_worker:
                run = run_deployment(full_name(job, context.settings), poll_interval=0.3, as_subflow=False)
                assert run.state.is_completed(), run.state  # type: ignore[union-attr]
            else:
                resolve_name(job.entrypoint)(**job.parameters)
