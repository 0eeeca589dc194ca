"""What a market's last publication and last contest saw, from which a refresh knows what is new."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from pydantic import BaseModel
from sqlalchemy import Connection

from db.engine import execute
from modeling.market import Market
from modeling.model import Choice


class PanelReading(BaseModel):
    on: date
    log_prices: list[float | None]


class LastContest(BaseModel):
    conditions: dict  # settings, geography and caveats
    holdout_from: date
    last_observation_id: int
    known_through: date
    choice: Choice | None = None
    chosen_before: date | None = None
    chosen_on_rows: int = 0


class MarketState(BaseModel):
    revision: int = 0
    as_of: date = date.min
    known_through: date = date.min
    retracted_batches: int = 0
    quoted_on: date = date.min
    panel_sha256: str | None = None
    panel_readings: list[PanelReading] = []
    contest: LastContest | None = None
    suspended: str | None = None

    def has_published(self, history: pd.DataFrame) -> pd.Series:
        return (history["revision"] <= self.revision) & (
            history["known_on"] <= pd.Timestamp(self.known_through)
        )


@dataclass(frozen=True)
class Changes:
    """Rows loaded, corrected, retracted or come into view since the last publication."""

    rows: int
    earliest: date | None
    revision: int
    retracted_batches: int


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
        """select count(*), min(observed_on), greatest(max(revision), :revision),
                  (select count(*) from core.batches where status = 'retracted' and kind = :kind)
           from core.observations
           where market = :market and known_on <= :as_of
             and (revision > :revision or (known_on > :known_through and not retracted))""",
        market=market.name,
        kind=market.observations,
        as_of=as_of,
        revision=state.revision,
        known_through=state.known_through,
    )
    return Changes(*found.one())
