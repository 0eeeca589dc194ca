"""This module decides when a source or an area has stopped delivering, and opens an incident for it."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import groupby

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.remedies import Parameter
from db.engine import execute
from db.frames import copy_frame
from db.journal.events import Incident, close_incident, open_incident
from modeling.learning.metrics import MIN_GROUP_ROWS
from modeling.lifecycle.cautions import of_gap, of_holds
from modeling.lifecycle.failed_checks import review_failed_checks, settle_questions
from modeling.lifecycle.state import load_state
from modeling.markets.market import Market
from modeling.summaries import gaps as tallies
from modeling.summaries.doubts import with_status
from modeling.summaries.gaps import LONGER, MISSING, STOPPED, WHOLE, WRITTEN_OFF, Gap
from modeling.summaries.update import Summaries

SOURCE_STOPPED = Incident(
    "{market} rows missing from {source}",
    "Ask the provider for the rows, and import them. If they will never come, use the form `write off` or "
    "run `pricegrove write-off` for {market} and {source}. Figures that they could move are not fit to "
    "publish meanwhile.",
)
DELIVERIES_RECALLED, MIN_ARRIVALS = 6, 3
ASSUMED_STEP_DAYS = 31  # Until a source has delivered twice, it may be one that sends a file a month.
PARTS_NAMED = 5
NEGLIGIBLE_SHARE = 0.005


@dataclass(frozen=True)
class Deliveries:
    """These are the gaps that a refresh found, before they are written. `state` updates the MarketState."""

    gaps: list[Gap]
    incidents: dict[Incident, str]
    state: dict[str, object]


def review_deliveries(engine: Engine, market: Market, summaries: Summaries, as_of: date) -> Deliveries:
    """Find the gaps whose rows are overdue, and the incidents and cautions that follow from them."""
    counts = summaries.counts
    with engine.connect() as connection:
        state, quarters = load_state(connection, market.name), market.quarters(connection)
        gaps, arrivals = list(summaries.gaps), {}
        for source, own in counts[counts["level"] == WHOLE].groupby("source"):
            seen, newest = state.arrivals.get(source, []), tallies.newest_day(own)
            earlier = [arrival for arrival in seen if arrival[0] < as_of and arrival[1] < newest]
            is_news = not seen or seen[-1][1] != newest
            arrivals[source] = [*earlier, (as_of, newest)][-DELIVERIES_RECALLED:] if is_news else seen
            if late := _late_by_calendar(source, own, arrivals[source], as_of):
                gaps = [gap for gap in gaps if (gap.source, gap.level, gap.is_open) != (source, WHOLE, True)]
                late = with_status(quarters, late)
                gaps.append(replace(late, status=STOPPED) if late.status == MISSING else late)
        gaps = [replace(gap, status=STOPPED) if _is_overdue(gap, gaps, counts) else gap for gap in gaps]

        stopped = sorted((g for g in gaps if g.status == STOPPED), key=lambda gap: (gap.source, -gap.rows))
        cautions = of_holds(connection, market)
        cautions += [of_gap(market, quarters, gap, state.cautions) for gap in stopped]
    incidents = {
        SOURCE_STOPPED.about(market=market.name, source=source): _describe(market, list(own))
        for source, own in groupby(stopped, lambda gap: gap.source)
    }
    found = {"arrivals": arrivals, "cautions": cautions}
    return Deliveries(
        gaps, incidents, {name: new for name, new in found.items() if new != getattr(state, name)}
    )


def write_deliveries(connection: Connection, market: Market, deliveries: Deliveries) -> None:
    sql = "delete from core.gaps where market = :market and status <> :kept"
    execute(connection, sql, market=market.name, kept=WRITTEN_OFF)
    if gaps := [vars(gap) for gap in deliveries.gaps if gap.status != WRITTEN_OFF]:
        copy_frame(connection, "core.gaps", pd.DataFrame(gaps).assign(market=market.name))
    keys = set(execute(connection, "select key from core.incidents where closed_at is null").scalars())
    prefix = SOURCE_STOPPED.about(market=market.name, source="").key
    for incident, message in deliveries.incidents.items():
        # A site whose crawls fail has an incident for that already.
        if f"{incident.key.removeprefix(prefix)} overdue" not in keys:
            open_incident(connection, incident, message)
    for key in keys - {incident.key for incident in deliveries.incidents}:
        if key.startswith(prefix):
            close_incident(connection, key)
    review_failed_checks(connection, market.name)


def write_off(connection: Connection, market: str, source: str, part: str | None) -> list[str]:
    """Record that a source's missing rows, or those of one part, will never come. Describe each gap."""
    gaps = execute(
        connection,
        """update core.gaps set status = :written_off, is_open = false
           where (market, source) = (:market, :source) and part = coalesce(:part, part)
             and status <> :written_off
           returning format('%s from %s', coalesce(nullif(part, ''), 'all rows'), first_on), first_on""",
        written_off=WRITTEN_OFF,
        market=market,
        source=source,
        part=part,
    ).all()
    if gaps:  # The loss also explains why the source's files have failed their checks since.
        sql = "select batch_id from core.questioned_days where (market, source) = (:m, :s) and day >= :since"
        batch_ids = execute(connection, sql, m=market, s=source, since=min(gap.first_on for gap in gaps))
        settle_questions(connection, market, list(set(batch_ids.scalars())))
        return [description for description, _ in gaps]
    narrowed = (" with that ", Parameter("part")) if part else ()
    raise PricegroveError(f"{market} lacks no rows of the source {source}", *narrowed, "; see analytics.gaps")


