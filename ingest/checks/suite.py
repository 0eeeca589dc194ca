"""A source's suite: an expectation for each statistic, which every period of a delivery must meet."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from common.periods import whole_day_runs
from ingest.batches.validation import failing_rows, within
from ingest.checks.districts import in_worst_district
from ingest.checks.limits import highest_share, usual_share
from ingest.checks.results import HOLDING, QUESTIONING, Check, Consequence, telling_apart
from ingest.checks.statistics import DOUBTFUL_RISE, Statistic

PERIOD_DAYS, PERIOD_ROWS = 7, 60
MIN_ROWS = 4  # A period needs this many independent rows to which a statistic applies.
AMPLE_ROWS = 15
MIN_PAST_ROWS = 100
MIN_OWN_PERIODS = 4
SITE_CORRELATION = 0.5
MOSTLY = 0.8  # Once a statistic is true of this share of a period, the rest is no fair sample.
MIN_AREA_ROWS = 15
FICKLE_SHARE = 0.2  # An attribute that usually fails a check for this share of rows is no fixed trait.
MILD = (Consequence.WARN, *QUESTIONING)


def run_suite(
    rows: pd.DataFrame, statistics_of: Callable[[pd.DataFrame], Iterable[Statistic]]
) -> list[Check]:
    """Check the rows with `is_delivered` against those with `is_past`, with the failures first.

    The rows are in order of `day`, and have a `site`, a `district`, a wider `area` and `is_own_source`. With
    no past, the delivery's periods are checked against each other. A new source is checked against the
    others, but only for faults, since it may well have other columns or another part of the market.
    """
    is_delivered, is_past = rows["is_delivered"].to_numpy(), rows["is_past"].to_numpy()
    has_own_past = (is_past & rows["is_own_source"]).sum() >= MIN_PAST_ROWS
    is_past = is_past & rows["is_own_source"].to_numpy() if has_own_past else is_past
    delivered = _Periods(rows, is_delivered, PERIOD_ROWS, PERIOD_DAYS)
    if is_unchecked := is_past.sum() < MIN_PAST_ROWS:
        if delivered.count < MIN_OWN_PERIODS:
            return []
        is_past, past = is_delivered, delivered
    else:
        past = _Periods(rows, is_past, min(is_delivered.sum() // delivered.count, is_past.sum() // 8), 1)

    period = np.where(is_delivered, past.count + delivered.of_row, past.of_row)
    statistics = list(statistics_of(rows.assign(is_reference=is_past, period=period)))
    is_like_past = has_own_past or is_unchecked
    statistics = [statistic for statistic in statistics if is_like_past or statistic.consequence not in MILD]
    tests = len(statistics) * delivered.count
    if has_own_past:
        statistics += filter(None, [in_worst_district(rows, one, is_past) for one in statistics])
    expectations = [
        expectation
        for statistic in statistics
        if (expectation := _expectation(statistic, delivered, past, tests, is_like_past))
    ]
    # An expectation costs the library 20 ms, so a single one compares all the shares with their limits.
    excess = np.reshape([one.shares - one.limit for one in expectations], (-1, delivered.count))
    [failing] = failing_rows(pd.DataFrame({"excess": excess.ravel()}), [within("excess", None, 0, "")])
    is_over = np.isin(np.arange(excess.size), failing).reshape(excess.shape)
    checks = []
    for (statistic, shares, usual, limit), failed in zip(expectations, is_over, strict=True):
        wording = f"share of {statistic.among} where it {statistic.statement.rstrip(',')}"
        form = telling_apart(np.nanmax(shares), limit, ".0%") if failed.any() else ".0%"
        check = Check(statistic.column, wording, f"at most {limit:{form}}", f"{np.nanmax(shares):{form}}")
        if failed.any():
            in_failed = np.isin(delivered.of_row, np.flatnonzero(failed))
            check = replace(
                check,
                finding=statistic.finding(in_failed, np.nanmax(shares), usual),
                consequence=statistic.consequence,
                suspects=rows["observation_id"][_suspects(rows, statistic, in_failed, usual)].tolist(),
            )
        checks.append((limit - np.nanmax(shares), check))
    return [check for _, check in sorted(checks, key=lambda pair: pair[0])]


class _Expectation(NamedTuple):
    statistic: Statistic
    shares: np.ndarray  # Each period of the delivery has one.
    usual: float
    limit: float


def _expectation(
    statistic: Statistic, delivered: "_Periods", past: "_Periods", tests: int, heeds_slight_rise: bool
) -> _Expectation | None:
    """Derive the statistic's limit from past periods, if they and the delivery have enough rows for it."""
    is_unchecked = past is delivered
    shares, sizes, of_period = delivered.shares(statistic)
    earlier, weights, _ = past.shares(statistic)
    earlier, weights = earlier[np.isfinite(earlier)], weights[np.isfinite(earlier)]
    if np.isnan(shares).all() or len(earlier) < (MIN_OWN_PERIODS if is_unchecked else 1):
        return None
    usual, rise = usual_share(earlier, weights, is_unchecked), statistic.least_rise
    if not rise:
        return _Expectation(statistic, shares[of_period], usual, 0)
    if statistic.consequence is Consequence.IGNORE and usual > FICKLE_SHARE:
        statistic = replace(statistic, consequence=Consequence.WARN)
    if heeds_slight_rise and statistic.consequence in HOLDING and np.nanmax(shares) <= usual + rise:
        statistic, rise = replace(statistic, consequence=statistic.when_slight), DOUBTFUL_RISE
    limit = highest_share(earlier, weights, is_unchecked, sizes[np.isfinite(shares)].min(), tests)
    return _Expectation(statistic, shares[of_period], usual, min(max(limit, usual + rise), 1))


