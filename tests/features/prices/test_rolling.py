import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from features.prices.rolling import RollingMedian, Window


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
