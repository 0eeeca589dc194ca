"""Dates as the whole days that the compiled kernels work in."""

import numpy as np
import pandas as pd

NEVER = np.iinfo(np.int32).max


def day_numbers(dates: pd.Series) -> np.ndarray:
    return dates.to_numpy("datetime64[D]").astype(np.int32)


def latest_day_before(known_days: np.ndarray, cutoffs: np.ndarray) -> np.ndarray:
    """The last of the sorted `known_days` before each cutoff, or the cutoff itself if there is none.

    Windows reach back from this day rather than from the cutoff, so a gap in the data empties none of them.
    """
    if len(known_days) == 0:
        return cutoffs
    position = np.searchsorted(known_days, cutoffs) - 1
    return np.where(position >= 0, known_days[position], cutoffs)


def order_by(codes: np.ndarray, days: np.ndarray) -> np.ndarray:
    """The stable order by code, numbered from zero, and then by day. Quicker than `np.lexsort`."""
    by_day = np.argsort(days, kind="stable")  # mostly in order already
    # With its position in its low bits every key differs, so the fast unstable sort will do.
    return by_day[np.sort(codes[by_day].astype(np.int64) << 32 | np.arange(len(codes))) & 0xFFFFFFFF]


def month_numbers(dates: pd.Series) -> np.ndarray:
    """Since January 1970."""
    return dates.to_numpy("datetime64[M]").astype(np.int64)
