"""Prices for proposed dwellings and trades, from the champion or from a frozen model and its evidence."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date

import pandas as pd
from pydantic import TypeAdapter
from sqlalchemy import Engine

from common.parallel import map_in_threads
from db.archive import load_bytes, store_bytes
from db.frames import pack_frames, unpack_frames
from modeling.learning.dataset import price_proposals
from modeling.learning.intervals import Widths
from modeling.learning.market import Evidence, Featurizer
from modeling.learning.model import Model
from modeling.lifecycle.ledger import require_championship
from modeling.lifecycle.registry import UnloadableModel, load_model, load_or_rebuild
from modeling.lifecycle.state import load_state, published_evidence
from modeling.markets.market import Market

_WIDTHS: TypeAdapter[Widths | None] = TypeAdapter(Widths | None)


class Pricer:
    def __init__(
        self, engine: Engine, market: Market, model: Model, evidence: Callable[[date], Evidence]
    ) -> None:
        """`evidence(since)` gives at least what prices from that date on need."""
        assert model.model_id is not None
        self.model_id = model.model_id
        self._engine, self._market, self._model, self._evidence = engine, market, model, evidence
        self._since = date.max
        self._featurize: Featurizer | None = None

    def price(self, proposals: pd.DataFrame) -> pd.DataFrame:
        """predicted, low, high, out_of_range, support, support_age_days and note. A missing date is today."""
        market, terms = self._market, proposals.reset_index(drop=True)
        dates = pd.to_datetime(terms.get(market.date_field, pd.Series(pd.NaT, terms.index))).dt.as_unit("us")
        rows = market.proposals(terms.assign(observed_on=dates.fillna(pd.Timestamp(date.today()))))
        since = rows["observed_on"].min().date() if len(rows) else date.today()
        if self._featurize is None or since < self._since:
            self._since, self._featurize = (
                since,
                market.featurizer(self._evidence(since), self._model.parameters),
            )
        rows = market.locate(
            self._engine, rows, self._model.metadata.geography_version, map_in_threads, False
        )
        return price_proposals(market, self._model, self._featurize, rows).set_axis(proposals.index)


def champion_pricer(engine: Engine, market: Market) -> Pricer:
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        state = load_state(connection, market.name)
        try:
            model = load_model(connection, market, require_championship(connection, market.name).model_id)
        except UnloadableModel as error:
            raise UnloadableModel(f"{error}; `pricegrove refresh {market.name}` rebuilds it") from error

    def evidence(since: date) -> Evidence:
        with engine.connect() as connection:
            return published_evidence(connection, market, state, min(since, state.known_through))

    return Pricer(engine, market, replace(model, latest_widths=state.widths), evidence)


def freeze(engine: Engine, market: Market) -> tuple[int, str, str]:
    """The champion's id, its interval widths as JSON, and the hash of all that it draws on today."""
    with engine.begin() as connection:
        championship = require_championship(connection, market.name)
        state = load_state(connection, market.name)
        evidence = pack_frames(vars(published_evidence(connection, market, state, None)))
        widths = _WIDTHS.dump_json(state.widths).decode()
        return championship.model_id, widths, store_bytes(connection, evidence, "snapshot")


def frozen_pricer(
    engine: Engine, market: Market, model_id: int, widths: dict | None, evidence_sha256: str
) -> Pricer:
    with engine.connect() as connection:
        evidence = Evidence(**unpack_frames(load_bytes(connection, evidence_sha256)))
    model = load_or_rebuild(engine, market, model_id, map_in_threads)
    model.latest_widths = _WIDTHS.validate_python(widths)
    return Pricer(engine, market, model, lambda since: evidence)
