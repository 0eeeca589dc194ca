"""A figure is in doubt if held or missing rows could move it, if rows that failed a check do move it, or if
its mix of rows is unusual.
"""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from db.engine import execute
from modeling.learning.metrics import MEDIAN_INEFFICIENCY
from modeling.markets.quarters import Prepared, Quarters
from modeling.summaries.cells import CELL, by_months, summarise
from modeling.summaries.gaps import (
    HELD,
    MIN_MISSING_ROWS,
    MISSING,
    RETRACTED,
    USUAL_DAYS,
    WHOLE,
    WRITTEN_OFF,
    Gap,
)
from modeling.summaries.weeks import last_day_of

MAX_MOVE = 0.02  # The SQL function core.index_doubt applies the same limit to index values.
MIN_USUAL_DAYS = 35
HELD_ROWS, MISSING_ROWS, FAILED_CHECK = "held rows", "missing rows", "failed check"
# Rows that failed a check must move a figure by MAX_MOVE and by this many standard errors. The number is
# low, as the failed check is itself evidence against them.
MIN_STANDARD_ERRORS = 1.5

# `mix` is the log of a median over its like-for-like index, so it moves only when what is on offer changes.
# It is unusual if it lies far from its values one, two and four quarters before. "Far" is measured in
# standard deviations, which combine sampling error with the series' own past variation. A series with no past
# is assumed to vary by 8% of the spread of its prices. A small area gets a wider limit, as one new building
# can change its mix.
_FIND_UNUSUAL_MIX = """
    with mixes as (
        select ctid as cell, *, ln(median_price / chained) as mix,
               (1.25 * spread) ^ 2 / observations as variance
        from core.quarter_cells where market = :market and observations >= 30
    ), steps as (
        select *, mix - lag(mix) over series as step,
               least(abs(mix - lag(mix) over series), abs(mix - lag(mix, 2) over series),
                     abs(mix - lag(mix, 4) over series)) as distance,
               variance + lag(variance) over series
                   + (ln((1 + change_high) / (1 + change_low)) / 4) ^ 2 as chance
        from mixes window series as (partition by level, area, kind, chain_start order by quarter)
    ), judged as (
        select cell, has_unusual_mix as was_unusual, coalesce(distance > greatest(
                   :max_move,
                   case when observations < 300 then 6 else 4 end * sqrt(chance + (
                       greatest(sum(step ^ 2 - chance) over past, 0) + 2 * (0.08 * spread) ^ 2
                   ) / (count(step) over past + 2))), false) as is_unusual
        from steps window past as (
            partition by level, area, kind order by quarter rows between 8 preceding and 1 preceding)
    )
    update core.quarter_cells c set has_unusual_mix = is_unusual
    from judged where c.ctid = cell and is_unusual <> was_unusual"""


def find_unusual_mix(connection: Connection, market: str) -> None:
    execute(connection, _FIND_UNUSUAL_MIX, market=market, max_move=MAX_MOVE)


def with_status(quarters: Quarters, gap: Gap) -> Gap:
    """Set the gap's status: it was written off, its rows came and were held or retracted, or neither."""
    declaration = quarters.declaration
    found = execute(
        quarters.connection,
        f"""select exists (select from core.gaps g
                           where (g.market, g.source, level, part) = (:market, :source, :level, :part)
                             and status = :written_off and first_on <= :last_on and last_on >= :first_on),
                   count(*) filter (where not retracted), count(*)
            from core.{declaration.observations} t
            left join core.held_rows h on (h.observation_id, h.market) = (t.{declaration.key}, t.market)
            left join core.holds using (hold_id)
            where (t.market, source) = (:market, :source)
              and (retracted or not released and grouping <> 'row')
              and {declaration.date_field} between :first_on and :until""",
        **vars(gap),
        market=declaration.name,
        written_off=WRITTEN_OFF,
        until=date.max if gap.is_open else gap.last_on,
    )
    is_written_off, held, absent = found.one()
    statuses = {WRITTEN_OFF: is_written_off, HELD: held > gap.rows / 2, RETRACTED: absent > gap.rows / 2}
    return replace(gap, status=next((status for status, is_so in statuses.items() if is_so), MISSING))


def rows_before(quarters: Quarters, gap: Gap) -> pd.DataFrame:
    """Read the market's last rows before the gap. `is_lost` is True for those of the part that stopped."""
    length = np.clip((gap.last_on - gap.first_on).days, MIN_USUAL_DAYS, USUAL_DAYS)
    rows = quarters.read([gap.first_on - timedelta(days) for days in range(1, length + 1)])
    rows["part"] = _parts(quarters, rows, gap.level)
    return rows.assign(is_lost=(rows["source"] == gap.source) & (rows["part"] == gap.part))


