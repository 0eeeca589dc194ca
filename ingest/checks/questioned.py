"""Rows that fail a check may each be true, and yet be no fair sample, as after a wrong filter.

Such rows stay in use. Their days are questioned, which puts in doubt the summaries that they move.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from db.engine import execute
from ingest.batches.batch import Batch
from ingest.batches.rows import ObservationTable, array_literal
from ingest.checks.results import QUESTIONING, Check, Consequence
from ingest.checks.suite import MIN_PAST_ROWS

HABIT_DAYS = 28
WHOLE_SHARE = 0.8  # A file that has this share of a day's rows is taken for the whole day.


def with_questioned_days(checks: Sequence[Check], rows: pd.DataFrame) -> list[Check]:
    """Give each failed check the days that it questions. One that questions none may only be a warning."""
    sample = _fair_sample(rows)

    def questioning(check: Check) -> Check:
        if len(days := np.unique(sample["day"][sample["observation_id"].isin(check.suspects)])):
            return replace(check, questioned_days=array_literal(days.astype("datetime64[D]")))
        return (
            replace(check, consequence=Consequence.WARN)
            if check.consequence is Consequence.QUESTION
            else check
        )

    return [questioning(c) if c.finding and c.consequence in QUESTIONING else c for c in checks]


def _fair_sample(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that should be a fair sample: those that carry their source on to new days.

    There are none if the source sends each day in parts, such as a file for each town.
    """
    if rows.empty or len(past := rows[rows["is_past"] & rows["is_own_source"]]) < MIN_PAST_ROWS:
        return rows[:0]
    latest = past[past["day"] > past["day"].max() - HABIT_DAYS]
    is_whole = latest.groupby(["day", "batch_id"]).size().groupby("day").max().sum() >= WHOLE_SHARE * len(
        latest
    )
    return rows[rows["is_delivered"] & (rows["day"] > past["day"].max()) & is_whole]


def settle_supplemented(batch: Batch, observations: ObservationTable) -> None:
    """An earlier file is no longer questioned if this one replaces it, or shows that it was only a part."""
    execute(
        batch.connection,
        f"""update core.checks c set questioned_days = null
            from core.batches earlier, core.batches this
            where questioned_days is not null and earlier.batch_id = c.batch_id and this.batch_id = :batch_id
              and (earlier.market, earlier.source) = (:market, :source)
              and (c.batch_id = any (this.replaces) or (
                  select avg((t.batch_id = :batch_id)::integer) > 1 - :whole from core.{observations.kind} t
                  where (t.market, t.source) = (:market, :source) and not t.retracted
                    and t.{observations.date_column} = any (questioned_days)))""",
        batch_id=batch.batch_id,
        market=observations.market,
        source=batch.source,
        whole=WHOLE_SHARE,
    )
