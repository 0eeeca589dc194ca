"""Decide which pending rows are held, and why."""

from dataclasses import replace

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from common.periods import whole_day_runs
from common.places import is_barely_known
from features.timeline import day_numbers
from modeling.lifecycle.screen.additive_model import MIN_LEVEL_ROWS
from modeling.lifecycle.screen.examination import LONG_FILE_DAYS, NOT_HELD, Examination, matters
from modeling.lifecycle.screen.groups import MIN_FAR_SHARE
from modeling.lifecycle.screen.records import Findings, Hold, ScreenInput, outliers_hold, position_among
from modeling.markets.market import Market
from modeling.markets.screening import ScreenTerms

MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS = 30, 60_000
MOSTLY_FAULTY_SHARE = 0.8
MIN_ROWS_A_FIT, MAX_FITS = 500, 12


def screen(market: Market, given: ScreenInput) -> Findings:
    """The same input always gives the same findings. The holds that were open keep their positions."""
    holds = [replace(hold) for hold in given.open_holds]
    vouched = given.pending["observation_id"].isin([i for r in given.releases for i in r.observation_ids])
    accepted, pending = pd.concat([given.accepted, given.pending[vouched]]), given.pending[~vouched]
    held = _hold_suspects(pending, given, holds)
    for rows in held:
        pending = pending[~pending["observation_id"].isin(rows.index)]

    # Where nothing is known of a submarket, or of the whole market, its rows are screened against themselves.
    is_new = np.ones(len(pending), bool)
    if len(accepted) >= MIN_REFERENCE_ROWS and len(pending):
        outliers = accepted[:0] if given.outliers is None else given.outliers
        frames = {"accepted": accepted, "pending": pending, "outlier": outliers}
        rows = pd.concat(frames, names=["standing", None]).reset_index(level=0).reset_index(drop=True)
        terms = market.screen_terms(rows)
        rows["submarket"] = terms.submarket.codes
        is_accepted, is_outlier = rows["standing"] == "accepted", rows["standing"] == "outlier"
        is_known = is_accepted.groupby(rows["submarket"]).transform("sum") >= MIN_LEVEL_ROWS
        is_known &= ~_adds_past_of_new_area(rows, is_accepted, terms)
        is_new = ~is_known[rows["standing"] == "pending"].to_numpy()
        # A thin market's jump, or a thin source's fault, arrives as one outlier after another. Those that
        # no accepted row has followed are examined again, so that they add up to a group.
        accepted_on = rows["observed_on"].where(is_accepted)
        latest = accepted_on.groupby([rows["submarket"], rows["source"]]).transform("max")
        unanswered = (is_known & ~(rows["observed_on"] <= latest))[is_outlier]
        if not is_new.all():
            examined = pd.concat([outliers[unanswered.to_numpy()], pending[~is_new]])
            reference = pd.concat([accepted, outliers[~unanswered.to_numpy()].iloc[:: given.sampled_one_in]])
            held.append(_examine_by_month(market, given, holds, reference, examined))
            held.append(_held_with_their_files(pending, is_new, held[-1], holds))
            is_new = is_new & ~pending["observation_id"].isin(held[-1].index).to_numpy()
    if is_new.sum() >= MIN_REFERENCE_ROWS:
        without_decisions = replace(given, releases=[], retracted_holds=[])
        held.append(_examine(market, without_decisions, holds, accepted[:0], pending[is_new]))
    return Findings(holds, pd.concat(held) if held else _held(pending[:0], 0, np.nan))


