"""Finding prices that were cut off, as in the export of a search for rents up to 4,000.

Such rows lack the dearer dwellings of every street, so matching by place alone would show a false change.
"""

import numpy as np
import pandas as pd

MIN_ROWS = 50
MIN_MISSING_ROWS, MIN_MISSING_SHARE = 10, 0.02
REFINEMENTS = 8
HIGHEST, LOWEST = 1, -1


def find_cut_offs(pair: pd.DataFrame) -> pd.DataFrame:
    """For the rows of two periods, with `later`, `source`, `batch_id`, `stratum`, `weight` and `log_price`:

    - `beyond_range`: its source stops short of this price in the other period, so it is not to be compared;
    - `in_cut_file`: its file is cut off, though other files of its source and period are not.
    """
    later, stratum, weight = (pair[name].to_numpy() for name in ("later", "stratum", "weight"))
    beyond_range, in_cut_file = np.zeros((2, len(pair)), bool)
    for of_source in pair.groupby("source").indices.values():
        for period in (False, True):
            own, other = of_source[later[of_source] == period], of_source[later[of_source] != period]
            files = [own[rows] for rows in pair.iloc[own].groupby("batch_id").indices.values()]
            for end in (HIGHEST, LOWEST):
                prices = _Prices(end * pair["log_price"].to_numpy(), stratum, weight)
                if prices.is_cut_off(own, other):
                    beyond_range[other] |= prices.beyond_reach(own, other)
                elif len(files) > 1:
                    for file in files:
                        in_cut_file[file] |= prices.is_cut_off(file, other)
    return pd.DataFrame({"beyond_range": beyond_range, "in_cut_file": in_cut_file}, pair.index)


class _Prices:
    """Compares the highest prices of two sets of rows, `own` and `other`, given as positions."""

    def __init__(self, log_price: np.ndarray, stratum: np.ndarray, weight: np.ndarray) -> None:
        self._price, self._stratum, self._weight = log_price, stratum, weight
        self._strata = stratum.max() + 1

    def is_cut_off(self, own: np.ndarray, other: np.ndarray) -> bool:
        """Whether the other rows of the same strata show that many dearer ones are missing from `own`."""
        if min(len(own), len(other)) < MIN_ROWS:
            return False
        overlap = self._overlap(own, other)
        beyond = self._price[other] > self._price[own].max() + self._shift(own, other)
        missing = overlap @ self._means(other, beyond)
        return bool(missing >= max(MIN_MISSING_ROWS, MIN_MISSING_SHARE * overlap.sum()))

    def beyond_reach(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The other rows above the cut-off, once it is moved by the change among the rows below it."""
        beyond = np.zeros(len(other), bool)
        for _ in range(REFINEMENTS):
            beyond = self._price[other] > self._price[own].max() + self._shift(own, other[~beyond])
        return beyond

    def _shift(self, own: np.ndarray, other: np.ndarray) -> float:
        overlap = self._overlap(own, other)
        gaps = self._means(other, self._price[other]) - self._means(own, self._price[own])
        return float(overlap @ gaps / overlap.sum()) if overlap.any() else 0.0

    def _overlap(self, own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.minimum(self._totals(own, 1), self._totals(other, 1))

    def _means(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._totals(rows, values) / self._totals(rows, 1).clip(1e-9)

    def _totals(self, rows: np.ndarray, values: np.ndarray | int) -> np.ndarray:
        return np.bincount(self._stratum[rows], self._weight[rows] * values, self._strata)
