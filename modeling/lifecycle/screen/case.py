"""What the screen is given, and what it finds."""

from dataclasses import dataclass, field

import pandas as pd

WILD_ROWS = "row"  # the grouping of the hold that a market's single wild rows share


@dataclass
class Hold:
    """A group of rows that share a fault. Later rows of the group join it while they look the same."""

    grouping: str
    label: str
    reason: str
    sources: list[str] = field(default_factory=list)
    shift: float | None = None  # the typical log price less the expected one, if that is the fault
    threshold: float | None = None  # the residual beyond which later rows still have the fault
    likely_cause: str | None = None
    hold_id: int | None = None  # None until it is stored


@dataclass(frozen=True)
class Release:
    """A hold that an operator found to be true."""

    hold: Hold
    observation_ids: list[int]


@dataclass(frozen=True)
class Case:
    """`accepted` and `pending` are shaped as a market's history is."""

    accepted: pd.DataFrame
    pending: pd.DataFrame
    # By batch_id: origin, source, rows_read, rows_quarantined, rows_implausible, usual_implausible_share.
    batches: pd.DataFrame
    open_holds: list[Hold] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    wild: pd.DataFrame | None = None  # rows held singly by earlier screenings
    sampled_one_in: int = 1  # how far `accepted` has been thinned


@dataclass(frozen=True)
class Findings:
    """`held` has a row for each held observation: `hold` (a position in `holds`) and the `expected` price."""

    holds: list[Hold]
    held: pd.DataFrame

    def is_in_group(self, observation_ids: pd.Series) -> pd.Series:
        groups = [position for position, hold in enumerate(self.holds) if hold.grouping != WILD_ROWS]
        return observation_ids.isin(self.held.index[self.held["hold"].isin(groups)])

    def is_held(self, observation_ids: pd.Series) -> pd.Series:
        return observation_ids.isin(self.held.index)
