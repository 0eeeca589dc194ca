"""Keep the quarterly summaries and indices current, working only on the quarters that changed."""

from datetime import date
from functools import lru_cache

from sqlalchemy import Connection, Engine

from db.engine import exclusive, execute
from db.frames import copy_frame
from modeling.summaries.quarters import Quarters, RentQuarters, WaterQuarters, in_quarter, summarise

QUARTERS_OF: dict[str, type[RentQuarters | WaterQuarters]] = {"rent": RentQuarters, "water": WaterQuarters}
SOLID_QUARTER_ROWS = 30


def update_summaries(engine: Engine, market: str) -> list[date]:
    """Return the quarters that were summarised anew."""
    # One snapshot for the list of touched quarters and for their rows: what lands meanwhile stays listed.
    with (
        exclusive(engine, f"summaries of {market}"),
        engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection,
    ):
        quarters = QUARTERS_OF[market](connection)
        touched = _take_touched(connection, quarters)
        if not touched:
            return []
        _recount(connection, quarters, touched)
        due = _relink(connection, market, touched)
        rows_of = lru_cache(maxsize=2)(quarters.rows)
        for quarter, link in due.items():
            earlier = rows_of(link) if link else None
            cells = summarise(quarters, rows_of(quarter), earlier)
            key = {"market": market, "quarter": quarter}
            execute(
                connection,
                "delete from core.quarter_cells where market = :market and quarter = :quarter",
                **key,
            )
            copy_frame(connection, "core.quarter_cells", cells.assign(**key))
        _chain(connection, market, min(touched))
    return list(due)


def _take_touched(connection: Connection, quarters: Quarters) -> set[date]:
    touched = execute(
        connection,
        """with taken as (delete from core.touched_quarters where market = :market returning quarter)
           select quarter from taken
           union select quarter from core.quarters where market = :market and recipe <> :recipe""",
        market=quarters.market,
        recipe=quarters.recipe(),
    )
    return set(touched.scalars())


def _recount(connection: Connection, quarters: Quarters, touched: set[date]) -> None:
    """A quarter that is left with no rows goes, and its cells with it."""
    market = quarters.market
    gone = "delete from core.quarters where market = :market and quarter = any (:touched)"
    execute(connection, gone, market=market, touched=list(touched))
    for quarter in touched:
        execute(
            connection,
            f"""insert into core.quarters (market, quarter, recipe, observations, last_on)
                select :market, :quarter, :recipe, count(*), max({quarters.date_column})
                from {in_quarter(quarters)} having count(*) > 0""",
            market=market,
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
