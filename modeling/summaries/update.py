"""Keep the quarterly summaries and indices current, working only on the quarters that changed."""

from concurrent.futures import Future
from dataclasses import asdict
from datetime import date

import pandas as pd
from sqlalchemy import Connection

from db.engine import execute, lock
from db.frames import copy_frame
from db.standing import screened_mark
from modeling.markets.market import Market
from modeling.markets.quarters import Level, Quarters
from modeling.summaries.draft import MARK_COLUMNS, Draft, Starting, draft_summaries, read_starting


def update_summaries(
    connection: Connection, market: Market, drafting: Future[Draft] | None = None
) -> list[date]:
    """Summarise the accepted rows, in the caller's transaction. Returns the quarters that were made anew.

    A draft is used only if nothing has changed since it was begun.
    """
    draft = drafting.result() if drafting else None
    lock(connection, f"summaries of {market.name}")
    quarters = market.quarters(connection)
    starting = _take_marks(connection, quarters)
    if not starting.touched:
        return []
    if draft is None or draft.starting != starting:
        draft = draft_summaries(quarters, starting)
    for start, remade in draft.remade.items():
        key = {"market": market.name, "quarter": start}
        execute(connection, "delete from core.quarters where (market, quarter) = (:market, :quarter)", **key)
        if remade is not None:
            quarter, cells = remade
            copy_frame(connection, "core.quarters", pd.DataFrame([asdict(quarter) | key]))
            copy_frame(connection, "core.quarter_cells", cells.assign(**key))
    draft.weeks.store(connection)
    _chain(connection, market.name, min(starting.touched))
    _choose_levels(connection, market.name, quarters.levels())
    return [start for start, remade in draft.remade.items() if remade]


def _take_marks(connection: Connection, quarters: Quarters) -> Starting:
    """They are taken before any row is read, so a load that lands meanwhile leaves its own for next time.

    A day with pending rows stays marked, since it changes again when they are screened.
    """
    market = quarters.declaration
    revision, through = screened_mark(connection, market.name)
    marks = execute(
        connection,
        f"""with marked_again as (
                insert into core.touched_quarters
                select distinct market, date_trunc('quarter', {market.date_field}::timestamp)::date,
                       {market.date_field}
                from core.{market.observations}
                where market = :market and not retracted and (revision > :revision or known_on > :through)
            )
            delete from core.touched_quarters where market = :market returning {MARK_COLUMNS}""",
        market=market.name,
        revision=revision,
        through=through,
    )
    return read_starting(quarters, marks.all(), (revision, through))


def _chain(connection: Connection, market: str, since: date) -> None:
    """Carry each series' index forward. Where a change is unknown, a new chain starts."""
    sql = "select quarter, compared_with from core.quarters where market = :market and quarter >= :since"
    for quarter, link in sorted(execute(connection, sql, market=market, since=since)):
        execute(
            connection,
            # A window and no join: the cells are new, and a planner with no statistics joins them row by row.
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
