"""This module finds what changed since the last publication. Prices, summaries and contests all use it."""

from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from db.engine import execute
from db.standing import screened_through


@dataclass(frozen=True)
class Changes:
    """Changes are rows that were accepted, corrected or retracted. Pending rows and held groups are not."""

    revision: int = 0  # The coming publication will cover every change up to this revision.
    days: frozenset[date] = frozenset()  # Summaries are made again for the quarters of these dates.
    rows: int = 0
    earliest: date | None = None  # Prices are made again from this date on.
    corrected: int = 0  # This many of the rows had been published.
    retracted_indicator_batches: int = 0  # This counts all such batches ever, and not only the new ones.


def read_changes(
    connection: Connection, market: str, as_of: date = date.max, screened_only: bool = True
) -> Changes:
    """Read the changes (see db/views/11_changes.sql). The caller must hold the market's refresh lock."""
    sql = "select * from core.changes(:market, :as_of) where is_screened or not :screened_only"
    found = execute(connection, sql, market=market, as_of=as_of, screened_only=screened_only).all()
    sql = "select count(*) from core.batches where kind = 'indicators' and status = 'retracted'"
    return Changes(
        revision=screened_through(connection, market)[0],
        days=frozenset(change.day for change in found),
        rows=sum(change.rows for change in found),
        earliest=min((change.day for change in found if change.rows), default=None),
        corrected=sum(change.corrected for change in found),
        retracted_indicator_batches=execute(connection, sql).scalar_one(),
    )
