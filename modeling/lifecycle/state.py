"""A market's state records what its last publication and contest saw, so a refresh can tell what is new."""

from datetime import date

import pandas as pd
from pydantic import BaseModel
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.remedies import Command
from db.engine import execute
from modeling.learning.intervals import Widths
from modeling.learning.market import Evidence
from modeling.learning.model import Choice
from modeling.markets.market import Market, PricedSpan

# When this share of the rows is corrected, the data counts as a different data set.
SWEEPING_SHARE = 0.1


class StalePublication(PricegroveError):
    """No price can be given until a refresh has caught up with the data."""


class LastContest(BaseModel):
    conditions: dict  # These are the settings, the geography and the indicators that it was held with.
    holdout_from: date
    revision: int
    known_through: date
    # These are the chosen challenger, the first day that model selection did not see, and how many rows it
    # saw.
    choice: Choice | None = None
    chosen_before: date | None = None
    chosen_on_rows: int = 0


class Caution(BaseModel):
    """`note` goes on the prices dated from `since` on, for each kind of row that is True in `kinds`."""

    note: str
    since: date
    kinds: dict[str, bool]


class MarketState(BaseModel):
    # The last publication covered the rows up to this revision and id that were known by `known_through`.
    revision: int = 0
    last_observation_id: int = 0
    known_through: date = date.min
    as_of: date = date.min
    retracted_indicator_batches: int = 0
    # The standard prices, such as those of every zone, are for this day and this version of the geography.
    standard_prices_on: date = date.min
    standard_prices_geography: int | None = None
    contest: LastContest | None = None
    suspended: str | None = None  # This says who suspended promotion, and why.
    widths: Widths | None = None  # The champion's intervals have these widths, from its latest errors.
    cautions: list[Caution] = []
    # For each source, this lists its latest deliveries as (day of the refresh, newest date among its rows).
    arrivals: dict[str, list[tuple[date, date]]] = {}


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


def published_evidence(
    connection: Connection, market: Market, state: MarketState, span: PricedSpan | None
) -> Evidence:
    """Read the rows that the published predictions rest on, unless many have been corrected since."""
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
            f"the {market.name} data has changed since it was published; run ",
            Command("refresh", market.name),
            " first",
        )
    return evidence.keeping(is_published)
