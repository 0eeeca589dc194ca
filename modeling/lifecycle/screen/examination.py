"""Pending rows examined in order of date: each stretch against what was accepted before it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from features.timeline import day_numbers
from modeling.lifecycle.screen import wording
from modeling.lifecycle.screen.case import WILD_ROWS, Case, Hold
from modeling.lifecycle.screen.displacement import find_displacement
from modeling.lifecycle.screen.drift import MEDIAN_INEFFICIENCY, drift_of
from modeling.lifecycle.screen.groups import Fault, Finding, worst_group
from modeling.lifecycle.screen.yardstick import Yardstick
from modeling.markets.screening import Grouping, ScreenTerms, by_value

NOT_HELD = -1
WILD_SIGMAS = 5.0
MIN_JOINING_ROWS = 3
AMPLE_STRETCH_ROWS = 2000
MIN_HOLD_ROWS, MIN_HOLD_SHARE = 15, 0.01
# For this long after a release, prices may also return to where they were before it.
RETURN_DAYS = 30
SOURCE_WIDE = ("file", "day")  # the next file or day has another label, and is told by its source


class Examination:
    """`hold` gives each row's position in `holds`, and `expected` its expected log price."""

    def __init__(
        self,
        rows: pd.DataFrame,
        is_pending: np.ndarray,
        terms: ScreenTerms,
        holds: list[Hold],
        case: Case,
        settings: MarketSettings,
    ) -> None:
        self.holds, self.hold = holds, np.full(len(rows), NOT_HELD)
        self._rows, self._terms, self._case, self._settings = rows, terms, case, settings
        self._days, self._is_pending = day_numbers(rows["observed_on"]), is_pending
        self._batch = rows["batch_id"].to_numpy()
        self._source = by_value("source", rows["source"], is_wide=True)
        self._groupings = [
            by_value("file", rows["batch_id"], partial(file_label, case.batches), is_wide=True),
            self._source,
            replace(terms.submarket, is_wide=True, drifts=True),
            by_value("day", rows["observed_on"], lambda day: f"{day:%Y-%m-%d}", is_wide=True),
            *terms.groupings,
        ]
        self._limits = (np.log1p(settings.max_move), np.log1p(settings.max_group_move))
        is_wild = rows["observation_id"].isin([] if case.wild is None else case.wild["observation_id"])
        self._yardstick = Yardstick(
            rows, is_pending, is_wild.to_numpy(), terms, self._source.codes, case.sampled_one_in, settings
        )
        self._wild = Hold(WILD_ROWS, "single rows", "each is far from the price expected of it")
        self._released = [
            (release.hold, np.flatnonzero(rows["observation_id"].isin(release.observation_ids)))
            for release in case.releases
            if release.hold.shift is not None
        ]

    @property
    def expected(self) -> np.ndarray:
        return np.log(self._rows["price"].to_numpy()) - self._yardstick.residual

    def run(self) -> None:
        yardstick = self._yardstick
        stretches = yardstick.stretches()
        self._hold_displaced(np.concatenate(stretches))
        for rows in stretches:
            yardstick.measure(rows)
            self._allow_for_releases(rows)
            self._join_open_holds(rows)
            self._hold_groups(rows)
            self._hold_drift(rows)
            yardstick.admit(self._standing(rows), self._is_wild(self._standing(rows)))
        if len(stretches) > 1 and np.median(list(map(len, stretches))) < AMPLE_STRETCH_ROWS:
            # A fault may be too thinly spread to show in any one.
            self._hold_groups(np.concatenate(stretches))
        for rows in map(self._standing, stretches):
            self._add(self._wild, rows[self._is_wild(rows)])

    def _standing(self, rows: np.ndarray) -> np.ndarray:
        return rows[(self.hold[rows] == NOT_HELD) & np.isfinite(self._yardstick.residual[rows])]

    def _is_wild(self, rows: np.ndarray) -> np.ndarray:
        """Against the row's own submarket in this stretch, where that has the rows to say."""
        yardstick, settings = self._yardstick, self._settings
        fellows = pd.Series(yardstick.residual[rows]).groupby(self._terms.submarket.codes[rows])
        has_level = (fellows.transform("size") >= settings.level_rows).to_numpy()
        own = yardstick.residual[rows] - np.where(has_level, fellows.transform("median"), 0)
        limit = np.maximum(WILD_SIGMAS * yardstick.sigma[rows], np.log(settings.wild_ratio))
        return np.abs(own) > limit + np.where(has_level, 0, yardstick.allowance[rows])

    def _scope(self, hold: Hold, rows: np.ndarray) -> np.ndarray:
        """Those of the rows that belong to the hold's group."""
        rows = rows[self._rows["source"].iloc[rows].isin(hold.sources)]
        if hold.grouping in SOURCE_WIDE:
            return rows
        inside = np.zeros(len(rows), bool)
        for grouping in (grouping for grouping in self._groupings if grouping.name == hold.grouping):
            codes = grouping.codes[rows]
            inside |= np.isin(
                codes, [c for c in np.unique(codes[codes >= 0]) if grouping.label(c) == hold.label]
            )
        return rows[inside]

    def _allow_for_releases(self, rows: np.ndarray) -> None:
        """Take out as much of a released move as the expected prices have not yet taken in."""
        residual = self._yardstick.residual
        for hold, released in self._released:
            if len(released) and len(scope := self._scope(hold, self._standing(rows))):
                remaining = self._yardstick.residual_on(released, self._days[rows[0]])
                is_recent = self._days[rows[0]] - self._days[released].max() <= RETURN_DAYS
                ends = [0, remaining, remaining - (hold.shift or 0) * is_recent]
                residual[scope] -= np.clip(np.median(residual[scope]), min(ends), max(ends))

    def _join_open_holds(self, rows: np.ndarray) -> None:
        """No allowance for time is made here, so a feed that stays wrong stays held."""
        residual, sigma = self._yardstick.residual, self._yardstick.sigma
        for hold in list(self.holds):
            if hold.shift is None or hold.threshold is None:
                continue
            scope = self._scope(hold, standing := self._standing(rows))
            # A market that moves against the fault would hide it, since the expected prices lag.
            rest = np.setdiff1d(standing, scope)
            moved = np.median(residual[rest]) if len(rest) >= MIN_HOLD_ROWS else 0
            for batch_id in np.unique(self._batch[scope]):
                own = scope[self._batch[scope] == batch_id]
                typical = np.median(residual[own]) - moved * (moved * hold.shift < 0)
                is_enough = len(own) >= MIN_JOINING_ROWS or abs(typical - hold.shift) < sigma[own].max()
                if is_enough and np.sign(hold.shift) * (typical - hold.threshold) > 0:
                    self._add(hold, own)

    def _hold_displaced(self, rows: np.ndarray) -> None:
        if (positions := self._terms.positions) is None:
            return
        is_precise = np.isfinite(positions[:, 0])
        new = rows[is_precise[rows] & ~np.isin(self._terms.site[rows], self._terms.site[~self._is_pending])]
        if found := find_displacement(positions[new], positions[is_precise & ~self._is_pending]):
            displaced = new[found.is_displaced]
            reason = wording.reason_for_displacement(found)
            hold = Hold("place", "displaced addresses", reason, self._sources(displaced))
            self._add(replace(hold, likely_cause=wording.MISPLACED), displaced)

    def _hold_groups(self, rows: np.ndarray) -> None:
        yardstick = self._yardstick
        while len(rows := self._standing(rows)):
            finding = worst_group(yardstick.suspects(rows), self._groupings, yardstick.norms, self._limits)
            if finding is None or not finding.faulty.any():
                return
            faulty = rows[finding.faulty]
            hold = self._describe(finding, faulty)
            self._add(
                hold
                if self._matters(hold, rows[finding.faulty & finding.members], len(rows))
                else self._wild,
                faulty,
            )

    def _matters(self, hold: Hold, rows: np.ndarray, examined: int) -> bool:
        """A portfolio sold at one price, or a few subsidised flats, is held without troubling anyone."""
        least = max(MIN_HOLD_ROWS, MIN_HOLD_SHARE * max(examined, self._yardstick.norms.rows_a_month))
        is_whole_file = hold.grouping == "file" and len(rows) == (self._batch == self._batch[rows[0]]).sum()
        is_open = any((other.grouping, other.label) == (hold.grouping, hold.label) for other in self.holds)
        return is_whole_file or is_open or self._rows["entity_id"].iloc[rows].nunique() >= least

    def _describe(self, finding: Finding, rows: np.ndarray) -> Hold:
        grouping = finding.grouping
        hold = Hold(
            grouping.name, grouping.label(finding.code), wording.reason_for(finding), self._sources(rows)
        )
        if finding.fault in (Fault.SCATTERED, Fault.UNCHARTED):
            return replace(hold, likely_cause=wording.MISPLACED if self._terms.cells is not None else None)
        residual = self._yardstick.residual[rows]
        off = rows[residual / finding.shift > 0.5]
        mistakes = {
            name: np.broadcast_to(added, len(self._rows))[off] for name, added in self._terms.mistakes.items()
        }
        cause = wording.likely_cause(self._yardstick.residual[off], mistakes)
        return replace(hold, shift=finding.shift, threshold=finding.shift / 2, likely_cause=cause)

    def _hold_drift(self, rows: np.ndarray) -> None:
        yardstick, submarket = self._yardstick, self._terms.submarket.codes
        if yardstick.is_own_reference:
            return
        for grouping in (self._source, *(grouping for grouping in self._groupings if grouping.drifts)):
            standing = self._standing(rows)
            standing = standing[~self._is_wild(standing)]
            keys = grouping.codes[standing].astype(np.int64) * (submarket.max() + 1) + submarket[standing]
            for positions in pd.Series(keys).groupby(keys).indices.values():
                self._hold_drift_of(grouping, standing[positions])

    def _hold_drift_of(self, grouping: Grouping, own: np.ndarray) -> None:
        yardstick, code = self._yardstick, grouping.codes[own[0]]
        past = yardstick.sound_rows(self._terms.submarket.codes[own[0]])
        past = past[(grouping.codes[past] == code) & (self._days[past] <= self._days[own[0]])]
        for _, released in self._released:  # an operator's word is a new starting point
            if len(among := released[np.isin(released, past)]):
                past = past[self._days[past] >= self._days[among].max()]
        series, move = np.r_[past, own], self._limits[0 if grouping.is_wide else 1]
        sigma = float(np.median(yardstick.sigma[own]))
        sigma *= np.sqrt(
            1 + np.mean(yardstick.correlation[own]) * (len(own) / len(set(yardstick.site[own])) - 1)
        )
        drift = drift_of(
            yardstick.deviation[series], self._days[series], len(own), sigma, move, self._settings
        )
        if drift is not None:
            latest = own[self._days[own] == self._days[own[-1]]]
            noise = MEDIAN_INEFFICIENCY * sigma / np.sqrt(len(latest))
            # Part of the move is in the level already, and later residuals will not show that part.
            absorbed = drift.shift - np.median(yardstick.residual[own])
            threshold = drift.shift / 2 - absorbed + np.sign(drift.shift) * min(noise, abs(drift.shift) / 4)
            submarket = self._terms.submarket
            reason = wording.reason_for_drift(drift, submarket.label(submarket.codes[own[0]]))
            hold = Hold(
                grouping.name, grouping.label(code), reason, self._sources(own), drift.shift, threshold
            )
            self._add(hold, own)

    def _add(self, hold: Hold, rows: np.ndarray) -> None:
        if len(rows):
            self.hold[rows] = position_among(self.holds, hold)

    def _sources(self, rows: np.ndarray) -> list[str]:
        return sorted(set(self._rows["source"].iloc[rows]))


def file_label(batches: pd.DataFrame, batch_id: int) -> str:
    return f"{batches['origin'].get(batch_id, 'a file')} (batch {batch_id})"


def position_among(holds: list[Hold], hold: Hold) -> int:
    """The same fault found again in the same group is the same hold. Any other is added."""
    for position, other in enumerate(holds):
        if other is hold or (
            (other.grouping, other.label) == (hold.grouping, hold.label)
            and np.sign(other.shift or 0) == np.sign(hold.shift or 0)
        ):
            return position
    holds.append(hold)
    return len(holds) - 1
