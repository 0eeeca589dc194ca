"""The frequency of a series that does not state one, and the period of each of its dates."""

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from ingest.indicators.catalog import CALENDARS, SERIES

FREQUENCIES = list(CALENDARS)  # finest first


def with_periods(rows: pd.DataFrame, stored_series: pd.DataFrame) -> pd.DataFrame:
    """Set `frequency`, and move `period` to its first day. `precision` says how each date was written."""
    frequencies = np.full(len(rows), "day", object)
    for key, positions in rows.groupby(SERIES).indices.items():
        dated = rows.iloc[positions].dropna(subset="period")
        if len(dated):
            frequencies[positions] = _frequency(dated, stored_series["frequency"].get(key))
    months = np.array([CALENDARS[name].months for name in FREQUENCIES])[
        pd.Index(FREQUENCIES).get_indexer(frequencies)
    ]
    numbers = rows["period"].to_numpy("datetime64[M]")
    starts = numbers - (numbers.astype(np.int64) % np.maximum(months, 1)).astype("timedelta64[M]")
    periods = rows["period"].where(months == 0, starts.astype("datetime64[us]"))
    return rows.assign(frequency=frequencies, period=periods).drop(columns="precision")


def _frequency(series: pd.DataFrame, stored: str | None) -> str:
    name = " in ".join(series[SERIES].iloc[0])
    written = sorted(series["precision"].unique(), key=FREQUENCIES.index)
    # A spreadsheet turns some months into their first days, but nothing turns years into months.
    if len(written) > 1 and written[-1] == "year":
        raise PricegroveError(f"{name} mixes years with shorter periods; give each its own indicator name")
    if stored is None:
        return max(written[-1], _by_spacing(series["period"]), key=FREQUENCIES.index)
    is_part_of_year = stored == "year" and not _are_years(series["period"])
    if is_part_of_year or FREQUENCIES.index(stored) < FREQUENCIES.index(written[-1]):
        raise PricegroveError(f"{name} is stored by {stored}, but this file gives it by {written[-1]}")
    return stored


def _by_spacing(dates: pd.Series) -> str:
    dates = dates.drop_duplicates().sort_values()
    gaps = dates.diff().dt.days.dropna()
    if len(gaps) < 2:
        at_edges = (dates.dt.is_month_start | dates.dt.is_month_end).all() and not (gaps < 28).any()
        return "year" if len(gaps) and _are_years(dates) else "month" if at_edges else "day"
    if _are_years(dates):
        return "year"
    if 89 <= gaps.min() <= 92:
        return "quarter"
    if gaps.min() >= 28:
        return "month"
    return "week" if gaps.median() == 7 else "day"


def _are_years(dates: pd.Series) -> bool:
    return bool(dates.dt.is_year_start.all() or dates.dt.is_year_end.all())
