"""Explanations, adjusted comparables and what-if prices, in two small markets whose true prices are known."""

import io
import re
from dataclasses import replace
from datetime import date
from math import prod

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.imports import import_file
from ingest.indicators.importing import import_indicators
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from modeling.products.prices import explanation_of, price_source, price_terms
from modeling.products.quote_page import quote_lines, quote_page
from modeling.products.quotes import make_quote
from modeling.products.snapshots import take_snapshot
from modeling.reports.families import presentation_of
from modeling.reports.words import period_words
from operations.context import DATABASE_URL_VARIABLE, Context, store_settings
from pricegrove.cli import cli
from pricegrove.settings_file import load_settings
from tests.support.analysts import ask, change, summarise
from tests.support.browser import layout_faults

SETTINGS = """
offline = true
trades = { unit = "acre-foot", currency = "USD", money = "nominal", price_basis = "per_annual_unit" }
rent = { candidates = ["extra_trees"], trees = 8, selection_fits = 4, currency = "EUR" }
water = { candidates = ["extra_trees"], trees = 8, selection_fits = 4 }
"""
LIFT, EAST, PER_STORAGE = 0.2, 0.4, -0.01
STUDIO = {"lat": 52.02, "lon": 21.04, "sqft": 400, "bedrooms": 0, "lift": "yes"}
LEASE = {"region": "CA", "quantity": 100, "duration_years": 5, "direction": "ag_to_urban"}


def true_rent(rows):
    return (
        50 * rows["sqft"] ** 0.5 * np.exp(LIFT * (rows["lift"] == "yes") + EAST * (rows["lon"] - 21) / 0.05)
    )


def listings(random, count=1200):
    bedrooms = random.integers(0, 3, count)
    rows = pd.DataFrame(
        {
            "posted_on": pd.Timestamp(date.today()) - pd.to_timedelta(random.integers(1, 100, count), "D"),
            "lat": random.uniform(52, 52.04, count),
            "lon": random.uniform(21, 21.05, count),
            "sqft": (400 + 250 * bedrooms + random.uniform(-80, 80, count)).round(),
            "bedrooms": bedrooms,
            "lift": random.choice(["yes", "no"], count),
        }
    )
    return rows.assign(rent=(true_rent(rows) * random.lognormal(0, 0.02, count)).round())


def storage_and_trades(random, count=500):
    """Storage is the same all year, and known from its first day. Trades are known by their year alone."""
    years = np.arange(date.today().year - 9, date.today().year + 1)
    levels = pd.Series([50, 70, 30, 60, 45, 75, 35, 55, 65, 50], years)
    storage = pd.DataFrame({"region": "CA", "indicator": "storage", "period": years - 1, "value": levels})
    rows = pd.DataFrame(LEASE | {"year": random.choice(years[:-1], count)})
    rows["quantity"] = random.integers(50, 200, count)
    rows["duration_years"] = random.choice([5, np.nan], count, p=[0.4, 0.6])
    usual = rows["duration_years"].isna().map({True: 2000, False: 450})
    noise = random.normal(0, 0.03, count)
    rows["price"] = (usual * np.exp(PER_STORAGE * (rows["year"].map(levels) - 50) + noise)).round(2)
    return storage.assign(unit="percent full", available_on=[f"{year - 1}-12-31" for year in years]), rows


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("quotes")


@pytest.fixture(scope="module")
def context(new_database, home):
    (home / "pricegrove.toml").write_text(SETTINGS)
    settings, random = load_settings(home), np.random.default_rng(0)
    storage, trades = storage_and_trades(random)
    for name, rows in {"rent": listings(random), "water": trades, "storage": storage}.items():
        rows.to_csv(home / f"{name}.csv", index=False)
    with new_database() as engine:
        context = Context(engine, settings)
        store_settings(engine, settings)
        import_indicators(
            engine, [home / "storage.csv"], None, settings.indicators, settings.imports, ReadOptions()
        )
        for market in ("rent", "water"):
            import_file(engine, context.observations(market), home / f"{market}.csv")
            refresh(engine, context.market(market), Options())
            summarise(engine, market)
        yield context


