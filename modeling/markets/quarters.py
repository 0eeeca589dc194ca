"""What the quarterly summaries and indices need from a family: its accepted rows, a quarter at a time."""

from abc import ABC, abstractmethod
from datetime import date
from typing import ClassVar

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from common.markets.declaration import Declaration
from db.frames import read_frame


class Quarters(ABC):
    totals_over: ClassVar[
        tuple[tuple[str, ...], ...]
    ]  # for each level of summary, what it does not divide by

    def __init__(self, connection: Connection, declaration: Declaration) -> None:
        self.connection, self.declaration = connection, declaration

    @abstractmethod
    def recipe(self) -> str:
        """Changes whenever every quarter must be summarised anew."""

    @abstractmethod
    def rows(self, quarter: date) -> pd.DataFrame:
        """With `area`, `kind`, `observed_on`, `log_price`, `log_size` and `day`."""

    @abstractmethod
    def strata(self, pair: pd.DataFrame) -> pd.DataFrame:
        """`stratum` and `cluster` for the rows of two quarters."""

    @abstractmethod
    def describe(self, rows: pd.DataFrame, series: np.ndarray) -> pd.DataFrame:
        """The family's own columns, by series."""

    def read(self, columns: str, quarter: date) -> pd.DataFrame:
        day = self.declaration.date_field
        return read_frame(
            self.connection,
            f"""select {columns} from core.accepted_{self.declaration.observations}
                where market = :market and {day} >= :quarter
                  and {day} < (cast(:quarter as date) + interval '3 months')::date""",
            market=self.declaration.name,
            quarter=quarter,
        )


def is_matched(stratum: np.ndarray, later: np.ndarray) -> np.ndarray:
    """For each row, whether its stratum has rows in both periods."""
    late = np.bincount(stratum, later)
    return ((late > 0) & (late < np.bincount(stratum)))[stratum]
