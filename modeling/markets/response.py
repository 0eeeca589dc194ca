"""How a market's prices respond to conditions that the user supposes."""

from abc import ABC, abstractmethod

import pandas as pd


class Response(ABC):
    """Rows are shaped by `Market.rows_to_price`."""

    @abstractmethod
    def at(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`log_change` of the price with its `standard_error` and `degrees_of_freedom`, and a `note`.

        Where there is no estimate, the note says why.
        """

    @abstractmethod
    def assumptions(self, row: pd.DataFrame) -> list[str]:
        """Each supposed condition in words, beside what it really is for the one row."""

    @abstractmethod
    def basis(self, row: pd.DataFrame) -> str | None:
        """What the one row's response is estimated from, such as "900 leases in 12 years"."""
