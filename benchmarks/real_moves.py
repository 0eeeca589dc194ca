"""What is held of sound real data, loaded file by file and screened with no operator.

    python -m benchmarks.real_moves [SERIES...] [--by whole parts year month week area]
                                    [--attributes with without]

A series that is dated by the month is dealt into four files a month, in place of weeks. By area, each of six
bands from south to north is one file; so is each trading zone, or each sixth of the postcodes. `murray` is
simulated around the real prices of one-season leases, and an operator releases each hold that it opens.
In parts, the files end where the old test months of the forward test begin.
"""

import argparse
import logging
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from sqlalchemy import Engine

from benchmarks.forward import TESTS, underscored
from benchmarks.real_data import WATER, scratch_workspace
from benchmarks.series import DATA, SERIES
from common.read_options import ReadOptions
from db.engine import execute
from db.frames import read_frame
from ingest.imports import import_file
from ingest.listings.places import import_places
from modeling.lifecycle.failed_checks import review_failed_checks
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.plan import Options
from modeling.markets.market import Market
from modeling.summaries.update import update_summaries
from modeling.summaries.weeks import quarter_of
from operations.context import Context, store_settings
from operations.settings import Settings

PERIODS = {"whole": None, "year": "Y", "month": "M", "week": "W"}
LEASE_TERMS = {"unit": "ML", "currency": "AUD", "money": "nominal", "price_basis": "per_annual_unit"}
FINDINGS = """
    select format('hold of %s rows from %s, %s %s: %s', rows, first_on, grouping, label, reason) as finding
    from analytics.holds where grouping <> 'row'
    union all
    select format('%s (%s): %s', origin, consequence, finding)
    from analytics.checks join analytics.batches using (batch_id)
    where not success and consequence <> 'those rows are not loaded'"""


