"""At each origin, choose the method that had beaten no change on the outcomes known by then."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from modeling.outlook.history import (
    AHEAD,
    Floats,
    History,
    fading_sum,
    mean_so_far,
    pool_mean,
    ratio,
    shifted,
    when_scored,
)

CONFIDENCE = 0.8  # A method's gain over no change must be above zero with this confidence, one-sided.
LEAST_GAIN = 0.05  # It must also be at least this share of no change's error.
TOLERATED_LOSS = 0.1  # At no number of months ahead may its error exceed no change's by more than this.
HALF_LIFE_MONTHS = 24  # An outcome of this age counts half.
MIN_SCORED_MONTHS = 6
# Outlooks that overlap err together, so the gains of months up to this far apart count as related.
RELATED_MONTHS = 6
# A series with this many scored months leaves its pool's method if that has done worse for it than no change.
MIN_MONTHS_TO_DIFFER = 24


def choose(history: History, forecasts: Sequence[Floats]) -> NDArray[np.int64]:
    """Return [series, origin]: the position of the winner among `forecasts`, of which the first is no change.

    A forecast that is NaN is scored as no change, and cannot win at that origin.
    """
    outcomes = history.outcomes()
    weights = error_weights(history)
    baseline = when_scored(np.abs(outcomes) * weights)
    pooled_baseline = pool_mean(baseline)
    scored_months = np.isfinite(baseline).any(axis=-1).cumsum(axis=1)

    chosen, best_gain = np.zeros(history.logs.shape, np.int64), np.zeros(history.logs.shape)
    for position, forecast in enumerate(forecasts[1:], start=1):
        gains = baseline - when_scored(np.abs(np.nan_to_num(forecast) - outcomes) * weights)
        pooled = pool_mean(gains)
        gain = _so_far(np.nansum(pooled, axis=-1))
        suits = (_so_far(np.nansum(gains, axis=-1)) > 0) | (scored_months < MIN_MONTHS_TO_DIFFER)
        wins = _has_won(pooled, pooled_baseline) & suits & np.isfinite(forecast).all(axis=-1)
        wins &= gain > best_gain
        chosen, best_gain = np.where(wins, position, chosen), np.where(wins, gain, best_gain)
    return chosen


def error_weights(history: History) -> Floats:
    """Scale the errors from each origin, so that neither far months nor volatile series decide alone."""
    move = mean_so_far(np.abs(np.diff(history.logs, axis=1, prepend=np.nan)), np.nan)
    return ratio(np.ones(1), move + pool_mean(move))[..., None] / np.sqrt(AHEAD)


def _has_won(gains: Floats, baseline: Floats) -> NDArray[np.bool_]:
    """Say for each origin whether the gain is beyond chance, and no number of months ahead shows a loss.

    The arguments are the pool's, as [1, month scored, months ahead].
    """
    gain, error = np.nansum(gains, axis=-1), np.nansum(baseline, axis=-1)
    # A month's gain is taken relative to both errors, so that a single wild month proves nothing.
    shares = ratio(gain, 2 * error - gain, np.nan)
    # The months before a method first differed from no change say nothing about it.
    shares[np.abs(gain).cumsum(axis=1) == 0] = np.nan
    is_scored, mean = np.isfinite(shares), _mean(shares)
    # This many months of equal weight would be as much evidence.
    months = ratio(_so_far(is_scored) ** 2, fading_sum(is_scored, HALF_LIFE_MONTHS / 2))
    variance = np.maximum(_mean(shares**2) - mean**2, 1e-12)
    # This is Newey and West's allowance for related months, which here may only weaken the evidence.
    related = sum(
        (1 - lag / (RELATED_MONTHS + 1)) * (_mean(shares * shifted(shares, lag)) - mean**2)
        for lag in range(1, RELATED_MONTHS + 1)
    )
    independent = months / np.clip(1 + 2 * np.nan_to_num(related) / variance, 1, RELATED_MONTHS + 1)
    confidence = stdtr(np.maximum(independent - 1, 1), mean * np.sqrt(independent / variance))
    is_worse = _so_far(gains + TOLERATED_LOSS * baseline) < 0
    is_worse &= np.isfinite(gains).cumsum(axis=1) >= MIN_SCORED_MONTHS
    is_proven = (confidence >= CONFIDENCE) & (is_scored.cumsum(axis=1) >= MIN_SCORED_MONTHS)
    is_worthwhile = _so_far(gain) >= LEAST_GAIN * _so_far(error)
    return is_proven & is_worthwhile & ~is_worse.any(axis=-1)


def _so_far(values: np.ndarray) -> Floats:
    return fading_sum(values, HALF_LIFE_MONTHS)


def _mean(values: Floats) -> Floats:
    return ratio(_so_far(values), _so_far(np.isfinite(values)), np.nan)
