import numpy as np
import pandas as pd
import pytest

from tests.support.dwellings import START, features_of, history_of, market, town

LISTINGS = town(3000)
TOMORROW = START + pd.Timedelta(days=120)
FLATS = town(200, seed=1).assign(observed_on=TOMORROW)


@pytest.fixture(scope="module")
def moves():
    """How the nearby estimates of flats all over the town move, once these listings arrive."""
    parameters = market().fit_parameters(history_of(LISTINGS))

    def estimates(*more):
        return features_of(parameters, history_of(LISTINGS, *more), FLATS).anchors["nearby"]

    return lambda arrivals: np.expm1(estimates(arrivals) - estimates())


def flood(count, **terms):
    return town(count, seed=2, price=500).assign(observed_on=TOMORROW - pd.Timedelta(days=1), **terms)


def test_three_hundred_half_price_listings_at_one_address_hardly_move_the_town(moves):
    found = moves(flood(300, lat=50.012, lon=20.02))
    assert abs(np.median(found)) < 0.005 and (np.abs(found) > 0.1).mean() <= 0.01


def test_a_new_source_gains_no_influence_by_its_volume(moves):
    assert abs(np.median(moves(flood(2000, source="new")))) < 0.08


def test_the_source_that_the_market_rests_on_can_move_it(moves):
    assert np.median(moves(flood(2000))) < -0.4
