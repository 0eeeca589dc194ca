"""What a family must say about its prices for them to be shown: columns, words and tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db.markets import StoredMarket
from modeling.markets.market import Market

Row = dict[str, Any]  # None where a term is not stated

QUARTERS_SHOWN = 4
# A quarter that is not over by the quote's date may hold later rows, so it is left out.
LATEST_QUARTERS = f"and last_on <= :day order by quarter desc limit {QUARTERS_SHOWN}"


@dataclass(frozen=True)
class Table:
    rows: pd.DataFrame
    headers: dict[str, str]  # of the columns to show, in order
    formats: dict[str, str]  # by column, such as ",.0f"


@dataclass(frozen=True)
class Conditions:
    """The state of the market where a quote is."""

    place: str
    quarters: Table  # rows of the market's index, with the family's own columns to show
    indicators: list[str]


@dataclass(frozen=True)
class Presentation(ABC):
    market: Market
    units: StoredMarket

    @property
    @abstractmethod
    def title(self) -> str:
        """Of a quote's page."""

    @property
    @abstractmethod
    def evidence_label(self) -> str:
        """What a price's `support` counts."""

    @abstractmethod
    def total(self, predicted: pd.Series, terms: pd.DataFrame) -> pd.Series:
        """The price of the whole contract where the prediction is for a part of it; otherwise null."""

    @abstractmethod
    def prediction_columns(self, prices: pd.DataFrame, terms: pd.DataFrame) -> dict[str, Any]:
        """The family's part of what `predict` adds to a file."""

    @abstractmethod
    def subject(self, terms: Row) -> str:
        """What is priced, in a line."""

    @abstractmethod
    def headlines(self, terms: Row, price: Row) -> dict[str, str]:
        """The figures of a quote, by label."""

    @abstractmethod
    def comparables(self, connection: Connection, terms: Row, day: date) -> Table:
        """The rows have `source_file` and `source_row` too."""

    @abstractmethod
    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions: ...

    @abstractmethod
    def error_groups(self, connection: Connection, proposal: pd.DataFrame) -> pd.Series:
        """The labels of the one row in each of the market's segments."""

    def area_columns(self, connection: Connection) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """Gives, for rows of terms, the areas that they lie in."""
        return lambda terms: terms[[]]

    def caveats(self, terms: Row, price: Row) -> list[str]:
        return []

    def scored_alike(self, connection: Connection, terms: Row, model_id: int) -> pd.DataFrame:
        """`price, predicted, low, high, scale` of rows of this very kind that the model did not train on."""
        return pd.DataFrame()

    def advice_on_decline(self, connection: Connection) -> str | None:
        return None


def rounded(amount: float) -> str:
    size = abs(amount)
    return f"{amount:,.0f}" if size >= 100 else f"{amount:,.2f}" if size >= 1 else f"{amount:.3g}"


def price_range(price: Row, units: float = 1) -> str:
    if price["low"] is None:
        return "too few rows to give a range"
    return " to ".join(rounded(units * price[end]) for end in ("low", "high"))
