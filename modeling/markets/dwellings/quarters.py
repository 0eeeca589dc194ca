"""A quarter's dwellings, made ready for the summaries."""

from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from features.areas import AreaFinder
from features.grid import cells
from modeling.markets.quarters import Quarters, is_matched

UNSTATED = "unstated"
CELL_DEGREES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)  # about 100 m to 3 km
ENOUGH_MATCHED = 0.7


class DwellingQuarters(Quarters):
    totals_over = ((), ("kind",), ("area",), ("area", "kind"))

    @cached_property
    def _areas(self) -> AreaFinder:
        return AreaFinder(self.connection)

    def recipe(self) -> str:
        return self._areas.version

    def rows(self, quarter: date) -> pd.DataFrame:
        """Each dwelling once, at its last asking rent of the quarter."""
        listings = self.read(
            "dwelling_id, posted_on as observed_on, lat, lon, price, sqft, bedrooms", quarter
        )
        # The order depends on content alone, so the order of loading decides nothing.
        listings = listings.iloc[np.lexsort((listings["sqft"], -listings["price"], listings["observed_on"]))]
        listings["listings"] = listings.groupby("dwelling_id")["price"].transform("size")
        rows = listings.drop_duplicates("dwelling_id", keep="last").reset_index(drop=True)
        sizes, stated = pd.factorize(rows["bedrooms"].round())
        return rows.join(self._areas.locate(rows)).assign(
            kind=pd.array([*(f"{size:.0f}" for size in stated), UNSTATED], "str").take(sizes),
            log_price=np.log(rows["price"]),
            log_size=np.log(rows["sqft"]),
            day=rows["observed_on"].to_numpy("datetime64[D]").astype(float),
        )

    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        """For each area and size, the finest grid on which most dwellings find a match."""
        group, later = pair["group"].to_numpy(), pair["later"].to_numpy()
        stratum = np.zeros(len(pair), np.int64)
        unsettled = np.arange(len(pair))
        for level, degrees in enumerate(CELL_DEGREES):
            groups = group[unsettled]
            squares = pd.factorize(cells(pair[["lat", "lon"]].iloc[unsettled], degrees))[0]
            codes = pd.factorize(squares * (group.max() + 1) + groups)[0]
            stratum[unsettled] = codes + level * len(pair)
            matched = np.bincount(groups, is_matched(codes, later[unsettled]))
            unsettled = unsettled[(matched < ENOUGH_MATCHED * np.bincount(groups))[groups]]
        stratum = pd.factorize(stratum)[0]
        # The dwellings of one building share their quirks, so a square counts as one piece of evidence.
        return pd.DataFrame({"stratum": stratum, "cluster": stratum})

    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        by_series = rows.assign(per_sqft=rows["price"] / rows["sqft"]).groupby(series)
        described = by_series.agg(
            listings=("listings", "sum"),
            median_price=("price", "median"),
            median_per_sqft=("per_sqft", "median"),
            lat=("lat", "median"),
            lon=("lon", "median"),
        )
        commonest = rows.groupby([series, "county"]).size().sort_values(kind="stable").reset_index(level=1)
        return described.assign(county=commonest["county"].groupby(level=0).last())
