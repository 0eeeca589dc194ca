"""Keep the summaries and all indices current, working only on the quarters that changed."""

from collections.abc import Set
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from functools import cache, cached_property, lru_cache

import pandas as pd
from sqlalchemy import Connection, Engine

from db.engine import execute
from db.frames import copy_frame
from modeling.markets.market import Market
from modeling.markets.quarters import AreaLevel, Prepared
from modeling.summaries.comparisons import Quarter, compare, describe, references
from modeling.summaries.doubts import Doubts, find_unusual_mix, with_status
from modeling.summaries.gaps import Gap, find_gaps, newest_day, tally
from modeling.summaries.monthly_index import monthly_index
from modeling.summaries.stored_index import current_chains, store_index, with_stored_links
from modeling.summaries.weeks import Weeks, pack, quarter_of, unpack


@dataclass(frozen=True)
class Summaries:
    """These are new summaries, before they are written. `remade` has None for a quarter with no rows left."""

    remade: dict[date, tuple[Quarter, pd.DataFrame] | None]
    levels: list[AreaLevel]
    weeks: Weeks
    tallies: dict[date, pd.DataFrame]  # These are the row counts of the quarters whose rows changed.
    counts: pd.DataFrame  # These are the row counts of all quarters.
    gaps: list[Gap]
    as_of: date  # The monthly index is published on this date.
    links: dict[date, pd.DataFrame]  # These are the monthly changes of the quarters that were remade.
    months: pd.DataFrame | None = None  # This is all of the market's core.monthly_index, if anything changed.

    @cached_property
    def monthly(self) -> pd.DataFrame | None:
        """Return what `read_index` will give once this is committed, or None if nothing changed."""
        return None if self.months is None else current_chains(self.months)

    def notes(self) -> list[str]:
        """Name the attributes in the setting `area_levels` that had no effect."""
        if self.months is None or self.months.empty:
            return []
        return [
            f"The setting area_levels names {level.attribute!r}, but no accepted row has such an attribute."
            for level in self.levels
            if level.attribute and not (self.months["level"] == level.name).any()
        ]


def summarise_changes(
    engine: Engine, market: Market, changed_days: Set[date], as_of: date | None = None
) -> Summaries:
    """Summarise the quarters of those days, and each quarter that is compared with one of them.

    A quarter is also summarised again if its held, missing or questioned rows have changed, and all quarters
    are if the areas or the geography have. The caller must hold the market's refresh lock.
    """
    with engine.begin() as connection:
        quarters, changed = market.quarters(connection), set(map(quarter_of, changed_days))
        sql = f"select {', '.join(Quarter.__dataclass_fields__)} from core.quarters where market = :market"
        stored = {row.quarter: Quarter(*row) for row in execute(connection, sql, market=market.name)}
        if {quarter.recipe for quarter in stored.values()} != {quarters.recipe()}:
            accepted = f"core.accepted_{market.observations}"
            sql = f"select distinct {market.date_field} from {accepted} where market = :m"
            changed |= {*stored, *map(quarter_of, execute(connection, sql, m=market.name).scalars())}
        starts = sorted(changed | stored.keys())
        weeks = Weeks(quarters, changed_days, max(starts, default=date.today()))
        accepted_in = cache(weeks.rows)  # The tallies and the comparisons both need each quarter.
        tallies = {
            start: tally(rows, quarters.parts(rows))
            for start in sorted(changed)
            if len(rows := accepted_in(start))
        }
        counts = _with_stored_tallies(connection, market.name, tallies, changed)
        gaps = [with_status(quarters, gap) for gap in find_gaps(counts)]
        doubts = Doubts(quarters, gaps, accepted_in)
        changed |= {start for start in stored if stored[start].doubts != doubts.fingerprint(start)}
        summaries = Summaries({}, quarters.levels(), weeks, tallies, counts, gaps, as_of or date.today(), {})

        @lru_cache(maxsize=2)
        def prepared(start: date) -> Prepared:
            return quarters.prepare(accepted_in(start), start)

        earlier: list[Quarter] = []
        for start in starts:
            if start not in changed:
                others = references(stored[start], earlier)
                if str(others) == stored[start].depends_on and not others.quarters & changed:
                    earlier.append(stored[start])
                    continue
            if prepared(start).rows.empty:
                summaries.remade[start] = None
                continue
            quarter = describe(quarters, start, prepared(start).rows, doubts.fingerprint(start))
            quarter, cells, links = compare(quarters, quarter, earlier, accepted_in, prepared, doubts)
            earlier.append(quarter)
            summaries.remade[start], summaries.links[start] = (quarter, cells), links
            prepared(
                start
            )  # This keeps it in the cache, as the next quarter is most likely compared with it.
        if not summaries.remade:
            return summaries
        links = with_stored_links(connection, market.name, summaries.links, summaries.remade.keys())
        months = monthly_index(quarters, links, newest_day(counts) if len(counts) else date.min)
    return replace(summaries, months=months)