def explain(context, name, rows, snapshot=None):
    market = context.market(name)
    with context.engine.connect() as connection:
        presentation = presentation_of(connection, market)
    source = price_source(context.engine, market, snapshot)
    return price_terms(
        source.pricer, presentation, context.parser(name)(pd.DataFrame(rows)), source.day, True
    )


def quote(context, name, terms, **options):
    return make_quote(
        context.engine, context.market(name), context.parser(name)(pd.DataFrame([terms])), **options
    )


@pytest.fixture(scope="module")
def studio(context):
    return quote(context, "rent", STUDIO)


@pytest.fixture(scope="module")
def lease(context):
    return quote(context, "water", LEASE, assumed={"storage": 30})


def test_each_factor_is_near_its_true_effect(context):
    changes = [{}, {"lift": "no"}, {"lon": 21.01}, {"sqft": 900, "bedrooms": 2}]
    factors = np.log(explanation_of(explain(context, "rent", [STUDIO | change for change in changes])))
    gaps = (factors - factors.iloc[0]).iloc[1:][["effect_lift", "effect_location", "effect_size"]]
    assert gaps.to_numpy() == pytest.approx(np.diag([-LIFT, -0.6 * EAST, np.log(1.5)]), abs=0.04)


def test_an_attribute_that_is_not_stated_has_a_factor_of_one(context):
    assert explain(context, "rent", [STUDIO, STUDIO | {"lift": None}])["effect_lift"].iloc[1] == 1


def test_a_row_is_explained_the_same_alone_and_among_others(context):
    early = STUDIO | {"sqft": 800, "lift": None, "posted_on": pd.Timestamp.today() - pd.Timedelta(days=60)}
    alone, among = (explanation_of(explain(context, "rent", rows)) for rows in ([STUDIO], [early, STUDIO]))
    assert among.iloc[1].to_dict() == pytest.approx(alone.iloc[0].to_dict(), rel=1e-12)


@pytest.mark.parametrize("unpriced", [{"lat": None}, {"lat": 10}])
def test_rows_without_a_price_have_the_same_columns_and_no_factors(context, unpriced):
    factors = explanation_of(explain(context, "rent", [STUDIO | unpriced]))
    assert list(factors) == ["base_price", "effect_size", "effect_lift", "effect_location", "effect_date"]
    assert factors.isna().all(axis=None)


@pytest.mark.slow
def test_a_snapshot_explains_as_the_champion_did(context):
    take_snapshot(context.engine, "then", [context.market("rent"), context.market("water")], "test")
    for name, terms in (("rent", STUDIO), ("water", LEASE)):
        pd.testing.assert_frame_equal(
            explain(context, name, [terms], "then"), explain(context, name, [terms])
        )


def test_comparables_are_adjusted_to_the_subject(context):
    large = STUDIO | {"sqft": 650}  # no studio is as large
    rows, worth = quote(context, "rent", large).comparables.rows, true_rent(pd.DataFrame([large])).item()
    assert rows["adjusted"].tolist() == pytest.approx([worth] * 5, rel=0.08)
    assert (rows["adjusted"] / worth - 1).abs().mean() < (rows["price"] / worth - 1).abs().mean()


@pytest.mark.parametrize("made", ["studio", "lease"])
def test_the_factors_on_the_page_multiply_to_the_price_on_the_page(request, made):
    page = BeautifulSoup(quote_page(request.getfixturevalue(made), False), "lxml")
    steps = page.find("h2", string="Why this price").find_next("tbody")
    base, *factors = ([cell.text.replace(",", "") for cell in row("td")] for row in steps("tr"))
    product = float(base[3]) * prod(float(row[2]) for row in factors)
    assert page.dd.text[4:].replace(",", "") == factors[-1][3]
    assert float(factors[-1][3]) == pytest.approx(product, rel=0.01)
    assert all(re.fullmatch(r"\d\.\d{3}", row[2]) and len(row[3].rstrip("0")) <= 3 for row in factors)


