"""A source or an area that stops delivering is an incident, and one that is only slow or seasonal is not."""

from datetime import date, timedelta

import pandas as pd
import pytest

from common.errors import PricegroveError
from modeling.lifecycle.deliveries import write_off
from tests.support.analysts import add_listings, add_trades, ask, change, hold, summarise
from tests.support.feeds import feed, without

FEED = feed(a_day=10)
LOST_CITY = without(FEED, "city == 'Dearton'", first="2020-06-01")


def incidents(engine, are_open=True):
    sql = "select incident, message from analytics.incidents where closed_at is null or not :are_open"
    return dict(ask(engine, sql, are_open=are_open).to_numpy())


def deliver(engine, *files, as_of=None):
    for rows in files:
        add_listings(engine, rows)
        summarise(engine, as_of=as_of)


def by(rows, period, *keys):
    return [part for _, part in rows.groupby([rows["posted_on"].dt.to_period(period), *keys])]


def test_a_lost_city_is_one_incident_which_closes_when_the_city_is_back(engine):
    deliver(engine, LOST_CITY)
    [(incident, message)] = incidents(engine).items()
    assert incident == "rent rows missing from test"
    assert message.startswith(
        "The source 'test' has sent no listings for Dearton dated after 2020-05-31 (about"
    )
    assert ask(engine, "select part, status from analytics.gaps").to_numpy().tolist() == [
        ["Dearton", "stopped"]
    ]
    deliver(engine, feed("2020-07-01", "2020-07-07", 10))
    assert incidents(engine) == {}


def test_an_area_with_no_name_is_found_by_its_coordinates(engine):
    deliver(engine, LOST_CITY.drop(columns="city"))
    assert "for the 11 km around 37.85, -122.25" in incidents(engine)["rent rows missing from test"]


@pytest.mark.slow
def test_one_missed_month_of_rows_that_are_dated_by_month_is_an_incident(engine):
    months = LOST_CITY["posted_on"].dt.to_period("M").dt.start_time
    deliver(engine, *by(LOST_CITY.assign(posted_on=months, date_precision="month"), "M"))
    assert "Dearton dated after 2020-05-31" in incidents(engine)["rent rows missing from test"]


def test_a_region_that_stops_trading_is_an_incident(engine):
    add_trades(engine, {"traded_on": LOST_CITY["posted_on"], "region": LOST_CITY["city"]})
    summarise(engine, "water")
    assert "no trades for Dearton" in incidents(engine)["water rows missing from test"]


@pytest.mark.parametrize("key", ["city", "source"])
@pytest.mark.slow
def test_files_that_come_one_by_one_may_lag_by_a_delivery_and_no_more(engine, key):
    rows = feed(last="2020-05-31", a_day=10).assign(
        source=lambda rows: rows["city"] if key == "source" else "a"
    )
    files = by(rows, "M", key)
    deliver(engine, *files[:7])
    assert incidents(engine, are_open=False) == {}
    deliver(engine, files[8])
    assert len(incidents(engine)) == 1


@pytest.mark.slow
def test_a_register_that_is_always_two_months_behind_has_not_stopped(engine):
    register = by(feed("2019-11-01", "2020-04-30", 5, seed=1, source="register"), "M")
    deliver(engine, *(rows for pair in zip(by(FEED, "M"), register, strict=True) for rows in pair))
    assert incidents(engine, are_open=False) == {}


def test_a_thin_area_may_be_silent_for_weeks(engine):
    village = feed(last="2020-05-15", a_day=0.2, seed=1, city="Thorpe", lat=39.5)
    deliver(engine, pd.concat([FEED, village]))
    assert incidents(engine) == {}


@pytest.mark.parametrize(("a_day", "status"), [(5, "stopped"), (60, "missing")])
def test_a_hamlet_that_stops_is_an_incident_only_where_it_could_move_a_figure(engine, a_day, status):
    rows = feed("2020-01-01", "2020-08-15", a_day)
    hamlet = rows[rows["posted_on"] < "2020-05-01"].drop_duplicates("posted_on").iloc[::4]
    deliver(engine, pd.concat([rows, hamlet.assign(city="Thorpe", lat=39.5)]))
    assert ask(engine, "select part, status from analytics.gaps").to_numpy().tolist() == [["Thorpe", status]]
    assert bool(incidents(engine)) == (status == "stopped")


