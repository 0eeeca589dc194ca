"""What a family must say about its markets. Everything outside the families is written once, against this."""

from abc import ABC, abstractmethod
from datetime import date
from typing import Any, ClassVar

import pandas as pd
from sqlalchemy import Connection, Engine

from common.parallel import Mapper
from modeling.learning.dataset import Dataset, Locator
from modeling.learning.market import Evidence, Learnable
from modeling.markets.quarters import Quarters


class Market(Learnable, ABC):
    quotes_table: ClassVar[str]
    settings: Any  # its declaration

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def observations(self) -> str:
        return self.settings.observations

    @property
    def entities(self) -> str:
        return self.settings.entities

    @property
    def date_field(self) -> str:
        return self.settings.date_field

    @abstractmethod
    def read_rows(self, connection: Connection, view: str, condition: str, **parameters: Any) -> pd.DataFrame:
        """The market's rows of a view such as `core.accepted_listings`, shaped as `Evidence.history` is."""

    @abstractmethod
    def geography_version(self, connection: Connection) -> int | None:
        """The version that a model trained now would use."""

    @abstractmethod
    def evidence(self, connection: Connection, as_of: date, since: date | None = None) -> Evidence:
        """All that was known on `as_of`, or at least enough to price the rows from `since` on."""

    @abstractmethod
    def locate(
        self, engine: Engine, rows: pd.DataFrame, version: int | None, mapper: Mapper, remember: bool
    ) -> pd.DataFrame:
        """The rows with what the geography adds, and `set_aside`: why a row cannot be priced, or null."""

    @abstractmethod
    def standard_terms(self, connection: Connection, evidence: Evidence, version: int | None) -> pd.DataFrame:
        """What `quotes_table` prices."""

    @abstractmethod
    def quote_day(self, evidence: Evidence, as_of: date) -> pd.Timestamp:
        """The day for which the standard terms, and the reference panel, are priced."""

    @abstractmethod
    def quotes_due(self, quoted_on: date, today: pd.Timestamp) -> bool:
        """Whether standard quotes of that date need repricing though the champion is the same."""

    @abstractmethod
    def quarters(self, connection: Connection) -> Quarters:
        """Its rows as the summaries and indices take them."""

    def locator(self, engine: Engine, mapper: Mapper) -> Locator:
        return lambda rows, version, remember: self.locate(engine, rows, version, mapper, remember)


def load_dataset(engine: Engine, market: Market, as_of: date, since: date | None, mapper: Mapper) -> Dataset:
    with engine.begin() as connection:
        evidence, version = market.evidence(connection, as_of, since), market.geography_version(connection)
    return Dataset(market, evidence, market.locator(engine, mapper), version)
