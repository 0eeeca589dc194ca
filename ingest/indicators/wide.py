"""Series with a column for each period, turned into a row for each value."""

import calendar
import re
from datetime import datetime

import pandas as pd

from common.errors import PricegroveError
from common.shown_cells import SURPLUS
from ingest.files.cells import clean, keyword
from ingest.files.layout import Layout
from ingest.files.table import Table
from ingest.indicators.periods import read_periods

PERIOD, SERIES_SUFFIX, VALUE = "(period)", "(series)", "(value)"
PARTS_OF_YEAR = {name.lower() for name in (*calendar.month_name[1:], *calendar.month_abbr[1:])} | {
    "sept",
    "q1",
    "q2",
    "q3",
    "q4",
}
# As in rent_2020, FY2020 and X2020.01.31.
NAMED_PERIOD = (
    r"(?:x|(?P<series>\D*?)[\W_]*(?:fy|yr)?)[\W_]*"
    r"(?P<period>(?:19|20)\d\d(?:[-. ]?q[1-4]|(?:[-./_]\d\d){0,2}))"
)
REMARK = r"\s*[(\[].*"


def period_columns(table: Table, pattern: str | None) -> pd.DataFrame:
    """By header, the `period` of each column of values, and the `series` that it names, if any."""
    layout = table.layout
    taken = set(map(keyword, (*layout.columns.values(), *layout.ignore)))
    free = pd.Index([header for header in table.headers if keyword(header) not in taken], dtype="str")
    names = pd.Series(free, free).str.replace(REMARK, "", regex=True)
    if layout.has("year"):
        return pd.DataFrame({"period": names[names.str.lower().isin(PARTS_OF_YEAR)], "series": ""})
    numeric = names[names.str.contains(r"\d")]
    is_period = read_periods(layout, numeric)["first_day"].notna()
    if is_period.any() and pattern is None:
        if len(odd := numeric[~is_period & numeric.str.fullmatch(r"[\d\W]+")]):
            raise PricegroveError(f"the header {odd.iloc[0]!r} is not a year, quarter, month or day")
        return pd.DataFrame({"period": numeric[is_period], "series": ""})
    matches = {header: re.fullmatch(pattern or NAMED_PERIOD, name, re.I) for header, name in numeric.items()}
    found = pd.DataFrame.from_dict(
        {header: (_period(m["period"]), m["series"] or "") for header, m in matches.items() if m},
        orient="index",
        columns=["period", "series"],
    )
    return found[found.duplicated("series", keep=False)]  # pop2010 alone is no series


def as_long(table: Table, columns: pd.DataFrame) -> tuple[pd.DataFrame, Layout]:
    """A row for each cell that has a value, indexed by its row in the file, and the layout of those rows."""
    raw, layout = table.read(), table.layout
    cells = raw[columns.index].melt(var_name=PERIOD, value_name=VALUE, ignore_index=False)
    cells = cells[clean(cells[VALUE]).notna().to_numpy()].sort_index(kind="stable")
    if cells.empty:
        raise PricegroveError("the columns of its periods hold no values")
    kept = [header for header in raw if header == SURPLUS or header in layout.columns.values()]
    long = raw.loc[cells.index, kept].assign(
        **{
            PERIOD: cells[PERIOD].map(columns["period"]).to_numpy(),
            SERIES_SUFFIX: cells[PERIOD].map(columns["series"]).to_numpy(),
            VALUE: cells[VALUE].to_numpy(),
        }
    )
    return long, layout.model_copy(update={"columns": layout.columns | {"period": PERIOD, "value": VALUE}})


def _period(written: str) -> str:
    return str(datetime.strptime(written, "%y").year) if len(written) == 2 else written.replace("_", "-")
