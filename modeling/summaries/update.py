"""Keep the quarterly summaries and indices current, working only on the quarters that changed."""

from datetime import date
from functools import lru_cache

from sqlalchemy import Connection

from db.engine import execute, lock
from db.frames import copy_frame
from modeling.markets.market import Market
from modeling.markets.quarters import Quarters
from modeling.summaries.cells import summarise

SOLID_QUARTER_ROWS = 30


def update_summaries(connection: Connection, market: Market) -> list[date]:
    """Summarise the accepted rows, in the caller's transaction. Returns the quarters that were made anew."""
    lock(connection, f"summaries of {market.name}")
    quarters = market.quarters(connection)
    # The marks are taken before any row is read, so a load that lands meanwhile leaves its own for next time.
    touched = _take_touched(connection, quarters)
    if not touched:
        return []
    _recount(connection, quarters, touched)
    due = _relink(connection, market.name, touched)
    rows_of = lru_cache(maxsize=2)(quarters.rows)
    for quarter, link in due.items():
        key = {"market": market.name, "quarter": quarter}
        execute(
            connection, "delete from core.quarter_cells where (market, quarter) = (:market, :quarter)", **key
        )
        earlier = rows_of(link) if link else None
        copy_frame(
            connection, "core.quarter_cells", summarise(quarters, rows_of(quarter), earlier).assign(**key)
        )
    _chain(connection, market.name, min(touched))
    return list(due)


def _take_touched(connection: Connection, quarters: Quarters) -> set[date]:
    """A quarter with pending rows stays marked, since it changes again when they are screened."""
    market = quarters.declaration
    touched = execute(
        connection,
        f"""with taken as (delete from core.touched_quarters where market = :market returning quarter),
            marked_again as (
                insert into core.touched_quarters
                select distinct market, date_trunc('quarter', {market.date_field}::timestamp)::date
                from core.{market.observations}
                where market = :market and not retracted and (
                    revision > coalesce((select revision from core.screened where market = :market), 0)
                    or known_on > (select known_through from core.screened where market = :market))
            )
            select quarter from taken
            union select quarter from core.quarters where market = :market and recipe <> :recipe""",
        market=market.name,
        recipe=quarters.recipe(),
    )
    return set(touched.scalars())


def _recount(connection: Connection, quarters: Quarters, touched: set[date]) -> None:
    """A quarter that is left with no rows goes, and its cells with it."""
    market = quarters.declaration
    gone = "delete from core.quarters where market = :market and quarter = any (:touched)"
    execute(connection, gone, market=market.name, touched=list(touched))
    for quarter in touched:
        execute(
            connection,
            f"""insert into core.quarters (market, quarter, recipe, observations, last_on)
                select :market, :quarter, :recipe, count(*), max({market.date_field})
                from core.accepted_{market.observations}
                where market = :market and {market.date_field} >= :quarter
                  and {market.date_field} < (cast(:quarter as date) + interval '3 months')::date
                having count(*) > 0""",
            market=market.name,
            quarter=quarter,
            recipe=quarters.recipe(),
        )


def _relink(connection: Connection, market: str, touched: set[date]) -> dict[date, date | None]:
    """The quarters to summarise, in order, each with the quarter that it is compared with.

    That is the latest earlier one of some substance, so that a few stray rows cannot break the index.
    """
    sql = "select quarter, observations, compared_with from core.quarters where market = :market order by 1"
    known = execute(connection, sql, market=market).all()
    due = {}
    for position, (quarter, observations, previous_link) in enumerate(known):
        enough = min(SOLID_QUARTER_ROWS, observations / 10)
        link = max((q.quarter for q in known[:position] if q.observations >= enough), default=None)
        if quarter in touched or link in touched or link != previous_link:
            due[quarter] = link
            execute(
                connection,
                "update core.quarters set compared_with = :link where market = :m and quarter = :q",
                link=link,
                m=market,
                q=quarter,
            )
    return due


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
                   where (p.market, p.area, p.kind) = (c.market, c.area, c.kind) and p.quarter = :link
                     and c.change is not null)
               where market = :market and quarter = :quarter""",
            market=market,
            quarter=quarter,
            link=link,
        )
