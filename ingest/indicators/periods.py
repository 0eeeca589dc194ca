"""The frequency of a series, and the period of each of its dates."""

import re

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from ingest.files.layout import Layout
from ingest.indicators.catalog import CALENDARS, SERIES

FREQUENCIES = list(CALENDARS)  # finest first
SPELLINGS = {
    "day": "d|day|daily",
    "week": "w|week|weekly",
    "month": "m|month|monthly",
    "quarter": "q|quarter|quarterly",
    "year": "[ay]|year|yearly|annual|annually",
}
QUARTER = re.compile(r"(?:(\d{4})\W?q([1-4])|q([1-4])\W?(\d{4}))", re.IGNORECASE)
# Dates closer than this share of a period are of a finer series.
MIN_SHARE_OF_PERIOD = 0.7


def read_periods(layout: Layout, cells: pd.Series) -> pd.DataFrame:
    """As `Layout.dates`, and with quarters."""

    def first_month(match: re.Match[str]) -> str:
        return f"{match[1] or match[4]}-{3 * int(match[2] or match[3]) - 2}"

    months = {cell: first_month(m) for cell in cells.dropna().unique() if (m := QUARTER.fullmatch(cell))}
    dates = layout.dates(cells.replace(months) if months else cells)
    return dates.assign(precision=dates["precision"].mask(cells.isin(months), "quarter"))


def read_frequency(cell: str) -> str:
    for name, spellings in SPELLINGS.items():
        if re.fullmatch(spellings, cell, re.IGNORECASE):
            return name
    raise PricegroveError(f"its frequency is {cell[:40]!r}; give values by {', '.join(FREQUENCIES)}")


def with_periods(rows: pd.DataFrame, stored_series: pd.DataFrame) -> pd.DataFrame:
    """Set `frequency`, and move `period` to its first day.

    `precision` says how each date was written, and `frequency`, where not null, what the file or an option
    stated. `stored_frequency` is set in the rows of a series that is stored with another.
    """
    frequencies, others = np.full(len(rows), "day", object), np.full(len(rows), None, object)
    described = rows[[*SERIES, "period", "precision", "frequency"]]
    stored_frequencies = stored_series["frequency"].to_dict()
    for key, positions in rows.groupby(SERIES).indices.items():
        dated = described.iloc[positions].dropna(subset="period")
        if len(dated):
            stored = stored_frequencies.get(key)
            frequency = frequencies[positions] = _frequency(dated, stored)
            others[positions] = None if stored == frequency else stored
    months = np.array([CALENDARS[name].months for name in FREQUENCIES])[
        pd.Index(FREQUENCIES).get_indexer(frequencies)
    ]
    numbers = rows["period"].to_numpy("datetime64[M]")
    starts = numbers - (numbers.astype(np.int64) % np.maximum(months, 1)).astype("timedelta64[M]")
    periods = rows["period"].where(months == 0, starts.astype("datetime64[us]"))
    return rows.assign(frequency=frequencies, stored_frequency=others, period=periods).drop(
        columns="precision"
    )


def _frequency(series: pd.DataFrame, stored: str | None) -> str:
    name = " in ".join(series[SERIES].iloc[0])
    written = sorted(series["precision"].unique(), key=FREQUENCIES.index)
    # A spreadsheet turns some months into their first days, but nothing turns years into months.
    if len(written) > 1 and written[-1] == "year":
        raise PricegroveError(f"{name} mixes years with shorter periods; give each its own indicator name")
    if stated := series["frequency"].dropna().unique().tolist():
        if len(stated) > 1:
            raise PricegroveError(f"{name} mixes {' and '.join(stated)}; give each its own indicator name")
        if _is_finer(stated[0], written[-1]):
            raise PricegroveError(f"{name} is dated by {written[-1]}, so it cannot be by {stated[0]}")
        return stated[0]
    dates = series["period"].drop_duplicates().sort_values()
    apparent = max(written[-1], _by_spacing(dates, written[-1]), key=FREQUENCIES.index)
    if stored is None or apparent == stored or _is_finer(stored, written[-1]):
        return apparent
    if _is_finer(apparent, stored):
        return apparent if _crowds_periods(dates, stored) else stored
    # A few corrections are far apart too, but do not keep to a coarser calendar.
    keeps_calendar = len(dates) > 1 and (apparent != "month" or _are_month_edges(dates))
    return apparent if keeps_calendar else stored


def _is_finer(frequency: str, other: str) -> bool:
    return FREQUENCIES.index(frequency) < FREQUENCIES.index(other)


def _by_spacing(dates: pd.Series, written: str) -> str:
    gaps = dates.diff().dt.days.dropna()
    if len(gaps) and _are_years(dates):
        return "year"
    if len(gaps) < 2:
        if not _are_month_edges(dates) or (gaps < 28).any():
            return "day"
        is_quarter = len(gaps) and 89 <= gaps.min() <= 92 and written == "day" and _are_quarters(dates)
        return "quarter" if is_quarter else "month"
    if 89 <= gaps.min() <= 92:
        return "quarter"
    if gaps.min() >= 28:
        return "month"
    return "week" if gaps.median() == 7 else "day"


def _crowds_periods(dates: pd.Series, frequency: str) -> bool:
    """Whether these dates cannot each stand for a period of that length."""
    if frequency == "year":
        return not _are_years(dates)
    if frequency == "quarter" and _are_month_edges(dates) and (dates.dt.month % 3 == 2).any():
        return True
    return bool(dates.diff().dt.days.min() < MIN_SHARE_OF_PERIOD * CALENDARS[frequency].days)


def _are_month_edges(dates: pd.Series) -> bool:
    return bool((dates.dt.is_month_start | dates.dt.is_month_end).all())


def _are_quarters(dates: pd.Series) -> bool:
    return bool(dates.dt.is_quarter_start.all() or dates.dt.is_quarter_end.all())


def _are_years(dates: pd.Series) -> bool:
    return bool(dates.dt.is_year_start.all() or dates.dt.is_year_end.all())
