import numpy as np
import pandas as pd
import pytest

from modeling.learning.ensemble import NO_FOLD
from modeling.learning.market import Evidence
from modeling.markets.reference import Pricing
from tests.support.dwellings import (
    NO_INDICATORS,
    START,
    anywhere,
    described,
    history_of,
    market,
    town,
    trained,
)


def reference_of(history):
    flats, evidence = market(), Evidence(history, NO_INDICATORS)
    model = trained(history, max_training_rows=2000)
    featurize = flats.featurizer(evidence, model.parameters)

    def log_prices(rows):
        return model.estimate(featurize(rows), np.full(len(rows), NO_FOLD))[0]

    pricing = Pricing(
        evidence, model.parameters, lambda terms: anywhere(flats.rows_to_price(terms)), log_prices
    )
    return flats.reference(pricing), log_prices


@pytest.fixture(scope="module")
def found():
    """A large cheap town, and a dear one whose listings were all posted last."""
    dear = town(5200, days=2, seed=1, lat=50.1, price=2000)
    late = dear.assign(observed_on=dear["observed_on"] + pd.Timedelta(days=19))
    history = history_of(town(14_000, days=19), dear[:300].assign(observed_on=START), late[300:])
    reference, log_prices = reference_of(history)
    return history, reference, np.exp(log_prices(reference.row)[0])


def test_the_typical_home_is_priced_as_such_homes_are_whichever_came_last(found):
    history, reference, base_price = found
    such_homes = history[history["bedrooms"] == reference.row["bedrooms"].item()]
    assert base_price == pytest.approx(such_homes["price"].median(), rel=0.06)


def test_its_peers_stand_for_the_whole_market(found):
    history, reference, _ = found
    assert (reference.peers["lat"] > 50.1).mean() == pytest.approx((history["lat"] > 50.1).mean(), abs=0.04)


def renovation_in_the_base_price(seed):
    """The share of a renovation's worth that the typical home's price includes.

    Half of all flats are renovated, but each of 150 buildings has a share of its own.
    """
    flats, random = town(3000, seed=seed), np.random.default_rng(seed)
    building = random.integers(150, size=len(flats))
    is_renovated = random.random(len(flats)) < random.beta(0.5, 0.5, 150)[building]
    flats = flats.assign(
        lat=50 + random.random(150)[building] / 40,
        lon=20 + random.random(150)[building] / 25,
        price=flats["price"] * np.exp(0.3 * is_renovated + random.normal(0, 0.15, 150)[building]),
        attributes=described(renovated=is_renovated.tolist()),
    )
    reference, log_prices = reference_of(history_of(flats))
    stated = described(renovated=[None, False, True])
    base, plain, renovated = log_prices(pd.concat([reference.row] * 3).assign(attributes=stated))
    return (base - plain) / (renovated - plain)


def test_the_typical_home_is_in_a_building_with_about_the_usual_share_of_fine_flats():
    """In any one town the choice of building turns on noise, so many towns are averaged."""
    shares = np.array([renovation_in_the_base_price(seed) for seed in range(16)])
    assert np.abs(shares - 0.5).mean() < 0.22
