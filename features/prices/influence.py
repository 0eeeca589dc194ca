"""Bounds on what one site or one source can do to the market's level and to nearby prices."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from features.prices.sites import UNKNOWN, site_keys
from features.timeline import day_numbers

# A source counts for at most twice its share of the training rows, and any source may count for this.
NEWCOMER_SHARE = 0.2
MIN_OTHER_ROWS = 30


@dataclass(frozen=True)
class Influence:
    period_days: int  # about the time that the level's window takes to fill
    site_rows: int  # in one period
    source_shares: dict[str, float]


def source_weights(history: pd.DataFrame, influence: Influence | None) -> np.ndarray:
    """Below one for the rows of a source that has, in the period up to their day, outgrown its share."""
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
    """A site's first few rows of each period, and a share of each source's as large as its weight."""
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
