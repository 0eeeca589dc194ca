"""This module detects prices that were cut off, as in the export of a search for rents up to 4,000.

Such rows lack the dearer dwellings of every street, so matching by place alone would show a false change.
"""

from itertools import product

import numpy as np
import pandas as pd

MIN_ROWS = 50
MIN_MISSING_ROWS, MIN_MISSING_SHARE = 10, 0.02
REFINEMENTS = 8
HIGHEST, LOWEST = 1, -1


def find_cut_offs(pair: pd.DataFrame) -> pd.DataFrame:
    """Return two flags for each row of two periods.

    - `beyond_range`: its source was cut off before this price in the other period, so it is not compared.
    - `in_cut_file`: its file is cut off, though the other files of its source and period are not.
    """
    later, stratum, weight, price = (pair[n].to_numpy() for n in ("later", "stratum", "weight", "log_price"))
    beyond_range, in_cut_file = np.zeros((2, len(pair)), bool)
    strata = stratum.max() + 1

    def prices(rows: np.ndarray, end: int) -> _Prices:
        return _Prices(end * price[rows], stratum[rows], weight[rows], strata)

    for of_source in pair.groupby("source").indices.values():
        for period, end in product((False, True), (HIGHEST, LOWEST)):
            own, other = of_source[later[of_source] == period], of_source[later[of_source] != period]
            if min(len(own), len(other)) < MIN_ROWS:
                continue
            reference = prices(other, end)
            if _is_cut_off(prices(own, end), reference):
                beyond_range[other] |= _beyond_reach(prices(own, end), reference)
                continue
            for file in pair[["batch_id"]].iloc[own].groupby("batch_id").indices.values():
                if MIN_ROWS <= len(file) < len(own):
                    in_cut_file[own[file]] |= _is_cut_off(prices(own[file], end), reference)
    return pd.DataFrame({"beyond_range": beyond_range, "in_cut_file": in_cut_file}, pair.index)


class _Prices:
    """This holds log prices and their mean in each stratum. They are negated to look for a lower cut-off."""

    def __init__(self, price: np.ndarray, stratum: np.ndarray, weight: np.ndarray, strata: int) -> None:
        self.price, self.stratum, self.weight = price, stratum, weight
        self.totals = np.bincount(stratum, weight, strata)
        self.means = np.bincount(stratum, weight * price, strata) / self.totals.clip(1e-9)

    def subset(self, kept: np.ndarray) -> "_Prices":
        return _Prices(self.price[kept], self.stratum[kept], self.weight[kept], len(self.totals))


def _is_cut_off(own: _Prices, other: _Prices) -> bool:
    """Say whether the other period's rows in the same strata show that `own` lacks many dearer ones."""
    overlap = np.minimum(own.totals, other.totals)
    beyond = np.flatnonzero(other.price > _reach(own, other))
    strata = other.stratum[beyond]
    missing = np.sum(overlap[strata] * other.weight[beyond] / other.totals[strata])
    return bool(missing >= max(MIN_MISSING_ROWS, MIN_MISSING_SHARE * overlap.sum()))


def _beyond_reach(own: _Prices, other: _Prices) -> np.ndarray:
    """Flag the other period's rows above the cut-off, allowing for the change in the prices below it."""
    beyond = np.zeros(len(other.price), bool)
    for _ in range(REFINEMENTS):
        beyond = other.price > _reach(own, other.subset(~beyond))
    return beyond


def _reach(own: _Prices, other: _Prices) -> float:
    """Return the highest price of `own`, moved to the price level of `other`."""
    overlap = np.minimum(own.totals, other.totals)
    return own.price.max() + np.sum(overlap * (other.means - own.means)) / max(overlap.sum(), 1e-9)
