"""Predictions made ready, then written in the caller's transaction along with the champion's pointer."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.parallel import in_background
from db.engine import execute
from db.frames import copy_frame
from features.income import store_income_fifths
from modeling.learning.dataset import Dataset, price_observations, price_proposals, set_aside_reasons
from modeling.learning.diagnostics import feature_drift
from modeling.learning.feature_check import FeatureCheck, draw_feature_check
from modeling.learning.market import Featurizer
from modeling.learning.model import Model
from modeling.learning.recalibration import recalibrated
from modeling.lifecycle.plan import Situation, quotes_are_stale
from modeling.lifecycle.registry import store_feature_check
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
    quotes: Future[pd.DataFrame] | None  # priced while the database takes in the rest
    drift: pd.DataFrame | None
    progress: dict[str, Any]  # changes to the MarketState
    feature_check: FeatureCheck | None  # for a model that was stored without one


def prepare(engine: Engine, dataset: Dataset, model: Model, situation: Situation, whole: bool) -> Publication:
    """Price every row, or those from the earliest change on: a row's features reach only later rows."""
    state, changes, as_of = situation.state, situation.changes, situation.options.as_of
    market, version = dataset.market, model.metadata.geography_version
    featurize, today = dataset.featurizer(model), market.quote_day(dataset.evidence, as_of)
    parts = dataset.parts_to_price(version, None if whole else pd.Timestamp(changes.earliest or today))
    calibrated = recalibrated(dataset, model, featurize)
    # New rows get the intervals that stood before they came, or live coverage would measure nothing.
    pricing = calibrated if whole and not model.latest_widths else model
    parts = [price_observations(pricing, featurize, part) for part in parts]
    rows = pd.concat([part[[*PREDICTION_COLUMNS, "price", "scale", "set_aside"]] for part in parts])
    is_priced, accepted = rows["predicted"].notna(), parts[0]
    has_price = accepted["predicted"].notna()
    latest = accepted.iloc[np.flatnonzero(has_price & (accepted["split"] != "train"))[-DRIFT_ROWS:]]
    unpriced = rows[~is_priced]
    quotes_due = whole or changes.revised or quotes_are_stale(situation, dataset)
    progress = {
        "revision": changes.revision,
        "last_observation_id": max(state.last_observation_id, dataset.last_observation_id),
        "retracted_batches": changes.retracted_batches,
        "as_of": as_of,
        "known_through": max(state.known_through, dataset.known_through),
        "quoted_on": today.date() if quotes_due else state.quoted_on,
        "quoted_geography": dataset.version,
        "widths": calibrated.latest_widths,
    }
    check = None
    if model.feature_check is None and has_price.any():
        check = draw_feature_check(market, model.parameters, dataset.evidence, accepted[has_price])
    return Publication(
        model,
        whole,
        priced=rows.loc[is_priced, [*PREDICTION_COLUMNS, "price", "scale"]],
        set_aside=unpriced[["observation_id"]].assign(reason=set_aside_reasons(unpriced)),
        quotes=in_background(_quotes, engine, dataset, calibrated, featurize, today) if quotes_due else None,
        drift=feature_drift(model, featurize(latest).matrix) if len(latest) and model.ensemble else None,
        progress=progress,
        feature_check=check,
    )


def _quotes(
    engine: Engine, dataset: Dataset, model: Model, featurize: Featurizer, today: pd.Timestamp
) -> pd.DataFrame:
    """The zones are those loaded now, though the model describes them by the geography that it learnt."""
    market, version = dataset.market, model.metadata.geography_version
    with engine.connect() as connection:
        terms = market.standard_terms(connection, dataset.evidence, dataset.version)
    if terms.empty:
        return terms
    rows = dataset.locator(market.proposals(terms.assign(observed_on=today)), version, False)
    prices = price_proposals(market, model, featurize, rows)
    return market.complete_quotes(terms.assign(priced_on=today).join(prices))


def write(connection: Connection, market: Market, publication: Publication) -> None:
    """Rows are deleted and copied, never truncated: readers keep their snapshot, and block nothing."""
    model_id = publication.model.model_id
    ids = pd.concat([publication.priced["observation_id"], publication.set_aside["observation_id"]])
    withdraw(connection, market, None if publication.whole else ids.tolist())
    predictions = publication.priced[PREDICTION_COLUMNS].astype({"split": str, "out_of_range": bool})
    predictions = predictions.sort_values("observation_id").assign(market=market.name, model_id=model_id)
    copy_frame(connection, "core.predictions", predictions)
    copy_frame(connection, "core.set_aside", publication.set_aside.assign(market=market.name))
    if publication.feature_check is not None:
        store_feature_check(connection, publication.model, publication.feature_check)
    if (version := publication.model.metadata.geography_version) is not None:
        store_income_fifths(connection, version)
    if publication.quotes is not None:
        execute(connection, f"delete from {market.quotes_table} where market = :m", m=market.name)
        columns = execute(connection, f"select * from {market.quotes_table} limit 0").keys()
        copy_frame(
            connection,
            market.quotes_table,
            publication.quotes.result().assign(model_id=model_id, market=market.name).filter(columns),
        )


def withdraw_all(connection: Connection, market: Market) -> None:
    withdraw(connection, market)
    execute(connection, f"delete from {market.quotes_table} where market = :market", market=market.name)


def withdraw(connection: Connection, market: Market, observation_ids: list[int] | None = None) -> None:
    """Remove these predictions and those of held groups, or all, keeping each as it was first published."""
    where = "where market = :market"
    if observation_ids is not None:
        where += """ and observation_id = any(cast(:ids as bigint[]) || array(
            select observation_id from core.held_rows join core.holds h using (hold_id)
            where h.market = :market and outcome is null and grouping <> 'row' and not released))"""
    execute(
        connection,
        f"""with replaced as (delete from core.predictions {where} returning *)
            insert into core.replaced_predictions select * from replaced on conflict do nothing""",
        market=market.name,
        ids=observation_ids,
    )
    execute(connection, f"delete from core.set_aside {where}", market=market.name, ids=observation_ids)
