"""What drives a model's whole price: how far each factor of its explanations differs from row to row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from modeling.learning.dataset import Dataset
from modeling.learning.ensemble import NO_FOLD
from modeling.learning.model import Model
from modeling.markets.explanations import explained, prices_per_row
from modeling.markets.market import Market
from modeling.markets.reference import BASE_PRICE, Pricing

MIN_ROWS, MAX_ROWS = 10, 1000
REFERENCE_ROWS = 100_000  # The typical row is found among this many of the latest training rows.
# Explaining a row takes 8 to 128 prices. One price for each training row keeps this to a small part of a
# contest's time, whatever the size of the market.
FEWEST_PRICES, MOST_PRICES = 4_000, 16_000


def price_drivers(dataset: Dataset[Market], model: Model) -> pd.DataFrame | None:
    """Explain a sample of the rows that the model was not trained on, or return None if they are too few.

    Each factor gets a row, with `feature`, `label`, `observations` and `importance`. The importance is the
    mean distance of the factor's logarithm from its average, so it is the same from any base price.
    """
    market, history, version = dataset.market, dataset.evidence.history, model.metadata.geography_version
    is_later = model.was_not_trained_on(history)
    rows = _even_steps(history[is_later].drop_duplicates("entity_id"), MAX_ROWS)
    if len(rows) < MIN_ROWS:
        return None
    rows = dataset.locator(rows, version, False)
    rows = rows[rows["set_aside"].isna()]
    # The reference is dated at the end of training, and held-out locations leave the evidence. So no row's
    # own price is known on either of the dates that it is priced for.
    latest_trained = np.flatnonzero(model.folds(history) != NO_FOLD)[-REFERENCE_ROWS:]
    training = replace(dataset.evidence, history=history.iloc[latest_trained])
    if len(rows) < MIN_ROWS or training.history.empty:
        return None
    featurize = (dataset.keeping(~is_later) if model.held_out_locations else dataset).featurizer(model)

    def locate(terms: pd.DataFrame) -> pd.DataFrame:
        return dataset.locator(market.rows_to_price(terms), version, False)

    def log_prices(located: pd.DataFrame) -> np.ndarray:
        centre, _ = model.estimate(featurize(located), np.full(len(located), NO_FOLD))
        return centre + np.log(located["scale"].to_numpy(float))

    reference = market.reference(Pricing(training, model.parameters, locate, log_prices))
    affordable = np.clip(len(model.training), FEWEST_PRICES, MOST_PRICES) / prices_per_row(reference, rows)
    rows = _even_steps(rows, int(affordable))
    effects = np.log(explained(reference, log_prices, rows).drop(columns=BASE_PRICE))
    labels = reference.labels(rows)
    return pd.DataFrame(
        {
            "feature": reference.factors,
            "label": [labels[factor] for factor in reference.factors],
            "importance": (effects - effects.mean()).abs().mean().round(6).to_numpy(),
            "observations": len(rows),
        }
    )


def _even_steps(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    """Take rows at even steps through the prices, so that cheap and dear ones have their due share."""
    if len(rows) <= count:
        return rows
    positions = ((np.arange(count) + 0.5) * len(rows) / count).astype(int)
    return rows.sort_values("price", kind="stable").iloc[positions]
