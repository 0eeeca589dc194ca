"""Market indices: the median of recent like observations, as known before a date."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from features.compiling import compiled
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
    spread: np.ndarray  # interquartile range


class RollingMedian:
    """`history` has known_on, observed_on and entity_id. An entity counts once, by its latest row."""

    def __init__(self, history: pd.DataFrame, groups: np.ndarray, values: np.ndarray) -> None:
        known, observed = day_numbers(history["known_on"]), day_numbers(history["observed_on"])
        self._days = np.unique(known)
        order = order_by(pd.factorize(groups, sort=True)[0], observed)
        order = order[np.isfinite(values[order])]
        codes, self._entities = pd.factorize(history["entity_id"])
        self._columns = (
            groups[order].astype(np.int64),
            known[order],
            observed[order],
            codes[order],
            values[order].astype(np.float64),
        )

    def at(self, rows: pd.DataFrame, groups: np.ndarray, window: Window) -> Recent:
        """For each row, from rows of its group known before its `cutoff`, and never its own `entity_id`."""
        cutoffs = day_numbers(rows["cutoff"])
        earliest = latest_day_before(self._days, cutoffs).astype(np.int64) - window.max_days
        own = self._entities.get_indexer(rows["entity_id"])
        queries = (np.lexsort((cutoffs, groups)), groups.astype(np.int64), cutoffs, earliest, own)
        return Recent(
            *_medians(self._columns, queries, len(self._entities), window.min_rows, window.min_days)
        )


@compiled
def _medians(history: tuple, queries: tuple, entity_count: int, min_rows: int, min_days: int) -> np.ndarray:
    groups, known, observed, entities, values = history
    order, query_groups, cutoffs, earliest, own = queries
    result = np.full((4, len(order)), np.nan)
    # An entity is in the current window if its stamp is that window's number.
    stamp, value_of = np.zeros(entity_count, np.int32), np.empty(entity_count)
    taken = np.empty(len(values), np.int64)
    ranked, number, count, typical_day = np.empty(0), 0, 0, 0.0
    for position, query in enumerate(order):
        group, cutoff, previous = query_groups[query], cutoffs[query], order[position - 1]
        if position == 0 or group != query_groups[previous] or cutoff != cutoffs[previous]:
            number, count = number + 1, 0
            first, last = np.searchsorted(groups, group), np.searchsorted(groups, group, side="right")
            newest = first + np.searchsorted(observed[first:last], cutoff) - 1
            for row in range(newest, first - 1, -1):
                enough = count >= min_rows and observed[newest] - observed[row] >= min_days
                if observed[row] < earliest[query] or (enough and observed[row] != observed[row + 1]):
                    break
                if known[row] < cutoff and stamp[entities[row]] != number:
                    stamp[entities[row]], value_of[entities[row]] = number, values[row]
                    taken[count] = row
                    count += 1
            ranked = np.sort(values[taken[:count]])
            typical_day = np.median(observed[taken[:count]]) if count else np.nan
        skip = count
        if own[query] >= 0 and stamp[own[query]] == number:
            skip = np.searchsorted(ranked, value_of[own[query]])
        support = count - (skip < count)
        result[1, query] = support
        if support:
            result[0, query] = _quantile(ranked, support, skip, 0.5)
            result[2, query] = cutoff - typical_day
            result[3, query] = _quantile(ranked, support, skip, 0.75) - _quantile(ranked, support, skip, 0.25)
    return result


@compiled
def _quantile(ranked: np.ndarray, count: int, skip: int, share: float) -> float:
    """Of the sorted values without the one at `skip`."""
    place = share * (count - 1)
    below, above = int(np.floor(place)), int(np.ceil(place))
    low, high = ranked[below + (below >= skip)], ranked[above + (above >= skip)]
    return low + (high - low) * (place - below)
