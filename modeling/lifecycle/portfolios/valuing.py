"""`value_chunk` prices some of a portfolio's properties, and says why each has moved.

A move is split by changing one thing at a time, from the earlier value to the new one:

1. The earlier model prices the earlier terms on today's evidence. The market's part of that step is the
   change in its level, and the rest is due to the surroundings.
2. Today's model prices the earlier terms, which gives the effect of the model.
3. Today's model prices today's terms, which gives the effect of the property's own data.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from common.parallel import Mapper
from modeling.learning.dataset import Locator
from modeling.learning.future_dates import FutureDates
from modeling.learning.market import FeatureSet, Featurizer
from modeling.learning.model import Model
from modeling.lifecycle.cautions import cautioned_prices
from modeling.lifecycle.isolation import isolating_failures
from modeling.lifecycle.state import Caution
from modeling.markets.market import Market

FAILED_ATTEMPTS = 200
PIECE_ROWS = 12_500  # One worker prices this many properties at a time.
NUMBERS = ["predicted", "low", "high", "market_level"]
TYPES = dict.fromkeys(NUMBERS, float) | {
    "out_of_range": "boolean",
    "county": "str",
    "note": "str",
    "series": "Int32",
}
EFFECTS = ["effect_market", "effect_own_data", "effect_model"]
GROUP_PREFIX = "group_"


@dataclass(frozen=True)
class Valuer:
    """A valuer is a model with the evidence, the outlook and the day that it prices for."""

    market: Market
    model: Model
    featurize: Featurizer
    locator: Locator
    mapper: Mapper
    day: date
    future: FutureDates
    cautions: Sequence[Caution] = ()

    def price(self, terms: pd.DataFrame, geography_of: Model | None = None) -> pd.DataFrame:
        """Return what `predict` gives, with each row's `market_level`, `county`, `series` and groups."""
        dated = terms.assign(observed_on=pd.Timestamp(self.day).as_unit("us")).reset_index(drop=True)
        version = (geography_of or self.model).metadata.geography_version
        # Nothing is remembered of where the properties are, since the portfolio may be private.
        rows = self.locator(self.market.rows_to_price(dated), version, False)
        price = partial(_price_located, self.market, self.model, self.featurize, self.future, self.cautions)
        if len(rows) <= PIECE_ROWS:  # Sending the evidence to a cluster would take longer than the pricing.
            prices = price(rows)
        else:
            pieces = [rows.iloc[start : start + PIECE_ROWS] for start in range(0, len(rows), PIECE_ROWS)]
            prices = pd.concat(self.mapper(price, pieces))
        return prices.assign(**self.groups(rows)).set_axis(terms.index)

    def groups(self, rows: pd.DataFrame) -> dict[str, pd.api.extensions.ExtensionArray]:
        groups = enumerate(self.market.shared_error_groups(rows))
        return {f"{GROUP_PREFIX}{depth}": pd.array(keys, "Int64") for depth, keys in groups}


def _price_located(
    market: Market,
    model: Model,
    featurize: Featurizer,
    future: FutureDates,
    cautions: Sequence[Caution],
    rows: pd.DataFrame,
) -> pd.DataFrame:
    """This needs no database, so it can run on any worker."""
    levels = [pd.Series(dtype=float)]

    def noting_levels(part: pd.DataFrame) -> FeatureSet:
        feature_set = future.featurizer(featurize)(part)
        levels.append(pd.Series(feature_set.anchors["index"], part.index))
        return feature_set

    prices = cautioned_prices(market, model, noting_levels, future, cautions, rows)
    prices["series"] = future.series_of(rows)
    # The level is rounded as it will be stored, so that a level which stays has an effect of exactly 1.
    prices = prices.assign(market_level=pd.concat(levels).astype(np.float32), county=rows["county"])
    return prices[list(TYPES)].astype(TYPES)


@dataclass(frozen=True)
class Chunk:
    """All frames are indexed by the property's id, and hold only properties that could be read."""

    terms: pd.DataFrame
    earlier: pd.DataFrame  # This has the `predicted` and `market_level` of those that had a value,
    earlier_terms: pd.DataFrame  # and this their former terms, if they have changed since.


def value_chunk(valuer: Valuer, earlier_valuer: Valuer | None, chunk: Chunk) -> pd.DataFrame:
    """Return a row for each property. `earlier_valuer` has the earlier model, if that can still be run."""
    prices = _priced(valuer, chunk.terms)
    was = chunk.earlier[prices.loc[chunk.earlier.index, "predicted"].notna()]
    changed = chunk.earlier_terms[chunk.earlier_terms.index.isin(was.index)]

    with_earlier_terms = prices.loc[was.index, NUMBERS]
    with_earlier_terms.loc[changed.index] = _priced(valuer, changed)[NUMBERS]
    with_earlier_model, model_effect = with_earlier_terms, pd.Series(np.nan, was.index)
    if earlier_valuer is valuer:
        model_effect[:] = 1
    elif earlier_valuer is not None:
        terms = pd.concat([chunk.terms.loc[was.index.difference(changed.index)], changed]).loc[was.index]
        with_earlier_model = _priced(earlier_valuer, terms)
        in_earlier_geography = _in_geography_of(earlier_valuer.model, valuer, terms)
        model_effect = in_earlier_geography.fillna(with_earlier_terms["predicted"])
        model_effect /= with_earlier_model["predicted"]

    now = prices.loc[was.index, "predicted"]
    market_effect = np.exp(with_earlier_model["market_level"] - was["market_level"]).fillna(1)
    # Where a step has no price, its effect cannot be told from that of the surroundings, and includes it.
    beyond_market = now / was["predicted"] / market_effect
    own_effect = (now / with_earlier_terms["predicted"]).fillna(beyond_market)
    return prices.assign(
        previous=was["predicted"],
        effect_market=market_effect,
        effect_own_data=own_effect,
        effect_model=model_effect.fillna(beyond_market / own_effect),
    )


def _priced(valuer: Valuer, terms: pd.DataFrame) -> pd.DataFrame:
    """Price the rows. One that raises gets a note, but if all or many do, the error is not theirs."""
    if terms.empty:
        return pd.DataFrame(index=terms.index, columns=list(TYPES)).astype(TYPES)
    parts = isolating_failures(valuer.price, terms, FAILED_ATTEMPTS)
    if sum(map(len, parts)) < len(terms) or not any("predicted" in part for part in parts):
        return valuer.price(terms)
    return pd.concat(parts).reindex(terms.index).astype(TYPES)


def _in_geography_of(earlier: Model, valuer: Valuer, terms: pd.DataFrame) -> pd.Series:
    """Price with today's model on the earlier one's streets and zones, if those differ.

    New jobs or streets reach prices only with a new model, but their effect belongs to the surroundings.
    """
    versions = {model.metadata.geography_version for model in (earlier, valuer.model)}
    if len(versions) == 2 and None not in versions and len(terms):
        with suppress(PricegroveError):  # Today's model may use variables that the earlier geography lacks.
            return valuer.price(terms, geography_of=earlier)["predicted"]
    return pd.Series(np.nan, terms.index)
