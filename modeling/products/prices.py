"""Prices of proposed dwellings and trades, in the columns that analysts get."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import Protocol

import pandas as pd
from sqlalchemy import Engine

from common.markets.declaration import Declaration
from modeling.markets.families import presentation_of
from modeling.markets.market import Market
from modeling.markets.presentation import Presentation
from modeling.products.serving import Pricer, champion_pricer
from modeling.products.snapshots import Frozen, open_snapshot

DECLINED = "declined: "
PRICE_TYPES = {
    "predicted": float,
    "low": float,
    "high": float,
    "out_of_range": "boolean",
    "support": "Int64",
    "support_age_days": "Int64",
    "note": "str",
}


class Proposals(Protocol):
    """What `ingest.proposals` makes of a file or a frame. The frames and series have one index."""

    @property
    def cells(self) -> pd.DataFrame: ...
    @property
    def terms(self) -> pd.DataFrame: ...
    @property
    def problem(self) -> pd.Series: ...
    @property
    def remark(self) -> pd.Series: ...
    @property
    def notes(self) -> list[str]: ...


def price_file(
    engine: Engine,
    market: Market,
    read: Callable[[Declaration], Iterable[Proposals]],
    snapshot: str | None = None,
) -> Iterator[tuple[Proposals, pd.DataFrame]]:
    """Each chunk that `read` gives, with its prices. No date means today, or the snapshot's day."""
    if snapshot is None:
        source = Frozen(champion_pricer(engine, market), date.today(), market.settings)
    else:
        source = open_snapshot(engine, snapshot, market)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        presentation = presentation_of(connection, market)
        areas_of = presentation.area_columns(connection)
        for chunk in read(source.declaration):
            prices = price_terms(source.pricer, presentation, chunk, source.day)
            own = pd.DataFrame(presentation.prediction_columns(prices, chunk.terms)).round(4)
            common = prices[["out_of_range", "priced_on", "model_id"]].assign(prediction_note=prices["note"])
            yield chunk, own.join(common).join(areas_of(chunk.terms[chunk.problem.isna()]))


def price_terms(
    pricer: Pricer, presentation: Presentation, asked: Proposals, undated_on: date
) -> pd.DataFrame:
    """A row for every row asked. One with a problem has no price, and the problem as its note."""
    terms, problem, date_field = asked.terms, asked.problem, presentation.market.date_field
    days = pd.to_datetime(terms[date_field]).fillna(pd.Timestamp(undated_on))
    usable = terms.assign(**{date_field: days})[problem.isna()]
    prices = pricer.price(usable) if len(usable) else pd.DataFrame()
    prices = prices.reindex(index=terms.index, columns=list(PRICE_TYPES)).round({"support_age_days": 0})
    prices = prices.astype(PRICE_TYPES).assign(model_id=pricer.model_id, priced_on=days[usable.index].dt.date)
    return prices.assign(
        note=joined_notes(prices["note"], asked.remark).mask(problem.notna(), problem),
        out_of_range=prices["out_of_range"].where(prices["predicted"].notna()),
        total=presentation.total(prices["predicted"], terms),
    )


def joined_notes(first: pd.Series, second: pd.Series) -> pd.Series:
    first, second = first.astype("str"), second.astype("str")
    return (first + "; " + second).fillna(first).fillna(second)
