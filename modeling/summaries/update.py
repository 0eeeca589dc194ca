"""Keep the quarterly summaries and indices current, working only on the quarters that changed."""

from collections.abc import Set
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from db.engine import execute
from db.frames import copy_frame
from modeling.markets.market import Market
from modeling.markets.quarters import Level
from modeling.summaries.cells import covers_few_days, summarise
from modeling.summaries.weeks import Weeks, quarter_of

SOLID_QUARTER_ROWS = 30


@dataclass(frozen=True)
class Quarter:
    """A row of core.quarters."""

    quarter: date
    recipe: str
    observations: int
    sources: dict[str, int]  # This gives the number of rows from each source.
    last_on: date
    few_days: bool
    compared_with: date | None = None


@dataclass(frozen=True)
class Summaries:
    """New summaries, not yet written. `remade` has None for a quarter that has no rows left."""

    remade: dict[date, tuple[Quarter, pd.DataFrame] | None]
    levels: list[Level]
    weeks: Weeks


def summarise_changes(engine: Engine, market: Market, changed_days: Set[date]) -> Summaries | None:
    """Summarise the quarters of those days, and each quarter that is compared with one of them.

    When the areas or the geography have changed, every quarter is summarised. The caller holds the market's
    refresh lock.
    """
    with engine.begin() as connection:
        quarters, changed = market.quarters(connection), set(map(quarter_of, changed_days))
        sql = f"select {', '.join(Quarter.__dataclass_fields__)} from core.quarters where market = :market"
        stored = {row.quarter: Quarter(*row) for row in execute(connection, sql, market=market.name)}
        if {quarter.recipe for quarter in stored.values()} != {quarters.recipe()}:
            accepted = f"core.accepted_{market.observations}"
            sql = f"select distinct {market.date_field} from {accepted} where market = :m"
            changed |= {*stored, *map(quarter_of, execute(connection, sql, m=market.name).scalars())}
        if not changed:
            return None
        starts = sorted(changed | stored.keys())
        summaries = Summaries({}, quarters.levels(), Weeks(quarters, changed_days, starts[-1]))

        @lru_cache(maxsize=2)
        def rows_of(start: date) -> pd.DataFrame:
            return quarters.prepare(summaries.weeks.rows(start), start)

        earlier: list[Quarter] = []
        for start in starts:
            if start not in changed:
                other = _compared_with(stored[start], earlier)
                if other == stored[start].compared_with and other not in changed:
                    earlier.append(stored[start])
                    continue
            if (rows := rows_of(start)).empty:
                summaries.remade[start] = None
                continue
            quarter = _describe(start, quarters.recipe(), rows)
            other = _compared_with(quarter, earlier)
            earlier.append(replace(quarter, compared_with=other))
            cells = summarise(quarters, rows, rows_of(other) if other and len(rows_of(other)) else None)
            summaries.remade[start] = earlier[-1], cells
            rows_of(start)  # This keeps it in the cache, as the next quarter is most likely compared with it.
    return summaries


def write_summaries(connection: Connection, market: Market, summaries: Summaries) -> None:
    for start, remade in summaries.remade.items():
        key = {"market": market.name, "quarter": start}
        execute(connection, "delete from core.quarters where (market, quarter) = (:market, :quarter)", **key)
        if remade is not None:
            quarter, cells = remade
            copy_frame(connection, "core.quarters", pd.DataFrame([asdict(quarter) | key]))
            copy_frame(connection, "core.quarter_cells", cells.assign(**key))
    summaries.weeks.store(connection)
    _chain(connection, market.name, min(summaries.remade))
    _choose_levels(connection, market.name, summaries.levels)


def update_summaries(engine: Engine, market: Market, changed_days: Set[date] = frozenset()) -> None:
    """Bring the summaries up to date between refreshes."""
    if summaries := summarise_changes(engine, market, changed_days):
        with engine.begin() as connection:
            write_summaries(connection, market, summaries)


def _describe(start: date, recipe: str, rows: pd.DataFrame) -> Quarter:
    return Quarter(
        start,
        recipe,
        int(rows["is_counted"].sum()),
        {str(source): int(count) for source, count in rows["source"].value_counts().items()},
        rows["observed_until"].max().date(),
        bool(covers_few_days(rows, np.zeros(len(rows), np.int64)).item()),
    )


def _compared_with(quarter: Quarter, earlier: list[Quarter]) -> date | None:
    """Choose the latest earlier quarter that has enough rows from the same sources.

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


def _chain(connection: Connection, market: str, since: date) -> None:
    """Carry each series' index forward. Where a change is unknown, a new chain starts."""
    sql = "select quarter, compared_with from core.quarters where market = :market and quarter >= :since"
    for quarter, link in sorted(execute(connection, sql, market=market, since=since)):
        execute(
            connection,
            # This uses a window, as the planner has no statistics on new cells and would join row by row.
            """with linked as materialized (
                   select ctid as cell, quarter,
                          lag(chained) over series * (1 + change) as chained,
                          case when change is not null then lag(chain_start) over series end as chain_start
                   from core.quarter_cells where market = :market and quarter in (:quarter, :link)
                   window series as (partition by level, area, kind order by quarter))
               update core.quarter_cells c
               set chained = coalesce(l.chained, 1), chain_start = coalesce(l.chain_start, l.quarter)
               from linked l where c.ctid = l.cell and l.quarter = :quarter""",
            market=market,
            quarter=quarter,
            link=link,
        )


def _choose_levels(connection: Connection, market: str, levels: list[Level]) -> None:
    """List the levels that place any rows. The main one is the operator's, or the first that places half."""
    placed = dict(
        execute(
            connection,
            """select level,
                      sum(observations) filter (where area <> all (:elsewhere))::float8 / sum(observations)
               from core.quarter_cells where market = :market group by level""",
            market=market,
            elsewhere=[level.elsewhere for level in levels],
        ).all()
    )
    in_use = [level for level in levels if placed.get(level.name)] or levels[:1]
    main = max(in_use, key=lambda level: (level.is_chosen, (placed.get(level.name) or 0) >= 0.5))
    execute(connection, "delete from core.area_levels where market = :market", market=market)
    listed = [{"market": market, "level": level.name, "is_main": level == main} for level in in_use]
    copy_frame(connection, "core.area_levels", pd.DataFrame(listed))