def reference_window(
    pending: pd.DataFrame, nearest_accepted: pd.Timestamp, settings: MarketSettings
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the first and last dates of the accepted rows to compare these with, even across a gap."""
    reach = pd.Timedelta(days=settings.drift_days + 31)
    first, last = pending["observed_on"].min(), pending["observed_on"].max()
    return min(first, nearest_accepted) - reach, max(last, nearest_accepted) + reach


def thinning(accepted_rows: int) -> int:
    """Return n, where one accepted row in n is enough. This bounds the work in a large market."""
    return max(1, -(-accepted_rows // MAX_REFERENCE_ROWS))


def _adds_past_of_new_area(rows: pd.DataFrame, is_accepted: pd.Series, terms: ScreenTerms) -> pd.Series:
    """A market may be loaded one borough at a time, and the last borough says little of the next."""
    if terms.cells is None:
        return pd.Series(False, rows.index)
    is_unknown = is_barely_known(terms.cells["neighbourhood"], is_accepted, rows["standing"] == "pending")
    is_past = rows["observed_on"] < rows["observed_on"][is_accepted].max() - pd.Timedelta(days=28)
    return (is_unknown & is_past).groupby(rows["batch_id"]).transform("mean") > 1 / 3


def _examine_by_month(
    market: Market, given: ScreenInput, holds: list[Hold], accepted: pd.DataFrame, pending: pd.DataFrame
) -> pd.DataFrame:
    """What is usual changes over a long file, so it is learnt again, as if the months had come one by one."""
    pending, found = pending.sort_values("observed_on", kind="stable"), []
    days = day_numbers(pending["observed_on"])
    least = max(len(days) // MAX_FITS, MIN_ROWS_A_FIT) if np.ptp(days) > LONG_FILE_DAYS else len(days)
    for rows in (pending.iloc[run] for run in whole_day_runs(days, least, 28)):
        found.append(_examine(market, given, holds, accepted, rows))
        findings, ids = Findings(holds, found[-1]), rows["observation_id"]
        accepted = pd.concat([accepted, rows[~findings.is_in_group(ids)].iloc[:: given.sampled_one_in]])
        given = replace(given, outliers=pd.concat([given.outliers, rows[findings.is_held(ids)]]))
    return pd.concat(found)


def _examine(
    market: Market, given: ScreenInput, holds: list[Hold], accepted: pd.DataFrame, pending: pd.DataFrame
) -> pd.DataFrame:
    rows = (pd.concat([accepted, pending]) if len(accepted) else pending).reset_index(drop=True)
    is_pending = np.arange(len(rows)) >= len(accepted)
    examination = Examination(rows, is_pending, market.screen_terms(rows), holds, given, market.settings)
    examination.run()
    is_held = examination.hold != NOT_HELD
    return _held(rows[is_held], examination.hold[is_held], np.exp(examination.expected[is_held]))


def _held_with_their_files(
    pending: pd.DataFrame, is_new: np.ndarray, held: pd.DataFrame, holds: list[Hold]
) -> pd.DataFrame:
    """Hold a faulty file's rows that could not be examined, and a remnant too small to be a fair sample."""
    ids, file = pending["observation_id"], pending["batch_id"]
    hold = ids.map(held["hold"]).where(Findings(holds, held).is_in_group(ids))
    faulty_share = file.map(hold[~is_new].notna().groupby(file).mean())
    follows = (faulty_share >= np.where(is_new, MIN_FAR_SHARE, MOSTLY_FAULTY_SHARE)) & ~ids.isin(held.index)
    commonest = hold.dropna().groupby(file).agg(lambda positions: positions.mode().iloc[0])
    return _held(pending[follows], file[follows].map(commonest).to_numpy(int), np.nan)


def _hold_suspects(pending: pd.DataFrame, given: ScreenInput, holds: list[Hold]) -> list[pd.DataFrame]:
    """Hold the rows that failed a check. Where they are too few to move a figure, no incident is opened."""
    if given.suspects is None:
        return []
    days = given.accepted["observed_on"]
    rows_a_month = (days > days.max() - pd.Timedelta(days=30)).sum() * given.sampled_one_in
    suspects, held = pending.join(given.suspects, "observation_id", "inner"), []
    for (source, column), rows in suspects.groupby(["source", "column_name"]):
        hold = Hold("column", column, rows["finding"].iloc[-1], [source])
        is_whole = len(rows) == pending["batch_id"].isin(rows["batch_id"]).sum()
        is_group = matters(hold, rows, is_whole, rows_a_month, holds)
        held.append(_held(rows, position_among(holds, hold if is_group else outliers_hold()), np.nan))
    return held


def _held(rows: pd.DataFrame, hold: np.ndarray | int, expected: np.ndarray | float) -> pd.DataFrame:
    return pd.DataFrame({"hold": hold, "expected": expected}, pd.Index(rows["observation_id"]))