def write_summaries(connection: Connection, market: Market, summaries: Summaries) -> None:
    if summaries.months is None:
        return
    for start, remade in summaries.remade.items():
        key = {"market": market.name, "quarter": start}
        execute(connection, "delete from core.quarters where (market, quarter) = (:market, :quarter)", **key)
        if remade is not None:
            quarter, cells = remade
            copy_frame(connection, "core.quarters", pd.DataFrame([asdict(quarter) | key]))
            copy_frame(connection, "core.quarter_cells", cells.assign(**key))
    for start, counts in summaries.tallies.items():
        sql = """insert into core.tallies values (:market, :quarter, :counts)
                 on conflict (market, quarter) do update set counts = excluded.counts"""
        execute(connection, sql, market=market.name, quarter=start, counts=pack(counts))
    if len(summaries.counts):
        sql = "update core.quarters set is_over = quarter < :first_open where market = :market"
        first_open = quarter_of(newest_day(summaries.counts) + timedelta(1))
        execute(connection, sql, market=market.name, first_open=first_open)
    summaries.weeks.store(connection)
    store_index(connection, market.name, summaries.links, summaries.months, summaries.as_of)
    _chain(connection, market.name, min(summaries.remade))
    find_unusual_mix(connection, market.name)
    _choose_levels(connection, market.name, summaries.levels)


def update_summaries(engine: Engine, market: Market, changed_days: Set[date] = frozenset()) -> None:
    """Bring the summaries up to date between refreshes."""
    summaries = summarise_changes(engine, market, changed_days)
    with engine.begin() as connection:
        write_summaries(connection, market, summaries)


def _with_stored_tallies(
    connection: Connection, market: str, fresh: dict[date, pd.DataFrame], changed: Set[date]
) -> pd.DataFrame:
    sql = """select counts from core.tallies join core.quarters using (market, quarter)
             where market = :market and quarter <> all (cast(:changed as date[]))"""
    stored = execute(connection, sql, market=market, changed=list(changed)).scalars()
    tallies = [*(unpack(bytes(counts)).to_pandas() for counts in stored), *fresh.values()]
    return pd.concat(tallies, ignore_index=True) if tallies else pd.DataFrame(columns=["source", "level"])


def _chain(connection: Connection, market: str, since: date) -> None:
    """Carry each series' index forward. Where it has no link, a new chain starts."""
    sql = "select quarter, compared_with from core.quarters where market = :market and quarter >= :since"
    for quarter, link in sorted(execute(connection, sql, market=market, since=since)):
        execute(
            connection,
            # This uses a window, as the planner has no statistics on new cells and would join row by row.
            """with linked as materialized (
                   select ctid as cell, quarter,
                          lag(chained) over series * (1 + link) as chained,
                          lag(chained_if_released) over series * (1 + case when link = change
                              then coalesce(change_if_released, link) else link end) as released,
                          case when link is not null then lag(chain_start) over series end as chain_start
                   from core.quarter_cells where market = :market and quarter in (:quarter, :link)
                   window series as (partition by level, area, kind order by quarter))
               update core.quarter_cells c
               set chained = coalesce(l.chained, 1), chain_start = coalesce(l.chain_start, l.quarter),
                   chained_if_released = coalesce(released, 1)
               from linked l where c.ctid = l.cell and l.quarter = :quarter""",
            market=market,
            quarter=quarter,
            link=link,
        )


def _choose_levels(connection: Connection, market: str, levels: list[AreaLevel]) -> None:
    """Store which levels of area have rows.

    The main level is the one that the operator chose, or else the first whose areas hold half the rows.
    """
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
