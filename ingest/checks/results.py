"""What a check found, and what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd
from sqlalchemy import Connection

from db.frames import copy_frame


class Consequence(StrEnum):
    """What a failed check leads to."""

    HOLD_ALL = "the period's rows are held"
    HOLD_THOSE = "those rows are held"  # The check tells the wrong rows from the sound ones.
    IGNORE = "the attribute is ignored"
    DOUBT = "those rows are held if their prices are off"
    HOLD_BATCH = "the batch is held"
    QUESTION = "figures that depend on the rows are in doubt"  # Each row may be true, and yet no fair sample.
    WARN = "warning"
    REFUSE = "those rows are not loaded"


HOLDING = (Consequence.HOLD_ALL, Consequence.HOLD_THOSE)
QUESTIONING = (Consequence.DOUBT, Consequence.QUESTION)


@dataclass(frozen=True)
class Check:
    """A row of analytics.checks. A check that has a `finding` has failed, and may suspect some rows by id."""

    column_name: str
    expectation: str
    expected: str
    observed: str
    finding: str | None = None
    consequence: Consequence = Consequence.WARN
    suspects: Sequence[int] = ()
    questioned_days: str | None = None  # This is an array of dates, as PostgreSQL reads it.


def telling_apart(observed: float, limit: float, form: str) -> str:
    """Add decimals to a format that has none, such as ".0%", until the two figures read differently."""
    forms = [form.replace(".0", f".{decimals}") for decimals in range(5)]
    return next((one for one in forms if f"{observed:{one}}" != f"{limit:{one}}"), form)


def store_checks(connection: Connection, batch_id: int, checks: Sequence[Check]) -> None:
    if checks:
        table = pd.DataFrame(map(vars, checks)).drop(columns="suspects").astype({"consequence": "str"})
        table["consequence"] = table["consequence"].where(table["finding"].notna())
        copy_frame(connection, "core.checks", table.assign(batch_id=batch_id))
