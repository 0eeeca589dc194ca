"""One month of Poland alone: its champion's error on held-out locations, and on the next month's flats."""

import pandas as pd

from benchmarks.real_data import scratch_workspace
from benchmarks.series import SERIES, load_series
from db.frames import read_frame
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from operations.context import Context, store_settings
from operations.settings import Settings

MONTHS = ("2024-01", "2024-02")


def main() -> None:
    series = SERIES["poland"]
    rows = series.read()
    settings = Settings.model_validate({"offline": True, "markets": {"poland": {"kind": series.kind}}})
    with scratch_workspace() as (scratch, _):
        store_settings(scratch.engine, settings)
        market = Context(scratch.engine, settings).market("poland")
        for month in MONTHS:
            load_series(
                scratch.engine, market.settings, series, rows[series.dates(rows) == pd.Timestamp(month)]
            )
            print(refresh(scratch.engine, market, Options()).summary(), flush=True)
        with scratch.engine.connect() as connection:
            print(
                read_frame(connection, "select * from analytics.live_errors").round(4).to_string(index=False)
            )


if __name__ == "__main__":
    main()
