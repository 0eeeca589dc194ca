"""An operator's own series: a table of region, indicator, period and value."""

import re
from pathlib import Path

import pandas as pd

from common.errors import PricegroveError
from common.us_states import CODE_OF_NAME
from ingest.files.cells import map_distinct
from ingest.files.headers import Field
from ingest.files.layout import Layout, faults
from ingest.files.table import open_table
from ingest.indicators.catalog import CATALOG, INDEX_UNIT, KEY, SERIES, UNSTATED
from ingest.indicators.periods import with_periods
from ingest.indicators.source import ReadContext, is_positive
from ingest.indicators.stations import combine_stations

FIELDS = [
    Field("region", "text", "state, area, zone", required=True),
    Field("indicator", "text", "series, variable, measure, name", required=True),
    Field("period", "date", "date, observation_date, month, quarter, week", required=True, unless="year"),
    Field("year"),
    Field("value", "number", "amount, reading, index", required=True),
    Field("unit", "text", "units"),
    Field("available_on", "date", "known_on, released_on, release_date, published_on"),
    Field("station", "text", "station_id, site_id"),
]
QUARTER = re.compile(r"(?:(\d{4})\W?q([1-4])|q([1-4])\W?(\d{4}))", re.IGNORECASE)
MISSING_VALUE_CODES = [-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999]


def read_own(path: Path, reading: ReadContext) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The values, and the file's rows as typed. Both are indexed by row number."""
    table = open_table(path, FIELDS, reading.options, reading.limits)
    layout, raw = table.layout, table.read()
    text = {field.name: layout.text(raw, field.name) for field in FIELDS}
    written = _period_cells(text["period"], text["year"])
    dates = _dates(layout, written)
    rows = pd.DataFrame(
        {
            "indicator": map_distinct(text["indicator"], _name).astype("str"),
            "region": text["region"].str.upper().replace(CODE_OF_NAME | {"UNITED STATES": "US", "USA": "US"}),
            "period": dates["first_day"],
            "precision": dates["precision"],
            "value": layout.numbers(text["value"]),
            "unit": text["unit"],
            "available_on": layout.dates(text["available_on"])["last_day"],
        }
    )
    cells = text | {"period": written}
    problem = faults(raw, [(name, cells[name], rows[name]) for name in ("period", "value", "available_on")])
    for name in (*KEY, "value", *(["station"] if layout.has("station") else [])):
        problem = problem.mask(problem.isna() & cells[name].isna(), f"no {name}")
    problem = problem.mask(rows["value"].isin(MISSING_VALUE_CODES), "the value is a code for missing")
    rows = _with_units(
        with_periods(rows.assign(problem=problem), reading.stored_series), reading.stored_series
    )
    return (_combined(rows, text["station"]) if layout.has("station") else rows), raw


def _name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.lower()).strip("_") or cell


def _period_cells(periods: pd.Series, years: pd.Series) -> pd.Series:
    """A month or quarter in one column goes with the year in another."""
    lacks_year = periods.str.fullmatch(r"\d\d?|[A-Za-z]+\.?|[Qq][1-4]") & years.notna()
    return periods.mask(lacks_year, periods + "/" + years).fillna(years if periods.isna().all() else periods)


def _dates(layout: Layout, cells: pd.Series) -> pd.DataFrame:
    def first_month(match: re.Match[str]) -> str:
        return f"{match[1] or match[4]}-{3 * int(match[2] or match[3]) - 2}"

    months = {
        cell: first_month(match) for cell in cells.dropna().unique() if (match := QUARTER.fullmatch(cell))
    }
    dates = layout.dates(cells.replace(months) if months else cells)
    return dates.assign(precision=dates["precision"].mask(cells.isin(months), "quarter"))


def _with_units(rows: pd.DataFrame, stored_series: pd.DataFrame) -> pd.DataFrame:
    units = rows.groupby(SERIES)["unit"]
    spellings = rows.assign(unit=rows["unit"].str.lower()).groupby(SERIES)["unit"].nunique()
    if (spellings > 1).any():
        raise PricegroveError(f"{' in '.join(spellings.idxmax())} has more than one unit")
    stored = rows[SERIES].join(stored_series["unit"], on=SERIES)["unit"]
    unit = units.transform("first").fillna(stored).fillna(UNSTATED).astype("str")
    index_names = [name for name, indicator in CATALOG.items() if indicator.is_index]
    is_index = rows["indicator"].isin(index_names) | rows["indicator"].str.contains("(?:^|_)cpi(?:_|$)")
    said_to_be = (unit + " " + rows["indicator"]).str.contains(INDEX_UNIT)
    return rows.assign(unit=unit, is_index=is_index | (said_to_be & is_positive(rows, stored_series)))


def _combined(rows: pd.DataFrame, stations: pd.Series) -> pd.DataFrame:
    readings = rows[rows["problem"].isna()].assign(station=stations)
    if (readings["value"] < 0).any():
        raise PricegroveError("only amounts, such as snow or rain, can be combined over stations")
    described = readings.groupby(KEY).agg(
        {"unit": "first", "frequency": "first", "is_index": "first", "available_on": "max"}
    )
    combined = combine_stations(readings).join(described, on=KEY)
    return pd.concat([combined.set_axis([0] * len(combined)), rows[rows["problem"].notna()]])