class Doubts:
    """This summarises a quarter again with the rows that it lacks, or without those that failed a check."""

    def __init__(self, quarters: Quarters, gaps: list[Gap], rows_of: Callable[[date], pd.DataFrame]) -> None:
        """`rows_of` gives a quarter's accepted rows, as `Quarters.read` does."""
        self._quarters, self._rows_of, self._held = quarters, rows_of, quarters.read_held()
        self._gaps = [gap for gap in gaps if gap.status != WRITTEN_OFF]
        sql = "select distinct source, day from core.questioned_days where market = :market order by 1, 2"
        self._questioned = execute(quarters.connection, sql, market=quarters.declaration.name).all()

    def fingerprint(self, start: date) -> str:
        """Return a text that changes whenever this quarter's lacking or questioned rows do."""
        held = self._held_in(start)
        facts: list[tuple] = [
            (gap.source, gap.part, gap.status, max(gap.first_on, start), min(gap.last_on, last_day_of(start)))
            for gap in self._gaps_in(start)
        ]
        facts += self._questioned_in(start)
        total = pd.util.hash_pandas_object(held, index=False).sum() if len(held) else 0
        return hashlib.sha256(f"{facts} {total}".encode()).hexdigest() if facts or len(held) else ""

    def with_doubts(self, cells: pd.DataFrame, start: date, earlier: date | None) -> pd.DataFrame:
        """Add `doubt` and `change_if_released`, also by month, to a quarter compared with `earlier`."""
        doubts = np.full((len(cells), 1 + len(by_months("doubt"))), None, object)
        cells = cells.copy()
        for reason, is_moved, trial in self._trials(cells, start, earlier):
            is_doubted = np.column_stack([is_moved, _months_in_doubt(cells, trial, is_moved)])
            doubts[is_doubted & pd.isna(doubts)] = reason
        return cells.join(pd.DataFrame(doubts, cells.index, ["doubt", *by_months("doubt")], dtype="str"))

    def _trials(
        self, cells: pd.DataFrame, start: date, earlier: date | None
    ) -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
        def summarised(added: pd.DataFrame, before: pd.DataFrame | None = None) -> pd.DataFrame:
            trial = summarise(self._quarters, self._with(start, added), before)
            return cells[CELL].merge(trial, "left", CELL)

        def is_moved_or_could_be(trial: pd.DataFrame) -> pd.Series:
            by_chance = _could_move_by_chance(cells["spread"], cells["observations"], trial["observations"])
            return _is_moved(cells, trial) | by_chance

        held = self._held_in(start)
        if len(held) or (earlier and len(self._held_in(earlier))):
            released = summarised(held, self._with(earlier, self._held_in(earlier)).rows if earlier else None)
            for name in ("change", *by_months("change")):
                cells[name.replace("change", "change_if_released")] = released.get(name, np.nan)
            yield HELD_ROWS, _is_moved(cells, released), released
        # A corrected file may bring the same rows at their expected prices, or as many other rows.
        if len(held):
            corrected = self._quarters.repriced(held, (held["expected"] / held["price"]).fillna(1))
            mended = summarised(self._quarters.as_new(corrected))
            yield HELD_ROWS, is_moved_or_could_be(mended), mended
        for reason in (HELD_ROWS, MISSING_ROWS):
            gaps = [gap for gap in self._gaps_in(start) if (gap.status == HELD) == (reason == HELD_ROWS)]
            if gaps:
                fillers = pd.concat([self._filler_rows(gap, start) for gap in gaps], ignore_index=True)
                filled = summarised(self._quarters.as_new(fillers))
                yield reason, is_moved_or_could_be(filled), filled
        if questioned := self._questioned_in(start):
            rest = self._summarised_without(questioned, cells, start, earlier)
            yield FAILED_CHECK, _depends_on_left_out_rows(cells, rest), rest

    def _summarised_without(
        self, days: list[tuple[str, pd.Timestamp]], cells: pd.DataFrame, start: date, earlier: date | None
    ) -> pd.DataFrame:
        rows = self._rows_of(start)
        rows = rows[~pd.MultiIndex.from_frame(rows[["source", "observed_on"]]).isin(days)]
        rest = cells[:0]
        if len(rows):
            before = self._quarters.prepare(self._rows_of(earlier), earlier).rows if earlier else None
            rest = summarise(
                self._quarters, self._quarters.prepare(rows.reset_index(drop=True), start), before
            )
        counts = ["observations", *by_months("observations")]
        return cells[CELL].merge(rest, "left", CELL).fillna(dict.fromkeys(counts, 0))

    def _questioned_in(self, start: date) -> list[tuple[str, pd.Timestamp]]:
        last = last_day_of(start)
        return [(source, pd.Timestamp(day)) for source, day in self._questioned if start <= day <= last]

    def _with(self, start: date, added: pd.DataFrame) -> Prepared:
        rows = self._rows_of(start)
        return self._quarters.prepare(pd.concat([rows, added[rows.columns]], ignore_index=True), start)

    def _held_in(self, start: date) -> pd.DataFrame:
        days = self._held["observed_on"]
        return self._held[days.between(pd.Timestamp(start), pd.Timestamp(last_day_of(start)))]

    def _gaps_in(self, start: date) -> list[Gap]:
        """The end of a gap may reach into a quarter with fewer rows than would make a gap by themselves."""
        return [gap for gap in self._gaps if _rows_due(gap, start) >= MIN_MISSING_ROWS]

    def _filler_rows(self, gap: Gap, start: date) -> pd.DataFrame:
        """Fill the gap with copies of the part's last rows, with prices moved as the other parts' have."""
        first, last = (
            pd.Timestamp(max(gap.first_on, start)),
            pd.Timestamp(min(gap.last_on, last_day_of(start))),
        )
        before, rows = rows_before(self._quarters, gap), self._rows_of(start)
        meanwhile = rows[rows["observed_on"].between(first, last)]
        meanwhile = meanwhile.assign(part=_parts(self._quarters, meanwhile, gap.level))
        alike = ["source", "part", "kind"]
        then, now = (np.log(r["price"]).groupby([r[key] for key in alike]) for r in (before, meanwhile))
        moves = (now.mean() - then.mean()).dropna()
        move = np.average(moves, weights=now.size()[moves.index]) if len(moves) else 0
        lost = before[before["is_lost"]].sort_values("price")
        count = _rows_due(gap, start)
        chosen = lost.iloc[
            ((np.arange(int(count) if len(lost) else 0) + 0.5) / count * len(lost)).astype(int)
        ]
        days = pd.date_range(first, last, len(chosen), unit="us").floor("D")
        return self._quarters.repriced(chosen, np.exp(move)).assign(observed_on=days, observed_until=days)


