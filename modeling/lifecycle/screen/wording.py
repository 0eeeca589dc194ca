"""Tell an operator why a group is held."""

import numpy as np

from modeling.lifecycle.screen.drift import Drift
from modeling.lifecycle.screen.records import Hold

# A mistake is named if it accounts for this much of what is off.
MIN_EXPLAINED = 0.7


def how_far(shift: float) -> str:
    side = "high" if shift > 0 else "low"
    ratio = np.exp(abs(shift))
    return f"{ratio:,.1f} times too {side}" if ratio >= 2 else f"{abs(np.expm1(shift)):.0%} too {side}"


def reason_for_drift(drift: Drift, submarket: str) -> str:
    limit = np.expm1(np.copysign(drift.limit, drift.shift))
    since = np.datetime64(int(drift.since), "D")
    moved = f"have moved {np.expm1(drift.shift):+.0%} since {since}"
    return f"prices ({submarket}) {moved}, and the limit is {limit:+.0%}"


def reason_for_recurrence(hold: Hold) -> str:
    return f"prices are {how_far(hold.shift or 0)} again, as in hold {hold.hold_id}, which was retracted"


def likely_cause(residuals: np.ndarray, rows: np.ndarray, mistakes: dict) -> str | None:
    """Name the mistake that accounts for these rows' residuals. It is NaN where a row cannot have made it."""
    left = {
        name: float(np.median(np.nan_to_num(np.abs(residuals - added)[rows], nan=np.inf)))
        for name, added in mistakes.items()
    }
    name = min(left, key=left.__getitem__)
    return name if left[name] < (1 - MIN_EXPLAINED) * np.median(np.abs(residuals[rows])) else None