def _late_by_calendar(
    source: str, counts: pd.DataFrame, arrivals: list[tuple[date, date]], as_of: date
) -> Gap | None:
    """Return a gap if the source is late by the calendar, which needs no other source to compare with.

    This applies only to a source whose dates have kept pace with the calendar, and so not to old files.
    """
    seen_on, reached = np.array(arrivals, "datetime64[D]").astype(int).T
    if len(arrivals) < MIN_ARRIVALS or np.ptp(seen_on) < np.ptp(reached) / 2:
        return None
    rows = counts[counts["day"].between(reached[-1] - 2 * tallies.YEAR_DAYS, reached[-1])]
    days, waited = np.unique(rows["day"]), (as_of - arrivals[-1][0]).days
    wait = max(tallies.MIN_GAP_DAYS, LONGER * np.r_[np.diff(seen_on), np.diff(days)].max())
    if not wait < waited <= tallies.days_remembered(np.ptp(days)):
        return None
    due, newest = rows["rows"].sum() / (np.ptp(days) + 1) * waited, arrivals[-1][1]
    return Gap(source, WHOLE, "", newest + timedelta(1), newest + timedelta(waited), float(due), True)


def _is_overdue(gap: Gap, gaps: list[Gap], counts: pd.DataFrame) -> bool:
    """Say whether a gap has lasted too long to be a delay.

    A part that usually shares its files with parts that did arrive is overdue at once. One that comes in
    files of its own may lag behind the others by about one delivery.
    """
    if not gap.is_open or gap.status != MISSING:
        return False
    last = (gap.first_on - tallies.EPOCH).days - 1
    own = counts[(counts["source"] == gap.source) & (counts["level"] == gap.level)]
    if gap.level != WHOLE:
        if _is_negligible(gap, own.loc[own["day"] > last, "rows"].sum()):
            return False
        absent = [other.part for other in gaps if other.is_open and other.source == gap.source]
        latest = own.loc[(own["part"] == gap.part) & (own["day"] == last), "batch_id"]
        shared = own[own["batch_id"].isin(latest)]
        if np.average(~shared["part"].isin(absent), weights=shared["rows"]) > 0.1:
            return True
    reached = _reached(own[(own["part"] == gap.part) & (own["day"] <= last)]).drop_duplicates()
    steps = reached.diff().dropna().tail(DELIVERIES_RECALLED)
    lag = 0
    if gap.level == WHOLE:  # A register may always be some weeks behind the other sources.
        market = _reached(counts[counts["day"] <= (gap.last_on - tallies.EPOCH).days])
        lag = (market[reached.index] - reached).tail(DELIVERIES_RECALLED).median()
    step = steps.median() if len(steps) else max(ASSUMED_STEP_DAYS, lag)
    return (gap.last_on - gap.first_on).days + 1 > lag + LONGER * step


def _is_negligible(gap: Gap, arrived_meanwhile: int) -> bool:
    """Such a part is too small to have a quarterly figure of its own, or to move one of its source."""
    rows_a_quarter = gap.rows * tallies.USUAL_DAYS / ((gap.last_on - gap.first_on).days + 1)
    return rows_a_quarter < MIN_GROUP_ROWS and gap.rows < NEGLIGIBLE_SHARE * arrived_meanwhile


def _reached(counts: pd.DataFrame) -> pd.Series:
    """Return, for each batch, the newest date in that batch or any earlier one."""
    return counts.groupby("batch_id")["day"].max().cummax()


def _describe(market: Market, gaps: list[Gap]) -> str:
    parts = [
        f"{gap.lack(market.observations)} (about {gap.rows:,.0f} were due)" for gap in gaps[:PARTS_NAMED]
    ]
    more = f"; analytics.gaps lists {len(gaps) - PARTS_NAMED} more" * (len(gaps) > PARTS_NAMED)
    return f"The source {gaps[0].source!r} has sent {'; '.join(parts)}{more}."