def murray_trades() -> pd.DataFrame:
    """Prices scatter by 12% around a line through the monthly ones, which starts afresh each July."""
    months = pd.read_csv(DATA / "prices" / "murray_allocation_prices.csv", parse_dates=["m"]).dropna(
        subset="vwap"
    )
    random, counts = np.random.default_rng(0), (months["trades"] // 8).clip(15, 150).astype(int)
    rows = months.loc[months.index.repeat(counts)]
    day = random.integers(28, size=len(rows))
    steps = np.log(months["vwap"]).diff().where(months["m"].dt.month != 7, 0)
    slopes = ((steps + steps.shift(-1)) / 2).fillna(0)[rows.index]
    return pd.DataFrame(
        {
            "date": rows["m"] + pd.to_timedelta(day, "D"),
            "region": "Murray",
            "duration_years": 1,
            "quantity": random.lognormal(4, 1, len(rows)).round(1),
            "price": (
                rows["vwap"] * np.exp(slopes * (day - 14) / 30 + random.normal(0, 0.12, len(rows)))
            ).round(2),
        }
    ).reset_index(drop=True)


def files_of(name: str, by: str) -> Iterator[pd.DataFrame]:
    if name == "murray":
        rows = murray_trades()
        dates = rows["date"].clip(lower=pd.Timestamp("2012-12-31"))
    elif name == "victoria":
        paths = sorted(WATER.glob("victoria_trades_*.csv"))
        rows = pd.concat([pd.read_csv(path, dtype="str") for path in paths], ignore_index=True)
        dates = pd.to_datetime(rows["Recorded / Rejected Date"], dayfirst=True).ffill()
    else:
        dates = SERIES[name].dates(rows := SERIES[name].read())
        if (dates.dt.day == 1).all():
            dates += pd.to_timedelta(7 * (np.arange(len(rows)) % 4), "D")
    if by == "parts":
        keys = pd.to_datetime(TESTS[name].old_months.split()).searchsorted(dates, "right")
    elif by != "area":
        keys = dates.dt.to_period(PERIODS[by]) if PERIODS[by] else np.zeros(len(rows))
    elif name == "victoria":
        keys = rows["Trading Zone Source"]
    else:
        keys = pd.qcut(
            pd.to_numeric(rows.filter(["latitude", "zip_code", "ZIP CODE"]).iloc[:, 0]), 6, labels=False
        )
    return (part for _, part in rows.groupby(keys))


def review_questioned_days(engine: Engine, market: Market, summarised: int) -> int:
    """Summarise the batches after `summarised` if the latest quarter is questioned, and return the last one.

    Other quarters can open no incident for a failed check, so they are not summarised after every file.
    """
    with engine.connect() as connection:
        sql = f"""select {market.date_field} as day, max(batch_id) as batch_id
                  from core.{market.observations} where batch_id > :summarised group by 1"""
        days = execute(connection, sql, summarised=summarised).all()
        latest = execute(connection, "select max(day) from core.questioned_days").scalar()
    if not (days and latest and quarter_of(latest) >= quarter_of(max(days).day)):
        return summarised
    update_summaries(engine, market, {row.day for row in days})
    with engine.begin() as connection:
        review_failed_checks(connection, market.name)
    return max(row.batch_id for row in days)


def load_in_files(name: str, by: str, with_attributes: bool) -> None:
    series = SERIES.get(name)
    settings = Settings.model_validate({"markets": {name: {"kind": series.kind if series else "water"}}})
    options = ReadOptions(constants=LEASE_TERMS) if name == "murray" else ReadOptions(date_order="day-first")
    if series:
        options = ReadOptions(constants=series.options.constants)
    with scratch_workspace() as (workspace, folder):
        store_settings(workspace.engine, settings)
        context = Context(workspace.engine, settings)
        if series and series.places:
            import_places(context.engine, series.places)

        def deliver(rows: pd.DataFrame, number: int) -> list[str]:
            if not with_attributes:
                rows = rows[[header for header in rows if underscored(header) in TESTS[name].fields.split()]]
            rows.to_csv(path := folder / f"{number}.csv", index=False)
            import_file(context.engine, context.observations(name), path, options)
            return screen_pending(context.engine, context.market(name), Options()).open_holds

        releases = summarised = 0
        for number, rows in enumerate(files_of(name, by), 1):
            if deliver(rows, number) and name == "murray":
                screen_pending(context.engine, context.market(name), Options(accept_move=True))
                releases += 1
            summarised = review_questioned_days(context.engine, context.market(name), summarised)
        with context.engine.connect() as connection:
            findings = read_frame(connection, FINDINGS)["finding"]
            sql = "select message from core.incidents where key ~ ' (attribute|failed check) '"
            incidents = read_frame(connection, sql)["message"].tolist()
            sql = (
                f"select avg((standing = 'held')::int) from core.current_{context.market(name).observations}"
            )
            held = read_frame(connection, sql).iloc[0, 0]
        holds = findings.str.startswith("hold").sum()
        print(
            f"{name} by {by}, {'with' if with_attributes else 'without'} attributes: {number} files, "
            f"{holds} holds, {releases} releases, {len(incidents)} other incidents, "
            f"{len(findings) - holds} failed checks, {held:.2%} held"
        )
        print("".join(f"  {finding}\n" for finding in [*incidents, *findings[:12]]), end="", flush=True)
        if name == "murray":
            totals = rows.assign(
                price=rows["price"] * rows["quantity"], date=rows["date"] + pd.DateOffset(months=1)
            )
            print("  then totals as prices:", *deliver(totals, 0) or ["not held"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", default=[*SERIES, "victoria", "murray"])
    parser.add_argument(
        "--by", nargs="+", default=["whole", "month", "week", "area"], choices=[*PERIODS, "parts", "area"]
    )
    parser.add_argument("--attributes", nargs="+", default=["with", "without"])
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    for wanted, period, attributes in product(given.series, given.by, given.attributes):
        if period == "parts" and wanted not in TESTS:
            continue
        if (attributes == "with" or wanted in SERIES) and (wanted != "murray" or period == "month"):
            load_in_files(wanted, period, attributes == "with")
