"""Each pending row's residual, and how large a residual is normal for it."""

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from features.timeline import day_numbers
from modeling.lifecycle.screen import expectation
from modeling.lifecycle.screen.drift import MEDIAN_INEFFICIENCY
from modeling.lifecycle.screen.groups import CLIP_SIGMAS, Usual, is_far
from modeling.markets.screening import ScreenTerms

MAX_STRETCHES = 200
SITE_CORRELATION = 0.3
MIN_FAR_SHARE = 0.02
MIN_UNCHARTED_SHARE = 0.02
# In a district with no history, all rows may be off together, by about this much.
MIN_DISTRICT_ROWS = 5
NEW_DISTRICT_SIGMA = 0.2


class Yardstick:
    """Arrays have an entry for every row. With no accepted rows, the pending ones are their own reference."""

    def __init__(
        self,
        rows: pd.DataFrame,
        is_pending: np.ndarray,
        terms: ScreenTerms,
        sources: np.ndarray,
        sampled_one_in: int,
        settings: MarketSettings,
    ) -> None:
        self.is_own_reference = bool(is_pending.all())
        self._settings, self._submarket = settings, terms.submarket.codes
        self._days = days = day_numbers(rows["observed_on"])
        by_day = np.argsort(days, kind="stable")
        self._pending = by_day[is_pending[by_day]]
        known = by_day if self.is_own_reference else by_day[~is_pending[by_day]]
        fit = expectation.fit_deviations(terms, [sources], np.log(rows["price"].to_numpy()), days, known)
        self.deviation = fit.fitted
        self._sound = {
            code: known[positions]
            for code, positions in pd.Series(known).groupby(self._submarket[known]).indices.items()
        }

        levels, ages = expectation.smooth_levels(
            fit.cross_fitted[known], days[known], self._submarket[known], settings.level_rows
        )
        errors = fit.cross_fitted[known] - levels
        self.sigma = expectation.sigmas_by_class(errors, terms.precision[known], terms.precision)
        self.residual, self.allowance = np.full((2, len(rows)), np.nan)
        if self.is_own_reference:
            self.residual[known], self.allowance[known] = errors, self._yearly_limit * ages / 365
        self.site, self.correlation = terms.site, np.full(len(rows), SITE_CORRELATION)
        self.is_uncharted = np.zeros(len(rows), bool)
        uncharted_share = self._chart(terms, known)

        errors, sigma = errors[np.isfinite(errors)], self.sigma[known][np.isfinite(errors)]
        limit = np.log1p(settings.max_group_move)
        self.usual = Usual(
            far_shares={
                side: MIN_FAR_SHARE + min(is_far(errors, sigma, limit, side).sum() / max(len(errors), 1), 0.1)
                for side in (-1, 1)
            },
            mean_sigmas=max(np.minimum(np.abs(errors) / sigma, CLIP_SIGMAS).sum() / max(len(errors), 1), 0.8),
            uncharted_share=float(np.clip(uncharted_share, MIN_UNCHARTED_SHARE, 0.99)),
            rows_a_month=float((days[known] > days[known[-1]] - 30).sum() * sampled_one_in),
        )

    @property
    def _yearly_limit(self) -> float:
        return np.log1p(self._settings.max_move_per_year)

    def _chart(self, terms: ScreenTerms, known: np.ndarray) -> float:
        """Allow for places with no history. Returns the share of accepted sites alone in their block."""
        if terms.district is None or terms.block is None or self.is_own_reference:
            return 1
        sites = pd.DataFrame({"site": terms.site[known], "block": terms.block[known]}).drop_duplicates()
        counts = pd.Series(terms.district[known]).value_counts()
        is_new = ~np.isin(terms.district, counts.index[counts >= MIN_DISTRICT_ROWS])
        self.sigma = np.where(is_new, np.hypot(self.sigma, NEW_DISTRICT_SIGMA), self.sigma)
        self.site = np.where(is_new, -1 - terms.district, terms.site)
        self.correlation[is_new] = 0.6
        self.is_uncharted = ~is_new & ~np.isin(terms.block, sites["block"])
        return float((~sites["block"].duplicated(keep=False)).mean())

    def stretches(self) -> list[np.ndarray]:
        """The pending rows, in order of date, in runs that are long enough to judge."""
        rows = max(2 * self._settings.level_rows, len(self._pending) // MAX_STRETCHES)
        runs = expectation.whole_day_runs(self._days[self._pending], rows, self._settings.stretch_days)
        return [self._pending[run] for run in runs]

    def measure(self, rows: np.ndarray) -> None:
        """Set the residuals of a stretch, from the level of the sound rows nearest to its start."""
        if self.is_own_reference:
            return
        for code, positions in pd.Series(rows).groupby(self._submarket[rows]).indices.items():
            own = rows[positions]
            level = self._level(code, self._days[own[0]])
            error = MEDIAN_INEFFICIENCY * self.sigma[own] / np.sqrt(level.rows)
            self.residual[own] = self.deviation[own] - level.value
            self.allowance[own] = error + self._yearly_limit * np.abs(self._days[own] - level.day) / 365

    def residual_on(self, rows: np.ndarray, day: int) -> float:
        """The typical residual of accepted rows, were they to arrive again on that day."""
        codes = self._submarket[rows]
        levels = pd.Series({code: self._level(code, day).value for code in np.unique(codes)})
        return float(np.median(self.deviation[rows] - levels[codes].to_numpy()))

    def admit(self, rows: np.ndarray, is_wild: np.ndarray) -> None:
        """Let the rows that passed inform the level of the next stretch."""
        if self.is_own_reference:
            return
        rows = rows[~is_wild]
        for code, positions in pd.Series(rows).groupby(self._submarket[rows]).indices.items():
            sound = np.r_[self._sound[code], rows[positions]]
            self._sound[code] = sound[np.argsort(self._days[sound], kind="stable")]

    def sound_rows(self, submarket: int) -> np.ndarray:
        """In order of date."""
        return self._sound[submarket]

    def _level(self, submarket: int, day: int) -> expectation.Level:
        sound = self._sound[submarket]
        return expectation.level_near(
            self.deviation[sound], self._days[sound], day, self._settings.level_rows
        )
