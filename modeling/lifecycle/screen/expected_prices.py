"""Measure how far each pending row is from its expected price, and how far is normal for it."""

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from common.periods import whole_day_runs
from features.timeline import day_numbers
from modeling.learning.metrics import MEDIAN_INEFFICIENCY
from modeling.lifecycle.screen import additive_model
from modeling.lifecycle.screen.additive_model import fit_deviations, rows_by_code, smooth_levels
from modeling.lifecycle.screen.moves import UsualMoves
from modeling.lifecycle.screen.norms import Norms, Residuals
from modeling.markets.screening import ScreenTerms

MAX_STRETCHES = 200
LEVEL_DAYS = np.array([7, 31])  # A level spans a week to a month, unless that gives under `level_rows` rows.
SITE_CORRELATION = 0.3
NEW_KIND_SIGMAS = 2  # A new kind of row, such as one with no floor area, errs this much more.
# In a district with no history, all rows may be off together, by about this much.
MIN_DISTRICT_SITES, MIN_KNOWN_SHARE = 5, 0.15
NEW_DISTRICT_SIGMA = 0.2
# In a place with no history, the expected log price may be this far off. That fades as sites become known.
NEW_DISTRICT_DOUBT, NEW_NEIGHBOURHOOD_DOUBT = 0.4, 0.25


