"""Half a year of a sound feed, and then monthly files whose rows are true but may be no fair sample."""

import pandas as pd
import pytest

from flows.corrections import release
from modeling.lifecycle.deliveries import write_off
from modeling.lifecycle.failed_checks import release_questioned
from modeling.lifecycle.holds import screen_pending
from modeling.lifecycle.plan import Options
from operations.settings import Settings
from tests.support.analysts import summarise
from tests.support.feeds import feed
from tests.support.markets import QUICK, Rents

ROWS = feed("2020-01-01", "2020-09-30", a_day=12).round({"lat": 5, "lon": 5, "sqft": 0, "rent": -1})
ROWS["floor"] = ROWS.index % 9
HISTORY = ROWS[ROWS["posted_on"] < "2020-07-01"]
JULY, AUGUST, SEPTEMBER = (ROWS[ROWS["posted_on"].dt.month == month] for month in (7, 8, 9))
INCIDENT = "rent failed check of files"


def small_half(rows):
    """A filter on size lets only a few of the larger dwellings through."""
    return rows[(rows["sqft"] < 700) | (rows.index % 10 == 0)]


def deliver(rents, *files, **options):
    for rows in files:
        rows.to_csv(path := rents.folder / f"{len(list(rents.folder.iterdir()))}.csv", index=False)
        rents.importer(path.name, **options)
        screen_pending(rents.engine, rents.market, Options())
    summarise(rents.engine)


def doubt(rents):
    sql = "select in_doubt_because from analytics.rent_index where area = '(all)' and quarter = '2020-07-01'"
    return rents.frame(sql).fillna("none").squeeze()


def incidents(rents):
    return dict(rents.frame("select key, message from core.incidents where closed_at is null").to_numpy())


@pytest.fixture(scope="module")
def half_a_year(new_database, tmp_path_factory):
    with new_database() as engine:
        deliver(Rents(engine, tmp_path_factory.mktemp("feed")), HISTORY)
        yield engine


@pytest.fixture
def rents(new_database, half_a_year, tmp_path):
    with new_database(copy_of=half_a_year) as engine:
        yield Rents(engine, tmp_path)


def test_a_file_that_lacks_large_dwellings_puts_the_median_in_doubt_and_names_the_column(rents):
    deliver(rents, JULY, AUGUST, small_half(SEPTEMBER))
    assert doubt(rents) == "failed check"
    assert "In 2.csv (batch 4), sqft is" in incidents(rents)[INCIDENT]


@pytest.mark.slow
def test_true_rows_that_are_questioned_stay_in_use(rents):
    deliver(rents, small_half(JULY))
    assert INCIDENT in incidents(rents)
    assert rents.column("select count(*) from analytics.held_rows") == [0]


@pytest.mark.slow
def test_a_lasting_fault_fails_in_each_file_and_is_one_incident(rents):
    deliver(rents, *(rows.assign(sqft=None) for rows in (JULY, AUGUST, SEPTEMBER)))
    sql = "select distinct batch_id from analytics.checks where finding ~ 'sqft is blank' order by 1"
    assert rents.column(sql) == [2, 3, 4]
    assert (doubt(rents), list(incidents(rents))) == ("failed check", [INCIDENT])


def test_one_release_settles_every_file_of_a_lasting_change_and_makes_it_normal(rents):
    deliver(rents, JULY.assign(sqft=None), AUGUST.assign(sqft=None))
    with rents.engine.begin() as connection:
        assert release_questioned(connection, "rent", 2) == [2, 3]
    deliver(rents, SEPTEMBER.assign(sqft=None))
    assert (doubt(rents), incidents(rents)) == ("none", {})


def test_a_failed_check_that_moves_no_figure_leaves_it_fit(rents):
    deliver(rents, JULY, AUGUST, SEPTEMBER.assign(sqft=None))
    assert rents.column("select count(*) from analytics.checks where not success")[0] > 0
    assert (doubt(rents), incidents(rents)) == ("none", {})


@pytest.mark.slow
def test_an_attribute_that_goes_blank_puts_no_figure_in_doubt(rents):
    deliver(rents, JULY.assign(floor=None))
    assert "floor" in rents.column("select column_name from analytics.checks where not success")
    assert (doubt(rents), incidents(rents)) == ("none", {})


def test_the_doubt_ends_when_the_missing_rows_come(rents):
    deliver(rents, small_half(JULY))
    deliver(rents, JULY.drop(small_half(JULY).index))
    assert (doubt(rents), incidents(rents)) == ("none", {})


@pytest.mark.slow
def test_the_doubt_ends_when_the_file_is_replaced(rents):
    deliver(rents, JULY.assign(sqft=None))
    assert doubt(rents) == "failed check"
    deliver(rents, JULY, replace=2)
    assert (doubt(rents), incidents(rents)) == ("none", {})


@pytest.mark.slow
def test_a_source_that_sends_each_month_in_parts_is_not_questioned(rents):
    deliver(rents, small_half(JULY), JULY.drop(small_half(JULY).index), small_half(AUGUST))
    assert INCIDENT not in incidents(rents)
    sql = "select distinct consequence from analytics.checks where batch_id = 4 and finding ~ '^sqft'"
    assert rents.column(sql) == ["warning"]


@pytest.mark.slow
def test_a_file_that_is_held_opens_no_second_incident(rents):
    is_charged = JULY.index % 2 == 0
    deliver(rents, JULY.assign(rent=JULY["rent"].mask(is_charged, (JULY["rent"] * 1.37).round())))
    assert list(incidents(rents)) == ["rent hold 1"]


@pytest.mark.slow
def test_a_lost_city_is_one_incident_which_a_write_off_settles_for_good(rents):
    deliver(rents, *(rows[rows["city"] == "Cheapside"] for rows in (JULY, AUGUST)))
    assert list(incidents(rents)) == ["rent rows missing from files"]
    with rents.engine.begin() as connection:
        write_off(connection, "rent", "files", None)
    deliver(rents, SEPTEMBER[SEPTEMBER["city"] == "Cheapside"])
    assert (doubt(rents), incidents(rents)) == ("none", {})


@pytest.mark.slow
def test_release_says_what_it_settled_and_loads_no_quarantined_row(engine, tmp_path, run_flows):
    deliver(rents := Rents(engine, tmp_path), HISTORY, pd.concat([JULY, AUGUST[:60].assign(rent=9_999_999)]))
    assert INCIDENT in incidents(rents)
    with run_flows(Settings(offline=True, rent=QUICK | {"candidates": ["ols"]})):
        assert "failed checks of batch 2 no longer" in release(2, "ops", "those have no price yet")
    assert incidents(rents) == {}
    assert rents.column("select rows_quarantined from analytics.batches where batch_id = 2") == [60]
