"""The cells that summarise a quarter: one for each area and kind, and their totals."""

import pandas as pd

from modeling.markets.quarters import Quarters
from modeling.summaries.matched_change import changes, contributions

ALL = "(all)"
SERIES = ["area", "kind"]


def summarise(quarters: Quarters, rows: pd.DataFrame, earlier: pd.DataFrame | None) -> pd.DataFrame:
    """The cells of the quarter that holds `rows`, at every level, with their change since `earlier`."""
    pair = pd.concat([rows, earlier], ignore_index=True)
    pair["later"] = pair.index < len(rows)
    by_group = pair.groupby(SERIES)
    pair["group"] = by_group.ngroup()
    groups = by_group.size().index.to_frame(index=False)
    clusters = None
    if earlier is not None:
        numbers = pair[["later", "log_price", "log_size", "day", "group"]]
        clusters = contributions(numbers.join(quarters.strata(pair)))
    levels = []
    for undivided in quarters.totals_over:
        by_series = groups.assign(**dict.fromkeys(undivided, ALL)).groupby(SERIES)
        series_of_group = by_series.ngroup()
        series = series_of_group.to_numpy()[pair["group"].to_numpy()[: len(rows)]]
        level = rows["observed_on"].groupby(series).agg(observations="size", first_on="min", last_on="max")
        level = level.join([by_series.size().index.to_frame(index=False), quarters.describe(rows, series)])
        if clusters is not None:
            level = level.join(changes(clusters, clusters["group"].map(series_of_group)))
        levels.append(level)
    return pd.concat(levels, ignore_index=True)