class ExpectedPrices:
    """Arrays have an entry for every row. With no accepted rows, the pending ones are their own reference."""

    def __init__(
        self,
        rows: pd.DataFrame,
        is_pending: np.ndarray,
        is_outlier: np.ndarray,
        terms: ScreenTerms,
        sampled_one_in: int,
        settings: MarketSettings,
    ) -> None:
        self.is_own_reference = bool(is_pending.all())
        self._settings, self._submarket = settings, terms.submarket.codes
        self._days = days = day_numbers(rows["observed_on"])
        by_day = np.argsort(days, kind="stable")
        self._pending = by_day[is_pending[by_day]]
        known = by_day if self.is_own_reference else by_day[~is_pending[by_day]]
        sound = known[~is_outlier[known]]
        fit = fit_deviations(terms, rows["source"], np.log(rows["price"].to_numpy()), days, sound)
        self.deviation = fit.fitted
        self.sound_rows = rows_by_code(sound, self._submarket)  # Each submarket's are in order of date.

        submarkets = rows_by_code(known, self._submarket)
        levels, level_days = smooth_levels(fit.cross_fitted, days, submarkets.values(), settings.level_rows)
        errors = (fit.cross_fitted - levels)[known]
        self.sigma = additive_model.sigmas_by_class(errors, terms.precision[known], terms.precision)
        # Where prices scatter widely, a level takes enough rows to err by a third of the least move.
        precise = (3 * MEDIAN_INEFFICIENCY * min(np.median(self.sigma), 1) / settings.LEAST_MOVE) ** 2
        self._level_rows = (settings.level_rows, int(precise) + 1)
        self.residual, self.allowance = np.full((2, len(rows)), np.nan)
        self.site, self.correlation = terms.site, np.full(len(rows), SITE_CORRELATION)
        self._entity, self._batch = rows["entity_id"].to_numpy(), rows["batch_id"].to_numpy()
        self._place_doubt, self._level_error = np.zeros((2, len(rows)))
        self._allow_for_new_places(terms, sound)
        self.residual[known] = errors
        history = pd.DataFrame({"submarket": self._submarket, "day": days, "deviation": self.deviation})
        self.moves = UsualMoves(history.assign(sigma=self.sigma).iloc[sound], not is_pending.all(), settings)
        for code, own in submarkets.items():
            # A running median cuts off true peaks, so a row is allowed at least a month's move from it.
            apart = np.fmax(np.abs(days[own] - level_days[own]), 30)
            with_time = self.moves.allowance(code, days[own] - apart, days[own])
            self.allowance[own] = with_time + self._place_doubt[own]
        rows_a_month = float((days[known] > days[known[-1]] - 30).sum() * sampled_one_in)
        reference = self.residuals(known[np.isfinite(errors)])
        self.norms = Norms(reference, is_outlier, self.moves.of_group, rows_a_month)

    def residuals(self, rows: np.ndarray) -> Residuals:
        columns = (self.residual, self.sigma, self.allowance, self._level_error, self.site, self.correlation)
        labels = (self._entity, self._batch, self._days)
        return Residuals(rows, *(values[rows] for values in (*columns, *labels)))

    def _allow_for_new_places(self, terms: ScreenTerms, known: np.ndarray) -> None:
        """Expect less precision of places, and of kinds of dwelling, that have little history."""
        self.sigma[~np.isin(terms.precision, terms.precision[known])] *= NEW_KIND_SIGMAS
        if terms.cells is None:
            return
        self.sigma[is_new_kind := additive_model.is_extrapolated(terms, known)] *= NEW_KIND_SIGMAS
        places = terms.cells.assign(site=terms.site)
        sites = places.iloc[known].drop_duplicates(["site", "neighbourhood"])
        in_district, in_neighbourhood = (
            places[size].map(sites[size].value_counts()).fillna(0).to_numpy()
            for size in ("district", "neighbourhood")
        )
        self._place_doubt = np.maximum(
            NEW_DISTRICT_DOUBT / (1 + in_district * ~is_new_kind) ** 0.7,
            NEW_NEIGHBOURHOOD_DOUBT / (1 + in_neighbourhood) ** 0.7,
        )
        in_all = places["district"].map(places.drop_duplicates("site")["district"].value_counts()).to_numpy()
        is_new = (in_district < MIN_DISTRICT_SITES) | (in_district < MIN_KNOWN_SHARE * in_all)
        self.sigma = np.where(is_new, np.hypot(self.sigma, NEW_DISTRICT_SIGMA), self.sigma)
        self.site = np.where(is_new, -1 - places["district"].to_numpy(), terms.site)
        self.correlation[is_new] = 2 * SITE_CORRELATION

    def stretches(self) -> list[np.ndarray]:
        """Cut the pending rows, in order of date, into runs that are long enough to judge."""
        rows = max(2 * self._settings.level_rows, len(self._pending) // MAX_STRETCHES)
        runs = whole_day_runs(self._days[self._pending], rows, self._settings.stretch_days)
        return [self._pending[run] for run in runs]

    def measure(self, rows: np.ndarray) -> None:
        """Set the residuals of a stretch, from the level of the sound rows nearest to its start."""
        if self.is_own_reference:
            return
        for code, own in rows_by_code(rows, self._submarket).items():
            level, level_day, level_rows = self._level(code, self._days[own[0]])
            self._level_error[own] = MEDIAN_INEFFICIENCY / np.sqrt(level_rows)
            error = self._level_error[own] * self.sigma[own] + self._place_doubt[own]
            self.residual[own] = self.deviation[own] - level
            self.allowance[own] = error + self.moves.allowance(code, level_day, self._days[own])

    def residual_on(self, rows: np.ndarray, day: int) -> float:
        """Return the typical residual that these accepted rows would have if they came again on that day."""
        codes = self._submarket[rows]
        levels = pd.Series({code: self._level(code, day)[0] for code in np.unique(codes)})
        return float(np.median(self.deviation[rows] - levels[codes].to_numpy()))

    def admit(self, rows: np.ndarray) -> None:
        """Let the rows that passed inform the level of the next stretch."""
        if self.is_own_reference:
            return
        for code, own in rows_by_code(rows, self._submarket).items():
            sound = np.r_[self.sound_rows[code], own]
            self.sound_rows[code] = sound[np.argsort(self._days[sound], kind="stable")]

    def sound_rows_after(self, day: int) -> np.ndarray:
        return np.concatenate([rows[self._days[rows] > day] for rows in self.sound_rows.values()])

    def _level(self, submarket: int, day: int) -> tuple[float, float, int]:
        """Return the median deviation of the sound rows nearest to that day, their median day and number."""
        sound = self.sound_rows[submarket]
        distance, ranks = np.abs(self._days[sound] - day), np.minimum(self._level_rows, len(sound)) - 1
        needed, wanted = np.partition(distance, ranks)[ranks]
        near = sound[distance <= max(needed, np.clip(wanted, *(distance.min() + LEVEL_DAYS - 1)))]
        return float(np.median(self.deviation[near])), float(np.median(self._days[near])), len(near)