def test_a_rent_quote_is_in_a_client_s_words_and_has_a_map(studio):
    page = BeautifulSoup(quote_page(studio, False), "lxml")
    for shown in (page.main.text, "\n".join(quote_lines(studio, False))):
        assert all(words in shown for words in ("EUR 1,", "Size: studio, 400 sq ft", "Lift: yes", "8 in 10"))
    assert [marker.text for marker in page.svg("text", "marker")][1:] == list("12345")


def test_a_quote_whose_comparables_have_no_exact_place_says_so_beside_a_wider_map(context, new_database):
    with new_database(copy_of=context.engine) as engine:
        change(engine, "update core.listings set is_coarse = true, place = '00-950'")
        made = quote(Context(engine, context.settings), "rent", STUDIO)
    page = BeautifulSoup(quote_page(made, False), "lxml")
    assert "No map shows the comparables, since they are placed only by a postcode" in page.main.text
    assert page.figcaption.text.startswith("The home is ") and len(page.svg("text", "marker")) == 1


@pytest.mark.parametrize(("low", "is_said"), [(0.48, True), (1.85, False)])
def test_a_quote_gives_the_interval_of_a_change_that_is_unsure(studio, low, is_said):
    table = studio.conditions.quarters
    quarters = replace(table, rows=table.rows.assign(change_low=low, change_high=1.9))
    page = quote_page(replace(studio, conditions=replace(studio.conditions, quarters=quarters)), False)
    assert (f"the change could be {low:+.0%} to +190%" in page) == is_said


def test_a_water_quote_names_its_state_in_full(lease):
    text = BeautifulSoup(quote_page(lease, False), "lxml").text
    assert "a year in California" in text and not re.search(r"\bCA\b", text)


@pytest.mark.slow
@pytest.mark.parametrize("made", ["studio", "lease"])
def test_a_quote_can_be_read_on_a_phone_and_in_print(request, made):
    assert layout_faults(quote_page(request.getfixturevalue(made), False), f"quote-{made}") == []


def test_a_quote_says_when_its_accuracy_was_measured(context, studio):
    sql = "select posted_on from analytics.rent_predictions where split = 'holdout'"
    days = ask(context.engine, sql)["posted_on"]
    errors = pd.read_html(io.StringIO(quote_page(studio, False)), match="Tested on")[0]
    assert set(errors["Their dates"]) == {period_words(days.min(), days.max())}


@pytest.mark.parametrize(
    ("factor", "said"), [(1.3, "lie above the estimate"), (0.7, "lie below the estimate")]
)
def test_a_quote_says_when_its_comparables_all_lie_on_one_side(context, new_database, studio, factor, said):
    pricer = price_source(context.engine, context.market("rent"), None).pricer
    pricer.load(date.min)
    with new_database(copy_of=context.engine) as engine:
        copy, ids = Context(engine, context.settings), studio.comparables.rows["listing_id"].tolist()
        sql = "update core.listings set price = price * :factor where listing_id = any(:ids)"
        change(engine, sql, factor=factor, ids=ids)
        assert f"All 5 comparables {said}" in quote_page(quote(copy, "rent", STUDIO, pricer=pricer), False)
        change(engine, sql, factor=factor**-2, ids=ids[:1])
        assert "All 5" not in quote_page(quote(copy, "rent", STUDIO, pricer=pricer), False)


