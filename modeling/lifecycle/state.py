"""What a market's last publication and last contest saw, from which a refresh knows what is new."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from pydantic import BaseModel
from sqlalchemy import Connection

from common.errors import PricegroveError
from db.engine import execute
from modeling.learning.intervals import Widths
from modeling.learning.market import Evidence
from modeling.learning.model import Choice
from modeling.markets.market import Market, PricedSpan

# A correction of this share of the rows changes the data set, and not just some rows of it.
SWEEPING_SHARE = 0.1


class StalePublication(PricegroveError):
    """No price can be given until a refresh has caught up with the data."""


class LastContest(BaseModel):
    conditions: dict  # settings, geography and caveats
    holdout_from: date
    revision: int
    known_through: date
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
    quoted_geography: int | None = None  # the version whose zones were priced
    contest: LastContest | None = None
    suspended: str | None = None
    widths: Widths | None = None  # of the champion's intervals, from its latest errors


@dataclass(frozen=True)
class Changes:
    """Rows screened, corrected, retracted or come into view since the last publication."""

    revision: int
    retracted_batches: int  # in all, of the market's rows and of what its features draw on
    rows: int = 0
    earliest: date | None = None
    revised: int = 0  # those of the rows that had been published


def load_state(connection: Connection, market: str) -> MarketState:
    sql = "select state from core.market_state where market = :market"
    return MarketState.model_validate(execute(connection, sql, market=market).scalar() or {})


def save_state(connection: Connection, market: str, state: MarketState, is_published: bool = False) -> None:
    execute(
        connection,
        """insert into core.market_state as s values (:market, :state, case when :is_published then now() end)
           on conflict (market) do update
           set state = excluded.state, published_at = coalesce(excluded.published_at, s.published_at)""",
        market=market,
        state=state.model_dump(mode="json"),
        is_published=is_published,
    )


def changes_since(connection: Connection, market: Market, state: MarketState, as_of: date) -> Changes:
    """Rows that are pending are left out, and so are those that went straight into a held group."""
    found = execute(
        connection,
        """select greatest(max(screened), :revision),
                  (select count(*) from core.batches
                   where status = 'retracted' and (market = :market or kind = 'indicators')),
                  count(*), min(observed_on),
                  count(*) filter (where observation_id <= :last_id and known_on <= :known_through)
           from core.observations o,
                (select revision as screened, known_through from core.screened where market = :market) s
           where market = :market and known_on <= least(:as_of, known_through)
             and revision <= screened
             and (revision > :revision or (known_on > :known_through and not retracted))
             and not exists (
                 select from core.held_rows r join core.holds h using (hold_id)
                 where (r.observation_id, r.market) = (o.observation_id, o.market)
                   and grouping <> 'row' and not released
                   and not exists (select from core.predictions p
                                   where (p.observation_id, p.market) = (o.observation_id, o.market)))""",
        market=market.name,
        last_id=state.last_observation_id,
        as_of=as_of,
        revision=state.revision,
        known_through=state.known_through,
    )
    return Changes(*found.one())


def published_evidence(
    connection: Connection, market: Market, state: MarketState, span: PricedSpan | None
) -> Evidence:
    """What the published predictions rest on. Refuses if much of it has been corrected since."""
    evidence = market.evidence(connection, state.as_of, span)
    history = evidence.history
    is_published = (history["revision"] <= state.revision) & (
        history["known_on"] <= pd.Timestamp(state.known_through)
    )
    corrected = execute(
        connection,
        """select count(*) from core.observations join core.predictions using (market, observation_id)
           where market = :market and revision > :revision and not retracted and known_on >= :first""",
        market=market.name,
        revision=state.revision,
        first=history["known_on"].min().date() if span and len(history) else date.min,
    ).scalar_one()
    if corrected >= SWEEPING_SHARE * (corrected + is_published.sum()):
        raise StalePublication(
            f"the {market.name} data has changed since it was published; run `refresh {market.name}` first"
        )
    return evidence.keeping(is_published)
