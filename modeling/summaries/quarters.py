"""One quarter's rows of each market, made ready for comparison, and the cells that summarise them.

Rows have `area`, `kind`, `observed_on`, `price`, `log_price`, `log_size` and `day`.
"""

from datetime import date
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.frames import read_frame
from features.grid import cells
from modeling.summaries.areas import AreaFinder
from modeling.summaries.matched_change import changes, contributions, is_matched

ALL = "(all)"
SERIES = ["area", "kind"]
UNSTATED = "unstated"
CELL_DEGREES = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032)  # about 100 m to 3 km
ENOUGH_MATCHED = 0.7


class Quarters(Protocol):
    market: str
    table: str
    date_column: str
    totals_over: tuple[tuple[str, ...], ...]  # for each level of summary, what it does not divide by

    def recipe(self) -> str:
        """Changes whenever every quarter must be summarised anew."""

    def rows(self, quarter: date) -> pd.DataFrame: ...

    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        """`stratum` and `cluster` for the rows of two quarters."""

    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        """The market's own columns, by series."""


class RentQuarters:
    market, table, date_column = "rent", "core.listings", "posted_on"
    totals_over: tuple[tuple[str, ...], ...] = ((), ("kind",), ("area",), ("area", "kind"))

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @cached_property
    def _areas(self) -> AreaFinder:
        return AreaFinder(self._connection)

    def recipe(self) -> str:
        return self._areas.version

    def rows(self, quarter: date) -> pd.DataFrame:
        """Each dwelling once, at its last asking rent of the quarter."""
        listings = read_frame(
            self._connection,
            f"""select dwelling_id, posted_on as observed_on, lat, lon, rent as price, sqft, bedrooms
                from {in_quarter(self)}""",
            quarter=quarter,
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


class WaterQuarters:
    market, table, date_column = "water", "core.trades", "traded_on"
    totals_over: tuple[tuple[str, ...], ...] = ((), ("area",))  # sales and leases are never pooled

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def recipe(self) -> str:
        return "by region and duration"

    def rows(self, quarter: date) -> pd.DataFrame:
        return read_frame(
            self._connection,
            f"""select region as area, analytics.duration_class(duration_years) as kind,
                       traded_on as observed_on, concat(direction, attributes) as terms,
                       ln(price * quantity / committed_quantity) as log_price, ln(quantity) as log_size,
                       cast(:quarter as date) - date '1970-01-01' as day
                from {in_quarter(self)} order by trade_id""",
            quarter=quarter,
        )

    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        stratum = pair.groupby(["group", "terms"]).ngroup()
        return pd.DataFrame({"stratum": stratum, "cluster": np.arange(len(pair))})

    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(index=np.unique(series))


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


def in_quarter(quarters: Quarters) -> str:
    return f"""{quarters.table} where not retracted and {quarters.date_column} >= :quarter
               and {quarters.date_column} < (cast(:quarter as date) + interval '3 months')::date"""
