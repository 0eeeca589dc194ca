"""Whether 80% intervals hold 80% of prices, in monthly replays of the real series.

Each month's new dwellings get the intervals that stood when the month began. Give the names of some series,
or none for all. `--small` trains smaller models, which takes a fraction of the time.
"""

import sys
import time

import pandas as pd

from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, load_series
from common.parallel import map_in_threads
from modeling.lifecycle.backtest import load_history, run_backtest
from operations.context import Context, store_settings
from operations.settings import Settings

OVERALL, EVERY_QUARTER = (0.77, 0.83), (0.74, 0.86)
MONTHS_BEFORE_REPLAY = 2
SMALL = {"candidates": ["extra_trees"], "trees": 16, "selection_fits": 4, "max_training_rows": 6000}


def replay_series(name: str, training: dict[str, object]) -> pd.DataFrame:
    settings = Settings.model_validate(
        {"offline": True, "markets": {name: {"kind": SERIES[name].kind, **training}}}
    )
    with scratch_workspace() as (scratch, _):
        store_settings(scratch.engine, settings)
        load_series(scratch.engine, settings.declaration(name), SERIES[name])
        dataset, case = load_history(
            scratch.engine, Context(scratch.engine, settings).market(name), map_in_threads
        )
        months = dataset.evidence.history["observed_on"].dt.to_period("M").drop_duplicates()
        starts = list(months.dt.start_time.iloc[MONTHS_BEFORE_REPLAY:])
        rows = run_backtest(dataset, case, starts, map_in_threads, policies=("gated",)).predictions
    return rows.assign(covered=rows["price"].between(rows["low"], rows["high"]))


def main(arguments: list[str]) -> bool:
    is_met = True
    for name in [name for name in arguments if name != "--small"] or SERIES:
        started = time.process_time()
        rows = replay_series(name, SMALL if "--small" in arguments else {})
        quarters = rows.groupby(rows["period"].dt.to_period("Q"))["covered"].agg(["size", "mean"])
        overall, seconds = rows["covered"].mean(), time.process_time() - started
        print(quarters.set_axis(["rows", "coverage"], axis=1).round(3).to_string())
        print(
            f"{name}: {overall:.1%} of {len(rows):,} rows; quarters from {quarters['mean'].min():.1%} "
            f"to {quarters['mean'].max():.1%}; {seconds:.0f} CPU seconds",
            flush=True,
        )
        is_met &= OVERALL[0] <= overall <= OVERALL[1] and quarters["mean"].between(*EVERY_QUARTER).all()
    return is_met


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else "coverage is outside its band")
