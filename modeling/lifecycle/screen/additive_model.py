"""A row's expected price comes from a small robust additive model, and its submarket's level at the time.

It is deliberately not the champion. A contest's rows are then never chosen by how well one of its models fits
them, and neither a promotion nor a rollback changes what is held.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from common.periods import whole_day_runs
from modeling.markets.screening import ScreenTerms, codes_of

MAX_FITTED_ROWS = 60_000
FOLDS = 4
SWEEPS = 5
SHRINKAGE_ROWS = 3
HUBER_SIGMAS = 2.0
SIGMAS_PER_MAD = 1.4826
MIN_SIGMA = 0.04
MIN_CLASS_ROWS = 40
MIN_LEVEL_ROWS = 3
PERIOD_DAYS = 14
SMOOTHED_PERIODS = 5


class Deviations(NamedTuple):
    """A deviation is a log price less all that the row's terms explain, so the level and an error remain."""

    fitted: np.ndarray
    cross_fitted: np.ndarray  # Here each known row is judged by a fit that never saw its site.


def fit_deviations(
    terms: ScreenTerms, sources: pd.Series, target: np.ndarray, days: np.ndarray, known: np.ndarray
) -> Deviations:
    """Fit on the rows at the positions `known`, and take the fit out of every row."""
    sample = known[:: -(-len(known) // MAX_FITTED_ROWS)]
    period = codes_of(terms.submarket.codes.astype(np.int64) * 10_000 + days // 30)
    factors = [*terms.factors, codes_of(sources)]

    def explained(fitted_on: np.ndarray, rows: np.ndarray) -> np.ndarray:
        slopes, effects = _backfit(terms.numbers, period, factors, target, fitted_on)
        parts = (effect[codes[rows]] for effect, codes in zip(effects, factors, strict=True))
        return terms.numbers[rows] @ slopes + sum(parts)

    fitted = target - explained(sample, np.arange(len(target)))
    cross_fitted, fold = fitted.copy(), terms.site % FOLDS
    for number in range(FOLDS):
        others, own = sample[fold[sample] != number], known[fold[known] == number]
        if len(others):
            # Each fit divides a constant between the level and the effects in its own way.
            offset = explained(others, np.concatenate([own, others])) - (target - fitted)[np.r_[own, others]]
            cross_fitted[own] -= offset[: len(own)] - np.median(offset[len(own) :])
    return Deviations(fitted, cross_fitted)


def _backfit(
    numbers: np.ndarray, period: np.ndarray, factors: list[np.ndarray], target: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Backfit with Huber weights. Periods are fitted too, so that the trend stays out of the effects."""
    numbers, period = numbers[rows], period[rows]
    residual = target[rows] - pd.Series(target[rows]).groupby(period).transform("median").to_numpy()
    slopes, effects = np.zeros(numbers.shape[1]), [np.zeros(codes.max() + 1) for codes in factors]
    for _ in range(SWEEPS):
        weight = 1 / np.maximum(np.abs(residual) / (HUBER_SIGMAS * sigma_of(residual)), 1)
        totals = np.maximum(np.bincount(period, weight), 1e-9)
        within = numbers - np.array([np.bincount(period, weight * x) / totals for x in numbers.T]).T[period]
        residual -= (np.bincount(period, weight * residual) / totals)[period]
        weighted = within.T * weight
        step = np.linalg.solve(weighted @ within + np.eye(len(slopes)), weighted @ residual)
        slopes += step
        residual -= within @ step
        for effect, all_codes in zip(effects, factors, strict=True):
            codes = all_codes[rows]
            residual += effect[codes]
            effect[:] = np.bincount(codes, weight * residual, len(effect))
            effect /= np.bincount(codes, weight, len(effect)) + SHRINKAGE_ROWS
            residual -= effect[codes]
    return slopes, effects


def rows_by_code(rows: np.ndarray, codes: np.ndarray) -> dict[int, np.ndarray]:
    return {code: rows[at] for code, at in pd.Series(rows).groupby(codes[rows]).indices.items()}


def sigma_of(residuals: np.ndarray) -> float:
    return max(SIGMAS_PER_MAD * float(np.median(np.abs(residuals))), MIN_SIGMA)


def sigmas_by_class(residuals: np.ndarray, classes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the robust standard deviation of each `wanted` class. A small class gets that of all rows."""
    sizes = pd.Series(np.abs(residuals)).dropna().groupby(pd.Series(classes)).agg(["median", "size"])
    own = (SIGMAS_PER_MAD * sizes.loc[sizes["size"] >= MIN_CLASS_ROWS, "median"]).clip(lower=MIN_SIGMA)
    finite = residuals[np.isfinite(residuals)]
    common = sigma_of(finite) if len(finite) else np.inf
    return own.reindex(wanted).fillna(common).to_numpy(copy=True)


def is_extrapolated(terms: ScreenTerms, known: np.ndarray) -> np.ndarray:
    """Find rows of a category that was hardly seen in their class, such as condos that gain a floor area."""
    classes, is_known = terms.precision, np.bincount(known, minlength=len(terms.precision))
    share, found = np.bincount(classes, is_known)[classes] / len(known), np.zeros(len(classes), bool)
    for codes in terms.factors:
        due, pairs = np.bincount(codes, is_known)[codes] * share, codes * (classes.max() + 1) + classes
        found |= (due >= MIN_CLASS_ROWS) & (np.bincount(pairs, is_known)[pairs] < due / 10)
    return found


def smooth_levels(
    deviations: np.ndarray, days: np.ndarray, submarkets: Iterable[np.ndarray], level_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's level and the day that the level is of, from the periods on both sides of its own.

    It is a running median of the periods' medians, so one or two bad periods do not bend it.
    """
    levels, level_days = np.full((2, len(days)), np.nan)
    for rows in (rows for rows in submarkets if len(rows) >= MIN_LEVEL_ROWS):  # Each is in order of date.
        periods = [rows[run] for run in whole_day_runs(days[rows], level_rows, PERIOD_DAYS)]
        medians = np.array([np.median(deviations[period]) for period in periods])
        middles = np.array([np.median(days[period]) for period in periods])
        for position, period in enumerate(periods):
            near = np.argsort(np.abs(middles - middles[position]), kind="stable")[:SMOOTHED_PERIODS]
            if len(near) < 3:  # Two periods cannot outvote each other, so the rows decide.
                levels[period], day = np.median(deviations[rows]), np.median(days[rows])
            else:
                chosen = near[np.argsort(medians[near])[len(near) // 2]]
                levels[period], day = medians[chosen], middles[chosen]
            level_days[period] = day
    return levels, level_days
