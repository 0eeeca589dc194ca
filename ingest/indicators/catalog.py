"""How a source describes an indicator: its unit, plausible range and release calendar."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

OWN_SOURCE = "own"
SERIES = ["indicator", "region"]
KEY = [*SERIES, "period"]
UNSTATED = "unstated"
INDEX_UNIT = re.compile(r"index|chained|=\s*100", re.IGNORECASE)


class Calendar(NamedTuple):
    months: int  # A period has this many months, or 0 where a value is dated by its own day.
    days: int
    usual_lag_days: int  # A value is released this long after its period, unless something better is known.
    grace_days: int  # A release may be this late before it counts as overdue.
    shelf_days: int  # Models may go on using a value for this long after its release.


CALENDARS = {
    "day": Calendar(months=0, days=1, usual_lag_days=1, grace_days=10, shelf_days=30),
    "week": Calendar(months=0, days=7, usual_lag_days=5, grace_days=10, shelf_days=45),
    "month": Calendar(months=1, days=31, usual_lag_days=20, grace_days=21, shelf_days=125),
    "quarter": Calendar(months=3, days=92, usual_lag_days=45, grace_days=45, shelf_days=200),
    "year": Calendar(months=12, days=366, usual_lag_days=180, grace_days=120, shelf_days=550),
}


class Indicator(NamedTuple):
    unit: str
    frequency: str
    lag_days: int
    low: float
    high: float
    is_index: bool = False
    is_steady: bool = False  # never triples or falls to a third from one period to the next
    every: int = 1  # periods from one release to the next
    has_ended: bool = False


_UNLISTED = {"low": -np.inf, "high": np.inf, "is_index": False, "is_steady": False, "every": 1}


def describe(observations: pd.DataFrame, source: str, indicators: Mapping[str, Indicator]) -> pd.DataFrame:
    """Complete a reader's rows with their series' properties. What the reader stated stands."""
    listed = pd.DataFrame(indicators.values(), list(indicators), Indicator._fields)
    rows = observations.reset_index(drop=True)
    known = listed.reindex(rows["indicator"]).set_axis(rows.index)
    rows = rows.assign(
        **{name: rows[name].fillna(known[name]) if name in rows else known[name] for name in known}
    )
    rows = rows.fillna(_UNLISTED | {"has_ended": False})
    calendar = pd.DataFrame(CALENDARS.values(), index=list(CALENDARS))
    calendar = calendar.reindex(rows["frequency"]).set_axis(rows.index)
    lag = rows["lag_days"].astype(float).fillna(calendar["usual_lag_days"])
    every = rows["every"].astype(int)
    ends = period_ends(rows["period"], calendar["months"].fillna(0))
    next_period_ends = calendar["days"] * (every + (calendar["months"] > 0))
    return rows.astype({"is_index": bool, "is_steady": bool, "low": float, "high": float}).assign(
        source=source,
        usual_unit=known["unit"],
        period_end=ends,
        released_on=ends + pd.to_timedelta(lag, unit="D"),
        max_age_days=lag + calendar["shelf_days"] + calendar["days"] * (every - 1),
        due_after_days=(next_period_ends + lag + calendar["grace_days"] * every).mask(
            rows["has_ended"].astype(bool)
        ),
        spacing_days=calendar["days"] * every,
    )


def period_ends(periods: pd.Series, months: pd.Series) -> pd.Series:
    following = periods.to_numpy("datetime64[M]") + months.to_numpy(int).astype("timedelta64[M]")
    last_days = (following.astype("datetime64[D]") - 1).astype("datetime64[us]")
    return periods.where(months == 0, last_days)


def year_starts(years: pd.Series) -> pd.Series:
    return month_starts(years, 1)


def month_starts(years: pd.Series, months: pd.Series | np.ndarray | int) -> pd.Series:
    since_1970 = (years.astype(int) - 1970) * 12 + months - 1
    return pd.Series(since_1970.to_numpy(int).astype("datetime64[M]").astype("datetime64[us]"), years.index)