def _rows_due(gap: Gap, start: date) -> float:
    """Return how many of the gap's rows fall in the quarter. It is negative if the two lie apart."""
    days = (min(gap.last_on, last_day_of(start)) - max(gap.first_on, start)).days + 1
    return gap.rows * days / ((gap.last_on - gap.first_on).days + 1)


def _parts(quarters: Quarters, rows: pd.DataFrame, level: str) -> pd.Series | str:
    return "" if level == WHOLE else quarters.parts(rows)[level].astype("str")


def _moves(cells: pd.DataFrame, trial: pd.DataFrame) -> pd.DataFrame:
    figures = trial.filter(regex="^(median_|change$)").columns.intersection(cells.columns)
    one, other = (frame[figures].astype(float) + (figures == "change") for frame in (cells, trial))
    return (one / other - 1).abs()


def _is_moved(cells: pd.DataFrame, trial: pd.DataFrame) -> pd.Series:
    return (_moves(cells, trial) > MAX_MOVE).any(axis=1)


def _depends_on_left_out_rows(cells: pd.DataFrame, rest: pd.DataFrame) -> pd.Series:
    """Say which figures lose most of their rows in `rest`, or move further than chance would explain."""
    moves, rows, kept = _moves(cells, rest), cells["observations"], rest["observations"]
    of_median = MEDIAN_INEFFICIENCY * cells["spread"] * np.sqrt((1 / kept - 1 / rows).clip(lower=0))
    errors = pd.DataFrame(dict.fromkeys(moves, of_median))
    if "change" in moves:
        errors["change"] = np.sqrt((rest["variance"] - cells["variance"]).astype(float).clip(lower=0))
    return (moves > (MIN_STANDARD_ERRORS * errors).clip(lower=MAX_MOVE)).any(axis=1) | (kept < rows / 2)


def _could_move_by_chance(spread: pd.Series, rows: pd.Series, rows_in_trial: pd.Series) -> pd.Series:
    """The added rows only guess at the true ones, which could lie two standard errors from them.

    No guess can clear a figure that lacks most of its rows.
    """
    added = (rows_in_trial - rows).clip(lower=0)
    error = MEDIAN_INEFFICIENCY * spread * np.sqrt(added) / rows_in_trial
    return (2 * error > MAX_MOVE) | (added > rows)


def _months_in_doubt(cells: pd.DataFrame, trial: pd.DataFrame, is_moved: pd.Series) -> np.ndarray:
    """A month whose rows differ in the trial shares its quarter's doubt. It may also be in doubt alone."""
    return np.column_stack(
        [
            (is_moved & (trial[rows] != cells[rows]))
            | _could_move_by_chance(cells["spread"], cells[rows], trial[rows])
            for rows in by_months("observations")
        ]
    )
