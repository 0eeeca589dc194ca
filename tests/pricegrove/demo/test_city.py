from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from pricegrove.demo.city import simulate_city
from pricegrove.demo.rentals import simulate_listings

END = date(2024, 6, 30)


@pytest.fixture(scope="module")
def city():
    return simulate_city(20_000, seed=3, end=END)


def test_the_seed_decides_the_city():
    first, again, other = (simulate_city(500, seed, end=END).listings for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first, again)
    assert not first["rent"].equals(other["rent"])


def test_listings_span_two_years_in_order(city):
    assert len(city.listings) == city.listings["id"].nunique() == 20_000
    assert city.listings["posted_on"].is_monotonic_increasing
    assert city.listings["posted_on"].agg(["min", "max"]).dt.date.tolist() == [
        date(2022, 7, 1),
        END,
    ]


def test_rents_follow_the_trend_while_the_median_outruns_it(city):
    rows = city.listings.join(city.truth)[city.truth["junk"].isna()]
    level = rows["fair_rent"] / city.trend[rows["posted_on"]].to_numpy()
    assert np.allclose(level.groupby(rows["dwelling"]).transform("first"), level)
    assert np.log(rows["rent"] / rows["fair_rent"]).abs().mean() < 0.05
    by_quarter = level.groupby(rows["posted_on"].dt.to_period("Q")).median()
    assert by_quarter.iloc[-1] / by_quarter.iloc[0] > 1.05


def test_a_repost_points_at_an_earlier_listing_of_its_dwelling(city):
    rows = city.listings.join(city.truth).set_index("id")
    reposts = rows.dropna(subset="repost_of")
    originals = rows.loc[reposts["repost_of"]]
    assert len(reposts) > 2000
    assert (originals["dwelling"].to_numpy() == reposts["dwelling"].to_numpy()).all()
    assert (originals["posted_on"].to_numpy() < reposts["posted_on"].to_numpy()).all()


@pytest.mark.parametrize("network", ["walk", "drive"])
def test_every_street_can_be_reached(city, network):
    nodes = pd.Index(getattr(city, f"{network}_nodes")["node_id"])
    edges = getattr(city, f"{network}_edges")
    ends = nodes.get_indexer(edges["from_id"]), nodes.get_indexer(edges["to_id"])
    graph = coo_array((edges["length_m"], ends), shape=(len(nodes), len(nodes)))
    assert connected_components(graph, connection="strong")[0] == 1


def test_listings_go_where_the_housing_is():
    zones = pd.DataFrame(
        {"zone_id": [1, 2, 3], "lat": [40, 40.05, 40.1], "lon": -100, "units": [900, 0, 100]}
    ).assign(jobs=10, households=50, rich=5)
    rentals = simulate_listings(zones, 5000, months=3, end=END)
    shares = rentals.truth["zone_id"].value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({1: 0.9, 3: 0.1}, abs=0.05)
    assert rentals.listings["posted_on"].min() == pd.Timestamp("2024-03-31")
