"""Pending rows are examined in order of date, each stretch against what was accepted before it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from features.timeline import day_numbers
from modeling.learning.metrics import MEDIAN_INEFFICIENCY
from modeling.lifecycle.screen import wording
from modeling.lifecycle.screen.additive_model import rows_by_code
from modeling.lifecycle.screen.drift import drift_of
from modeling.lifecycle.screen.expected_prices import ExpectedPrices
from modeling.lifecycle.screen.groups import Fault, Finding, worst_group
from modeling.lifecycle.screen.moves import DAYS_A_MONTH
from modeling.lifecycle.screen.records import DOUBTED, Hold, ScreenInput, outliers_hold, position_among
from modeling.markets.screening import Grouping, ScreenTerms, by_value

NOT_HELD = -1
OUTLIER_SIGMAS = 5.0
MIN_JOINING_ROWS = 3
AMPLE_STRETCH_ROWS = 2000
MIN_HOLD_ROWS, MIN_HOLD_SHARE = 15, 0.01
# A day may truly be this far off, as when a bank's sales are recorded together. It then opens an incident
# only if it would move the mean of a month by so much.
ODD_DAY_SHIFT, ODD_DAY_EFFECT = 0.3, 0.03
LONG_FILE_DAYS = 62
LATE_DAYS = 31  # Rows dated this long before a hold's latest may still have its fault.
# Held prices that return to normal by more than this share of their fault a month were a true move.
RECOVERY_A_MONTH = 0.15
# For this long after a release, prices may also return to where they were before it.
RETURN_DAYS = 30
SOURCE_WIDE = ("file", "day", "source")  # A fault of a file or a day is followed through its whole source.


class Examination:
    """`hold` gives each row's position in `holds`, and `expected` its expected log price."""

    def __init__(
        self,
        rows: pd.DataFrame,
        is_pending: np.ndarray,
        terms: ScreenTerms,
        holds: list[Hold],
        given: ScreenInput,
        settings: MarketSettings,
    ) -> None:
        self.holds, self.hold = holds, np.full(len(rows), NOT_HELD)
        self._rows, self._terms, self._given, self._settings = rows, terms, given, settings
        self._days, self._batch = day_numbers(rows["observed_on"]), rows["batch_id"].to_numpy()
        self._source = by_value("source", rows["source"], is_wide=True)
        files = {n: f"{given.file_names.get(n, 'a file')} (batch {n})" for n in np.unique(self._batch)}
        self._groupings = [
            by_value("file", rows["batch_id"], files.__getitem__, is_wide=True),
            self._source,
            replace(terms.submarket, is_wide=True, drifts=True),
            by_value("day", rows["observed_on"], lambda day: f"{day:%Y-%m-%d}", is_wide=True),
            by_value(DOUBTED, rows["observation_id"].map(given.doubts), lambda check: check[0], is_wide=True),
            *terms.groupings,
        ]
        outlier_ids = [] if given.outliers is None else given.outliers["observation_id"]
        is_outlier = rows["observation_id"].isin(outlier_ids).to_numpy()
        self._prices = ExpectedPrices(rows, is_pending, is_outlier, terms, given.sampled_one_in, settings)
        # Rows before this day are history that a long file brings along. A few stray dates do not move it.
        self._long_past = np.quantile(day_numbers(given.pending["observed_on"]), 0.98) - LONG_FILE_DAYS
        self._members: dict[tuple[str, str], np.ndarray] = {}
        self._retracted = [
            replace(hold, hold_id=None, reason=wording.reason_for_recurrence(hold))
            for hold in given.retracted_holds
        ]
        for hold in self._retracted:
            if hold.grouping in SOURCE_WIDE:
                hold.grouping, hold.label = "source", ", ".join(hold.sources)
        self._released = [
            (release.hold, np.flatnonzero(rows["observation_id"].isin(release.observation_ids)))
            for release in given.releases
            if release.hold.shift is not None
        ]

    @property
    def expected(self) -> np.ndarray:
        return np.log(self._rows["price"].to_numpy()) - self._prices.residual

    def run(self) -> None:
        prices, stretches = self._prices, self._prices.stretches()
        for rows in stretches:
            prices.measure(rows)
            self._allow_for_releases(rows)
            self._join_lasting_faults(rows)
            self._hold_groups(rows, self._groupings)
            self._hold_drift(rows)
            prices.admit(self._sound(rows))
        if len(stretches) > 1 and np.median(list(map(len, stretches))) < AMPLE_STRETCH_ROWS:
            # A fault may be too thinly spread to show in any one. Over months, places truly move apart.
            is_short = np.ptp(self._days[rows := np.concatenate(stretches)]) <= LONG_FILE_DAYS
            self._hold_groups(rows, [g for g in self._groupings if is_short or g.is_wide or not g.is_place])
        for rows in stretches:
            self._add(outliers_hold(), np.setdiff1d(self._standing(rows), self._sound(rows)))

    def _standing(self, rows: np.ndarray) -> np.ndarray:
        return rows[(self.hold[rows] == NOT_HELD) & np.isfinite(self._prices.residual[rows])]

    def _sound(self, rows: np.ndarray) -> np.ndarray:
        """Leave out held rows, and outliers from the rest of their submarket, where that has enough rows."""
        prices, settings, rows = self._prices, self._settings, self._standing(rows)
        fellows = pd.Series(prices.residual[rows]).groupby(self._terms.submarket.codes[rows])
        has_level = (fellows.transform("size") >= settings.level_rows).to_numpy()
        own = prices.residual[rows] - np.where(has_level, fellows.transform("median"), 0)
        limit = np.maximum(OUTLIER_SIGMAS * prices.sigma[rows], np.log(settings.wild_ratio))
        return rows[~(np.abs(own) > limit + np.where(has_level, 0, prices.allowance[rows]))]

    def _scope(self, hold: Hold, rows: np.ndarray) -> np.ndarray:
        """Return those of the rows that belong to the hold's group."""
        rows = rows[self._rows["source"].iloc[rows].isin(hold.sources)]
        if hold.grouping in SOURCE_WIDE:
            return rows
        if (key := (hold.grouping, hold.label)) not in self._members:
            named = [one.has(hold.label) for one in self._groupings if one.name == hold.grouping]
            self._members[key] = np.any([np.zeros(len(self._rows), bool), *named], axis=0)
        return rows[self._members[key][rows]]

    def _allow_for_releases(self, rows: np.ndarray) -> None:
        """Take out as much of a released move as the expected prices have not yet taken in."""
        residual = self._prices.residual
        for hold, released in self._released:
            if len(released) and len(scope := self._scope(hold, self._standing(rows))):
                remaining = self._prices.residual_on(released, self._days[rows[0]])
                is_recent = self._days[rows[0]] - self._days[released].max() <= RETURN_DAYS
                ends = [0, remaining, remaining - (hold.shift or 0) * is_recent]
                residual[scope] -= np.clip(np.median(residual[scope]), min(ends), max(ends))

    def _join_lasting_faults(self, rows: np.ndarray) -> None:
        """A fault that is still going on gets no allowance for time, however long ago it was first held.

        Its threshold follows the rows that join, halfway back to the true prices, but only as far as the
        market can have moved unseen. So a move neither hides the fault, nor makes true prices look like it.
        """
        residual, sigma = self._prices.residual, self._prices.sigma
        for hold in [*self.holds, *self._retracted]:
            if hold.shift is None or hold.threshold is None or not self._is_going_on(hold):
                continue
            side, scope = np.sign(hold.shift), self._scope(hold, self._standing(rows))
            scope = scope[self._days[scope] >= (hold.last_day or 0) - LATE_DAYS]
            for batch_id in np.unique(self._batch[scope]):
                own = scope[self._batch[scope] == batch_id]
                typical = np.median(residual[own])
                is_enough = len(own) >= MIN_JOINING_ROWS or abs(typical - hold.shift) < sigma[own].max()
                if is_enough and side * (typical - hold.threshold) > 0:
                    months = max(self._days[own].max() - (hold.last_day or 0), 1) / DAYS_A_MONTH
                    weight = len(own) / (len(own) + self._settings.level_rows)
                    step = side * (typical - hold.shift / 2 - hold.threshold) * weight
                    room = side * (hold.threshold - hold.shift / 2) + np.median(self._prices.allowance[own])
                    least = -min(RECOVERY_A_MONTH * abs(hold.shift) * months, max(room, 0))
                    hold.threshold += side * max(step, least)
                    self._add(hold, own)

    def _is_going_on(self, hold: Hold) -> bool:
        """A fault is over once enough later rows of its group have been accepted."""
        later = self._prices.sound_rows_after(hold.last_day or 0)
        return len(self._scope(hold, later)) * self._given.sampled_one_in < self._settings.level_rows

    def _hold_groups(self, rows: np.ndarray, groupings: list[Grouping]) -> None:
        prices, file_rows = self._prices, np.bincount(self._batch)
        is_history = prices.is_own_reference or self._days[rows].max() < self._long_past
        while len(rows := self._standing(rows)):
            finding = worst_group(prices.residuals(rows), groupings, prices.norms, prices.moves, is_history)
            if finding is None or not finding.faulty.any():
                return
            faulty, members = rows[finding.faulty], rows[finding.faulty & finding.members]
            hold = self._describe(finding, faulty)
            is_whole = hold.grouping == "file" and len(members) == file_rows[self._batch[members[0]]]
            enough = max(len(rows), prices.norms.rows_a_month)
            is_group = matters(hold, self._rows.iloc[members], is_whole, enough, self.holds)
            if is_history:  # Every long history has some odd buildings, and no source to mend.
                is_group &= len(set(self._terms.site[members])) >= MIN_HOLD_ROWS
            self._add(hold if is_group else outliers_hold(), faulty)

    def _describe(self, finding: Finding, rows: np.ndarray) -> Hold:
        grouping, reason = finding.grouping, finding.fault.value.format(wording.how_far(finding.shift))
        hold = Hold(grouping.name, grouping.label(finding.code), reason, self._sources(rows))
        hold.last_day = int(self._days[rows].max())
        if finding.fault is Fault.SCATTERED:
            return hold
        off = rows[self._prices.residual[rows] / finding.shift > 0.5]
        cause = wording.likely_cause(self._prices.residual, off, self._terms.mistakes)
        return replace(hold, shift=finding.shift, threshold=finding.shift / 2, likely_cause=cause)

    def _hold_drift(self, rows: np.ndarray) -> None:
        prices, submarket = self._prices, self._terms.submarket.codes
        if prices.is_own_reference:
            return
        for grouping in (self._source, *(grouping for grouping in self._groupings if grouping.drifts)):
            keys = grouping.codes.astype(np.int64) * (submarket.max() + 1) + submarket
            for own in rows_by_code(self._sound(rows), keys).values():
                self._hold_drift_of(grouping, own)

    def _hold_drift_of(self, grouping: Grouping, own: np.ndarray) -> None:
        prices, code, submarket = self._prices, grouping.codes[own[0]], self._terms.submarket.codes[own[0]]
        past = prices.sound_rows[submarket]
        past = past[(grouping.codes[past] == code) & (self._days[past] <= self._days[own[0]])]
        for _, released in self._released:  # Drift is measured anew from the last release.
            if len(among := released[np.isin(released, past)]):
                past = past[self._days[past] >= self._days[among].max()]
        series, move = np.r_[past, own], prices.moves.least if grouping.is_wide else prices.moves.of_group
        sigma = float(np.median(prices.sigma[own]))
        sigma *= np.sqrt(1 + np.mean(prices.correlation[own]) * (len(own) / len(set(prices.site[own])) - 1))

        def limit(since: float, until: float) -> float:
            return move + float(prices.moves.allowance(submarket, since, until))

        drift = drift_of(prices.deviation[series], self._days[series], len(own), sigma, limit, self._settings)
        if drift is not None:
            latest = own[self._days[own] == self._days[own[-1]]]
            noise = MEDIAN_INEFFICIENCY * sigma / np.sqrt(len(latest))
            # Part of the move is in the level already, and later residuals will not show that part.
            absorbed = drift.shift - np.median(prices.residual[own])
            threshold = drift.shift / 2 - absorbed + np.sign(drift.shift) * min(noise, abs(drift.shift) / 4)
            reason = wording.reason_for_drift(drift, self._terms.submarket.label(submarket))
            hold = Hold(grouping.name, grouping.label(code), reason, self._sources(own))
            self._add(replace(hold, shift=drift.shift, threshold=threshold), own)

    def _add(self, hold: Hold, rows: np.ndarray) -> None:
        if len(rows):
            self.hold[rows] = position = position_among(self.holds, hold)
            joined = self.holds[position]
            joined.last_day = max(joined.last_day or 0, int(self._days[rows].max()))

    def _sources(self, rows: np.ndarray) -> list[str]:
        return sorted(set(self._rows["source"].iloc[rows]))


def matters(
    hold: Hold, rows: pd.DataFrame, is_whole_file: bool, rows_a_month: float, holds: list[Hold]
) -> bool:
    """Say whether these rows could move a published figure. A few odd ones are held without an incident."""
    is_open = position_among(list(holds), hold) < len(holds)
    least = 1 if is_whole_file else max(MIN_HOLD_ROWS, MIN_HOLD_SHARE * rows_a_month)
    if hold.grouping == "day" and hold.shift is not None and abs(hold.shift) < ODD_DAY_SHIFT:
        least = max(least, ODD_DAY_EFFECT * rows_a_month / abs(hold.shift))
    return is_open or rows["entity_id"].nunique() >= least