def test_a_price_per_committed_unit_is_given_only_where_contracts_differ(context, new_database):
    sale = LEASE | {"duration_years": None}
    assert "2,000 acre-feet committed, at USD" in quote_page(quote(context, "water", sale), False)
    with new_database(copy_of=context.engine) as engine:
        change(engine, "update core.trades set retracted = true where duration_years is not null")
        assert "committed" not in quote_page(quote(Context(engine, context.settings), "water", sale), False)


def test_a_water_quote_has_units_and_no_codes_or_invented_days(lease):
    page = BeautifulSoup(quote_page(lease, False), "lxml")
    assert not re.findall(r"\w+_\w+", page.main.text + "\n".join(quote_lines(lease, False)))
    comparables = pd.read_html(io.StringIO(str(page)), match="Traded")[0]
    assert comparables["Traded"].tolist() == [date.today().year - 1] * 5
    assert "USD per acre-foot, whole lease" in comparables
    assert re.search(r"prices up to \d{4}\)", page.main.text) and "Q1" not in page.main.text
    assert "percent full" in page.main.text


def test_a_quote_sets_the_supposed_price_beside_the_ordinary_one(context, lease):
    assert lease.headlines == quote(context, "water", LEASE).headlines
    ordinary, supposed = (
        float(re.sub(r"\D", "", figures["Contract total"]))
        for figures in (lease.headlines, lease.what_if.headlines)
    )
    assert supposed / ordinary == pytest.approx(np.exp(-20 * PER_STORAGE), rel=0.02)
    assert "30 in place of 50" in lease.what_if.assumptions[0]


@pytest.mark.parametrize(
    ("given", "said"), [({"storage": "low"}, "takes a number"), ({"drought": "1"}, "are storage")]
)
def test_a_condition_that_cannot_be_supposed_is_refused(context, given, said):
    with context.engine.connect() as connection, pytest.raises(PricegroveError, match=said):
        context.market("water").assumed_conditions(connection, given)


def test_predict_prints_factors_and_supposed_prices_and_publishes_nothing(context, home, monkeypatch):
    monkeypatch.setenv("PRICEGROVE_HOME", str(home))
    monkeypatch.setenv(DATABASE_URL_VARIABLE, context.engine.url.render_as_string(hide_password=False))
    published = "select * from analytics.water_quotes order by 1, 2, 3"
    before, rows = ask(context.engine, published), "quantity,duration_years\n100,5\n70,\n"
    options = ["--explain", "--set=storage=30", "--set=region=CA", "--set=direction=ag_to_urban"]
    printed = (
        CliRunner().invoke(cli, ["predict", "water", "-", *options], rows, catch_exceptions=False).stdout
    )
    found = pd.read_csv(io.StringIO(printed))

    assert explanation_of(found).prod(axis=1).tolist() == pytest.approx(found["predicted_price"], rel=1e-4)
    assert found["effect_term"].iloc[0] == pytest.approx(450 / 2000, rel=0.1)
    assert found["what_if_change"].tolist() == pytest.approx([np.expm1(-20 * PER_STORAGE)] * 2, abs=0.03)
    pd.testing.assert_frame_equal(ask(context.engine, published), before)


@pytest.mark.parametrize(("name", "terms"), [("rent", STUDIO), ("water", LEASE)])
def test_a_snapshots_quote_has_its_own_comparables(context, new_database, name, terms):
    with new_database(copy_of=context.engine) as engine:
        copy = Context(engine, context.settings)
        market, then = copy.market(name), quote(copy, name, terms).comparables.rows
        take_snapshot(engine, "appeal", [market], "test")
        first, second = then[market.settings.key].head(2)
        table = f"update core.{market.observations} set {{}} where {market.settings.key} = {{}}"
        change(engine, table.format("retracted = true", first))
        change(engine, table.format("price = 2 * price", second))
        source = price_source(engine, market, "appeal")
        frozen = quote(copy, name, terms, pricer=source.pricer, undated_on=source.day, snapshot="appeal")
        pd.testing.assert_frame_equal(frozen.comparables.rows, then)
