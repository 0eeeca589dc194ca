"""Time the command line, SQL, the client and a schedule, at a usual size and at ten times that.

    python -m benchmarks.interfaces [LISTINGS...]

The market is a simulated city's home sales over five years, in a file with 40 more columns. The portfolio
has half as many homes as there are sales. The last column of the table is the ratio of the times.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import pricegrove
from benchmarks.dask_cluster import local_cluster
from benchmarks.timed_commands import PROGRAM, UNSCHEDULED, run, settle, up
from pricegrove.demo.city import simulate_city
from pricegrove.workspace import session

SETTINGS = "simulated = true" + UNSCHEDULED + 'reports = ""\n[inbox]\nsettle_seconds = 0\n'
MARKET = '[markets.sales]\nkind = "home-sales"\ncurrency = "USD"\nschedule = ""\n'
EXTRA_COLUMNS = 40
DAYS = 2
VIEWS = """select table_name from information_schema.views
           where table_schema = 'analytics' and table_name !~ '^(rent|water)_'"""
VALUES = "select reference, predicted, predicted_low, predicted_high from portfolio_values order by 1"


def simulated_sales(size: int) -> pd.DataFrame:
    """Half of the extra columns are numbers, and half are categories. Four of them bear on the price."""
    random = np.random.default_rng(size)
    rows = simulate_city(size, seed=7, months=60, end=date.today() - timedelta(1)).listings
    rows = rows[rows["repost_of"].isna()].dropna(subset=["rent", "lat", "lon", "sqft"])
    traits = random.normal(size=(len(rows), EXTRA_COLUMNS))
    price = (250 * rows["rent"] * np.exp(0.05 * traits[:, :4].sum(axis=1))).round(-3)
    extra = {
        f"survey item {number}": np.array(list("abcde"))[np.digitize(trait, [-1, -0.3, 0.3, 1])]
        if number % 2
        else (50 + 10 * trait).round()
        for number, trait in enumerate(traits.T)
    }
    homes = rows[["lat", "lon", "sqft", "bedrooms", "bathrooms"]].assign(**extra)
    return homes.assign(parcel="P" + rows["id"].astype("str"), sale_date=rows["posted_on"], sale_price=price)


class Bench:
    """`seconds` has the time of each piece of work, in order."""

    def __init__(self, home: Path, size: int) -> None:
        self.home, self.seconds = home, dict[str, float]()
        sales = simulated_sales(size)
        age = (pd.Timestamp(date.today()) - pd.to_datetime(sales["sale_date"])).dt.days
        sales[age > DAYS].to_csv(home / "history.csv", index=False)
        for day in range(1, DAYS + 1):
            sales[age == DAYS + 1 - day].to_csv(home / f"day-{day}.csv", index=False)
        self.homes = sales[age > DAYS].iloc[::2].drop(columns=["sale_date", "sale_price"])
        self.homes.to_csv(home / "homes.csv", index_label="reference")
        self.configure()

    def configure(self, more: str = "") -> None:
        (self.home / "pricegrove.toml").write_text(SETTINGS + MARKET + more)

    def command(self, label: str, arguments: str) -> None:
        label = f"command: {label}"
        self.seconds[label] = run(label, [*PROGRAM, *arguments.split()], self.home).seconds

    def timed(self, label: str, work: Callable[[], object]) -> None:
        started = time.perf_counter()
        work()
        self.seconds[label] = time.perf_counter() - started
        print(f"{label}: {self.seconds[label]:.1f} s", flush=True)

    def sql(self, query: str) -> str:
        return subprocess.check_output([*PROGRAM, "sql", query], cwd=self.home, text=True)


def commands(bench: Bench) -> None:
    bench.command("import the wide file", "import listings history.csv --market sales")
    bench.command("first refresh", "refresh sales")
    bench.command("import and check a day", "import listings day-1.csv --market sales")
    bench.command("refresh a day, with indices and outlook", "refresh sales")
    bench.command("import the portfolio", "import portfolio homes homes.csv --market sales --schedule daily")
    bench.command("refresh that values it", "refresh sales")
    bench.command("portfolio page", "report sales --portfolio homes")
    bench.command("market report", "report sales")
    bench.command("model card", "model-card sales")
    bench.command("ratio study", "ratio-study sales")
    bench.command("outlook", "outlook sales")
    bench.command("export the values", "export portfolio_values values.csv")


def on_a_cluster(bench: Bench) -> None:
    """The same portfolio is stored under a second name, and valued by the workers from the same evidence."""
    run(
        "store it again",
        [*PROGRAM, "import", "portfolio", "spread", "homes.csv", "--market", "sales"],
        bench.home,
    )
    with local_cluster(bench.home) as (address, workers):
        bench.configure(f'[compute]\ndask_address = "{address}"\n')
        before = [sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers]
        bench.command("refresh that values it on two Dask workers", "refresh sales")
        after = [sum(psutil.Process(worker.pid).cpu_times()[:2]) for worker in workers]
    bench.configure()
    print("CPU seconds of each worker:", np.subtract(after, before).round(1))
    print(
        bench.sql(
            """select count(*) as homes, count(*) filter (where versions > 1) as differing from (
                   select count(distinct (predicted, predicted_low, predicted_high)) as versions
                   from portfolio_values group by reference) homes"""
        )
    )
    run("drop it", [*PROGRAM, "portfolio", "drop", "spread", "--why", "timed"], bench.home)


def queries(bench: Bench, client: pricegrove.Client) -> None:
    """Each view is computed whole, but only its size is sent."""
    times = {}
    for view in client.sql(VIEWS)["table_name"]:
        started = time.perf_counter()
        client.sql(f"select sum(pg_column_size(v.*)) from analytics.{view} v")
        times[view] = time.perf_counter() - started
    print("slowest views:", pd.Series(times).nlargest(8).round(2).to_dict())
    bench.seconds[f"SQL: all {len(times)} views, whole"] = sum(times.values())
    for view in ("portfolio_values", "sales_monthly_index", "outlook", "ratio_studies", "checks", "health"):
        bench.seconds[f"SQL: {view}"] = times[view]
    one = "select * from portfolio_history where reference = %s"
    bench.timed("SQL: one home's history", partial(client.sql, one, [str(bench.homes.index[-1])]))


def client_calls(bench: Bench, client: pricegrove.Client) -> None:
    homes = bench.homes.rename_axis("reference").reset_index()
    bench.timed("client: predict the homes", partial(client.predict, "sales", homes))
    bench.timed("client: read the values", partial(client.sql, VALUES))
    bench.timed("client: portfolio page", partial(client.portfolio_page, "homes"))
    bench.timed("client: import a portfolio", partial(client.import_portfolio, "own", homes, "sales"))
    client.drop_portfolio("own")


def scheduled_runs(bench: Bench) -> None:
    """Each time runs from the moment that the run is due, through the start of its process, to its end."""
    from prefect.client.orchestration import get_client

    def run_deployment(name: str) -> None:
        with get_client(sync_client=True) as prefect:
            [deployment] = [one for one in prefect.read_deployments() if one.name == name]
            started = prefect.create_flow_run_from_deployment(deployment.id)
            while not ((state := prefect.read_flow_run(started.id).state) and state.is_final()):
                time.sleep(0.25)
        assert state.is_completed(), state.message

    settle()
    os.rename(bench.home / "day-2.csv", bench.home / "inbox" / "sales" / "day-2.csv")
    for name in ("inbox", "sales refresh", "reports"):
        bench.timed(f"schedule: {name}", partial(run_deployment, name))


def timings(size: int) -> dict[str, float]:
    print(f"== {size:,} listings", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), size)
        with session(prefect=True, home=bench.home):
            commands(bench)
            on_a_cluster(bench)
            with up(bench.home) as address, pricegrove.connect(address) as client:
                queries(bench, client)
                client_calls(bench, client)
                scheduled_runs(bench)
    return bench.seconds


if __name__ == "__main__":
    sizes = list(map(int, sys.argv[1:])) or [25_000, 250_000]
    table = pd.DataFrame({size: timings(size) for size in sizes})
    print(table.assign(ratio=table.iloc[:, -1] / table.iloc[:, 0]).round(2).to_string())
