"""The statistics of a delivery. Each is the share of its rows of which something is true."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from common.attributes import NESTED
from ingest.checks.results import Consequence, telling_apart

MIN_PAST_VALUES = 30
USUAL_RANGE = (0.01, 0.99)
DOUBTFUL_RISE = 0.04  # This rise of a share is enough to doubt rows, though too small to hold them.
MIN_SITES_OF_COMMONEST = 3
LATE_DAYS = 31


@dataclass(frozen=True)
class Statistic:
    """`is_true` has 1 or 0 for each row, or NaN where the row has nothing to say. Only a rise is a fault."""

    column: str
    statement: str  # This ends the sentence "In 40% of rows, COLUMN ...".
    is_true: np.ndarray
    consequence: Consequence = Consequence.QUESTION
    least_rise: float = 0.25  # A smaller rise of the share is no fault, however many rows show it.
    among: str = "rows"
    counts_sites: bool = True  # Rows of one site are usually alike, and then count as less than independent.
    change: pd.Series | None = None  # This says by how much each row's value changed.
    is_local: bool = True  # The share is as steady in one district as in all of them.
    when_slight: Consequence = Consequence.DOUBT  # This replaces a hold if the rise is sure, but smaller.

    def finding(self, rows: np.ndarray, share: float, usual: float) -> str:
        """Say what is true of these rows, such as "rooms fell by 1 for 94% of known dwellings"."""
        statement = self.statement
        if self.change is not None:
            statement += f" by {abs(self.change[rows & (self.is_true == 1)].median()):,.3g}"
        form = telling_apart(share, usual, ".0%")
        return f"{self.column} {statement} for {share:{form}} of {self.among}, against {usual:{form}} usually"


def where(is_true: pd.Series, applies: pd.Series | bool = True) -> np.ndarray:
    return np.where(applies, is_true.to_numpy(float, na_value=0), np.nan)


def column_statistics(
    rows: pd.DataFrame,
    name: str,
    when_unusual: Consequence = Consequence.QUESTION,
    when_out_of_range: Consequence | None = None,
) -> Iterator[Statistic]:
    """Describe a column's blanks, and its range and middle or its levels.

    `rows` has the past as well as the delivery, and the rows with `is_reference` say what is usual.
    """
    values, label = rows[name], name.removeprefix(NESTED)
    usual, is_stated = values[rows["is_reference"]].dropna(), values.notna()
    if len(usual) < MIN_PAST_VALUES:
        return
    statistic = partial(Statistic, label, consequence=when_unusual)
    yield statistic("is blank", where(~is_stated), least_rise=0.15)
    if is_stated[rows["is_delivered"]].mean() > 2 * is_stated[rows["is_reference"]].mean():
        # The few values so far were no fair sample, as when a source begins to write 0 for "none".
        yield statistic("is stated", where(is_stated), consequence=Consequence.WARN)
        return
    if pd.api.types.is_float_dtype(values):
        low, middle, high = usual.quantile([USUAL_RANGE[0], 0.5, USUAL_RANGE[1]], "nearest")
        is_outside, consequence = where(~values.between(low, high), is_stated), when_out_of_range
        statement = f"is outside {low:,.6g} to {high:,.6g}"
        yield statistic(statement, is_outside, consequence=consequence or when_unusual, least_rise=0.4)
        if name != "price":  # Prices move, and the screen judges how far they may.
            for side, is_true in (("under", values < middle), ("over", values > middle)):
                yield statistic(f"is {side} {middle:,.6g}", where(is_true, is_stated), least_rise=0.35)
            yield statistic("is one and the same figure", _is_commonest(rows, values), is_local=False)
        return
    counts = usual.value_counts()
    yield statistic("has a rare or new value", where(~values.isin(counts.index[counts > 2]), is_stated))
    is_commonest = values == (commonest := counts.index[0])
    yield statistic(f"is {commonest!r}", where(is_commonest, is_stated), least_rise=0.4)
    yield statistic(f"is not {commonest!r}", where(~is_commonest, is_stated), least_rise=0.4)


def price_figures(rows: pd.DataFrame, when_heaped: Consequence) -> Iterator[Statistic]:
    """People name round prices, or the ones that others name, wherever the market stands.

    A program leaves other figures behind when it adds a charge, converts, cuts off or fills in a default.
    """
    prices = rows["price"]
    first_digit = 10 ** np.floor(np.log10(prices))
    reference_site = rows["site"].where(rows["is_reference"])
    is_own_site = reference_site.groupby([prices, rows["site"]]).transform("count") > 0
    is_known = reference_site.groupby(prices).transform("nunique") > is_own_site
    is_odd = where(~is_known & (prices % (first_digit / 20) != 0))
    yield Statistic("price", "is an odd figure not seen before", is_odd, Consequence.DOUBT, DOUBTFUL_RISE)
    is_rounded = where(prices % first_digit == 0)
    yield Statistic("price", "is rounded to one digit", is_rounded, Consequence.DOUBT, 2 * DOUBTFUL_RISE)
    least_rise = DOUBTFUL_RISE if when_heaped is Consequence.DOUBT else 0.2
    yield Statistic(
        "price",
        "is one and the same figure",
        _is_commonest(rows, prices),
        when_heaped,
        least_rise,
        is_local=False,
    )


def _is_commonest(rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    """Find the rows with the value that the most sites of their period have."""
    sites = rows["site"].groupby([rows["period"], values]).transform("nunique")
    is_top = sites == sites.groupby(rows["period"]).transform("max").clip(lower=MIN_SITES_OF_COMMONEST)
    return where(values == values.where(is_top).groupby(rows["period"]).transform("first"), values.notna())


def stray_dates(rows: pd.DataFrame) -> Statistic:
    """Find a few rows that are dated long after all the others, as a mistyped year would leave them."""
    days = np.sort(rows["day"].to_numpy())
    gaps, delivered = np.diff(days), int(rows["is_delivered"].sum())
    most = min(int(0.02 * delivered) + 3, delivered // 4)
    bulk, is_stray = len(gaps) - most, np.zeros(len(rows), bool)
    if bulk > MIN_PAST_VALUES:
        wide = np.flatnonzero(gaps[bulk:] > max(60, 3 * gaps[max(bulk - 2000, 0) : bulk].max()))
        is_stray = rows["day"].to_numpy() > days[bulk + wide[0]] if len(wide) else is_stray
    return Statistic("date", "is long after all others", is_stray * 1.0, Consequence.HOLD_THOSE, least_rise=0)


def late_dates(rows: pd.DataFrame) -> Statistic:
    """Find new rows of dates that earlier files had left behind, as when day and month are swapped."""
    reached = rows["day"].groupby(rows["batch_id"]).max().cummax().shift()
    is_late = rows["day"] < rows["batch_id"].map(reached) - LATE_DAYS
    return Statistic("date", "is over a month before those of earlier files", where(is_late), least_rise=0.1)


def repeats(
    rows: pd.DataFrame, content: pd.Series, entity: pd.Series, when_alike: Consequence
) -> Iterator[Statistic]:
    """Find rows that say just what another row said. `content` is equal for such rows, or null.

    `entity` is equal for the rows that would count once, as the reposts of one dwelling do. `when_alike`
    is what follows if one file has many that count apart.
    """

    def is_counted_again(*within: pd.Series) -> pd.Series:
        return entity != entity.groupby([content, *within]).transform("min")

    known = content.notna()
    is_later = rows["day"] > rows["day"].groupby(content).transform("min")
    # Until a market has some weeks of rows, there is little to repeat, and its share says nothing yet.
    has_history = rows["day"] >= rows["day"].min() + 21
    statement = "repeats that of an earlier row, with the same place and size,"
    yield Statistic("price", statement, where(is_later, known & has_history), Consequence.HOLD_THOSE, 0.2)
    is_second = rows["batch_id"] > rows["batch_id"].groupby([content, rows["day"]]).transform("min")
    is_second = where(is_second & is_counted_again(rows["day"]), known)
    statement = "is new, though another file has the same date, place, size and price,"
    yield Statistic("id", statement, is_second, Consequence.HOLD_THOSE, 0.1)
    is_second = where(is_counted_again(rows["period"], rows["batch_id"]), known)
    statement = "is new, though the file has the same place, size and price,"
    yield Statistic("id", statement, is_second, when_alike, 0.2)
    is_copy = where(rows[["batch_id", "period"]].assign(content=content).duplicated(), known)
    statement = "repeats that of another row of the file, with the same place and size,"
    yield Statistic("price", statement, is_copy, Consequence.DOUBT, 2 * DOUBTFUL_RISE, counts_sites=False)