@pytest.mark.slow
def test_an_area_may_fall_silent_in_the_season_in_which_it_did_last_year(engine):
    rows = feed("2019-01-01", a_day=6)
    deliver(engine, rows[(rows["city"] == "Cheapside") | ~rows["posted_on"].dt.month.isin([5, 6, 7])])
    assert ask(engine, "select * from analytics.gaps").empty


@pytest.mark.parametrize(("last", "levels"), [("2020-05-14", []), ("2020-05-31", ["source"])])
def test_a_pause_of_the_whole_market_is_no_area_s_fault_and_a_gap_only_if_long(engine, last, levels):
    deliver(engine, FEED[~FEED["posted_on"].between("2020-05-01", last)])
    assert ask(engine, "select * from analytics.gaps")["part_level"].tolist() == levels
    assert incidents(engine) == {}


@pytest.mark.parametrize("last", ["2019-12-31", "2020-02-15"])
def test_an_old_file_from_another_source_is_no_incident(engine, last):
    add_listings(engine, feed("2019-12-01", last, 10, seed=1, source="archive"))
    deliver(engine, FEED)
    assert incidents(engine) == {}


@pytest.mark.parametrize("is_retracted", [False, True])
def test_an_area_whose_rows_were_held_opens_no_second_incident(engine, is_retracted):
    add_listings(engine, FEED)
    hold(engine, condition := "city = 'Dearton' and posted_on >= '2020-06-01'")
    change(engine, f"update core.listings set retracted = {is_retracted} where {condition}")
    summarise(engine)
    assert incidents(engine) == {}
    assert ask(engine, "select status from analytics.gaps").squeeze() == ["held", "retracted"][is_retracted]


def test_outliers_elsewhere_do_not_explain_a_lost_area(engine):
    add_listings(engine, without(FEED, "city == 'Cheapside'"))
    hold(engine, "city = 'Dearton' and posted_on >= '2020-05-01' and mod(listing_id, 2) = 0")
    change(engine, "update core.holds set grouping = 'row'")
    summarise(engine)
    assert "Cheapside" in incidents(engine)["rent rows missing from test"]


@pytest.mark.slow
def test_the_only_source_is_late_by_the_calendar_if_it_has_kept_pace_with_it(engine):
    for rows in by(FEED[FEED["posted_on"] < "2020-02-03"], "W"):
        deliver(engine, rows, as_of=rows["posted_on"].max().date() + timedelta(1))
    summarise(engine, as_of=date(2020, 2, 11))
    assert incidents(engine) == {}
    summarise(engine, as_of=date(2020, 2, 17))
    assert "no listings dated after 2020-02-02" in incidents(engine)["rent rows missing from test"]
    deliver(engine, feed("2020-02-03", "2020-02-17", 10), as_of=date(2020, 2, 18))
    assert incidents(engine) == {}


def test_history_that_was_loaded_over_a_few_days_is_never_late(engine):
    for day, rows in enumerate(by(FEED, "M")[:4], 1):
        deliver(engine, rows, as_of=date(2023, 1, day))
    summarise(engine, as_of=date(2023, 3, 15))
    assert incidents(engine) == {}


@pytest.mark.slow
def test_an_area_that_is_written_off_is_no_incident_until_it_comes_back_and_stops_again(engine):
    deliver(engine, LOST_CITY)
    with engine.begin() as connection:
        with pytest.raises(PricegroveError, match="lacks no rows"):
            write_off(connection, "rent", "test", "Cheapside")
        assert write_off(connection, "rent", "test", "Dearton") == ["Dearton from 2020-06-01"]
    deliver(engine, without(feed("2020-07-01", "2020-07-31", 10), "city == 'Dearton'"))
    assert incidents(engine) == {}
    deliver(engine, without(feed("2020-08-01", "2020-11-30", 10), "city == 'Dearton'", first="2020-11-01"))
    assert "Dearton dated after 2020-10-31" in incidents(engine)["rent rows missing from test"]
