"""Champions that stay in memory, each loaded again when anything that its prices rest on has changed."""

import time
from datetime import date

import pandas as pd
from sqlalchemy import Connection

from common.memory import return_freed_memory
from modeling.learning.model import Model
from modeling.lifecycle.state import load_state
from modeling.markets.market import Market
from modeling.products.prices import ParsedRows
from modeling.products.serving import Pricer, champion_pricer
from modeling.products.stamp import Stamp
from modeling.reports.families import presentation_of

KEEP_PAST_SECONDS = 300


class LoadedChampion:
    def __init__(self, connection: Connection, market: Market, stamp: Stamp, model: Model | None) -> None:
        self.market, self.stamp, self.loaded_on = market, stamp, date.today()
        self.presentation = presentation_of(connection, market)
        self.areas_of = self.presentation.area_columns(connection)
        self._engine = connection.engine
        self._known_through = load_state(connection, market.name).known_through
        self.present = champion_pricer(self._engine, market, model)
        self.present.load(self._known_through)
        self._past: Pricer | None = None
        self._past_used_at, self._is_warm = 0.0, False

    def pricer(self, earliest: date) -> Pricer:
        """For rows dated from that day on. Earlier dates need more history, which is not kept for long."""
        if earliest >= self._known_through:
            return self.present
        self._past = self._past or champion_pricer(self._engine, self.market, self.present.model)
        self._past.load(earliest)
        self._past_used_at = time.monotonic()
        return self._past

    def warm_up(self) -> None:
        """Finding the reference prices a few rows, which loads the geography and the compiled code."""
        if not self._is_warm:
            self._is_warm = True
            _ = self.present.reference

    def forget_unused_past(self) -> None:
        if self._past and time.monotonic() - self._past_used_at > KEEP_PAST_SECONDS:
            self._past = None
            return_freed_memory()


class LoadedChampions:
    def __init__(self, connection: Connection) -> None:
        """`connection` stays open, and commits by itself."""
        self._connection = connection
        self.by_market: dict[str, LoadedChampion] = {}

    def current(self, market: Market, stamp: Stamp) -> LoadedChampion:
        """`stamp` has just been read, so that a change during the load is noticed next time."""
        if self._loaded_for(market.name) != (stamp, date.today()):
            model = self._forget(market.name, stamp)
            return_freed_memory()  # before the new one takes its own
            self.by_market[market.name] = LoadedChampion(self._connection, market, stamp, model)
            return_freed_memory()
        return self.by_market[market.name]

    def _loaded_for(self, name: str) -> tuple[Stamp, date] | None:
        loaded = self.by_market.get(name)
        return (loaded.stamp, loaded.loaded_on) if loaded else None

    def _forget(self, name: str, stamp: Stamp) -> Model | None:
        """Returns the model if only the data has changed."""
        old = self.by_market.pop(name, None)
        if old and (old.stamp.champion, old.stamp.settings) == (stamp.champion, stamp.settings):
            return old.present.model
        return None


def earliest_day(market: Market, asked: ParsedRows, today: date) -> date:
    days = pd.to_datetime(asked.terms[market.date_field][asked.problem.isna()]).dropna()
    return days.min().date() if len(days) else today
