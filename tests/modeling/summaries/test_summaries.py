from datetime import date

import numpy as np
import pandas as pd
import pytest

from modeling.summaries.matched_change import changes, contributions
from pricegrove.demo.city import simulate_city
from tests.support.analysts import add_listings, add_trades, ask, change, summarise

Q1, Q2, Q3, Q4 = (date(2020, month, 1) for month in (1, 4, 7, 10))


def street(day, level, count=40, **more):
    """Flats 300 m apart that grow dearer along the street."""
    along = np.arange(count)
    return pd.DataFrame(
        {"posted_on": day, "lat": 37.8 + along * 0.003, "rent": level * (1000 + 50 * along), **more}
    )


def everything(engine):
    return ask(engine, "select * from core.quarter_cells order by market, quarter, area, kind")


def test_a_dwelling_counts_once_at_its_last_rent(engine):
    reposts = {
        "posted_on": pd.date_range("2020-01-01", periods=9),
        "rent": [9000] * 8 + [3000],
        "dwelling_id": 1,
    }
    add_listings(engine, reposts)
    add_listings(engine, {"posted_on": "2020-02-01", "rent": [1000, 2000, 5000], "bedrooms": [1, 1, None]})
    summarise(engine, "rent")

    summary = ask(engine, "select * from analytics.rent_summary order by bedrooms")
    assert summary[["dwellings", "listings", "median_rent"]].to_numpy().tolist() == [
        [3, 11, 2000],
        [1, 1, 5000],
    ]
    assert summary["bedrooms"].isna().tolist() == [False, True]
    assert summary[["small_sample", "unfinished"]].all(axis=None)
    assert summary["mix_adjusted_change"].isna().all()
    assert ask(engine, "select dwellings from analytics.rent_totals where bedrooms = 1").iloc[0, 0] == 3


def test_a_shift_in_the_mix_is_not_a_change_in_rents(engine):
    add_listings(engine, street("2020-02-15", 1))
    add_listings(engine, pd.concat([street("2020-05-15", 1.03), *[street("2020-05-15", 1.03).tail(10)] * 5]))
    summarise(engine, "rent")

    first, second = ask(engine, "select * from analytics.rent_summary order by quarter").itertuples()
    assert second.median_rent / first.median_rent > 1.3
    assert second.mix_adjusted_change == pytest.approx(0.03)
    assert (first.unfinished, second.unfinished, first.small_sample) == (False, True, False)


def test_reposts_over_the_end_of_a_quarter_do_not_hide_the_change(engine):
    def market(day, first_street, **more):
        rows = street(day, 1.04 ** ((pd.Timestamp(day) - pd.Timestamp("2020-02-15")).days / 90), **more)
        return rows.assign(lon=-122.3 + first_street * 0.1)

    for lane in (0, 1):
        add_listings(engine, pd.concat([market("2020-02-15", lane), market("2020-05-15", lane)]))
    add_listings(
        engine, pd.concat([market(day, 2, dwelling_id=range(40)) for day in ("2020-03-31", "2020-04-01")])
    )
    summarise(engine, "rent")
    found = ask(
        engine, "select mix_adjusted_change from analytics.rent_index where area = '(all)' order by quarter"
    )
    mean_days_apart = (90 + 90 + 1) / 3
    assert found.iloc[1, 0] == pytest.approx(1.04 ** (mean_days_apart / 90) - 1)


def test_the_index_recovers_the_trend_of_the_simulated_city(engine):
    city = simulate_city(20_000, seed=3, end=date(2020, 12, 31))
    clean = city.truth["junk"].isna()
    listings = (
        city.listings[clean].drop(columns=["id", "repost_of"]).assign(dwelling_id=city.truth["dwelling"])
    )
    add_listings(engine, listings)
    summarise(engine, "rent")

    index = ask(engine, "select * from analytics.rent_index where area = '(all)' order by quarter")
    truth = city.trend.groupby(city.trend.index.to_period("Q")).mean().to_numpy()
    truth = 100 * truth / truth[0]
    assert np.abs(index["index_value"] - truth).max() < 1
    assert 100 * index["median_rent"].iloc[-1] / index["median_rent"].iloc[0] - truth[-1] > 5


