"""What the screen holds of real markets that move, replayed month by month with no operator.

python -m benchmarks.real_moves [singapore] [poland] [new_york] [seattle] [victoria]
"""

import sys

import pandas as pd

from benchmarks.real_data import load_victoria, scratch_workspace
from benchmarks.series import SERIES, load_series
from common.parallel import map_in_threads
from modeling.lifecycle.backtest import Standings, load_history
from modeling.lifecycle.screen.case import WILD_ROWS
from operations.context import Context, store_settings
from operations.settings import Settings


def replay_screen(name: str) -> None:
    settings = Settings.model_validate({"markets": {name: {"kind": SERIES[name].kind} for name in SERIES}})
    with scratch_workspace() as (context, _):
        store_settings(context.engine, settings)
        if name in SERIES:
            load_series(context.engine, settings.declaration(name), SERIES[name])
        else:
            load_victoria(context.engine)
        market = Context(context.engine, settings).market(name if name in SERIES else "water")
        dataset, case = load_history(context.engine, market, map_in_threads)
    standings, known = Standings(dataset, case), dataset.evidence.history["known_on"]
    months = pd.period_range(known.min(), known.max(), freq="M")
    for month in months:
        standings.screen_before((month + 1).start_time)
    groups = [hold for hold in standings.holds if hold.grouping != WILD_ROWS]
    wild, held = ((standings.of_rows == standing).mean() for standing in ("wild", "held"))
    print(
        f"{name}: {len(months)} months, {wild:.2%} held singly, {held:.2%} in {len(groups)} groups",
        flush=True,
    )
    for hold in groups:
        print(f"  {hold.grouping} {hold.label}: {hold.reason}")


if __name__ == "__main__":
    for wanted in sys.argv[1:] or [*SERIES, "victoria"]:
        replay_screen(wanted)