def _suspects(rows: pd.DataFrame, statistic: Statistic, in_failed: np.ndarray, usual: float) -> np.ndarray:
    """Narrow a failure down to the rows themselves, or else to the areas that show it."""
    is_true = pd.Series(statistic.is_true).where(in_failed)
    is_partial = statistic.consequence is Consequence.HOLD_THOSE and is_true.mean() < MOSTLY
    if is_partial or statistic.consequence is Consequence.DOUBT:
        return (is_true == 1).to_numpy()
    by_area = is_true.groupby(rows["area"].to_numpy())
    is_usual = by_area.transform("mean") < usual + statistic.least_rise / 2
    return in_failed & ~(is_usual & (by_area.transform("count") >= MIN_AREA_ROWS)).to_numpy()


class _Periods:
    """Some of the rows, cut into runs of whole days. `of_row` is -1 for the others."""

    def __init__(self, rows: pd.DataFrame, wanted: np.ndarray, min_rows: int, min_days: int) -> None:
        self._rows, self.of_row = np.flatnonzero(wanted), np.full(len(rows), -1)
        runs = whole_day_runs(rows["day"].to_numpy()[self._rows], max(min_rows, 1), min_days)
        lengths = np.array([run.stop - run.start for run in runs])
        self.count = len(runs) - int(len(runs) > 1 and lengths[-1] < min_rows)  # A short end joins the last.
        self._period = np.repeat(np.arange(len(runs)), lengths).clip(max=self.count - 1)
        self.of_row[self._rows] = self._period
        sites = pd.factorize(rows["site"].to_numpy()[self._rows] * self.count + self._period)[0]
        self._weight = 1 / (1 + SITE_CORRELATION * (np.bincount(sites)[sites] - 1))

    def shares(self, statistic: Statistic) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the shares (NaN for too few rows), their independent rows, and each period's position."""
        is_true = statistic.is_true[self._rows]
        weight = np.isfinite(is_true) * (self._weight if statistic.counts_sites else 1.0)
        sizes = np.bincount(self._period, weight)
        totals = np.bincount(self._period, weight * np.nan_to_num(is_true))
        # Where a statistic applies to few rows, as to resales, neighbouring periods are taken together.
        joined = int(np.clip(np.ceil(AMPLE_ROWS / max(sizes.mean(), 1)), 1, self.count))
        group = np.minimum(np.arange(self.count) // joined, self.count // joined - 1)
        sizes, totals = (np.bincount(group, sums) for sums in (sizes, totals))
        return totals / np.where(sizes >= MIN_ROWS, sizes, np.nan), sizes, group
