"""`price_rows` makes a model's predictions, and `write_prices` stores them when `commit` calls it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from db.engine import execute
from db.frames import copy_frame
from features.geography.income import store_income_fifths
from modeling.learning.dataset import Dataset, price_observations, set_aside_reasons
from modeling.learning.diagnostics import feature_drift
from modeling.learning.future_dates import FutureDates
from modeling.learning.market import Featurizer
from modeling.learning.model import Model
from modeling.learning.recalibration import recalibrated
from modeling.lifecycle.cautions import cautioned_prices
from modeling.lifecycle.plan import Situation, standard_prices_are_stale
from modeling.markets.market import Market
from modeling.outlook.paths import Outlook

DRIFT_ROWS = 2000
BLOCK_ROWS = 256_000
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
class Prices:
    model: Model
    of_all_rows: bool  # If this is true, these predictions replace all those of the market.
    priced: pd.DataFrame
    set_aside: pd.DataFrame
    standard: pd.DataFrame | None  # These are the standard prices (of each zone or kind of trade), if due.
    drift: pd.DataFrame | None
    state: dict[str, Any]  # These fields of the MarketState change.


def price_rows(
    engine: Engine, dataset: Dataset, model: Model, situation: Situation, outlook: Outlook
) -> Prices:
    """Price all rows for a new champion, or the rows from the earliest change on for the present one.

    A row's price depends only on earlier rows, so the prices before the change stay right.
    """
    state, changes, as_of = situation.state, situation.changes, situation.options.as_of
    of_all_rows = situation.reprices_all or model is not situation.champion
    featurize, today = dataset.featurizer(model), dataset.market.standard_prices_day(dataset.evidence, as_of)
    since = None if of_all_rows else pd.Timestamp(changes.earliest or today)
    calibrated = recalibrated(dataset, model, featurize)
    # New rows get the interval widths from before they arrived. Otherwise their own errors would set the
    # widths, and live coverage would be no test.
    pricing = calibrated if of_all_rows and not model.latest_widths else model
    parts = dataset.located_parts(model.metadata.geography_version, since)
    priced, unpriced = _priced_and_unpriced(pricing, featurize, parts)
    unseen = priced.index[priced["split"] != "train"]
    latest = parts[0].iloc[np.flatnonzero(parts[0].index.isin(unseen))[-DRIFT_ROWS:]]
    standard_due = of_all_rows or changes.corrected or standard_prices_are_stale(situation, dataset)
    return Prices(
        model,
        of_all_rows,
        priced=priced,
        set_aside=unpriced[["observation_id"]].assign(reason=set_aside_reasons(unpriced)),
        standard=_standard_prices(engine, dataset, calibrated, outlook, today) if standard_due else None,
        drift=feature_drift(model, featurize(latest).matrix) if len(latest) and model.ensemble else None,
        state={
            "revision": changes.revision,
            "last_observation_id": max(state.last_observation_id, dataset.last_observation_id),
            "known_through": max(state.known_through, dataset.known_through),
            "as_of": as_of,
            "retracted_indicator_batches": changes.retracted_indicator_batches,
            "standard_prices_on": today.date() if standard_due else state.standard_prices_on,
            "standard_prices_geography": dataset.version,
            "widths": calibrated.latest_widths,
        },
    )


def _priced_and_unpriced(
    model: Model, featurize: Featurizer, parts: list[pd.DataFrame]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Price a block at a time, and keep only what is published, so that a huge market fits in memory."""
    priced, unpriced = [], []
    for part in parts:
        for start in range(0, max(len(part), 1), BLOCK_ROWS):
            rows = price_observations(model, featurize, part.iloc[start : start + BLOCK_ROWS])
            has_price = rows["predicted"].notna()
            priced.append(rows.loc[has_price, [*PREDICTION_COLUMNS, "price", "scale"]])
            unpriced.append(rows.loc[~has_price, ["observation_id", "set_aside"]])
    return pd.concat(priced), pd.concat(unpriced)


def _standard_prices(
    engine: Engine, dataset: Dataset, model: Model, outlook: Outlook, today: pd.Timestamp
) -> pd.DataFrame:
    """Price the zones that are loaded now, using the version of the geography that the model learnt."""
    market, version = dataset.market, model.metadata.geography_version
    with engine.connect() as connection:
        terms = market.standard_terms(connection, dataset.evidence, dataset.version)
    if terms.empty:
        return terms
    rows = dataset.locator(market.rows_to_price(terms.assign(observed_on=today)), version, False)
    future = FutureDates.after(market, dataset.evidence, outlook)
    # Cautions have a column of their own in these tables, which `commit` keeps up to date.
    prices = cautioned_prices(market, model, future.featurizer(dataset.featurizer(model)), future, (), rows)
    return market.complete_standard_prices(terms.join(prices))


def write_prices(connection: Connection, market: Market, prices: Prices) -> None:
    """Replace the predictions. Deleting, unlike truncating, lets readers keep the old ones until the end."""
    labels = {"market": market.name, "model_id": prices.model.model_id}
    ids = pd.concat([prices.priced["observation_id"], prices.set_aside["observation_id"]])
    withdraw(connection, market, None if prices.of_all_rows else ids.tolist())
    by_id = prices.priced["observation_id"].to_numpy().argsort()
    for block in np.split(by_id, range(BLOCK_ROWS, len(by_id), BLOCK_ROWS)):
        predictions = prices.priced[PREDICTION_COLUMNS].iloc[block].assign(**labels)
        copy_frame(connection, "core.predictions", predictions.astype({"split": str, "out_of_range": bool}))
    copy_frame(connection, "core.set_aside", prices.set_aside.assign(market=market.name))
    if (version := prices.model.metadata.geography_version) is not None:
        store_income_fifths(connection, version)
    if prices.standard is not None:
        table = market.standard_prices_table
        execute(connection, f"delete from {table} where market = :market", market=market.name)
        columns = execute(connection, f"select * from {table} limit 0").keys()
        copy_frame(connection, table, prices.standard.assign(**labels).filter(columns))


def withdraw_all(connection: Connection, market: Market) -> None:
    withdraw(connection, market)
    execute(
        connection, f"delete from {market.standard_prices_table} where market = :market", market=market.name
    )


def withdraw(connection: Connection, market: Market, observation_ids: list[int] | None = None) -> None:
    """Remove the predictions of these rows and of held groups, or all if `observation_ids` is None.

    Each row's first prediction is kept in core.replaced_predictions.
    """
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
