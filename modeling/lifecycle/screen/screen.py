"""Which pending rows are held, and why."""

from dataclasses import replace

import numpy as np
import pandas as pd

from common.markets.policy import MarketSettings
from modeling.lifecycle.screen import wording
from modeling.lifecycle.screen.case import WILD_ROWS, Case, Findings, Hold
from modeling.lifecycle.screen.examination import NOT_HELD, Examination, file_label, position_among
from modeling.lifecycle.screen.expectation import MIN_LEVEL_ROWS
from modeling.lifecycle.screen.groups import MIN_FAR_SHARE
from modeling.markets.market import Market

MIN_REFERENCE_ROWS, MAX_REFERENCE_ROWS = 30, 60_000
MIN_REFUSED_ROWS = 10
MAX_REFUSED_SHARE = 0.9
MAX_IMPLAUSIBLE_SHARE = 0.5
MOSTLY_FAULTY_SHARE = 0.8
# A smaller share counts where it is this many times the source's usual one.
UNUSUAL_IMPLAUSIBLE_SHARE, UNUSUAL_FACTOR = 0.25, 5


def screen(market: Market, case: Case) -> Findings:
    """The same case always gives the same findings. The holds that were open keep their positions."""
    holds = [replace(hold) for hold in case.open_holds]
    vouched = case.pending["observation_id"].isin([i for r in case.releases for i in r.observation_ids])
    accepted, pending = pd.concat([case.accepted, case.pending[vouched]]), case.pending[~vouched]
    held = _hold_refused_batches(pending, case.batches, holds)
    for rows in held:
        pending = pending[~pending["observation_id"].isin(rows.index)]

    # Where nothing is known of a submarket, or of the whole market, its rows are screened against themselves.
    is_new = np.ones(len(pending), bool)
    if len(accepted) >= MIN_REFERENCE_ROWS and len(pending):
        wild = accepted[:0] if case.wild is None else case.wild
        frames = {"accepted": accepted, "pending": pending, "wild": wild}
        rows = pd.concat(frames, names=["standing", None]).reset_index(level=0).reset_index(drop=True)
        rows["submarket"] = market.screen_terms(rows).submarket.codes
        is_accepted, is_wild = rows["standing"] == "accepted", rows["standing"] == "wild"
        is_known = is_accepted.groupby(rows["submarket"]).transform("sum") >= MIN_LEVEL_ROWS
        is_new = ~is_known[rows["standing"] == "pending"].to_numpy()
        # A thin market's jump, or a thin source's fault, arrives as one wild row after another. Those that
        # no accepted row has followed are examined again, so that they add up to a group.
        latest = (
            rows["observed_on"]
            .where(is_accepted)
            .groupby([rows["submarket"], rows["source"]])
            .transform("max")
        )
        unanswered = (is_known & ~(rows["observed_on"] <= latest))[is_wild]
        if not is_new.all():
            examined = pd.concat([wild[unanswered.to_numpy()], pending[~is_new]])
            reference = pd.concat([accepted, wild[~unanswered.to_numpy()].iloc[:: case.sampled_one_in]])
            held.append(_examine(market, case, holds, reference, examined))
            held.append(_held_with_their_files(pending, is_new, held[-1], holds))
            is_new = is_new & ~pending["observation_id"].isin(held[-1].index).to_numpy()
    if is_new.sum() >= MIN_REFERENCE_ROWS:
        held.append(_examine(market, replace(case, releases=[]), holds, accepted[:0], pending[is_new]))
    return Findings(holds, pd.concat(held) if held else _held(pending[:0], 0, np.nan))


def reference_window(
    pending: pd.DataFrame, nearest_accepted: pd.Timestamp, settings: MarketSettings
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The dates of the accepted rows that these are compared with. A gap in the data is bridged."""
    reach = pd.Timedelta(days=settings.drift_days + 31)
    first, last = pending["observed_on"].min(), pending["observed_on"].max()
    return min(first, nearest_accepted) - reach, max(last, nearest_accepted) + reach


def thinning(accepted_rows: int) -> int:
    """Of a large market, one accepted row in so many is enough, which bounds the work."""
    return max(1, -(-accepted_rows // MAX_REFERENCE_ROWS))


def _examine(
    market: Market, case: Case, holds: list[Hold], accepted: pd.DataFrame, pending: pd.DataFrame
) -> pd.DataFrame:
    rows = pd.concat([accepted, pending], ignore_index=True)
    is_pending = np.arange(len(rows)) >= len(accepted)
    examination = Examination(rows, is_pending, market.screen_terms(rows), holds, case, market.settings)
    examination.run()
    is_held = examination.hold != NOT_HELD
    return _held(rows[is_held], examination.hold[is_held], np.exp(examination.expected[is_held]))


def _held_with_their_files(
    pending: pd.DataFrame, is_new: np.ndarray, held: pd.DataFrame, holds: list[Hold]
) -> pd.DataFrame:
    """Of a faulty file: the rows that could not be examined, and a remnant too small to be a fair sample."""
    in_groups = held.loc[[holds[position].grouping != WILD_ROWS for position in held["hold"]], "hold"]
    ids, file = pending["observation_id"], pending["batch_id"]
    hold = ids.map(in_groups)
    faulty_share = file.map(hold[~is_new].notna().groupby(file).mean())
    follows = (faulty_share >= np.where(is_new, MIN_FAR_SHARE, MOSTLY_FAULTY_SHARE)) & ~ids.isin(held.index)
    commonest = hold.dropna().groupby(file).agg(lambda positions: positions.mode().iloc[0])
    return _held(pending[follows], file[follows].map(commonest).to_numpy(int), np.nan)


def _hold_refused_batches(
    pending: pd.DataFrame, batches: pd.DataFrame, holds: list[Hold]
) -> list[pd.DataFrame]:
    """The rows that a wrong unit leaves within the limits are as wrong as those that it puts outside."""
    implausible, usable = batches["rows_implausible"], batches["rows_read"] - batches["rows_quarantined"]
    share = implausible / (implausible + usable)
    limit = (UNUSUAL_FACTOR * batches["usual_implausible_share"]).fillna(1)
    is_doubtful = (implausible >= MIN_REFUSED_ROWS) & (
        share > limit.clip(UNUSUAL_IMPLAUSIBLE_SHARE, MAX_IMPLAUSIBLE_SHARE)
    )
    is_doubtful |= batches["rows_quarantined"] > np.maximum(
        MAX_REFUSED_SHARE * batches["rows_read"], MIN_REFUSED_ROWS
    )
    held = []
    for batch_id, batch in batches[is_doubtful & batches.index.isin(pending["batch_id"])].iterrows():
        hold = Hold(
            "file", file_label(batches, batch_id), wording.reason_for_refusals(batch), [batch["source"]]
        )
        if share[batch_id] > UNUSUAL_IMPLAUSIBLE_SHARE:
            hold.likely_cause = "another unit or currency"
        held.append(_held(pending[pending["batch_id"] == batch_id], position_among(holds, hold), np.nan))
    return held


def _held(rows: pd.DataFrame, hold: np.ndarray | int, expected: np.ndarray | float) -> pd.DataFrame:
    return pd.DataFrame({"hold": hold, "expected": expected}, pd.Index(rows["observation_id"]))
