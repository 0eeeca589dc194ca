import numpy as np
import pandas as pd
import pytest

from common.markets.dwellings import Rentals
from modeling.lifecycle.live_accuracy import LiveFigures, live_faults
from modeling.products.serving import champion_pricer
from modeling.products.snapshots import open_snapshot, take_snapshot
from tests.support.markets import Rents, posted

FLAT = pd.DataFrame({"lat": [38.0], "lon": -121.0, "sqft": 700, "bedrooms": 1, "posted_on": "2021-06-30"})


@pytest.mark.parametrize(
    ("figures", "fault"),
    [
        (LiveFigures(2000, 0.66, 0.0, 0.1), "held 66% of prices"),
        (LiveFigures(2000, 0.95, 0.0, 0.1), "held 95% of prices"),
        (LiveFigures(2000, 0.80, -0.08, 0.1), "8.0% too low"),
        (LiveFigures(2000, 0.73, 0.04, 0.1), None),
        (LiveFigures(110, 0.68, 0.07, 0.2), None),  # which chance explains
        (LiveFigures(2000, None, 0.0, 0.1), None),
    ],
)
def test_only_a_figure_beyond_its_band_and_beyond_chance_is_a_fault(figures, fault):
    found = live_faults(figures, Rentals(name="flats"))
    assert [fault in text for text in found] == ([True] if fault else [])


@pytest.fixture(scope="module")
def unsettled(new_database, tmp_path_factory):
    """A champion of calm months, a snapshot of it, and then a month of much noisier rents."""
    with new_database() as engine:
        rents = Rents(engine, tmp_path_factory.mktemp("live"))
        rents.configure(holdout_days=30, holdout_max_share=0.4)
        rents.load(posted(last="2021-05-31"))
        assert rents.refresh().decision == "promoted"
        take_snapshot(engine, "calm", [rents.market], "ops")
        rents.calm_quote = champion_pricer(engine, rents.market).price(FLAT)
        june = posted("2021-06-01", "2021-06-12")
        rents.load(
            june.assign(rent=(june["rent"] * np.random.default_rng(0).lognormal(0, 0.2, len(june))).round())
        )
        assert rents.refresh(accept_move=True).decision == "priced"
        yield rents


def test_new_rows_keep_the_intervals_that_stood_before_them_and_open_an_incident(unsettled):
    [coverage] = unsettled.column("select coverage from analytics.live_errors")
    [message] = unsettled.column("select message from core.incidents where key = 'rent live accuracy'")
    assert coverage < 0.6 and f"held {coverage:.0%} of prices" in message


def test_quotes_then_get_wider_intervals(unsettled):
    now = champion_pricer(unsettled.engine, unsettled.market).price(FLAT)
    before, after = (np.log(quote["high"] / quote["low"]).item() for quote in (unsettled.calm_quote, now))
    assert after > 1.2 * before


def test_a_snapshot_keeps_the_intervals_of_its_day(unsettled):
    frozen = open_snapshot(unsettled.engine, "calm", unsettled.market).pricer
    pd.testing.assert_frame_equal(frozen.price(FLAT), unsettled.calm_quote)
