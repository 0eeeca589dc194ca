import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features import hedonic
from features.nearby import NearbyRents
from features.rolling import RollingMedian, Window


def listings(seed, count=120, days=40):
    random = np.random.default_rng(seed)
    observed = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(random.integers(days, size=count)), "D")
    dwelling = random.integers(count // 2, size=count)
    return pd.DataFrame(
        {
            "observed_on": observed,
            "known_on": observed + pd.to_timedelta(random.integers(3, size=count), "D"),
            "cutoff": observed,
            "entity_id": dwelling,
            "lat": 37.7 + dwelling % 7 / 1000,
            "lon": -122.4,
            "sqft": 600.0 + 10 * dwelling,
            "bedrooms": dwelling % 3 * 1.0,
            "value": random.normal(size=count),
        }
    )


def plain_median(history, row, min_rows):
    known = history[(history["known_on"] < row.cutoff) & (history["bedrooms"] == row.bedrooms)]
    latest = known.sort_values("observed_on", kind="stable").drop_duplicates("entity_id", keep="last")
    window = latest[latest["observed_on"] >= latest["observed_on"].tail(min_rows).min()]
    return window.loc[window["entity_id"] != row.entity_id, "value"].median()


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 15))
def test_the_rolling_median_equals_a_plain_one(seed, min_rows):
    history = listings(seed, count=60)
    groups = history["bedrooms"].to_numpy(int)
    found = RollingMedian(history, groups, history["value"].to_numpy()).at(history, groups, Window(min_rows))
    np.testing.assert_allclose(
        found.median, [plain_median(history, row, min_rows) for row in history.itertuples()]
    )


def nearby(history, rows):
    finder = NearbyRents(history, history["bedrooms"].to_numpy(), history["value"].to_numpy())
    return pd.DataFrame(finder.at(rows, rows["bedrooms"].to_numpy()))


@pytest.mark.parametrize("position", [30, 70, 119])
def test_nearby_rents_use_neither_the_day_itself_nor_later_days_nor_the_same_dwelling(position):
    history = listings(1)
    row = history.iloc[[position]]
    barred = (history["known_on"] >= row["cutoff"].item()) | (history["entity_id"] == row["entity_id"].item())
    found = nearby(history, row)
    assert found.equals(nearby(history.assign(value=history["value"].mask(barred, 99)), row))
    assert not found.equals(nearby(history.assign(value=history["value"].where(barred, 99)), row))


def test_a_dwelling_posted_forty_times_is_one_neighbour():
    history = listings(2, count=40).assign(entity_id=1, lat=37.7)
    row = history.tail(1).assign(entity_id=2, cutoff=pd.Timestamp("2020-03-01"))
    assert nearby(history, row)["site_dwellings"].item() == 1


def test_the_hedonic_level_ignores_a_shift_in_the_mix():
    rows = listings(3, count=4000, days=60)
    later = rows["observed_on"] >= "2020-02-01"
    dear = np.random.default_rng(0).random(len(rows)) < np.where(later, 0.8, 0.2)
    rows = rows.assign(entity_id=rows.index, lat=rows["lat"] + dear * 0.5)
    rows["target"] = 0.5 * dear + 0.03 * later - 0.3 * np.log(rows["sqft"]) + 0.02 * rows["value"]
    january, february = hedonic.fit_hedonic(rows)["effects_month"]
    assert february - january == pytest.approx(0.03, abs=0.005)
