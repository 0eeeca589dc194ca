"""A `KnownSeries` holds one indicator series with its revisions, and says what was known on a given day."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from features.timeline import day_numbers

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# Periods are numbered in days for daily and weekly series, and in months for the others.
STEP = {"day": 1, "week": 7, "month": 1, "quarter": 3, "year": 12}
MIN_SHARE_OF_WINDOW = 0.6
DAY_SPAN = 2**20  # This exceeds any range of day numbers, so a period and a day can form one sort key.


def mean_of_known(values: Floats, needed: float = 1) -> Floats:
    """Average along the last axis, giving NaN where fewer than `needed` values are known."""
    count = np.isfinite(values).sum(axis=-1)
    return np.where(count >= needed, np.nansum(values, axis=-1) / np.maximum(count, 1), np.nan)


class KnownSeries:
    def __init__(self, revisions: pd.DataFrame) -> None:
        """`revisions` are the rows of one series, oldest revision first."""
        frequency = revisions["frequency"].iloc[0]
        self.step = STEP[frequency]
        self.in_days = frequency in ("day", "week")
        self.season, self.year = (91, 364) if self.in_days else (3, 12)
        self.is_index = bool(revisions["is_index"].iloc[0])
        self._max_age_days = int(revisions["max_age_days"].iloc[0])

        calendar = "datetime64[D]" if self.in_days else "datetime64[M]"
        periods = revisions["period"].to_numpy(calendar).astype(np.int64)
        days = day_numbers(revisions["available_on"])
        by_period = np.lexsort((days, periods))
        self._periods = periods[by_period]
        self._keys = self._periods * DAY_SPAN + days[by_period]
        self._values = revisions["value"].to_numpy(np.float64)[by_period]
        self.periods = np.unique(periods)

        by_day = np.argsort(days, kind="stable")
        self._release_days = days[by_day]
        self._newest = np.maximum.accumulate(periods[by_day])
        self.last_release = self._release_days[-1:]

    def releases(self, cutoffs: Integers) -> tuple[Integers, Integers]:
        """Return the distinct days of the last release before each cutoff, and each cutoff's index."""
        last = np.searchsorted(self._release_days, cutoffs, side="left") - 1
        days = np.where(last >= 0, self._release_days[last], self._release_days[0] - 1)
        return np.unique(days, return_inverse=True)

    def newest(self, days: Integers) -> Integers:
        """Return the newest period released by the end of each day, or the first one if none was out yet."""
        return self._newest[np.maximum(np.searchsorted(self._release_days, days, side="right") - 1, 0)]

    def at(self, periods: Integers, days: Integers) -> Floats:
        """Return the value of each period as it was known at the end of each day. The arguments broadcast."""
        found = np.searchsorted(self._keys, periods * DAY_SPAN + days, side="right") - 1
        return np.where((found >= 0) & (self._periods[found] == periods), self._values[found], np.nan)

    def history(self, days: Integers) -> Floats:
        """Return a row for each day, holding the values of all `periods` as they were known then."""
        return self.at(self.periods, days[:, None])

    def mean(self, last: Integers, length: int, days: Integers) -> Floats:
        """Average the window that ends with period `last`. A gap does not make it longer."""
        back = np.arange(0, length, 1 if self.in_days else self.step)
        needed = MIN_SHARE_OF_WINDOW * np.ceil(length / self.step)
        return mean_of_known(self.at(last[..., None] - back, days[..., None]), needed)

    def is_fresh(self, periods: Integers, cutoffs: Integers) -> NDArray[np.bool_]:
        ends = periods if self.in_days else self.first_days(periods + self.step) - 1
        return cutoffs - ends <= self._max_age_days

    def first_days(self, periods: Integers) -> Integers:
        if self.in_days:
            return periods
        return periods.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)

    def periods_in_year(self, year: int) -> Integers:
        years = self.first_days(self.periods).astype("datetime64[D]").astype("datetime64[Y]")
        return self.periods[years == np.datetime64(str(year))]

    def covers(self, year: int) -> bool:
        return len(self.periods_in_year(year)) >= MIN_SHARE_OF_WINDOW * self.year / self.step
