import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from common.markets.dwellings import DwellingSettings
from common.markets.water import WaterSettings
from modeling.learning.splits import first_of_unseen, holdout_start, rolling_origins

LAST = pd.Timestamp("2020-12-31")


def history(rows_by_age):
    ages = np.repeat(list(rows_by_age), list(rows_by_age.values()))
    return pd.DataFrame({"observed_on": LAST - pd.to_timedelta(ages, "D"), "cluster": np.arange(len(ages))})


def days_held_out(rows, market_settings):
    return (LAST - holdout_start(rows, market_settings)).days + 1


def test_a_steady_market_holds_out_fourteen_days():
    assert days_held_out(history(dict.fromkeys(range(400), 10)), DwellingSettings()) == 14


def test_a_short_burst_holds_out_a_fifth_whatever_older_sets_are_loaded():
    burst = dict.fromkeys(range(10), 100)
    assert days_held_out(history(burst), DwellingSettings()) == 2
    assert days_held_out(history(burst | {2000: 50_000}), DwellingSettings()) == 2


def test_one_day_of_rows_has_no_holdout():
    assert holdout_start(history({0: 500}), DwellingSettings()) is None


def test_a_thin_water_market_widens_its_year():
    assert days_held_out(history(dict.fromkeys(range(3000), 1)), WaterSettings()) == 365
    assert days_held_out(history(dict.fromkeys(range(0, 8400, 14), 1)), WaterSettings()) == 99 * 14 + 1


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.integers(0, 2000), st.integers(1, 200), min_size=2, max_size=30),
    st.sampled_from([DwellingSettings(), WaterSettings()]),
)
def test_every_cut_leaves_rows_on_both_sides_and_keeps_to_its_share(rows_by_age, market_settings):
    rows = history(rows_by_age)
    origins = rolling_origins(rows, market_settings, 3)
    assert origins[0] == holdout_start(rows, market_settings)
    assert origins == sorted(set(origins), reverse=True)
    assert rows["observed_on"].min() < origins[-1] and origins[0] <= rows["observed_on"].max()
    beyond_first_day = (rows["observed_on"] > origins[0]).sum()
    assert beyond_first_day <= market_settings.holdout_max_share * len(rows)


def test_only_the_first_row_of_an_unseen_entity_decides():
    rows = pd.DataFrame({"entity_id": [1, 2, 2, 3, 1]})
    assert first_of_unseen(rows, rows["entity_id"] == 1).tolist() == [False, True, False, True, False]
