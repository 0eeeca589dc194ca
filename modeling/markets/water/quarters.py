"""A quarter's trades, made ready for the index."""

from datetime import date

import numpy as np
import pandas as pd

from modeling.markets.quarters import Quarters

COLUMNS = """trade_id, region as area, analytics.duration_class(duration_years) as kind,
             traded_on as observed_on, concat(direction, attributes) as terms,
             ln(price * quantity / committed_quantity) as log_price, ln(quantity) as log_size,
             cast(:quarter as date) - date '1970-01-01' as day"""


class WaterQuarters(Quarters):
    totals_over = ((), ("area",))  # sales and leases are never pooled

    def recipe(self) -> str:
        return "by region and duration"

    def rows(self, quarter: date) -> pd.DataFrame:
        return self.read(COLUMNS, quarter).sort_values("trade_id", ignore_index=True)

    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        stratum = pair.groupby(["group", "terms"]).ngroup()
        return pd.DataFrame({"stratum": stratum, "cluster": np.arange(len(pair))})

    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(index=np.unique(series))
