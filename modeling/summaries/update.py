"""Keep the quarterly summaries and indices current, working only on the quarters that changed."""

from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.engine import execute, lock
from db.frames import copy_frame
from db.standing import screened_mark
from modeling.markets.market import Market
from modeling.markets.quarters import Level, Quarters
from modeling.summaries.cells import covers_few_days, summarise

SOLID_QUARTER_ROWS = 30


@dataclass(frozen=True)
class _Quarter:
    """A row of core.quarters."""

    quarter: date
    observations: int
    sources: dict[str, int]  # the rows of each
    last_on: date
    few_days: bool
    compared_with: date | None = None


def update_summaries(connection: Connection, market: Market) -> list[date]:
    """Summarise the accepted rows, in the caller's transaction. Returns the quarters that were made anew."""
    lock(connection, f"summaries of {market.name}")
    quarters = market.quarters(connection)
    # The marks are taken before any row is read, so a load that lands meanwhile leaves its own for next time.
    touched = _take_touched(connection, quarters)
    if not touched:
        return []
    sql = f"select {', '.join(_Quarter.__dataclass_fields__)} from core.quarters where market = :market"
    stored = {row.quarter: _Quarter(*row) for row in execute(connection, sql, market=market.name)}
    rows_of = lru_cache(maxsize=3)(quarters.rows)
    earlier: list[_Quarter] = []
    remade = []
    for start in sorted(touched | stored.keys()):
        if start not in touched:
            link = _link(stored[start], earlier)
            if link == stored[start].compared_with and link not in touched:
                earlier.append(stored[start])
                continue
        key = {"market": market.name, "quarter": start}
        execute(connection, "delete from core.quarters where (market, quarter) = (:market, :quarter)", **key)
        if (rows := rows_of(start)).empty:
            continue
        quarter = _describe(start, rows)
        link = _link(quarter, earlier)
        earlier.append(replace(quarter, compared_with=link))
        record = pd.DataFrame([asdict(earlier[-1])]).assign(market=market.name, recipe=quarters.recipe())
        copy_frame(connection, "core.quarters", record)
        cells = summarise(quarters, rows, rows_of(link) if link and len(rows_of(link)) else None)
        copy_frame(connection, "core.quarter_cells", cells.assign(**key))
        remade.append(start)
    _chain(connection, market.name, min(touched))
    _choose_levels(connection, market.name, quarters.levels())
    return remade


def _take_touched(connection: Connection, quarters: Quarters) -> set[date]:
    """A quarter with pending rows stays marked, since it changes again when they are screened."""
    market = quarters.declaration
    revision, through = screened_mark(connection, market.name)
    touched = execute(
        connection,
        f"""with taken as (delete from core.touched_quarters where market = :market returning quarter),
            marked_again as (
                insert into core.touched_quarters
                select distinct market, date_trunc('quarter', {market.date_field}::timestamp)::date
                from core.{market.observations}
                where market = :market and not retracted and (revision > :revision or known_on > :through)
            )
            select quarter from taken
            union select quarter from core.quarters where market = :market and recipe <> :recipe""",
        market=market.name,
        revision=revision,
        through=through,
        recipe=quarters.recipe(),
    )
    return set(touched.scalars())


def _describe(start: date, rows: pd.DataFrame) -> _Quarter:
    return _Quarter(
        start,
        int(rows["is_counted"].sum()),
        {str(source): int(count) for source, count in rows["source"].value_counts().items()},
        rows["observed_until"].max().date(),
        bool(covers_few_days(rows, np.zeros(len(rows))).item()),
    )


def _link(quarter: _Quarter, earlier: list[_Quarter]) -> date | None:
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


def _chain(connection: Connection, market: str, since: date) -> None:
    """Carry each series' index forward. Where a change is unknown, a new chain starts."""
    sql = "select quarter, compared_with from core.quarters where market = :market and quarter >= :since"
    for quarter, link in sorted(execute(connection, sql, market=market, since=since)):
        execute(
            connection,
            """update core.quarter_cells c
               set (chained, chain_start) = (
                   select coalesce(max(p.chained) * (1 + c.change), 1),
                          coalesce(max(p.chain_start), c.quarter)
                   from core.quarter_cells p
                   where (p.market, p.level, p.area, p.kind) = (c.market, c.level, c.area, c.kind)
                     and p.quarter = :link and c.change is not null)
               where market = :market and quarter = :quarter""",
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
