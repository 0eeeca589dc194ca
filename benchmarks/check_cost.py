"""What the checks of columns and the screen of prices cost a day's delivery, with PostgreSQL's CPU time.

    python -m benchmarks.check_cost [SERIES...]

All but the last seven days of a series are loaded and screened at once. Those then come one by one.
"""

import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, load_series
from db.engine import execute
from ingest.checks.delivery import check_delivery
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.plan import Options
from operations.context import Context, store_settings
from operations.settings import Settings

DAYS = 7


def cost_of_days(name: str) -> None:
    series, settings = SERIES[name], Settings.model_validate({"markets": {name: {"kind": SERIES[name].kind}}})
    dates = series.dates(rows := series.read())
    files = [part for _, part in rows.groupby(dates.clip(lower=np.unique(dates)[-DAYS - 1]))]
    with scratch_workspace() as (workspace, _):
        store_settings(engine := workspace.engine, settings)
        with engine.connect() as connection:
            server = psutil.Process(execute(connection, "select pg_backend_pid()").scalar_one()).parent()

        def cpu_seconds() -> float:
            return time.process_time() + sum(sum(p.cpu_times()[:4]) for p in [server, *server.children()])

        def timed(costs: list[float], work: Callable[..., object], *arguments: Any) -> None:
            before = cpu_seconds()
            work(*arguments)
            costs.append(cpu_seconds() - before)

        checks, screens = list[float](), list[float]()
        with patch("ingest.imports.check_delivery", partial(timed, checks, check_delivery)):
            for file in files:
                load_series(engine, settings.declaration(name), series, file)
                timed(screens, screen_pending, engine, Context(engine, settings).market(name), Options())
    print(
        f"{name}: {len(files[0]):,} rows, then a median of {np.median(list(map(len, files[1:]))):.0f} a day"
    )
    for step, costs in (("checks", checks[1:]), ("screen", screens[1:])):
        print(f"  {step}: median {np.median(costs):.2f} CPU s, at most {max(costs):.2f}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for wanted in sys.argv[1:] or ["seattle", "new_york"]:
        cost_of_days(wanted)
