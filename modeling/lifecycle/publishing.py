"""Predictions made ready, then written in the caller's transaction along with the champion's pointer."""

import io
from dataclasses import dataclass
from datetime import date

import pandas as pd
from sqlalchemy import Connection, Engine

from db.archive import load_bytes, store_bytes
from db.engine import execute
from db.frames import copy_frame
from modeling.learning.dataset import Dataset, price_observations, price_proposals, set_aside_reasons
from modeling.learning.diagnostics import feature_drift
from modeling.learning.market import Featurizer
from modeling.learning.model import Model
from modeling.lifecycle.panel import PANEL_ROWS, READINGS_KEPT, Panel, draw_panel
from modeling.lifecycle.state import Changes, MarketState, save_state
from modeling.markets.market import Market

DRIFT_ROWS = 2000
PREDICTION_COLUMNS = [
    "observation_id",
    "predicted",
    "low",
    "high",
    "out_of_range",
    "split",
    "county",
    "zone_id",
]


@dataclass(frozen=True)
class Publication:
    model: Model
    whole: bool  # whether it replaces every prediction of the market
    priced: pd.DataFrame
    set_aside: pd.DataFrame
    quotes: pd.DataFrame | None
    drift: pd.DataFrame | None
    new_panel: bytes | None
    objection: str | None  # a move of the reference panel beyond the limit
    state: MarketState


def prepare(
    engine: Engine,
    dataset: Dataset,
    model: Model,
    state: MarketState,
    changes: Changes,
    as_of: date,
    whole: bool,
    accept_move: bool = False,
) -> Publication:
    """Price every row, or those from the earliest change on: a row's features reach only later rows."""
    market, history, version = dataset.market, dataset.evidence.history, model.metadata.geography_version
    featurize, today = dataset.featurizer(model), market.quote_day(dataset.evidence, as_of)
    if whole:
        rows = dataset.rows(version)
    else:
        rows = dataset.locator(
            history[history["observed_on"] >= pd.Timestamp(changes.earliest)], version, True
        )
    rows = price_observations(model, featurize, rows)
    is_priced = rows["predicted"].notna()
    unpriced, latest = rows[~is_priced], rows[is_priced & (rows["split"] != "train")].tail(DRIFT_ROWS)

    # Prices published from a batch since retracted are no yardstick, unless other rows would slip in too.
    only_retractions = (
        changes.retracted_batches != state.retracted_batches and changes.rows == changes.retracted
    )
    earlier = [] if accept_move or only_retractions else state.panel_readings
    objection, stored = None, _stored_panel(engine, state)
    if stored is not None:
        panel = Panel(stored, dataset, model, featurize)
        reading = panel.read(today)
        is_new = (history["revision"] > state.revision) | (
            history["known_on"] > pd.Timestamp(state.known_through)
        )
        objection = panel.objection(reading, earlier, history.loc[is_new, "known_on"])
    new_panel = None
    if stored is None or whole or len(stored) < min(PANEL_ROWS, len(history)):
        new_panel = draw_panel(history.loc[history.index.difference(unpriced.index)])
        reading, earlier = Panel(new_panel, dataset, model, featurize).read(today), []

    quotes_due = whole or accept_move or changes.revised or market.quotes_due(state.quoted_on, today)
    progress = {
        "revision": changes.revision,
        "last_observation_id": max(state.last_observation_id, int(history["observation_id"].max())),
        "retracted_batches": changes.retracted_batches,
        "as_of": as_of,
        "known_through": history["known_on"].max().date(),
        "quoted_on": today.date() if quotes_due else state.quoted_on,
        "panel_readings": [*(past for past in earlier if past != reading), reading][-READINGS_KEPT:],
    }
    return Publication(
        model,
        whole,
        priced=rows.loc[is_priced, [*PREDICTION_COLUMNS, "price", "scale"]],
        set_aside=unpriced[["observation_id"]].assign(reason=set_aside_reasons(unpriced)),
        quotes=_quotes(engine, dataset, model, featurize, today) if quotes_due and not objection else None,
        drift=feature_drift(model, featurize(latest).matrix) if len(latest) and model.ensemble else None,
        new_panel=None if new_panel is None else new_panel.to_parquet(),
        objection=objection,
        state=state.model_copy(update=progress),
    )


def _stored_panel(engine: Engine, state: MarketState) -> pd.DataFrame | None:
    if state.panel_sha256 is None:
        return None
    with engine.connect() as connection:
        return pd.read_parquet(io.BytesIO(load_bytes(connection, state.panel_sha256)))


def _quotes(
    engine: Engine, dataset: Dataset, model: Model, featurize: Featurizer, today: pd.Timestamp
) -> pd.DataFrame:
    market, version = dataset.market, model.metadata.geography_version
    with engine.connect() as connection:
        terms = market.standard_terms(connection, dataset.evidence, version)
    if terms.empty:
        return terms
    rows = dataset.locator(market.proposals(terms.assign(observed_on=today)), version, False)
    return terms.assign(priced_on=today).join(price_proposals(market, model, featurize, rows))


def write(connection: Connection, market: Market, publication: Publication) -> MarketState:
    """Rows are deleted and copied, never truncated: readers keep their snapshot, and block nothing."""
    model_id, state = publication.model.model_id, publication.state
    ids = pd.concat([publication.priced["observation_id"], publication.set_aside["observation_id"]])
    withdraw(connection, market, None if publication.whole else ids.tolist())
    predictions = publication.priced[PREDICTION_COLUMNS].astype({"split": str, "out_of_range": bool})
    predictions = predictions.sort_values("observation_id").assign(market=market.name, model_id=model_id)
    copy_frame(connection, "core.predictions", predictions)
    copy_frame(connection, "core.set_aside", publication.set_aside.assign(market=market.name))
    if publication.quotes is not None:
        execute(connection, f"delete from {market.quotes_table} where market = :m", m=market.name)
        columns = execute(connection, f"select * from {market.quotes_table} limit 0").keys()
        copy_frame(
            connection,
            market.quotes_table,
            publication.quotes.assign(model_id=model_id, market=market.name).filter(columns),
        )
    if publication.new_panel is not None:
        state.panel_sha256 = store_bytes(connection, publication.new_panel, "panel")
    save_state(connection, market.name, state)
    execute(connection, "update core.market_state set published_at = now() where market = :m", m=market.name)
    return state


def withdraw(connection: Connection, market: Market, observation_ids: list[int] | None = None) -> None:
    """Remove these predictions, or all, keeping each as it was first published."""
    where = "where market = :market"
    if observation_ids is not None:
        where += " and observation_id = any(cast(:ids as bigint[]))"
    execute(
        connection,
        f"""with replaced as (delete from core.predictions {where} returning *)
            insert into core.replaced_predictions select * from replaced on conflict do nothing""",
        market=market.name,
        ids=observation_ids,
    )
    execute(connection, f"delete from core.set_aside {where}", market=market.name, ids=observation_ids)
