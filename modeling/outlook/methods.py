"""The methods that compete with no change. Each forecasts every series from every origin at once."""

from itertools import product

import numpy as np

from modeling.outlook.choice import error_weights
from modeling.outlook.history import (
    AHEAD,
    RECENT_MONTHS,
    Floats,
    History,
    mean_so_far,
    pool_mean,
    ratio,
    shifted,
    when_scored,
)
from modeling.outlook.season import seasons

SEASON = "season"
LONG_RUN = "long-run growth"
MOMENTUM = "fading momentum"

# Momentum blends every pairing of these: the months over which recent growth is measured, and the share of
# its excess over the long run's that is left after each month.
WINDOWS = (1, 3, 12)
KEPT_EACH_MONTH = (0.7, 0.85, 0.95)
# A pairing's weight is its past error to this power, negated. So 3.5% more error halves the weight.
WEIGHT_POWER = 20
# Long-run growth is averaged as if the history began with this many months of this growth, in logs a month.
# So a first year's rise or fall is not taken for a trend. Prices are nominal, and so drift up by 3% a year.
ASSUMED_MONTHS = 24
ASSUMED_GROWTH = 0.0025
# Growth that lasts is seldom much above these, in logs a month: for the long run, and for a while. The more a
# pool's months scatter beyond them, the more of its growth is taken for noise, as in a price of water.
USUAL_TREND = 0.01
USUAL_MOMENTUM = 0.02
POOLED_SHARE = 0.5  # This share of a series' recent growth is replaced by the pool's.
# Growth that has begun to slow, or to quicken, tends to go on doing so. So up to this share of the gap
# between the pool's growth over the shortest window and the longest is added to each series' recent growth.
TURN_SHARE = 0.5


def candidates(history: History) -> dict[str, Floats]:
    """Return each method's log changes as [series, origin, months ahead]. All of them have the season."""
    season, months = seasons(history), history.months[:, None]

    def season_of(offsets: np.ndarray) -> Floats:
        return np.take_along_axis(season, ((months + offsets) % 12)[None], axis=-1)

    recent = history.recent()
    growth = recent[..., :-1] - recent[..., 1:] - season_of(-np.arange(RECENT_MONTHS - 1))
    pooled = pool_mean(np.diff(history.logs, axis=1, prepend=np.nan))
    variance = _variance_so_far(pooled)
    months_counted = np.isfinite(pooled).cumsum(axis=1) + ASSUMED_MONTHS + variance / USUAL_TREND**2
    long_run = (np.nancumsum(pooled, axis=1) + ASSUMED_MONTHS * ASSUMED_GROWTH) / months_counted
    seasonal = season_of(AHEAD).cumsum(axis=-1)
    steady = seasonal + long_run[..., None] * AHEAD
    excesses = [
        _recent_excess(growth[..., :window], long_run) / (1 + variance / window / USUAL_MOMENTUM**2)
        for window in WINDOWS
    ]
    turn = TURN_SHARE * _persistence(pool_mean(growth[..., 0])) * pool_mean(excesses[0] - excesses[-1])
    excesses = [excess + turn for excess in excesses]
    return {SEASON: seasonal, LONG_RUN: steady, MOMENTUM: steady + _momentum(history, steady, excesses)}


def _variance_so_far(values: Floats) -> Floats:
    return np.maximum(mean_so_far(values**2) - mean_so_far(values) ** 2, 0)


def _persistence(growth: Floats) -> Floats:
    """Return the correlation so far of a month's growth with the last month's, or zero if it is negative.

    It is near zero in an index of few sales, where one month's slowing is mostly noise.
    """
    steps = mean_so_far((growth - shifted(growth, 1)) ** 2)
    return np.clip(1 - ratio(steps, 2 * _variance_so_far(growth), 1.0), 0, 1)


def _recent_excess(growth: Floats, long_run: Floats) -> Floats:
    """Return how far recent growth is above the long run's, part the series' own and part the pool's."""
    # A month that is not known counts as an ordinary one.
    own = np.nansum(growth - long_run[..., None], axis=-1) / growth.shape[-1]
    own[np.isnan(growth).all(axis=-1)] = np.nan
    shared = np.nan_to_num(pool_mean(own))
    return shared + (1 - POOLED_SHARE) * np.nan_to_num(own - shared)


def _momentum(history: History, steady: Floats, excesses: list[Floats]) -> Floats:
    """Return what momentum adds to steady growth. Each pairing weighs by its errors so far."""
    left, scale = history.outcomes() - steady, error_weights(history)
    pairings = list(product(excesses, ((kept**AHEAD).cumsum() for kept in KEPT_EACH_MONTH)))
    errors = np.stack(
        [
            np.nansum(when_scored(pool_mean(np.abs(left - excess[..., None] * fade) * scale))[0], axis=-1)
            for excess, fade in pairings
        ]
    ).cumsum(axis=1)
    weights = ratio(errors.min(axis=0), errors, 1.0) ** WEIGHT_POWER
    weights /= weights.sum(axis=0)
    added = np.zeros_like(steady)
    for weight, (excess, fade) in zip(weights, pairings, strict=True):
        added += (weight * excess)[..., None] * fade
    return added
