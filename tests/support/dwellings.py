"""Markets of dwellings in memory, with no database."""

import json

import numpy as np
import pandas as pd

from common.markets.dwellings import HomeSales, Rentals
from common.parallel import map_in_threads
from features.geography.settings import AccessibilitySettings
from modeling.learning.dataset import Dataset, predict_prices
from modeling.learning.market import Evidence
from modeling.learning.selection import choose
from modeling.learning.splits import holdout_start
from modeling.learning.training import train, training_set
from modeling.markets.dwellings.market import DwellingMarket, as_history

START = pd.Timestamp("2020-01-01")
NO_INDICATORS = pd.DataFrame(columns=["source", "indicator", "region"])
QUICK = {"candidates": ["extra_trees"], "trees": 8, "selection_fits": 4}


def town(count=1500, days=120, seed=0, lat=50.0, price=1000.0):
    """Listings within 3 km, whose price rises with floor area and towards the north, with 5% of noise."""
    random = np.random.default_rng(seed)
    north, east = random.random((2, count))
    bedrooms = random.integers(1, 4, count).astype(float)
    sqft = ((300 + 250 * bedrooms) * random.lognormal(0, 0.2, count)).round()
    return pd.DataFrame(
        {
            "observed_on": START + pd.to_timedelta(np.sort(random.integers(days, size=count)), "D"),
            "lat": lat + north / 40,
            "lon": 20 + east / 25,
            "sqft": sqft,
            "bedrooms": bedrooms,
            "price": price * (sqft / 800) ** 0.7 * np.exp(0.2 * north + random.normal(0, 0.05, count)),
        }
    )


def described(**attributes):
    """The `attributes` column, from a sequence of values for each name. None is unstated."""
    rows = pd.DataFrame(attributes, dtype=object).to_dict("records")
    return [json.dumps({name: value for name, value in row.items() if value is not None}) for row in rows]


def market(sales=False, **settings):
    declaration = (HomeSales if sales else Rentals)(name="flats", **QUICK | settings)
    return DwellingMarket(declaration, AccessibilitySettings())


def history_of(*parts):
    """Each listing is its own dwelling, known on its date, unless it says otherwise."""
    listings = pd.concat(parts, ignore_index=True)
    ids = pd.Series(np.arange(len(listings)) + 1)
    usual = {"entity_id": ids, "known_on": listings["observed_on"], "source": "file"}
    stated = {name: listings[name].fillna(usual[name]) for name in usual if name in listings}
    rows = market().rows_to_price(listings).assign(price=listings["price"], observation_id=ids, batch_id=1)
    return as_history(rows.assign(**usual | stated).astype({"entity_id": int}))


def anywhere(rows, *_):
    return rows.assign(county=None, zone_id=None, set_aside=None)


def trained(history, **settings):
    flats = market(**settings)
    dataset = Dataset(flats, Evidence(history, NO_INDICATORS), anywhere, None)
    data = training_set(dataset, holdout_start(history, flats.settings))
    return train(data, choose(data, map_in_threads), map_in_threads)


def features_of(parameters, history, terms):
    return market().featurizer(Evidence(history, NO_INDICATORS), parameters)(market().rows_to_price(terms))


def priced(model, history, terms):
    """Undated terms are priced for the day after the history."""
    flats, terms = market(), pd.DataFrame(terms)
    dated = terms.assign(
        observed_on=terms.get("observed_on", history["known_on"].max() + pd.Timedelta(days=1))
    )
    featurize = flats.featurizer(Evidence(history, NO_INDICATORS), model.parameters)
    return predict_prices(flats, model, featurize, anywhere(flats.rows_to_price(dated)))
