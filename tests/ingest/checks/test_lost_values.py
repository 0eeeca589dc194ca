"""A delivery lacks values that its source always had, or its market has only moved."""

import numpy as np
import pandas as pd
import pytest

from ingest.checks.lost_values import lost_values


def trades(seed, count=600, delivered=150):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "day": np.arange(count) // 5,
            "site": np.arange(count),
            "district": pd.Categorical(random.choice(["north", "south", "west"], count)),
            "price": random.lognormal(6, 0.2, count).round(),
            "kind": pd.Series(random.choice(["high", "low"], count), dtype="str"),
        }
    )
    is_delivered = rows.index >= count - delivered
    return rows.assign(is_delivered=is_delivered, is_reference=~is_delivered)


def found(rows, name):
    return [(statistic.statement, statistic.among) for statistic in lost_values(rows, name)]


def test_sound_deliveries_of_any_size_lack_nothing():
    for seed in range(200):
        rows = trades(seed, delivered=5 + seed)
        assert found(rows, "price") + found(rows, "kind") == []


@pytest.mark.parametrize("seed", range(5))
def test_a_range_that_is_cut_short_is_found_at_either_end(seed):
    rows = trades(seed)
    cheap = rows[rows["is_reference"] | (rows["price"] <= 440)]
    dear = rows[rows["is_reference"] | (rows["price"] >= 370)]
    assert found(cheap, "price") == [(f"is at most {cheap.query('is_delivered')['price'].max():.0f}", "rows")]
    assert found(dear, "price") == [(f"is at least {dear.query('is_delivered')['price'].min():.0f}", "rows")]


@pytest.mark.parametrize("factor", [0.3, 0.6, 0.75, 1.3, 1.6, 3])
def test_a_market_that_has_moved_has_lost_nothing(factor):
    rows = trades(0)
    rows.loc[rows["is_delivered"], "price"] *= factor
    assert found(rows, "price") == []


def test_a_level_that_one_district_has_lost_names_the_district():
    rows = trades(0).query("not (is_delivered and district == 'west' and kind == 'low')")
    assert found(rows, "kind") == [("is other than 'low'", "rows in west")]
