"""Every way of asking for a future price follows the published outlook, in two markets that have risen."""

import io
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from modeling.products.requests import answer_requests
from modeling.products.stamp import read_stamp
from operations.context import DATABASE_URL_VARIABLE, store_settings
from pricegrove.cli import cli
from tests.support.analysts import ask, change
from tests.support.portfolios import FLATS, RIGHTS, SETTINGS, TODAY, Estate, listings, trades

pytestmark = pytest.mark.slow

# The data ends with a month, over a year ago.
LAST_DAY = (pd.Timestamp(TODAY).to_period("M") - 15).end_time.date()
AGE = (TODAY - LAST_DAY).days
FLAT = ["--lat", "52.02", "--lon", "21.02", "--sqft", "650", "--bedrooms", "1"]


def months_on(months):
    return (pd.Timestamp(LAST_DAY) + pd.DateOffset(months=months)).date()


def growth(days, monthly):
    return (1 + monthly) ** ((pd.to_datetime(days) - pd.Timestamp(LAST_DAY)).dt.days / 30.4)


@pytest.fixture(scope="module")
def risen(new_database, tmp_path_factory):
    """Rents and leases of water have risen by 1% and 2% a month, and its sales not at all."""
    flats, deals = listings(2500, AGE + 900, AGE), trades(1500, AGE + 900, AGE)
    flats.loc[0, "posted_on"] = deals.loc[0, "traded_on"] = LAST_DAY
    flats["rent"] = (flats["rent"] * growth(flats["posted_on"], 0.01)).round()
    deals["price"] *= growth(deals["traded_on"], 0.02).where(deals["duration_years"].notna(), 1)
    with new_database() as engine:
        estate = Estate(engine, tmp_path_factory.mktemp("risen"))
        store_settings(engine, estate.settings)
        for market, rows in (("rent", flats), ("water", deals)):
            estate.load(rows, market)
            estate.refresh(market, as_of=LAST_DAY + timedelta(1))
        yield engine


@pytest.fixture
def estate(risen, new_database, tmp_path):
    with new_database(copy_of=risen) as engine:
        yield Estate(engine, tmp_path)


@pytest.fixture
def run(estate, monkeypatch):
    estate.write(SETTINGS, "pricegrove.toml")
    monkeypatch.chdir(estate.folder)
    monkeypatch.setenv(DATABASE_URL_VARIABLE, estate.engine.url.render_as_string(hide_password=False))
    return lambda *arguments: CliRunner().invoke(cli, arguments, catch_exceptions=False).stdout


def explained(estate, run, *options):
    path = estate.write(FLATS.head(1).assign(posted_on=months_on(9)))
    return pd.read_csv(io.StringIO(run("predict", "rent", str(path), "--explain", *options))).iloc[0]


def flatten_the_outlook(estate):
    change(estate.engine, "update core.outlooks set change = array_fill(0, array[12])")


def test_the_factor_of_the_date_is_the_published_change(estate, run):
    sql = "select months_ahead, change from analytics.outlook where (market, region, kind) = ('rent', :a, :a)"
    factors = 1 + ask(estate.engine, sql, a="(all)").set_index("months_ahead")["change"]
    # A month's figure holds for its middle, and both dates lie between two months.
    published = np.sqrt(factors[9] * factors[10] / factors[1])
    assert explained(estate, run)["effect_date"] == pytest.approx(published, abs=0.002) and published > 1.07


def test_water_follows_the_outlook_of_its_own_product(estate):
    now, later = (
        estate.predict(RIGHTS.assign(traded_on=day), "water")["predicted"]
        for day in (LAST_DAY + timedelta(1), months_on(10))
    )
    # Growth of 2% a month fades, so it counts for somewhat fewer than the ten months.
    assert 1.02**7 < (later / now)["lease"] < 1.02**10
    assert (later / now)["share"] == pytest.approx(1, abs=0.01)


def test_the_standard_prices_of_water_are_those_of_predict(estate):
    estate.refresh("water", as_of=months_on(6))
    quotes = estate.view("water_quotes").rename(columns={"priced_on": "traded_on"})
    terms = quotes[["region", "direction", "duration_years", "quantity", "traded_on"]]
    prices = estate.predict(terms.assign(reference=["a", "b"]), "water")
    assert quotes["traded_on"].dt.date.tolist() == [months_on(6)] * 2
    assert quotes["predicted_price"].tolist() == pytest.approx(prices["predicted"].tolist(), rel=1e-4)


