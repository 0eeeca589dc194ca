"""A large market's latest rows are cached by the week, so a daily refresh reads and locates only new ones."""

import hashlib
from collections.abc import Set
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection

from db.binary_copy import copy_bytes, read_bytes
from db.engine import execute
from modeling.markets.quarters import Quarters

MIN_QUARTER_ROWS = 10_000  # Fewer rows are read afresh about as fast.
# Late rows can still change the previous quarter, which is compared with the one before it.
KEPT_QUARTERS = 3
WEEK = timedelta(days=7)


class Weeks:
    """A cached week is used until one of its days changes. Only `store` writes to the database."""

    def __init__(self, quarters: Quarters, changed_days: Set[date], latest_quarter: date) -> None:
        self._quarters, self._market = quarters, quarters.declaration.name
        self._recipe = hashlib.sha256(f"{quarters.recipe()} {quarters.columns}".encode()).hexdigest()
        self._first_kept = (pd.Period(latest_quarter, "Q") - KEPT_QUARTERS + 1).start_time.date()
        self._changed = {_week_of(day) for day in changed_days}
        self._new: dict[date, bytes] = {}

    def rows(self, quarter: date) -> pd.DataFrame:
        """Return what `Quarters.read` would give for the whole quarter."""
        days = pd.date_range(quarter, last_day_of(quarter)).date
        weeks = sorted({_week_of(day) for day in days})
        tables = {week: unpack(data) for week in weeks if (data := self._stored(week)) is not None}
        fresh = self._quarters.read([day for day in days if _week_of(day) not in tables])
        if quarter >= self._first_kept and len(fresh) + sum(map(len, tables.values())) >= MIN_QUARTER_ROWS:
            week_numbers = (fresh["observed_on"] - pd.Timestamp(quarter)) // WEEK
            for number, week in enumerate(weeks):
                if week not in tables:
                    self._new[week] = pack(fresh[week_numbers == number])
        if not tables:
            return fresh
        parts = [*tables.values(), pa.Table.from_pandas(fresh, preserve_index=False)]
        return pa.concat_tables(
            [part for part in parts if len(part)] or parts[-1:], promote_options="permissive"
        ).to_pandas()

    def store(self, connection: Connection) -> None:
        execute(
            connection,
            """delete from core.summary_weeks where market = :market
               and (recipe <> :recipe or week < :first_kept or week = any(cast(:weeks as date[])))""",
            market=self._market,
            recipe=self._recipe,
            first_kept=self._first_kept,
            weeks=sorted(self._changed),
        )
        for week, data in self._new.items():
            copy_bytes(connection, "core.summary_weeks", [self._market, week, self._recipe, data])

    def _stored(self, week: date) -> bytes | None:
        if week in self._new:
            return self._new[week]
        if week in self._changed or week < self._first_kept:
            return None
        sql = "select data from core.summary_weeks where (market, week, recipe) = (:market, :week, :recipe)"
        return read_bytes(self._quarters.connection, sql, market=self._market, week=week, recipe=self._recipe)


def quarter_of(day: date) -> date:
    return date(day.year, day.month - (day.month - 1) % 3, 1)


def last_day_of(quarter: date) -> date:
    return quarter_of(quarter + timedelta(92)) - timedelta(1)


def _week_of(day: date) -> date:
    quarter = quarter_of(day)
    return quarter + (day - quarter) // WEEK * WEEK


def pack(rows: pd.DataFrame) -> bytes:
    table, sink = pa.Table.from_pandas(rows, preserve_index=False), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpack(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
