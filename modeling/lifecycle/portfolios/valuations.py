"""Value a market's portfolios with the champion and the state that a publication is about to commit."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from math import sqrt
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import OperationalError

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from db.analysts.portfolios import Portfolio, portfolios
from db.journal.runs import first_line
from modeling.learning.dataset import Dataset
from modeling.learning.future_dates import FutureDates
from modeling.learning.model import Model
from modeling.lifecycle.portfolios import store
from modeling.lifecycle.portfolios.past_errors import scored_months
from modeling.lifecycle.portfolios.schedule import is_due
from modeling.lifecycle.portfolios.store import Published, Valuation, Valuations
from modeling.lifecycle.portfolios.totals import SharedErrors, learn_shared_errors, total_effects, total_on
from modeling.lifecycle.portfolios.valuing import Chunk, Valuer, value_chunk
from modeling.lifecycle.registry import load_model
from modeling.lifecycle.state import MarketState, published_evidence
from modeling.markets.market import Market, PricedSpan
from modeling.outlook.paths import Outlook

CHUNK_ROWS = 100_000
FUTURE_MONTHS = (6, 12)  # The total is also given for so many months after the newest data.


def value_portfolios(
    engine: Engine,
    dataset: Dataset,
    champion: Model,
    state: MarketState,
    outlook: Outlook,
    day: date,
    was_priced: bool,
    mapper: Mapper = map_in_threads,
) -> Valuations:
    """Value those that are due. One that fails is noted, and stops neither the others nor the market.

    `was_priced` says that this publication prices the `dataset`, which is then `predict`'s evidence too.
    """
    with engine.connect() as connection:
        stored = portfolios(connection, "market = :name and import_id is not null", name=dataset.market.name)
    valuations = Valuations(day)
    publication = _Publication(engine, dataset, champion, state, outlook, day, was_priced, mapper)
    for portfolio in stored:
        try:
            valuations.made += filter(None, [publication.value_if_due(portfolio.portfolio_id)])
        except OperationalError:
            raise
        except Exception as error:
            valuations.fail(portfolio, first_line(error))
    return valuations


@dataclass
class _Publication:
    """This holds what a market's portfolios share. Nothing is loaded until one of them is due."""

    engine: Engine
    dataset: Dataset
    champion: Model
    state: MarketState
    outlook: Outlook
    day: date
    was_priced: bool
    mapper: Mapper
    _earlier_valuers: dict[int, Valuer | None] = field(default_factory=dict)

    def value_if_due(self, portfolio_id: int) -> Valuation | None:
        # All is read at one moment, whatever is imported or dropped meanwhile.
        with self.engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
            portfolio = next(iter(portfolios(connection, "portfolio_id = :id", id=portfolio_id)), None)
            if portfolio is None:
                return None
            if portfolio.read_problem:
                raise PricegroveError(portfolio.read_problem)
            published = store.published_valuations(connection, portfolio_id)
            latest, base = (published[-1] if published else None), _compared_with(published, self.day)
            if latest and not self._is_due(portfolio, latest):
                return None
            whole = self._read(connection, portfolio_id, base)
        values = self._values(whole, self._earlier_valuer(base.model_id) if base else self._valuer)
        totals = self._totals(values), self._future_totals(values)
        return Valuation(portfolio, values, *totals, self._shared_errors, self._known_through, latest, base)

    @property
    def _market(self) -> Market:
        return self.dataset.market

    def _is_due(self, portfolio: Portfolio, latest: Published) -> bool:
        is_current = (latest.import_id, latest.model_id) == (portfolio.import_id, self.champion.model_id)
        return not is_current or is_due(portfolio.schedule, latest.valued_on, self.day)

    def _read(self, connection: Connection, portfolio_id: int, base: Published | None) -> Chunk:
        read = partial(store.read_properties, connection, self._market)
        properties = read("portfolio_id = :id and end_import is null", id=portfolio_id)
        earlier = store.read_values(connection, base.valuation_id if base else 0)
        earlier = properties[["reference"]].merge(earlier, left_on="reference", right_index=True)
        former_ids = earlier.loc[earlier["former_id"] != earlier.index, "former_id"]
        former = read("property_id = any(cast(:ids as bigint[]))", ids=former_ids.tolist())
        return Chunk(properties, earlier, former.loc[former_ids].set_axis(former_ids.index))

    def _values(self, whole: Chunk, earlier_valuer: Valuer | None) -> pd.DataFrame:
        properties = whole.terms
        usable, parts = properties.index[properties["is_usable"]], []
        for start in range(0, max(len(usable), 1), CHUNK_ROWS):
            ids = usable[start : start + CHUNK_ROWS]
            chunk = Chunk(*(frame[frame.index.isin(ids)] for frame in vars(whole).values()))
            parts.append(value_chunk(self._valuer, earlier_valuer, chunk))
        values = pd.concat(parts).reindex(properties.index)
        return values.assign(
            out_of_range=values["out_of_range"].where(values["predicted"].notna()),
            current_price=properties["current_price"],
            volume=properties["volume"],
            previous_volume=whole.earlier["volume"].reindex(values.index),
            amount=values["predicted"] * properties["volume"],
        )

    def _totals(self, values: pd.DataFrame) -> dict[str, Any]:
        valued = values[values["predicted"].notna()]
        current = valued["current_price"] * valued["volume"]
        return {
            "properties": len(values),
            "valued": len(valued),
            **self._total_on(self._priced_on, valued),
            "current_price": current.sum(min_count=1),
            "gap": current.sum(min_count=1) / valued.loc[current.notna(), "amount"].sum(min_count=1) - 1,
            **total_effects(valued),
        }

    def _future_totals(self, values: pd.DataFrame) -> list[dict[str, Any]]:
        valued = values[values["predicted"].notna()]
        return [
            {"months_ahead": months, **self._total_on(self._valuer.future.months_on(months), valued)}
            for months in FUTURE_MONTHS
            if len(valued)
        ]

    def _total_on(self, day: pd.Timestamp, valued: pd.DataFrame) -> dict[str, Any]:
        total = total_on(day, valued, self._priced_on, self._valuer.future, self._shared_errors)
        return {"priced_on": day.date(), **total}

    @cached_property
    def _priced_on(self) -> pd.Timestamp:
        return self._valuer.future.priced_on(pd.Series([pd.Timestamp(self.day)])).iloc[0]

    @cached_property
    def _published(self) -> Dataset:
        """This has the evidence that `predict` will use after this publication."""
        if self.was_priced:
            return self.dataset
        span = PricedSpan(min(self.day, self.state.known_through), self.champion.parameters)
        with self.engine.connect() as connection:
            evidence = published_evidence(connection, self._market, self.state, span)
        return Dataset(self._market, evidence, self.dataset.locator, self.dataset.version)

    @cached_property
    def _known_through(self) -> date:
        """The state's own date never goes back, so it may be that of a row which has been retracted."""
        known_on = self._published.evidence.history["known_on"]
        return known_on.max().date() if len(known_on) else self.state.known_through

    @cached_property
    def _valuer(self) -> Valuer:
        model, dataset = replace(self.champion, latest_widths=self.state.widths), self._published
        future = FutureDates.after(self._market, dataset.evidence, self.outlook)
        tools = (dataset.featurizer(model), dataset.locator, self.mapper)
        return Valuer(self._market, model, *tools, self.day, future, self.state.cautions)

    def _earlier_valuer(self, model_id: int) -> Valuer | None:
        """Return None if that model can no longer be loaded."""
        if model_id == self.champion.model_id:
            return self._valuer
        if model_id not in self._earlier_valuers:
            self._earlier_valuers[model_id] = None
            with suppress(PricegroveError), self.engine.connect() as connection:
                model = load_model(connection, self._market, model_id)
                featurize = self._market.featurizer(self._published.evidence, model.parameters)
                valuer = replace(self._valuer, model=model, featurize=featurize, cautions=())
                self._earlier_valuers[model_id] = valuer
        return self._earlier_valuers[model_id]

    @cached_property
    def _shared_errors(self) -> SharedErrors:
        model, state, history = self.champion, self.state, self._published.evidence.history
        with self.engine.connect() as connection:
            if stored := store.stored_shared_errors(connection, model.model_id, self._known_through):
                return stored
            outliers = self._market.outliers(connection, state.as_of, history["observed_on"].min().date())
        scored = scored_months(self._valuer, history, outliers)
        return learn_shared_errors(scored, model.metadata.gap_drift / sqrt(12))


def _compared_with(published: list[Published], day: date) -> Published | None:
    """Return the valuation of the last earlier day or, on a portfolio's first day, its latest of that day."""
    earlier = [valuation for valuation in published if valuation.stands and valuation.valued_on < day]
    same_day = (valuation for valuation in reversed(published) if valuation.valued_on == day)
    return max(earlier, key=lambda valuation: valuation.valued_on, default=None) or next(same_day, None)