@pytest.mark.parametrize("clustered", [True, False])
def test_intervals_cover_the_true_change_as_often_as_they_claim(clustered):
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(1000), 60)
    stratum = group * 15 + np.minimum(rng.geometric(0.15, len(group)) - 1, 14)
    later = rng.random(len(group)) < 0.5
    size = rng.normal(0.2 * later, 0.3)
    shared = rng.normal(0, 0.05 * clustered, 30_000)[2 * stratum + later]
    price = rng.normal(0, 0.5, 15_000)[stratum] + 0.6 * size + np.log(1.02) * later + shared
    price += rng.normal(0, 0.07, len(group)) + 3 * (rng.random(len(group)) < 0.005)
    pair = pd.DataFrame(
        {"later": later, "log_price": price, "log_size": size, "day": 91.0 * later, "group": group}
    )
    clusters = contributions(pair.assign(stratum=stratum, cluster=stratum if clustered else pair.index))

    found = changes(clusters, clusters["group"]).dropna()
    assert len(found) > 800
    assert 0.93 <= ((found["change_low"] <= 0.02) & (found["change_high"] >= 0.02)).mean() <= 0.98


def test_only_touched_quarters_are_redone_and_nothing_stays_stale(engine):
    for quarter, level in ((Q1, 1), (Q2, 1.1), (Q3, 1.2), (Q4, 1.3)):
        add_listings(engine, street(quarter.replace(day=15), level))
    assert summarise(engine, "rent") == [Q1, Q2, Q3, Q4]
    assert summarise(engine, "rent") == []
    add_listings(engine, street("2020-10-15", 1.3, 3))
    assert summarise(engine, "rent") == [Q4]

    change(engine, "update core.listings set retracted = true where posted_on = '2020-04-15'")
    waiting = ask(engine, "select awaiting_refresh from analytics.rent_summary order by quarter")
    assert waiting["awaiting_refresh"].tolist() == [False, True, True, False]
    assert summarise(engine, "rent") == [Q3]
    index = ask(engine, "select * from analytics.rent_index where area = '(all)' order by quarter")
    assert index["index_value"].tolist() == pytest.approx([100, 120, 130])
    assert not index["awaiting_refresh"].any()
    # The change over two quarters is in the index, and not in the summary's quarterly column.
    quarterly = ask(engine, "select mix_adjusted_change from analytics.rent_summary order by quarter")
    assert quarterly["mix_adjusted_change"].isna().tolist() == [True, True, False]

    change(engine, "update core.listings set posted_on = '2020-05-01' where posted_on = '2020-01-15'")
    summarise(engine, "rent")
    step_by_step = everything(engine)
    change(engine, "update core.quarters set recipe = 'other'")
    assert summarise(engine, "rent") == [Q2, Q3, Q4]
    pd.testing.assert_frame_equal(everything(engine), step_by_step)


def test_a_change_between_different_places_is_flagged(engine):
    elsewhere = street("2020-07-15", 1, 90, lon=-121)
    add_listings(
        engine,
        pd.concat([*(street(f"2020-{month}-15", 1, lon=-122) for month in ("01", "04", "07")), elsewhere]),
    )
    summarise(engine, "rent")
    flags = ask(engine, "select poorly_matched from analytics.rent_summary order by quarter")
    assert flags["poorly_matched"].tolist() == [False, False, True]


def test_a_stray_quarter_does_not_break_the_index(engine):
    add_listings(
        engine, pd.concat([street("2020-01-15", 1), street("2020-04-15", 5, 1), street("2020-07-15", 1.1)])
    )
    summarise(engine, "rent")
    index = ask(engine, "select index_value from analytics.rent_index where area = '(all)' order by quarter")
    assert index["index_value"].tolist() == pytest.approx([100, np.nan, 110], nan_ok=True)


def test_the_water_index_keeps_kinds_of_trade_apart(engine):
    def trades(day, high, low, level):
        kinds = [{"reliability": "high"}] * high + [{"reliability": "low"}] * low
        return {"traded_on": day, "attributes": kinds, "price": level * np.repeat([3000, 300], [high, low])}

    add_trades(engine, trades("2020-01-15", 5, 20, 1))
    add_trades(engine, trades("2020-04-15", 20, 5, 0.9))
    for day, price in (("2020-01-15", 100), ("2020-04-15", 200)):
        add_trades(engine, {"traded_on": [day] * 6, "duration_years": 1, "price": price})
    summarise(engine, "water")

    index = ask(
        engine,
        """select duration_class, index_value from analytics.water_index
           where region = 'CA' and quarter = '2020-04-01'""",
    )
    assert dict(index.to_numpy()) == pytest.approx({"sale": 90, "lease_1y": 200})
