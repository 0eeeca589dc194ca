import numpy as np
import pandas as pd
import pytest

from tests.support.dwellings import START, features_of, history_of, market, town

LISTINGS = town(400, days=200).assign(entity_id=lambda rows: rows.index % 300)
HISTORY = history_of(LISTINGS)
TOMORROW = START + pd.Timedelta(days=200)
FLAT = pd.DataFrame({"observed_on": [TOMORROW], "lat": 50.01, "lon": 20.02, "sqft": 800.0, "bedrooms": 2.0})


@pytest.fixture(scope="module")
def parameters():
    return market().fit_parameters(HISTORY)


def listed(days_ago, **terms):
    dates = TOMORROW - pd.to_timedelta(np.atleast_1d(days_ago), "D")
    return FLAT.loc[[0] * len(dates)].assign(observed_on=dates, **{"price": 1100.0} | terms)


def features(parameters, *more, of=FLAT):
    return features_of(parameters, history_of(LISTINGS, *more), of).matrix.iloc[0]


def test_a_dwelling_posted_forty_times_is_one_neighbour(parameters):
    assert features(parameters, listed(range(1, 41), entity_id=999))["site_dwellings"] == 1


@pytest.mark.parametrize(("days_ago", "counted"), [([10], 0), ([150], 1), ([10, 150], 0)])
def test_a_units_earlier_letting_is_evidence_and_its_repost_is_not(parameters, days_ago, counted):
    own = listed(days_ago, entity_id=999, unit_id="4B")
    assert features(parameters, own, of=FLAT.assign(unit_id="4B"))["twins_dwellings"] == counted


def test_rows_placed_by_their_neighbourhood_are_not_one_site(parameters):
    found = features(parameters, listed(range(1, 6), is_coarse=True), of=FLAT.assign(is_coarse=True))
    assert found[["block_dwellings", "site_dwellings", "twins_dwellings"]].tolist() == [0, 0, 0]
    assert found["like_dwellings"] == features(parameters)["like_dwellings"] + 5


def test_a_building_is_one_site_though_only_its_neighbourhood_is_known(parameters):
    flats = listed(range(1, 6), is_coarse=True, building_id=list("aaabb"))
    assert features(parameters, flats, of=FLAT.assign(is_coarse=True, building_id="a"))["site_dwellings"] == 3


def test_the_age_of_the_evidence_is_that_of_the_neighbours_and_not_of_the_newest_listing(parameters):
    history = history_of(LISTINGS, listed([20, 25, 70], lat=[50.2, 50.201, 50.202]))
    assert features_of(parameters, history, FLAT.assign(lat=50.2)).support_age_days.item() == 25


def test_rows_priced_together_get_what_each_gets_alone(parameters):
    units = [f"unit {number}" for number in range(6)]
    history = history_of(LISTINGS, listed([3, 5, 8, 70, 90, 4], entity_id=range(990, 996), unit_id=units))
    asked = listed([0] * 9, unit_id=[None, *units, None, units[0]], sqft=np.arange(9.0) * 50 + 600)
    alone = [features_of(parameters, history, asked.iloc[[n]]).matrix for n in range(len(asked))]
    together = features_of(parameters, history, asked.reset_index(drop=True)).matrix
    pd.testing.assert_frame_equal(together, pd.concat(alone, ignore_index=True))
    assert together["site_dwellings"].tolist() == [6, 5, 5, 5, 6, 6, 5, 6, 5]


@pytest.mark.parametrize("seed", range(5))
def test_the_age_of_the_evidence_is_the_median(parameters, seed):
    days = np.random.default_rng(seed).integers(1, 100, seed + 1)
    history = history_of(
        LISTINGS, listed(days, lat=50.2 + days / 1e5, building_id=list(map(str, range(seed + 1))))
    )
    assert features_of(parameters, history, FLAT.assign(lat=50.2)).support_age_days.item() == np.median(days)
