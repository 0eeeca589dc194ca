"""80% intervals: a model's expected error, stretched until out-of-time errors fit."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

TAIL = 0.10
MIN_CALIBRATION_ROWS = 30
MIN_WIDTH = 0.001


@dataclass(frozen=True)
class Widths:
    """Multiples of the expected error, below and above the prediction."""

    unseen: tuple[float, float]
    seen: tuple[float, float]


def calibrate(scaled_errors: np.ndarray, seen: np.ndarray) -> Widths | None:
    """`scaled_errors` are (actual - predicted) / expected error. Entities seen in training err less."""
    if len(scaled_errors) < MIN_CALIBRATION_ROWS:
        return None
    unseen, repeated = (
        _tails(scaled_errors[rows] if rows.sum() >= MIN_CALIBRATION_ROWS else scaled_errors)
        for rows in (~seen, seen)
    )
    return Widths(unseen, repeated)


def half_widths(
    widths: Widths | None, spread: np.ndarray, seen: np.ndarray, stale_days: np.ndarray, yearly_drift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Below and above, in logs. The market may have wandered since it was last observed."""
    if widths is None:
        return spread * np.nan, spread * np.nan
    wander = NormalDist().inv_cdf(1 - TAIL) * yearly_drift * np.sqrt(stale_days / 365)
    below, above = (
        np.hypot(np.where(seen, widths.seen[side], widths.unseen[side]) * spread, wander) for side in (0, 1)
    )
    return below, above


def _tails(errors: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(errors, [TAIL, 1 - TAIL], method="weibull")
    return max(-float(low), MIN_WIDTH), max(float(high), MIN_WIDTH)
