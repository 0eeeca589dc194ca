import numpy as np
import pandas as pd

from features.geography.income import income_fifths

STREET = pd.DataFrame({"lat": 38.0, "lon": np.arange(7) / 100})


def test_each_fifth_has_a_fifth_of_the_households_and_an_empty_zone_follows_its_neighbour():
    zones = STREET.assign(households=[100, 50, 50, 100, 100, 100, 0], rich=[1, 5, 6, 30, 90, 50, 0])
    assert income_fifths(zones).tolist() == [1, 2, 2, 3, 5, 4, 4]


def test_a_stated_income_comes_before_the_share_of_rich_households():
    zones = STREET[:5].assign(households=10, rich=range(5), median_income=[90, 70, 50, 30, 10])
    assert income_fifths(zones).tolist() == [5, 4, 3, 2, 1]


def test_zones_that_say_nothing_of_income_are_not_ranked():
    assert income_fifths(STREET.assign(households=10, jobs=range(7))) is None
    assert income_fifths(STREET.assign(households=10, rich=0)) is None
