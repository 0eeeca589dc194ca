"""80% intervals: a model's expected error, stretched until out-of-time errors fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from statistics import NormalDist

import numpy as np

TAIL = 0.10
MIN_CALIBRATION_ROWS = 30
MIN_WIDTH = 0.001
# A kind with this many rows goes half the way, in logs, to the factor that they suggest.
SHRINKAGE_ROWS = 40
BACKFITTING_ROUNDS = 3

SEEN = "seen in training"
Kinds = Mapping[str, np.ndarray]  # for each kind of row, a flag a row. A row may be of several kinds.


@dataclass(frozen=True)
class Widths:
    """Multiples of the expected error, below and above the prediction. Each kind of row scales them."""

    below: float
    above: float
    factors: dict[str, tuple[float, float]] = field(default_factory=dict)
    stale_days: float = 0  # how old the newest data usually was when these errors were made
    since: date | None = None  # the first day of these errors, if they are a champion's latest


def calibrate(scaled_errors: np.ndarray, kinds: Kinds) -> Widths | None:
    """`scaled_errors` are (actual - predicted) / expected error, in logs."""
    if len(scaled_errors) < MIN_CALIBRATION_ROWS:
        return None
    counts = {name: min(rows.sum(), (~rows).sum()) for name, rows in kinds.items()}
    factors = {name: (1.0, 1.0) for name, count in counts.items() if count >= MIN_CALIBRATION_ROWS}
    for name in list(factors) * BACKFITTING_ROUNDS:
        errors = _on_one_scale(scaled_errors, kinds, factors | {name: (1.0, 1.0)})
        ratios = _reach(errors[kinds[name]]) / _reach(errors[~kinds[name]])
        below, above = ratios ** (counts[name] / (counts[name] + SHRINKAGE_ROWS))
        factors[name] = (float(below), float(above))
    below, above = _tails(_on_one_scale(scaled_errors, kinds, factors)).clip(min=MIN_WIDTH)
    return Widths(float(below), float(above), factors)


def half_widths(
    widths: Widths | None, spread: np.ndarray, kinds: Kinds, stale_days: np.ndarray, yearly_drift: float
) -> tuple[np.ndarray, np.ndarray]:
    """Below and above, in logs. The market may have wandered since it was last observed."""
    if widths is None:
        return spread * np.nan, spread * np.nan
    years = (stale_days - widths.stale_days).clip(min=0) / 365
    wander = NormalDist().inv_cdf(1 - TAIL) * yearly_drift * np.sqrt(years)
    below, above = _scales(len(spread), kinds, widths.factors) * spread
    return np.hypot(widths.below * below, wander), np.hypot(widths.above * above, wander)


def _scales(count: int, kinds: Kinds, factors: Mapping[str, tuple[float, float]]) -> np.ndarray:
    scales = np.ones((2, count))
    for name, factor in factors.items():
        scales[:, kinds[name]] *= np.array(factor)[:, None]
    return scales


def _on_one_scale(errors: np.ndarray, kinds: Kinds, factors: Mapping[str, tuple[float, float]]) -> np.ndarray:
    below, above = _scales(len(errors), kinds, factors)
    return errors / np.where(errors < 0, below, above)


def _tails(errors: np.ndarray) -> np.ndarray:
    return np.quantile(errors, [TAIL, 1 - TAIL], method="weibull") * [-1, 1]


def _reach(errors: np.ndarray) -> np.ndarray:
    """The tails, with a floor: under a strong bias one is near zero, and ratios of it would be noise."""
    tails = _tails(errors)
    return tails.clip(min=max(tails.sum() / 8, MIN_WIDTH))
