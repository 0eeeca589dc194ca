"""Compute rolling medians of recent observations by group, using only what was known before a date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba.cpython.unsafe.numbers import trailing_zeros

from features.compiling import compiled, first_from, inlined
from features.timeline import NEVER, day_numbers, latest_day_before, order_by


@dataclass(frozen=True)
class Window:
    """Whole days are taken, newest first, until both minimums are met or `max_days` is reached."""

    min_rows: int
    min_days: int = 0
    max_days: int = NEVER // 2


class Recent(NamedTuple):
    median: np.ndarray
    support: np.ndarray
    age_days: np.ndarray
    spread: np.ndarray  # This is the interquartile range.


class RollingMedian:
    """`history` has known_on, observed_on and entity_id. An entity counts once, by its latest row."""

    def __init__(self, history: pd.DataFrame, groups: np.ndarray, values: np.ndarray) -> None:
        known, observed = day_numbers(history["known_on"]), day_numbers(history["observed_on"])
        self._days = np.unique(known)
        group_codes, self._groups = pd.factorize(groups.astype(np.int64), sort=True)
        order = order_by(group_codes, observed)
        order = order[np.isfinite(values[order])]
        codes, self._entities = pd.factorize(history["entity_id"].to_numpy(np.int64), sort=True)
        codes, values = codes[order].astype(np.int32), values[order].astype(np.float64)
        # The rows of each group lie between two of these bounds. The last pair is empty, for unknown groups.
        bounds = np.r_[0, np.bincount(group_codes[order], minlength=len(self._groups) + 1).cumsum()]
        by_value = np.argsort(values)
        by_value = by_value[order_by(group_codes[order][by_value], np.zeros(len(order), np.int8))]
        ranks = np.empty(len(order), np.int32)  # Rows are ranked by group, and then by value.
        ranks[by_value] = np.arange(len(order))
        self._columns = (bounds, known[order], observed[order], codes, ranks, values[by_value])

    def at(self, rows: pd.DataFrame, groups: np.ndarray, window: Window) -> Recent:
        """Summarise, for each row, its group's rows known before its `cutoff`, except its own entity's."""
        cutoffs = day_numbers(rows["cutoff"])
        earliest = latest_day_before(self._days, cutoffs).astype(np.int64) - window.max_days
        own = _positions_in(self._entities, rows["entity_id"].to_numpy(np.int64))
        groups = _positions_in(self._groups, groups.astype(np.int64))
        queries = (np.lexsort((cutoffs, groups)), groups, cutoffs, earliest, own)
        # An entity is in the current window if its stamp is that window's number.
        stamps, own_values = np.zeros(len(self._entities), np.int32), np.empty(len(self._entities))
        size = len(self._columns[1])
        scratch = (stamps, own_values, np.zeros(size // 64 + 1, np.uint64), np.empty(size), np.empty(size))
        result = np.full((4, len(rows)), np.nan)
        _medians(self._columns, queries, scratch, window.min_rows, window.min_days, result)
        return Recent(*result)


def _positions_in(ascending: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """A key that is absent gets the position after the last. A hash table would take much more memory."""
    positions = ascending.searchsorted(keys)
    return np.where(ascending.searchsorted(keys, "right") > positions, positions, len(ascending))


@compiled
def _medians(
    history: tuple, queries: tuple, scratch: tuple, min_rows: int, min_days: int, result: np.ndarray
) -> None:
    bounds, known, observed, entities, ranks, by_rank = history
    order, query_groups, cutoffs, earliest, own = queries
    stamp, value_of, is_taken, ranked, days = scratch
    number, count, typical_day = 0, 0, 0.0
    for position in range(len(order)):
        query, previous = order[position], order[position - 1]
        group, cutoff = query_groups[query], cutoffs[query]
        if position == 0 or group != query_groups[previous] or cutoff != cutoffs[previous]:
            number, count = number + 1, 0
            first, last = bounds[group], bounds[group + 1]
            newest = first_from(observed, first, last, cutoff) - 1
            for row in range(newest, first - 1, -1):
                enough = count >= min_rows and observed[newest] - observed[row] >= min_days
                if observed[row] < earliest[query] or (enough and observed[row] != observed[row + 1]):
                    break
                if known[row] < cutoff and stamp[entities[row]] != number:
                    stamp[entities[row]], value_of[entities[row]] = number, by_rank[ranks[row]]
                    is_taken[ranks[row] >> 6] |= np.uint64(1) << np.uint64(ranks[row] & 63)
                    days[count] = observed[row]
                    count += 1
            _drain(is_taken, first, last, by_rank, ranked)
            typical_day = _quantile(days, count, count, 0.5) if count else np.nan
        skip = count
        if own[query] < len(stamp) and stamp[own[query]] == number:
            skip = first_from(ranked, 0, count, value_of[own[query]])
        support = count - (skip < count)
        result[1, query] = support
        if support:
            result[0, query] = _quantile(ranked, support, skip, 0.5)
            result[2, query] = cutoff - typical_day
            result[3, query] = _quantile(ranked, support, skip, 0.75) - _quantile(ranked, support, skip, 0.25)


@inlined
def _drain(is_taken: np.ndarray, first: int, last: int, by_rank: np.ndarray, ranked: np.ndarray) -> None:
    """Copy the values whose bits are set into `ranked`, which sorts them, and clear those bits."""
    count = 0
    for word in range(first >> 6, (last >> 6) + 1):
        while is_taken[word]:
            bit = np.int64(trailing_zeros(is_taken[word]))  # type: ignore[call-arg]
            ranked[count] = by_rank[64 * word + bit]
            is_taken[word] &= is_taken[word] - np.uint64(1)
            count += 1


@inlined
def _quantile(ranked: np.ndarray, count: int, skip: int, share: float) -> float:
    """Return a quantile of the sorted values, leaving out the one at `skip`."""
    place = share * (count - 1)
    below, above = int(np.floor(place)), int(np.ceil(place))
    low, high = ranked[below + (below >= skip)], ranked[above + (above >= skip)]
    return low + (high - low) * (place - below)
