"""New summaries of the quarters that changed, worked out without writing anything."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Engine

from db.engine import execute
from db.standing import screened_mark
from modeling.markets.market import Market
from modeling.markets.quarters import Quarters
from modeling.summaries.cells import covers_few_days, summarise
from modeling.summaries.weeks import Weeks

SOLID_QUARTER_ROWS = 30
# Of core.touched_quarters. With the transaction that wrote it, a mark differs from any later one.
MARK_COLUMNS = "quarter, day, xmin::text"


@dataclass(frozen=True)
class Quarter:
    """A row of core.quarters."""

    quarter: date
    recipe: str
    observations: int
    sources: dict[str, int]  # the rows of each
    last_on: date
    few_days: bool
    compared_with: date | None = None


class Starting(NamedTuple):
    """What a draft starts from. Every change to the accepted rows leaves a mark, and so changes this."""

    marks: frozenset[tuple[date, date | None, str]]
    screened: tuple[int, date]
    recipe: str
    stored: dict[date, Quarter]

    @property
    def touched(self) -> set[date]:
        outdated = {start for start, quarter in self.stored.items() if quarter.recipe != self.recipe}
        return outdated | {quarter for quarter, _, _ in self.marks}


@dataclass(frozen=True)
class Draft:
    starting: Starting
    remade: dict[date, tuple[Quarter, pd.DataFrame] | None]  # with its cells; None if it has no rows left
    weeks: Weeks


def read_starting(quarters: Quarters, marks: Iterable[Any], screened: tuple[int, date]) -> Starting:
    sql = f"select {', '.join(Quarter.__dataclass_fields__)} from core.quarters where market = :market"
    rows = execute(quarters.connection, sql, market=quarters.declaration.name)
    stored = {row.quarter: Quarter(*row) for row in rows}
    return Starting(frozenset(map(tuple, marks)), screened, quarters.recipe(), stored)


def draft_summaries(quarters: Quarters, starting: Starting, abandoned: Event | None = None) -> Draft:
    touched, stored = starting.touched, starting.stored
    starts = sorted(touched | stored.keys())
    draft = Draft(starting, {}, Weeks(quarters, {day for _, day, _ in starting.marks if day}, starts[-1]))

    @lru_cache(maxsize=2)
    def rows_of(start: date) -> pd.DataFrame:
        return quarters.prepare(draft.weeks.rows(start), start)

    earlier: list[Quarter] = []
    for start in starts:
        if abandoned and abandoned.is_set():
            raise CancelledError
        if start not in touched:
            link = _link(stored[start], earlier)
            if link == stored[start].compared_with and link not in touched:
                earlier.append(stored[start])
                continue
        if (rows := rows_of(start)).empty:
            draft.remade[start] = None
            continue
        quarter = _describe(start, starting.recipe, rows)
        link = _link(quarter, earlier)
        earlier.append(replace(quarter, compared_with=link))
        cells = summarise(quarters, rows, rows_of(link) if link and len(rows_of(link)) else None)
        rows_of(start)  # the next quarter is most likely compared with this one, so it stays in memory
        draft.remade[start] = earlier[-1], cells
    return draft


@contextmanager
def drafting_summaries(engine: Engine, market: Market) -> Iterator["Future[Draft] | None"]:
    """Summaries need no model, so another core drafts them while the caller prices and trains."""
    abandoned = Event()
    with engine.connect() as connection, ThreadPoolExecutor(1) as thread:
        quarters = market.quarters(connection)
        screened = screened_mark(connection, market.name)
        sql = f"select {MARK_COLUMNS} from core.touched_quarters where market = :market"
        starting = read_starting(quarters, execute(connection, sql, market=market.name).all(), screened)
        connection.commit()  # a new version of the geography may have been stored

        def draft() -> Draft:
            with connection.begin():
                return draft_summaries(quarters, starting, abandoned)

        try:
            yield thread.submit(draft) if starting.touched else None
        finally:
            abandoned.set()


def _describe(start: date, recipe: str, rows: pd.DataFrame) -> Quarter:
    return Quarter(
        start,
        recipe,
        int(rows["is_counted"].sum()),
        {str(source): int(count) for source, count in rows["source"].value_counts().items()},
        rows["observed_until"].max().date(),
        bool(covers_few_days(rows, np.zeros(len(rows), np.int64)).item()),
    )


def _link(quarter: Quarter, earlier: list[Quarter]) -> date | None:
    """The quarter to compare with: the latest earlier one with enough rows from the same sources.

    One of only a few days is passed over if the one before it is fuller, so the index does not rest on it.
    """
    enough = min(SOLID_QUARTER_ROWS, quarter.observations / 10)
    solid = [other for other in earlier if other.observations >= enough]
    alike = [
        o for o in solid if sum(min(n, o.sources.get(s, 0)) for s, n in quarter.sources.items()) >= enough
    ]
    last_two = (alike or solid)[-2:]
    best = max(last_two, key=lambda other: (not other.few_days, other.quarter), default=None)
    return best.quarter if best else None
