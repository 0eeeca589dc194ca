"""What a family must say about its prices for them to be shown: columns, words and tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, ClassVar

import pandas as pd
import shapely
from sqlalchemy import Connection

from db.markets import StoredMarket
from features.geography.accessibility import Geography
from modeling.markets.market import Market
from modeling.reports.cards.subject import CardSubject
from modeling.reports.ratios.family import RatioFamily
from modeling.reports.words import estimate, rounded, significant

Row = dict[str, Any]  # None where a term is not stated

RANGE = "Likely range (80%)"
QUARTERS_SHOWN = 4
# A quarter that is not over by the quote's date may hold later rows, so it is left out.
LATEST_QUARTERS = f"and last_on <= :day order by quarter desc limit {QUARTERS_SHOWN}"


@dataclass(frozen=True)
class QuoteTable:
    rows: pd.DataFrame
    headers: dict[str, str]  # of the columns to show, in order
    formats: dict[str, str]  # by column, such as ",.0f"


@dataclass(frozen=True)
class Conditions:
    """The state of the market where a quote is."""

    of: str  # the place, and the kind of trade
    quarters: QuoteTable  # rows of the market's index, with the family's own columns to show
    indicators: QuoteTable | None = None


@dataclass(frozen=True)
class Surroundings:
    within_reach: QuoteTable | None
    point: tuple[float, float]  # lat and lon
    is_centre: bool  # The point is only the centre of a postcode or another named place.
    others: pd.DataFrame | None  # `label, lat, lon` of the comparables to draw; None if there is no close-up
    remark: str | None  # This says why comparables are not drawn.
    streets: shapely.Geometry | None = None
    homes: pd.DataFrame | None = None  # `lat, lon` of other homes, which show the blocks where no streets do


@dataclass(frozen=True)
class Presentation(ABC):
    market: Market
    units: StoredMarket

    noun: ClassVar[str]  # what is priced, such as "home"
    ratio_family: ClassVar[type[RatioFamily]]

    @property
    def ratios(self) -> RatioFamily:
        return self.ratio_family(self.market, self.units)

    @property
    @abstractmethod
    def title(self) -> str:
        """Of a quote's page."""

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
    def comparables(self, connection: Connection, terms: Row, day: date, schema: str) -> QuoteTable:
        """The rows have `rank`, the market's key, `price`, `source_file` and `source_row` too.

        `schema` holds the function that finds them.
        A column `differences` says, by factor, how each row's terms differ from those asked for.
        """

    @abstractmethod
    def comparables_remarks(self, terms: Row, comparables: pd.DataFrame) -> list[str]:
        """Sentences on what makes the comparables as a whole a poor match."""

    @abstractmethod
    def evidence_words(self, support: int) -> str:
        """What a price with that `support` rests on, such as "the latest 40 like trades"."""

    @abstractmethod
    def price_label(self, terms: Row) -> str:
        """What the predicted figure is, such as "Monthly rent"."""

    @abstractmethod
    def base_words(self, reference: Row) -> str:
        """What the base price is the price of."""

    @abstractmethod
    def factor_labels(self, terms: Row, day: date) -> dict[str, str]:
        """By factor, what these terms say of it. One of which they say nothing may be left out."""

    @staticmethod
    @abstractmethod
    def group_words(term: str, level: str) -> tuple[str, str]:
        """A column of `Market.segments` and one of its labels, in plain words."""

    @abstractmethod
    def conditions(self, connection: Connection, terms: Row, day: date) -> Conditions: ...

    @staticmethod
    @abstractmethod
    def card_subject(units: StoredMarket, rows: pd.DataFrame, attributes: list[str]) -> CardSubject:
        """Its wording, and the terms of some rows of a hold-out, for a model that uses these attributes."""

    def total(self, predicted: pd.Series, terms: pd.DataFrame) -> pd.Series:
        """The price of the whole contract where the prediction is for a part of it; otherwise null."""
        return pd.Series(None, predicted.index, float)

    def error_groups(self, connection: Connection, row: pd.DataFrame) -> pd.Series:
        """The labels of the one row in each of the market's segments."""
        return self.market.segments(row).iloc[0]

    def area_columns(self, connection: Connection) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """Gives, for rows of terms, the areas that they lie in."""
        return lambda terms: terms[[]]

    def caveats(self, terms: Row, price: Row) -> list[str]:
        return []

    def scored_alike(self, connection: Connection, terms: Row, model_id: int) -> dict[str, pd.DataFrame]:
        """Groups of rows of this very kind that the model did not train on, by their names.

        Each has `observed_on, price, predicted, low, high, scale`.
        """
        return {}

    def definitions(self, connection: Connection, terms: Row, price: Row) -> list[str]:
        """Sentences on what the headline figures mean."""
        return []

    def surroundings(
        self,
        geography: Geography | None,
        located: pd.Series,
        peers: pd.DataFrame,
        comparables: pd.DataFrame,
        history: pd.DataFrame,
    ) -> Surroundings | None:
        return None

    def money(self, amount: float, units: float = 1) -> str:
        """Write an estimate, or what so many units cost at the estimate as it is written."""
        return self.units.money(_times(amount, units))

    def price_range(self, price: Row, units: float = 1) -> str:
        if price["low"] is None:
            return "too few prices to give a range"
        return f"{self.money(price['low'], units)} to {_times(price['high'], units)}"


def _times(amount: float, units: float) -> str:
    return estimate(amount) if units == 1 else rounded(significant(significant(amount) * units, 4))
