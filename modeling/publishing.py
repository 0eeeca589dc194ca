"""Predictions made ready, then written in the caller's transaction along with the champion's pointer."""

from dataclasses import dataclass
from datetime import date

import pandas as pd
from sqlalchemy import Connection, Engine

from db.archive import store_bytes
from db.engine import execute
from db.events import close_incident
from db.frames import copy_frame
from modeling.dataset import Dataset, price_observations, price_proposals, set_aside_reasons
from modeling.diagnostics import feature_drift
from modeling.market import Market
from modeling.model import Model
from modeling.panel import READINGS_KEPT, excessive_move, panel_rows, read_panel
from modeling.state import Changes, MarketState, save_state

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


def held_incident(market: Market) -> str:
    return f"{market.name} publication held"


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
    market, history, version = dataset.market, dataset.evidence.history, model.outline.geography_version
    featurize = dataset.featurizer(model)
    if whole:
        rows = dataset.rows(version)
    else:
        rows = dataset.locator(
            history[history["observed_on"] >= pd.Timestamp(changes.earliest)], version, True
        )
    rows = price_observations(model, featurize, rows)
    unpriced, latest = (
        rows[rows["predicted"].isna()],
        rows[rows["predicted"].notna() & (rows["split"] != "train")],
    )
    with engine.connect() as connection:
        panel = panel_rows(connection, dataset, rows, state.panel_sha256)
        due = whole or changes.retracted_batches != state.retracted_batches
        due = due or market.quotes_due(state.quoted_on, dataset.evidence, as_of)
        terms = market.standard_terms(connection, dataset.evidence, version, as_of) if due else None
    reading, segments = read_panel(dataset, model, featurize, panel)
    # Prices published from a batch since retracted are no yardstick.
    starts_afresh = accept_move or changes.retracted_batches != state.retracted_batches
    earlier = [] if starts_afresh else state.panel_readings
    quotes = terms
    if terms is not None and not terms.empty:
        prices = price_proposals(
            market, model, featurize, dataset.locator(market.proposals(terms), version, False)
        )
        quotes = terms.join(prices).rename(columns={"observed_on": "priced_on"})
    progress = {
        "revision": changes.revision,
        "retracted_batches": changes.retracted_batches,
        "as_of": as_of,
        "known_through": history["known_on"].max().date(),
        "quoted_on": state.quoted_on if terms is None else reading.on,
        "panel_readings": [*(past for past in earlier if past != reading), reading][-READINGS_KEPT:],
    }
    return Publication(
        model,
        whole,
        priced=rows.loc[rows["predicted"].notna(), [*PREDICTION_COLUMNS, "price", "scale"]],
        set_aside=unpriced[["observation_id"]].assign(reason=set_aside_reasons(unpriced)),
        quotes=quotes,
        drift=(
            feature_drift(model, featurize(latest.tail(DRIFT_ROWS)).matrix)
            if len(latest) and model.ensemble is not None
            else None
        ),
        new_panel=None if state.panel_sha256 else panel.to_parquet(),
        objection=excessive_move(reading, earlier, segments, market.settings),
        state=state.model_copy(update=progress),
    )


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
        execute(connection, f"delete from {market.quotes_table}")
        columns = execute(connection, f"select * from {market.quotes_table} limit 0").keys()
        copy_frame(
            connection, market.quotes_table, publication.quotes.assign(model_id=model_id).filter(columns)
        )
    if publication.new_panel is not None:
        state.panel_sha256 = store_bytes(connection, publication.new_panel, "panel")
    save_state(connection, market.name, state)
    execute(connection, "update core.market_state set published_at = now() where market = :m", m=market.name)
    close_incident(connection, held_incident(market))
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
