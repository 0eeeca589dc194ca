"""What a market's last publication and last contest saw, from which a refresh knows what is new."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from pydantic import BaseModel
from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute
from modeling.learning.model import Choice
from modeling.markets.market import Market

# A correction of this share of the rows changes the data set, and not just some rows of it.
SWEEPING_SHARE = 0.1


class PanelReading(BaseModel):
    on: date
    log_prices: list[float | None]


class LastContest(BaseModel):
    conditions: dict  # settings, geography and caveats
    holdout_from: date
    revision: int
    known_through: date
    winner_held: bool = False
    choice: Choice | None = None
    chosen_before: date | None = None
    chosen_on_rows: int = 0


class MarketState(BaseModel):
    revision: int = 0
    last_observation_id: int = 0
    as_of: date = date.min
    known_through: date = date.min
    retracted_batches: int = 0
    quoted_on: date = date.min
    panel_sha256: str | None = None
    panel_readings: list[PanelReading] = []
    contest: LastContest | None = None
    suspended: str | None = None

    def published_rows(self, history: pd.DataFrame, market: str) -> pd.Series:
        """Marks the rows that stand as they were published. Refuses if too few do to price from."""
        in_view = history["known_on"] <= pd.Timestamp(self.known_through)
        in_view &= history["observation_id"] <= self.last_observation_id
        standing = in_view & (history["revision"] <= self.revision)
        if standing.sum() <= (1 - SWEEPING_SHARE) * in_view.sum():
            raise PricegroveError(
                f"the {market} data has changed since it was published; run `refresh {market}` first"
            )
        return standing


@dataclass(frozen=True)
class Changes:
    """Rows loaded, corrected, retracted or come into view since the last publication."""

    revision: int
    retracted_batches: int  # in all, of the market's rows and of what its features draw on
    rows: int = 0
    earliest: date | None = None
    revised: int = 0  # those of the rows that had been published
    retracted: int = 0


def load_state(connection: Connection, market: str) -> MarketState:
    sql = "select state from core.market_state where market = :market"
    return MarketState.model_validate(execute(connection, sql, market=market).scalar() or {})


def save_state(connection: Connection, market: str, state: MarketState) -> None:
    execute(
        connection,
        """insert into core.market_state (market, state) values (:market, :state)
           on conflict (market) do update set state = excluded.state""",
        market=market,
        state=state.model_dump(mode="json"),
    )


def changes_since(connection: Connection, market: Market, state: MarketState, as_of: date) -> Changes:
    found = execute(
        connection,
        """select greatest(max(revision), :revision),
                  (select count(*) from core.batches where status = 'retracted' and kind = any(:kinds)),
                  count(*), min(observed_on),
                  count(*) filter (where observation_id <= :last_id and known_on <= :known_through),
                  count(*) filter (where retracted)
           from core.observations
           where market = :market and known_on <= :as_of
             and (revision > :revision or (known_on > :known_through and not retracted))""",
        market=market.name,
        kinds=[market.observations, "indicators"],
        last_id=state.last_observation_id,
        as_of=as_of,
        revision=state.revision,
        known_through=state.known_through,
    )
    return Changes(*found.one())
