"""What the real series become: rows, dwellings and price changes, whole and in parts.

python -m benchmarks.identity [SERIES...]
"""

import sys
import time
from pathlib import Path

import pandas as pd
from sqlalchemy import Engine

from benchmarks.real_data import WATER, scratch_workspace
from benchmarks.series import SERIES, load_series
from db.engine import execute
from ingest.imports import import_file
from ingest.trades.load import Trades
from operations.context import store_settings
from operations.settings import Settings


def load_whole_and_in_parts(engine: Engine, settings: Settings, name: str) -> None:
    """The parts are two periods that share a month, the later loaded second."""
    series = SERIES[name]
    rows = series.read()
    months = series.dates(rows).dt.to_period("M")
    middle = months.sort_values().iloc[len(months) // 2]
    for market, parts in (
        (name, [None]),
        (f"{name}_parts", [rows[months <= middle], rows[months >= middle]]),
    ):
        started = time.process_time()
        for part in parts:
            load_series(engine, settings.declaration(market), series, part)
        seconds = time.process_time() - started
        with engine.connect() as connection:
            listings, dwellings, changes = execute(
                connection,
                f"""select count(*), count(distinct dwelling_id),
                           (select count(*) from analytics.{market}_changes)
                    from analytics.{market}_listings""",
            ).one()
        print(
            f"{market}: {len(rows):,} rows make {listings:,} listings of {dwellings:,} dwellings, "
            f"with {changes:,} price changes ({seconds:.1f} CPU s of Python)",
            flush=True,
        )


def split_victoria(engine: Engine, settings: Settings, folder: Path) -> None:
    """One zone's register without its ids, shuffled, and dealt into two files."""
    path = max(WATER.glob("victoria_trades_*.csv"), key=lambda path: path.stat().st_size)
    rows = pd.read_csv(path, dtype="str").assign(**{"Water Share ID": ""}).sample(frac=1, random_state=0)
    half, trades = len(rows) // 2, Trades(settings.declaration("water"), settings.imports)
    overlapping = [rows[: half + 1000], rows[half:]]
    for source, parts in {
        "whole": [rows],
        "halves": [rows[:half], rows[half:]],
        "halves that share 1,000 rows": overlapping,
        "those halves and then the whole": [*overlapping, rows],
    }.items():
        loaded = 0
        for part in parts:
            part.to_csv(folder / "part.csv", index=False)
            report = import_file(engine, trades, folder / "part.csv", source=source)
            loaded += report.rows_loaded
        doubts = [note.partition(". ")[0] for note in report.notes if "in doubt" in note]
        print("; ".join([f"victoria, {source}: {loaded:,} trades", *doubts]), flush=True)


def main(names: list[str]) -> None:
    series = [name for name in names if name in SERIES]
    markets = {f"{name}{suffix}": {"kind": SERIES[name].kind} for name in series for suffix in ("", "_parts")}
    settings = Settings.model_validate({"offline": True, "markets": markets})
    with scratch_workspace() as (context, folder):
        store_settings(context.engine, settings)
        for name in series:
            load_whole_and_in_parts(context.engine, settings, name)
        if "victoria" in names:
            split_victoria(context.engine, settings, folder)


if __name__ == "__main__":
    main(sys.argv[1:] or [*SERIES, "victoria"])
