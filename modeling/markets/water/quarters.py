"""A quarter's trades, made ready for the index."""

from datetime import date

import numpy as np
import pandas as pd

from modeling.markets.quarters import AreaLevel, Quarters

REGION = AreaLevel("region", "(no region)")
COLUMNS = f"""trade_id, source, batch_id, region as "{REGION.column}",
              analytics.duration_class(duration_years) as kind, concat(direction, attributes) as terms,
              price, quantity,
              ln(price * quantity / committed_quantity) as log_price, ln(quantity) as log_size"""


class WaterQuarters(Quarters):
    columns = COLUMNS
    pools_kinds = False  # a sale and a lease are different things
    has_price_filters = False

    def recipe(self) -> str:
        return "by region, duration and source"

    def levels(self) -> list[AreaLevel]:
        return [REGION]

    def prepare(self, rows: pd.DataFrame, quarter: date) -> pd.DataFrame:
        trades = rows.sort_values("trade_id", ignore_index=True)
        return trades.assign(day=quarter.toordinal(), weight=1.0, is_counted=True, in_region=True)

    def parts(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({REGION.name: rows[REGION.column]})

    def repriced(self, rows: pd.DataFrame, factor: pd.Series | float) -> pd.DataFrame:
        return super().repriced(rows, factor).assign(log_price=rows["log_price"] + np.log(factor))

    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        stratum = pair.groupby(["group", "terms"]).ngroup()
        return pd.DataFrame({"stratum": stratum, "cluster": np.arange(len(pair))})

    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        return rows.groupby(series).agg(median_price=("price", "median"), total_quantity=("quantity", "sum"))
