"""Limit how far one site or one source can move the market's level and nearby prices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.prices.sites import UNKNOWN, site_keys
from features.timeline import day_numbers

# A source counts for at most twice its share of the training rows, or for this share if that is more.
NEWCOMER_SHARE = 0.2
MIN_OTHER_ROWS = 30


@dataclass(frozen=True)
class Influence:
    period_days: int  # This is about the time that the market level's window takes to fill.
    site_rows: int  # At most this many rows of one site count in a period.
    source_shares: dict[str, float]


def source_weights(history: pd.DataFrame, influence: Influence | None) -> np.ndarray:
    """Weigh each row, below one if its source exceeded its allowed share in the period up to that day."""
    sources, names = pd.factorize(history["source"])
    if influence is None or len(names) < 2:
        return np.ones(len(history))
    days, day = np.unique(day_numbers(history["known_on"]), return_inverse=True)
    counts = np.zeros((len(days) + 1, len(names)))
    np.add.at(counts, (day + 1, sources), 1)
    running = counts.cumsum(axis=0)
    own = running[1:] - running[np.searchsorted(days, days - influence.period_days, "right")]
    others = own.sum(axis=1, keepdims=True) - own
    share = np.array([max(2 * influence.source_shares.get(name, 0), NEWCOMER_SHARE) for name in names])
    allowed = others * share / np.maximum(1 - share, 1e-9)
    weights = np.where(others >= MIN_OTHER_ROWS, np.minimum(allowed / np.maximum(own, 1), 1), 1)
    return weights[day, sources]


def counts_in_level(history: pd.DataFrame, weights: np.ndarray, influence: Influence | None) -> np.ndarray:
    """Choose the rows for the level: a site's first few in each period, thinned by their source's weight."""
    if influence is None:
        return np.ones(len(history), bool)
    sites, days = site_keys(history), day_numbers(history["known_on"])
    rows = history[["source"]].assign(site=sites, day=days, period=days // influence.period_days)
    counts = (rows.groupby(["site", "period"]).cumcount() < influence.site_rows).to_numpy() | (
        sites == UNKNOWN
    )
    if (thinned := weights < 1).any():
        rank = rows[thinned].groupby(["source", "day"]).cumcount().to_numpy()
        counts[thinned] &= np.floor((rank + 1) * weights[thinned]) > np.floor(rank * weights[thinned])
    return counts
