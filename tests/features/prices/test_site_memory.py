"""A market too large for long windows still knows what each building fetched long ago."""

import numpy as np
import pandas as pd
import pytest

from modeling.markets.dwellings import fitting
from modeling.markets.dwellings.specification import specification_of
from tests.support.dwellings import START, features_of, history_of, market, town

FLAT = {"lat": 50.0101, "lon": 20.0201, "sqft": 800.0, "bedrooms": 2.0}
LISTINGS = town(3000, days=300)
LISTINGS = LISTINGS.assign(
    building_id=(buildings := np.random.default_rng(1).integers(300, size=3000)).astype(str),
    price=LISTINGS["price"] * np.random.default_rng(2).lognormal(0, 0.15, 300)[buildings],
)


@pytest.fixture(autouse=True)
def short_windows(monkeypatch):
    monkeypatch.setattr(fitting, "MAX_WINDOW_ROWS", 450)


def flats(days, **terms):
    return pd.DataFrame({"observed_on": START + pd.to_timedelta(days, "D"), **FLAT, **terms})


def estimates(old_days, day):
    """For a flat in a building that let at twice the market on those days, and for one next door."""
    history = history_of(LISTINGS, flats(old_days, building_id="tower", price=2200.0))
    parameters = market().fit_parameters(history)
    recent = history[
        history["known_on"] >= START + pd.Timedelta(days=day - specification_of(parameters).lookback_days)
    ]
    asked = flats([day, day], building_id=["tower", "next door"])
    return np.exp(features_of(parameters, recent, asked).anchors["nearby"])


def test_a_building_keeps_its_premium_after_its_listings_have_left_the_window():
    tower, next_door = estimates(range(20, 28), day=300)
    assert next_door == pytest.approx(1100, rel=0.15)
    assert 1.3 * next_door < tower < 2200


def test_a_row_never_draws_on_a_record_that_holds_later_prices():
    tower, next_door = estimates(range(150, 158), day=140)
    assert tower == pytest.approx(next_door)


def test_a_market_with_long_windows_has_no_record(monkeypatch):
    monkeypatch.undo()
    assert "remembered_sites" not in market().fit_parameters(history_of(LISTINGS))
