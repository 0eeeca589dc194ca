"""Which arriving rows the screen holds, and which it accepts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.markets.water import Water
from modeling.lifecycle.screen.records import OUTLIERS, ScreenInput
from modeling.lifecycle.screen.screen import screen
from modeling.markets.water.market import WaterMarket
from tests.support.dwellings import START, history_of, market, town
from tests.support.screening import PAST, TODAY, Screened, arriving


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(1, 10_000), st.integers(1, 600), st.integers(1, 40))
def test_sound_rows_are_accepted(seed, count, days):
    assert (Screened().take(arriving(count, days, seed)) == "accepted").all()


def test_a_single_outlier_is_held_without_a_group():
    rents, rows = Screened(), arriving()
    rows.loc[17, "price"] *= 3
    assert rents.take(rows).loc[lambda standing: standing != "accepted"].to_dict() == {17: "outlier"}
    assert rents.groups == []


@pytest.mark.parametrize(("factor", "cause"), [(12 / 52, "weekly rents"), (12, "yearly rents"), (0.6, None)])
def test_a_wrong_file_is_held_whole_with_its_likely_cause(factor, cause):
    rents = Screened()
    assert (rents.take(arriving(factor=factor)) == "held").all()
    assert [(hold.grouping, hold.likely_cause) for hold in rents.groups] == [("file", cause)]


def test_weekly_rents_among_monthly_ones_are_held_and_the_rest_accepted():
    rents, rows = Screened(), arriving()
    is_weekly = rows.index % 10 < 3
    standing = rents.take(rows.assign(price=rows["price"] * np.where(is_weekly, 12 / 52, 1)))
    assert standing.tolist() == np.where(is_weekly, "held", "accepted").tolist()
    assert "4.3 times too low" in rents.groups[0].reason


def test_rents_per_bedroom_are_named():
    rents, rows = Screened(), arriving()
    standing = rents.take(rows.assign(price=rows["price"] / rows["bedrooms"]))
    assert (standing[rows["bedrooms"] > 1] == "held").all()
    assert rents.groups[0].likely_cause == "prices per bedroom"


def test_a_bad_source_does_not_hold_up_a_good_one():
    standing = Screened().take(arriving(), arriving(900, seed=2, factor=0.6, source="other"))
    assert standing.tolist() == ["accepted"] * 300 + ["held"] * 900


def test_a_flood_of_cheap_listings_at_one_address_is_held():
    rents = Screened()
    standing = rents.take(pd.concat([arriving(), arriving(seed=2, factor=0.5, lat=50.01, lon=20.02)]))
    assert standing.tolist() == ["accepted"] * 300 + ["held"] * 300
    assert "address at 50.010, 20.020" in rents.groups[0].label


def test_rows_of_a_new_city_are_held_with_their_faulty_file():
    elsewhere = arriving(10, seed=2, lat=45.0)
    rows = pd.concat([arriving(), elsewhere], ignore_index=True)
    assert (Screened().take(rows.assign(price=rows["price"] * 12 / 52)) == "held").all()


def test_the_remnant_of_a_mostly_faulty_file_is_held_too():
    rows = arriving()
    rows.loc[rows.index % 10 > 0, "price"] *= 12 / 52
    assert (Screened().take(rows) == "held").all()


def test_a_new_city_at_other_prices_is_accepted():
    elsewhere = town(400, days=7, seed=5, lat=53, price=500)
    assert (Screened().take(elsewhere.assign(observed_on=TODAY)) == "accepted").all()


@pytest.mark.slow
def test_a_feed_that_inflates_daily_is_held_before_it_is_15_percent_up():
    rents = Screened()
    accepted = [
        day for day in range(14) if (rents.take(arriving(25, 1, day, day, 1.015**day)) == "accepted").any()
    ]
    assert 3 <= max(accepted) < np.log(1.15) / np.log(1.015)


@pytest.mark.slow
def test_a_boom_of_a_third_a_year_passes():
    rents = Screened()
    for month in range(12):
        assert (rents.take(arriving(400, 30, month, 30 * month, 1.025 ** (month + 1))) == "accepted").all()


def test_a_first_load_is_screened_against_itself():
    rows = history_of(PAST)
    is_weekly = rows["observed_on"] < START + pd.Timedelta(days=14)
    rows["price"] *= np.where(is_weekly, 12 / 52, 1)
    findings = screen(market(), ScreenInput(rows[:0], rows))
    assert findings.is_held(rows["observation_id"]).equals(is_weekly)


def test_rows_that_failed_a_check_are_held_under_its_column():
    rents = Screened()
    suspects = pd.DataFrame(
        {"column_name": "rooms", "finding": "rooms fell by 1"}, len(PAST) + np.arange(1, 101)
    )
    assert rents.take(arriving(), suspects=suspects).tolist() == ["held"] * 100 + ["accepted"] * 200
    assert [(hold.label, hold.reason) for hold in rents.groups] == [("rooms", "rooms fell by 1")]


def test_a_few_rows_that_failed_a_check_open_no_incident():
    rents = Screened()
    suspects = pd.DataFrame({"column_name": "date", "finding": "stray"}, len(PAST) + np.arange(1, 4))
    assert rents.take(arriving(), suspects=suspects).tolist() == ["outlier"] * 3 + ["accepted"] * 297
    assert rents.groups == []


def swinging(seed):
    """Three years in which prices moved by about 15% a month."""
    rows = town(4000, days=1100, seed=seed).assign(
        observed_on=lambda rows: rows["observed_on"] - pd.Timedelta(days=980)
    )
    month = (rows["observed_on"] - rows["observed_on"].max()).dt.days // 30
    return rows.assign(price=rows["price"] * 1.15 ** (month % 2))


@pytest.mark.parametrize(
    ("past", "standing"), [(swinging(0), "accepted"), (PAST, "held")], ids=["volatile", "calm"]
)
def test_a_move_is_judged_by_the_markets_own_past(past, standing):
    assert set(Screened(past).take(arriving(300, 30, factor=1.2))) == {standing}


def test_a_limit_that_the_operator_set_rules_whatever_the_past():
    assert set(Screened(swinging(0), max_move=0.05).take(arriving(300, 7, factor=1.3))) == {"held"}
    assert set(Screened(max_move=0.3).take(arriving(300, 7, factor=1.2))) == {"accepted"}


def test_square_metres_are_not_blamed_where_no_floor_area_is_stated():
    rents = Screened(PAST.assign(sqft=np.nan))
    assert (rents.take(arriving(factor=4.2, sqft=np.nan)) == "held").all()
    assert rents.groups[0].likely_cause is None


def test_a_thin_kind_of_trade_given_as_totals_is_held():
    random, water = np.random.default_rng(0), WaterMarket(Water(name="water"))
    is_new = np.arange(900) >= 700
    is_thin = np.where(is_new, np.arange(900) % 9 == 0, np.arange(900) % 60 == 0)
    quantity = random.lognormal(3.5, 0.6, 900)
    terms = {
        "region": np.where(is_thin, "NM", "CO"),
        "quantity": quantity,
        "committed_quantity": 20 * quantity,
    }
    days = START + pd.to_timedelta(np.arange(900), "D")
    trades = water.rows_to_price(pd.DataFrame(terms).assign(observed_on=days)).assign(
        price=np.where(is_thin, 500, 4000)
        * random.lognormal(0, 0.15, 900)
        * np.where(is_thin & is_new, quantity, 1),
        observation_id=np.arange(900),
        entity_id=np.arange(900),
        batch_id=is_new + 1,
        source="files",
    )
    case = ScreenInput(trades[~is_new], trades[is_new])
    findings = screen(water, case)
    assert findings.is_in_group(trades["observation_id"]).tolist() == (is_thin & is_new).tolist()
    assert [hold.likely_cause for hold in findings.holds if hold.shift] == ["totals, read as prices a unit"]
    assert (
        screen(water, replace(case, pending=case.pending[::-1]))
        .held.index.sort_values()
        .equals(findings.held.index.sort_values())
    )


def test_an_attribute_that_loses_its_meaning_holds_no_rows():
    def with_fees(rows, is_stated):
        has_no_fee = np.arange(len(rows)) % 5 > 0
        attributes = np.where(has_no_fee & is_stated, '{"no_fee": true}', '{"no_fee": false}')
        return rows.assign(price=rows["price"] * np.where(has_no_fee, 1.15, 1), attributes=attributes)

    rents = Screened(with_fees(PAST, True))
    assert (rents.take(with_fees(arriving(400), False)) == "accepted").all()


def test_a_long_file_of_a_market_whose_rise_gathers_pace_is_accepted():
    rows = arriving(4200, 210)
    months = (rows["observed_on"] - TODAY).dt.days.to_numpy() / 30
    rents = Screened()
    rents.take(rows.assign(price=rows["price"] * np.exp(0.01 * months + 0.005 * months**2)))
    assert rents.groups == []


def test_an_odd_building_in_a_first_load_is_held_without_an_incident():
    odd = town(100, 20, 3).assign(lat=50.01, lon=20.02).eval("price = price / 8")
    rows = history_of(pd.concat([PAST, odd], ignore_index=True))
    findings = screen(market(), ScreenInput(rows[:0], rows))
    assert findings.is_held(rows["observation_id"])[rows["lat"] == 50.01].all()
    assert [hold.grouping for hold in findings.holds] == [OUTLIERS]


@pytest.mark.slow
def test_districts_that_drift_apart_in_a_long_and_noisy_first_load_are_accepted():
    rows = town(12_000, 3600, 4)
    years = (rows["observed_on"] - START).dt.days / 365
    is_north = rows["lat"] > rows["lat"].quantile(0.7)
    noise = np.random.default_rng(0).normal(0, 0.35, len(rows))
    rows = history_of(rows.assign(price=rows["price"] * np.exp(noise + is_north * 0.4 * np.sin(years))))
    assert not screen(market(), ScreenInput(rows[:0], rows)).is_in_group(rows["observation_id"]).any()


def houses_and_condos(rows, condos_have_area):
    """Condos are small, and cost 60% of what a house of their size would."""
    is_condo = np.arange(len(rows)) % 3 == 0
    return rows.assign(
        attributes=np.where(is_condo, '{"type": "condo"}', '{"type": "house"}'),
        price=rows["price"].mask(is_condo, 440 * np.random.default_rng(0).lognormal(0, 0.05, len(rows))),
        sqft=rows["sqft"].mask(is_condo, 450 if condos_have_area else np.nan),
        bedrooms=np.nan,
    )


def test_a_category_that_gains_a_floor_area_is_not_held():
    rents = Screened(houses_and_condos(PAST, False))
    rents.take(houses_and_condos(arriving(), True))
    assert rents.groups == []


def test_a_wrong_file_is_held_although_a_category_gains_a_floor_area_in_it():
    rents = Screened(houses_and_condos(PAST, False))
    assert (rents.take(houses_and_condos(arriving(), True).eval("price = price * 12")) == "held").all()


@pytest.mark.parametrize(("after", "standing"), [(0, "outlier"), (175, "held")])
def test_an_odd_building_of_a_long_file_opens_an_incident_only_if_it_is_recent(after, standing):
    odd = arriving(60, 5, 3, after, 1 / 8, lat=50.01, lon=20.02)
    found = Screened().take(pd.concat([arriving(3000, 180), odd], ignore_index=True))
    assert found.value_counts().to_dict() == {"accepted": 3000, standing: 60}


def noisy(rows, sigma):
    """Prices scatter as those of sales do, and one row in fifteen is in the town of Vale."""
    noise = np.random.default_rng(len(rows)).lognormal(0, sigma, len(rows))
    return rows.assign(price=rows["price"] * noise, city=np.where(rows.index % 15, "Hill", "Vale"))


def test_a_small_group_whose_prices_disagree_is_not_held():
    rents, rows = Screened(noisy(PAST, 0.2)), noisy(arriving(), 0.2)
    factors = np.exp([-2] * 4 + [-0.45] * 9 + [0.1] * 7)
    rows.loc[::15, "price"] = arriving()["price"][::15] * factors
    rents.take(rows)
    assert rents.groups == []


def test_forced_sales_all_over_the_market_do_not_hold_the_place_that_has_most():
    rents, rows = Screened(noisy(PAST, 0.2)), noisy(arriving(1200), 0.2)
    is_forced = np.random.default_rng(0).random(len(rows)) < np.where(rows["city"] == "Vale", 0.3, 0.12)
    rents.take(rows.assign(price=rows["price"] * np.where(is_forced, 0.45, 1)))
    assert rents.groups == []


@pytest.mark.slow
@pytest.mark.parametrize(("after", "is_held"), [(0, False), (173, True)])
def test_a_place_may_be_further_off_in_the_past_of_a_long_file_than_at_its_end(after, is_held):
    dearer = noisy(arriving(60, 5, 3, after, 1.55), 0.3).assign(city="Vale")
    rents = Screened(noisy(PAST, 0.3))
    rents.take(pd.concat([noisy(arriving(9000, 180), 0.3).assign(city="Hill"), dearer], ignore_index=True))
    assert bool(rents.groups) == is_held


def test_a_thin_place_that_moves_apart_over_months_is_not_held():
    rents, rows = Screened(noisy(PAST, 0.2)), noisy(arriving(480, 200), 0.2)
    rents.take(rows.assign(price=rows["price"] * np.where(rows["city"] == "Vale", 1.5, 1)))
    assert rents.groups == []


def test_the_past_of_a_dearer_area_is_accepted_although_a_few_of_its_rows_were_known():
    def borough(count, seed):
        return town(count, 120, seed, lat=50.04, price=1700)

    rents = Screened(pd.concat([PAST, borough(120, 2).eval("price = price / 1.7")], ignore_index=True))
    assert (rents.take(borough(2400, 3)) == "accepted").all()


def test_the_wrong_past_of_a_known_area_is_held():
    assert (Screened().take(town(2400, 120, 3, price=1700)) == "held").all()