def test_a_snapshot_keeps_the_outlook_that_it_was_made_with(estate, run):
    before = explained(estate, run)
    run("snapshot", "then")
    flatten_the_outlook(estate)
    assert explained(estate, run)["effect_date"] == 1 < before["effect_date"]
    pd.testing.assert_series_equal(explained(estate, run, "--snapshot", "then"), before)


def test_a_loaded_champion_is_out_of_date_once_its_outlook_changes(estate):
    def stamp():
        with estate.engine.connect() as connection:
            return read_stamp(connection, estate.context.market("rent"))

    before = stamp()
    change(estate.engine, "update core.outlook_series set latest_id = null where market = 'rent'")
    assert stamp() != before


def test_a_quote_on_old_data_says_first_that_it_is_for_the_last_day(estate, run):
    lines = run("quote", "rent", *FLAT, "--save", "quote.html").splitlines()
    opening = f"This is the price of {LAST_DAY.day} {LAST_DAY:%b %Y}, the data's last day."
    page = BeautifulSoup((estate.folder / "quote.html").read_text(), "html.parser").get_text()
    assert lines[0].startswith(opening) and page.index(opening) < page.index("Monthly rent")
    assert sum("last day" in line for line in lines) == 1


@pytest.mark.parametrize(("months", "is_forecast"), [(0, False), (6, True), (13, False)])
def test_a_quote_says_when_it_rests_on_the_outlook(run, months, is_forecast):
    said = run("quote", "rent", *FLAT, "--date", str(months_on(months)))
    assert ("follows the market's outlook, which is a forecast" in said) == is_forecast


def test_a_request_is_answered_with_the_date_for_which_its_price_holds(estate):
    sql = """insert into analytics.requests (market, priced_on, lat, lon, sqft)
             values ('rent', :soon, 52.02, 21.02, 650), ('rent', null, 52.02, 21.02, 650),
                    ('rent', '2199-01-01', 52.02, 21.02, 650), ('rent', '2199-01-01', 52.02, 21.02, 1)"""
    change(estate.engine, sql, soon=months_on(3))
    answer_requests(estate.engine, estate.context.market("rent"), estate.context.parser("rent"))
    answers = ask(estate.engine, "select * from analytics.requests order by request_id")
    assert answers["priced_on"].dt.date.tolist()[:3] == [months_on(3), LAST_DAY, LAST_DAY]
    assert "since 2199-01-01 is over 12 months later" in answers["note"][2]
    assert answers["priced_on"][3].year == 2199 and pd.isna(answers["predicted"][3])


@pytest.mark.parametrize(
    ("market", "rows", "dated"), [("rent", FLATS, "posted_on"), ("water", RIGHTS, "traded_on")]
)
def test_a_portfolios_future_totals_add_up_what_predict_gives(estate, market, rows, dated):
    estate.keep(rows)
    estate.refresh(market, as_of=months_on(2))
    totals = estate.view("portfolio_outlook", "is_latest").sort_values("months_ahead")
    assert totals["priced_on"].dt.date.tolist() == [months_on(6), months_on(12)]
    for total in totals.itertuples():
        prices = estate.predict(rows.assign(**{dated: total.priced_on}), market)
        assert total.predicted == pytest.approx(
            prices.get("predicted_total", prices["predicted"]).sum(), 1e-4
        )
    assert (totals["predicted_high"] / totals["predicted_low"]).diff().iloc[1] > 0


def test_a_portfolio_of_one_has_that_propertys_future_range(estate):
    estate.keep(FLATS.head(1))
    estate.refresh(as_of=months_on(2))
    price = estate.predict(FLATS.head(1).assign(posted_on=months_on(12)))
    total, ends = estate.view("portfolio_outlook", "months_ahead = 12"), ["predicted_low", "predicted_high"]
    assert total[ends].iloc[0].tolist() == pytest.approx(price[ends].iloc[0].tolist(), rel=1e-4)


def test_a_portfolio_on_old_data_says_which_day_its_values_are_of(estate, run):
    estate.keep(FLATS)
    assert f"at the prices of {LAST_DAY}, the data's last day" in estate.refresh().summary()
    for view in ("portfolio_values", "portfolio_history", "portfolio_totals"):
        days = estate.view(view)[["valued_on", "priced_on"]].drop_duplicates()
        assert [day.date() for day in days.iloc[0]] == [TODAY, LAST_DAY] and len(days) == 1
    run("report", "rent", "--portfolio", "flats", "--save", "flats.html")
    page = BeautifulSoup((estate.folder / "flats.html").read_text(), "html.parser").get_text(" ")
    total = estate.view("portfolio_outlook", "months_ahead = 12").iloc[0]
    assert f"On {LAST_DAY.day} {LAST_DAY:%B %Y} the total" in page and f"{total['predicted']:,.0f}" in page
