"""Find values that a source always had, and that a delivery lacks altogether.

A filter or a join that drops rows leaves each remaining row sound, so only the absence shows the fault.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from common.attributes import NESTED
from ingest.checks.results import Consequence
from ingest.checks.statistics import MIN_PAST_VALUES, Statistic, where

MIN_SURPRISE = 12  # An absence needs odds of under exp(-12), or one in 160,000, of being chance.
MIN_LOST_SHARE = 0.1
# Prices and sizes drift, so only the latest rows are compared: this many, or this many times the delivery's.
LATEST_ROWS, LATEST_DELIVERIES = 200, 4
MAX_LEVELS = 12  # A column of numbers with no more distinct values than this is read as levels.
EDGE_SHARE = 0.2  # This share of the earlier values within a range make up each end of it.
PRESENT, ABOVE, BELOW = 0, 1, 2  # A level that is absent has its own code, after these.


class _Absence(NamedTuple):
    surprise: float
    is_in_part: np.ndarray
    is_lost: np.ndarray  # This is true for the part's earlier rows that have the absent values.
    code: int
    sites: int


def lost_values(rows: pd.DataFrame, name: str) -> Iterator[Statistic]:
    """Yield the column's most surprising absence, in the whole delivery or else in one district.

    It is a level, or one end of a range. It holds no rows by itself, as a kind may truly cease to trade.
    """
    is_stated = rows[name].notna().to_numpy()
    now = np.flatnonzero(rows["is_delivered"] & is_stated)
    before = np.flatnonzero(rows["is_reference"] & ~rows["is_delivered"] & is_stated)
    if len(before) < MIN_PAST_VALUES or len(now) < MIN_SURPRISE / 2:
        return
    # The rows are in order of day, and whole days are taken, since a file may be sorted within each.
    days = rows["day"].to_numpy()[before]
    before = before[days >= days[-max(LATEST_ROWS, LATEST_DELIVERIES * len(now)) :][0]]
    compared = np.r_[before, now]
    values, is_now = rows[name].iloc[compared], np.arange(len(compared)) >= len(before)
    sites, districts = rows["site"].to_numpy()[compared], rows["district"].cat.codes.to_numpy(int)[compared]

    among, found = "rows", _absence(values, is_now, sites, np.zeros_like(districts))
    if found.surprise < MIN_SURPRISE:
        found = _absence(values, is_now, sites, districts)
        among += f" in {rows['district'].cat.categories[districts[found.is_in_part][0]]}"
    if found.surprise < MIN_SURPRISE or not (statement := _statement(values, is_now, found)):
        return
    is_true = np.full(len(rows), np.nan)
    is_true[compared] = where(pd.Series(~found.is_lost), found.is_in_part)
    least_rise = max(MIN_LOST_SHARE, -np.expm1(-MIN_SURPRISE / found.sites))
    consequence = Consequence.DOUBT if name == "price" else Consequence.QUESTION
    yield Statistic(
        name.removeprefix(NESTED), statement, is_true, consequence, least_rise, among, is_local=False
    )


def _absence(values: pd.Series, is_now: np.ndarray, sites: np.ndarray, parts: np.ndarray) -> _Absence:
    """Of all parts and all that each one lacks, find what was least likely to be absent by chance."""
    count, (levels, distinct) = parts.max() + 1, pd.factorize(values)
    if pd.api.types.is_float_dtype(values) and (len(distinct) > MAX_LEVELS or values.name == "price"):
        numbers, (lowest, highest) = values.to_numpy(), np.full((2, count), np.nan)
        np.fmin.at(lowest, parts[is_now], numbers[is_now])
        np.fmax.at(highest, parts[is_now], numbers[is_now])
        codes = np.select([numbers > highest[parts], numbers < lowest[parts]], [ABOVE, BELOW], PRESENT)
    else:
        pairs = levels * count + parts
        codes = np.where(np.isin(pairs, pairs[is_now]), PRESENT, BELOW + 1 + levels)
    # The rows of one site are alike, so each site counts once.
    sites_now = np.bincount(np.unique((sites * count + parts)[is_now]) % count, minlength=count)
    earlier = np.bincount(parts[~is_now], minlength=count)
    pairs, lost = np.unique(codes * count + parts, return_counts=True)
    code, part = np.divmod(pairs, count)
    share = np.where(code == PRESENT, 0, lost / (earlier[part] + 1))
    surprise = -sites_now[part] * np.log1p(-share * (share >= MIN_LOST_SHARE))
    best = surprise.argmax()
    is_in_part = parts == part[best]
    is_lost = is_in_part & (codes == code[best])
    return _Absence(surprise[best], is_in_part, is_lost, code[best], sites_now[part[best]])


def _statement(values: pd.Series, is_now: np.ndarray, found: _Absence) -> str | None:
    """Say what is true of every delivered row, unless its range has only moved or narrowed.

    A range that was cut short ends abruptly, and within it the values lie as they did before.
    """
    if found.code > BELOW:
        level = values[found.is_lost].iloc[0]
        return f"is other than {level:,.6g}" if isinstance(level, float) else f"is other than {level!r}"
    delivered, kept = values[found.is_in_part & is_now], values[found.is_in_part & ~is_now & ~found.is_lost]
    low, high = kept.quantile([EDGE_SHARE, 1 - EDGE_SHARE])
    at_ends = min((delivered <= low).mean(), (delivered >= high).mean())
    if len(kept) < MIN_PAST_VALUES or at_ends < EDGE_SHARE / 2:
        return None
    if found.code == ABOVE:
        return f"is at most {delivered.max():,.10g}"
    return f"is at least {delivered.min():,.10g}"
