"""predict, quote, requests, snapshots and the manual's queries, on two small refreshed markets."""

import io
import re
import secrets
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from common.errors import PricegroveError
from db.analysts.access import grant_analysts, open_analyst_engine
from db.engine import open_engine
from db.schema.migrate import upgrade
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones
from ingest.imports import import_file
from ingest.listings.load import Listings
from ingest.trades.load import Trades
from modeling.lifecycle.plan import Options
from modeling.lifecycle.refresh import refresh
from modeling.products.requests import answer_requests
from modeling.products.snapshots import frozen_views
from modeling.reports.words import estimate
from operations.context import DATABASE_URL_VARIABLE, Context
from pricegrove.cli import cli as pricegrove
from pricegrove.demo.city import CENTRE_LAT, CENTRE_LON, simulate_city
from pricegrove.settings_file import load_settings
from tests.support.analysts import answer_of, ask, change, summarise

SETTINGS = """
offline = true
simulated = true
trades = { unit = "acre-foot", currency = "USD", money = "nominal", price_basis = "per_annual_unit" }
rent = { candidates = ["extra_trees"], trees = 8, selection_fits = 4 }
water = { candidates = ["extra_trees"], trees = 8, selection_fits = 4 }
"""
HOSTILE = "<b>North"
CENTRE = f"{CENTRE_LAT},{CENTRE_LON}"
HOMES = f"ref,lat,lon,sqft,bedrooms\nsmall,{CENTRE},500,0\nlarge,{CENTRE},1400,3\n"
DEALS = f"region,quantity,duration_years,zone\nCA,100,,{HOSTILE}\nCA,100,1,{HOSTILE}\n"
FLAT = ["--lat", CENTRE_LAT, "--lon", CENTRE_LON, "--sqft", "500", "--bedrooms", "0"]


def trades():
    """Every other day for four years: sales near 2,000, and leases of one and five years near 100 and 450."""
    rows = pd.DataFrame({"traded_on": pd.date_range(end=date.today() - timedelta(3), periods=730, freq="2D")})
    kind, wobble = rows.index % 3, 1 + (rows.index * 7 % 11 - 5) / 100
    return rows.assign(
        region="CA",
        zone=HOSTILE,
        quantity=50 + rows.index % 101,
        duration_years=kind.map({0: None, 1: 1, 2: 5}),
        price=kind.map({0: 2000, 1: 100, 2: 450}) * wobble,
    )


def run_refresh(context, market, **options):
    refresh(context.engine, context.market(market), Options(**options))
    summarise(context.engine, market)


@pytest.fixture(scope="module")
def refreshed(new_database, tmp_path_factory):
    home = tmp_path_factory.mktemp("markets")
    (home / "pricegrove.toml").write_text(SETTINGS)
    settings = load_settings(home)
    files = simulate_city(2500, seed=1, months=16).write(home)
    trades().to_csv(home / "trades.csv", index=False)
    with new_database() as engine:
        for kind in ("walk", "drive"):
            import_network(engine, kind, files[f"{kind}_nodes"], files[f"{kind}_edges"])
        import_zones(engine, [files["zones"]])
        import_file(engine, Listings(settings.declaration("rent"), settings.imports), files["listings"])
        import_file(engine, Trades(settings.declaration("water"), settings.imports), home / "trades.csv")
        for market in ("rent", "water"):
            run_refresh(Context(engine, settings), market)
        engine.dispose()
        yield home, engine.url


@pytest.fixture
def context(refreshed, administer, monkeypatch, tmp_path):
    """A copy of the refreshed workspace, which commands run in this process use."""
    home, url = refreshed
    url, template = url.set(database=f"copy_{secrets.token_hex(4)}"), url.database
    administer(f"create database {url.database} template {template}")
    monkeypatch.setenv("PRICEGROVE_HOME", str(home))
    monkeypatch.setenv(DATABASE_URL_VARIABLE, url.render_as_string(hide_password=False))
    monkeypatch.chdir(tmp_path)
    context = Context(open_engine(url), load_settings(home))
    with context.engine.begin() as connection:
        grant_analysts(connection, context.settings.access)
    yield context
    administer(f"drop database {url.database} with (force)")


def run(*arguments):
    result = CliRunner().invoke(pricegrove, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def answer(context, market, parse=None):
    return answer_requests(context.engine, context.market(market), parse or context.parser(market))


def predict(market, content, *options):
    Path("rows.csv").write_text(content)
    return pd.read_csv(io.StringIO(run("predict", market, "rows.csv", *options)))


def test_predict_rent_keeps_every_row_in_order_and_says_why_some_have_no_price(context, monkeypatch):
    monkeypatch.setattr("ingest.files.table.Table.chunks.__defaults__", (2,))
    odd = f"=cmd(),{CENTRE},big,1\nfar,10,10,700,1\nsmall,{CENTRE},500,0\n"
    found = predict("rent", HOMES + odd)

    assert found["ref"].tolist() == ["small", "large", "'=cmd()", "far", "small"]
    assert found["lon"].iloc[0] == CENTRE_LON
    small, large, _, _, again = found["predicted_rent"]
    assert small == again
    assert large > 1.4 * small
    priced = found.dropna(subset="predicted_rent")
    assert (
        priced["predicted_rent"].between(priced["predicted_low"], priced["predicted_high"], "neither").all()
    )
    assert priced["predicted_rent_per_sqft"].tolist() == pytest.approx(
        [small / 500, large / 1400, small / 500], abs=0.006
    )
    assert found["prediction_note"].iloc[2:4].tolist() == ["unreadable sqft", "far from the street network"]


def test_predict_takes_its_own_output_and_fails_on_a_file_with_no_usable_row(context):
    first = predict("rent", HOMES)
    second = predict("rent", first.to_csv(index=False))
    assert second["input_predicted_rent"].tolist() == second["predicted_rent"].tolist()

    Path("rows.csv").write_text("lat,lon,sqft\n,,700\n")
    result = CliRunner().invoke(pricegrove, ["predict", "rent", "rows.csv"])
    assert (result.exit_code, "no coordinates" in result.stderr) == (1, True)


def test_predict_reads_standard_input_and_shows_what_a_lease_costs_each_year(context):
    rows = "region,quantity,duration\nCA,100,\nCA,100,1\n"
    result = CliRunner().invoke(pricegrove, ["predict", "water", "-", "--set", f"zone={HOSTILE}"], input=rows)
    sale, lease = pd.read_csv(io.StringIO(result.stdout)).itertuples()
    assert pd.isna(sale.predicted_yearly_price)
    assert lease.predicted_yearly_price == lease.predicted_price == pytest.approx(100, rel=0.06)


def test_predict_water_gives_the_price_three_ways_in_the_workspace_s_unit(context):
    rows = "CA,100,,af\nca,100,1,af\nCalifornia,123.348183754752,1,ML\nNV,100,,af\n"
    found = predict("water", f"region,quantity,duration,unit\n{rows}", "--set", f"zone={HOSTILE}")
    sale, lease, same_lease, elsewhere = found.itertuples()

    assert (sale.predicted_price, lease.predicted_price) == pytest.approx((2000, 100), rel=0.06)
    assert sale.predicted_total == pytest.approx(100 * sale.predicted_price, abs=1)
    assert sale.predicted_price_per_committed_unit == pytest.approx(sale.predicted_price / 20, abs=0.01)
    assert lease.predicted_price_per_committed_unit == lease.predicted_price
    assert (same_lease.predicted_total, same_lease.price_unit) == (lease.predicted_total, "USD per acre-foot")
    assert sale.supporting_trades >= 40
    assert pd.isna(elsewhere.predicted_total)
    assert elsewhere.prediction_note.startswith("declined")


def test_a_rent_quote_has_the_price_of_predict_and_its_reasons(context):
    printed = run("quote", "rent", *FLAT, "--currency", "usd", "--save", "flat.html")
    price = predict("rent", HOMES).iloc[0]
    page = BeautifulSoup(Path("flat.html").read_text("utf-8"), "lxml")

    for shown in (printed, page.text):
        assert f"USD {estimate(price.predicted_rent)}" in shown
        assert f"{estimate(price.predicted_low)} to {estimate(price.predicted_high)}" in shown
        assert f"model {price.model_id} " in shown
        assert shown.count("listings.csv") == 5
        assert "simulated" in shown.lower()
    _, _, reach, conditions, errors = pd.read_html(io.StringIO(str(page)))
    assert len(conditions) == 4
    assert (
        reach.set_index("Within reach").at["Jobs within 1.5 km on foot", "Here"] > reach["Market median"][0]
    )
    overall = ask(
        context.engine,
        """select value from analytics.model_metrics
           where (model_id, split, segment, metric) = (:id, 'holdout', 'all', 'mdape')""",
        id=int(price.model_id),
    )
    assert errors["Typical error"].iloc[-1] == f"{overall.iloc[0, 0]:.1%}"


def test_a_page_is_saved_only_once_its_currency_is_known(context, monkeypatch):
    with pytest.raises(PricegroveError, match=r"needs the currency.*--currency USD.*under \[rent\]"):
        run("quote", "rent", *FLAT, "--save", "flat.html")
    assert not Path("flat.html").exists()

    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda self: True)
    arguments = ["quote", "rent", *map(str, FLAT), "--save", "flat.html"]
    CliRunner().invoke(pricegrove, arguments, "dollars\ncad\n", catch_exceptions=False)
    assert "<dd>CAD " in Path("flat.html").read_text("utf-8")


def test_a_quote_is_not_relabelled_in_another_currency(context):
    with pytest.raises(PricegroveError, match="are in USD, and are not converted to EUR"):
        run("quote", "water", "--region", "CA", "--quantity", 100, "--currency", "EUR")


def test_a_water_quote_shows_outside_text_as_text_or_declines(context):
    lease = ["quote", "water", "--quantity", "100", "--duration-years", "5", "--set", f"zone={HOSTILE}"]
    assert "5-year lease of 100 acre-feet a year in California" in run(
        *lease, "--region", "ca", "--save", "lease.html"
    )
    page = BeautifulSoup(Path("lease.html").read_text("utf-8"), "lxml")
    assert HOSTILE in page.text
    assert page.find("b") is None
    _, comparables, _, errors = pd.read_html(io.StringIO(str(page)))
    assert comparables["Years"].tolist() == [5] * 5
    assert errors["Tested on"].iloc[0].startswith("Trades of this kind")

    with pytest.raises(Exception, match=r"no quote: no trade is in region NV; the trades are in 'CA'$"):
        run(*lease, "--region", "NV")


def test_requests_get_the_price_of_predict_or_a_reason_once(context):
    analyst = open_analyst_engine(context.engine)
    answer_of(
        analyst,
        f"""insert into requests (market, lat, lon, sqft, bedrooms, region, quantity, direction, attributes)
            values
            ('rent', {CENTRE_LAT}, {CENTRE_LON}, 500, 0, null, null, null, '{{}}'),
            ('rent', 10, 10, 500, null, null, null, null, '{{}}'),
            ('water', null, null, null, null, 'ca', 100, null, '{{"Zone": "{HOSTILE.lower()}"}}'),
            ('water', null, null, null, null, 'CA', 100, 'sideways', '{{}}'),
            ('water', null, null, null, null, 'CA', 100, null, '{{"zone": [1, {{}}], "": null}}')""",
    )
    assert [answer(context, market) for market in ("rent", "water", "rent")] == [2, 3, 0]

    flat, far, sale, *odd = ask(analyst, "select * from analytics.requests order by request_id").itertuples()
    assert flat.predicted == pytest.approx(predict("rent", HOMES)["predicted_rent"].iloc[0], abs=0.01)
    assert sale.predicted_total == pytest.approx(predict("water", DEALS)["predicted_total"].iloc[0], abs=0.5)
    assert flat.priced_on.date() == date.today()
    for declined in (far, *odd):
        assert pd.isna(declined.predicted)
        assert declined.note and pd.notna(declined.answered_at)


def test_a_flat_has_one_grade_in_predict_quotes_and_requests(context):
    priced, giant = predict("rent", f"lat,lon,sqft,bedrooms\n{CENTRE},500,0\n{CENTRE},4900,9\n").itertuples()
    insert = (
        f"insert into analytics.requests (market, lat, lon, sqft, bedrooms) values ('rent', {CENTRE}, 500, 0)"
    )
    change(context.engine, insert)
    answer(context, "rent")

    reach = max(
        priced.predicted_high / priced.predicted_rent - 1, 1 - priced.predicted_low / priced.predicted_rent
    )
    assert priced.confidence == "ABCD"[min(int(reach * 10), 3)]
    assert (giant.out_of_range, giant.confidence) == (True, "D")
    assert f"Confidence (A to D): {priced.confidence}" in run("quote", "rent", *FLAT)
    assert ask(context.engine, "select confidence from analytics.requests").squeeze() == priced.confidence


def test_every_published_price_has_a_grade(context):
    analyst = open_analyst_engine(context.engine)
    for view in (
        "rent_predictions",
        "rent_by_zone",
        "water_predictions",
        "water_quotes",
        "first_predictions",
    ):
        found = ask(analyst, f"select predicted_low, confidence from analytics.{view}")
        assert found["confidence"].isin(list("ABCD")).equals(found["predicted_low"].notna()), view
        assert found["confidence"].isin(list("ABC")).any(), view


def test_a_request_that_makes_pricing_fail_is_declined_alone(context):
    def parse(terms):
        if (terms["quantity"] == 13).any():
            raise OverflowError("unlucky")
        return context.parser("water")(terms)

    change(
        context.engine,
        """insert into analytics.requests (market, region, quantity, attributes)
           select 'water', 'CA', quantity, :attributes from generate_series(10, 14) quantity""",
        attributes={"zone": HOSTILE},
    )
    assert answer(context, "water", parse) == 5
    unpriced = ask(context.engine, "select quantity, note from analytics.requests where predicted is null")
    assert unpriced.values.tolist() == [[13, "could not be priced: unlucky"]]


def test_a_term_of_another_kind_of_market_is_named_in_the_answer(context):
    change(
        context.engine,
        f"insert into analytics.requests (market, lat, lon, region) values ('rent', {CENTRE}, 'CA')",
    )
    answer(context, "rent")
    [answered] = ask(context.engine, "select * from analytics.requests").itertuples()
    assert answered.predicted > 0
    assert "region had no effect" in answered.note


def test_logins_take_turns_when_more_requests_wait_than_a_refresh_answers(context, monkeypatch):
    monkeypatch.setattr("modeling.products.requests.REQUESTS_A_REFRESH", 2)
    change(
        context.engine,
        """insert into analytics.requests (market, region, quantity, requested_by)
           select 'water', 'CA', 5, unnest(array['eager', 'eager', 'eager', 'patient'])""",
    )
    answer(context, "water")
    answered = "select requested_by from analytics.requests where answered_at is not null order by 1"
    assert ask(context.engine, answered)["requested_by"].tolist() == ["eager", "patient"]


def test_requests_wait_for_a_champion(context):
    change(context.engine, "update core.championships set ended_at = now()")
    change(
        context.engine, "insert into analytics.requests (market, region, quantity) values ('water', 'CA', 1)"
    )
    assert answer(context, "water") == 0


@pytest.mark.slow
def test_a_snapshot_is_the_same_after_imports_a_retraction_a_promotion_and_a_migration(context, monkeypatch):
    engine, analyst = context.engine, open_analyst_engine(context.engine)

    def contents(schema):
        with engine.connect() as connection:
            views = frozen_views(connection)
        rows = {view: answer_of(analyst, f"table {schema}.{view}") for view in views}
        return {
            view: sorted(str(row) for row in rows[view] if row.get("standing", "accepted") == "accepted")
            for view in views
        }

    def prices(*options):
        return [
            predict(market, rows, *options).to_csv() for market, rows in (("rent", HOMES), ("water", DEALS))
        ]

    live_contents, live_prices = contents("analytics"), prices()
    run("snapshot", "2020-Q1")
    assert contents("snapshot_2020_q1") == live_contents

    late = ask(
        engine,
        """select posted_on, lat, lon, rent * 1.2 as rent, sqft + 9 as sqft from analytics.listings
           order by posted_on desc limit 400""",
    )
    late.to_csv("late.csv", index=False)
    import_file(
        engine, Listings(context.settings.declaration("rent"), context.settings.imports), Path("late.csv")
    )
    retraction = (
        "update core.trades set retracted = true, revision = nextval('core.revisions') where price > 2000"
    )
    change(engine, retraction)
    for market in ("rent", "water"):
        run_refresh(context, market, replace_champion=True, accept_move=True)
    change(engine, "update core.installation set views_digest = 'older'")
    upgrade(engine)

    now = contents("analytics")
    assert all(
        now[view] != live_contents[view] for view in ("listings", "trades", "rent_summary", "champions")
    )
    assert all(new != old for new, old in zip(prices(), live_prices, strict=True))
    assert contents("snapshot_2020_q1") == live_contents
    assert prices("--snapshot", "2020-q1") == live_prices

    with pytest.raises(Exception, match="never changes"):
        run("snapshot", "2020 q1")
    run("snapshot", "2020-Q1", "--drop")
    with pytest.raises(Exception, match="no snapshot"):
        prices("--snapshot", "2020-Q1")


def deliver(context, market, rows, source="files"):
    rows.to_csv(path := Path(f"{secrets.token_hex(4)}.csv"), index=False)
    import_file(context.engine, context.observations(market), path, source=source)
    refresh(context.engine, context.market(market), Options())


@pytest.mark.slow
def test_every_price_of_a_kind_says_that_newer_rows_are_held_and_a_snapshot_goes_on_saying_so(context):
    sql = "select lat, lon, sqft, bedrooms, rent / 3 rent from analytics.listings where bedrooms = 0 limit 90"
    deliver(context, "rent", ask(context.engine, sql).assign(posted_on=date.today()))
    run("snapshot", "doubtful")
    sql = "insert into analytics.requests (market, lat, lon, bedrooms) values ('rent', :lat, :lon, 0)"
    change(context.engine, sql, lat=CENTRE_LAT, lon=CENTRE_LON)
    answer(context, "rent")
    noted_zones = "select distinct bedrooms from analytics.rent_by_zone where note like '%held%'"

    note, other_size = predict("rent", HOMES)["prediction_note"]
    assert note.startswith("newer listings of its kind are held (hold") and pd.isna(other_size)
    assert ask(context.engine, "select note from analytics.requests").squeeze() == note
    assert note[1:] in " ".join(run("quote", "rent", *FLAT).split())
    assert ask(context.engine, noted_zones)["bedrooms"].tolist() == [0]
    earlier = f"posted_on={date.today() - timedelta(30)}"
    assert predict("rent", HOMES, "--set", earlier)["prediction_note"].isna().all()

    change(
        context.engine,
        "update core.listings set retracted = true from core.held_rows where listing_id = observation_id",
    )
    run_refresh(context, "rent")
    assert predict("rent", HOMES)["prediction_note"].isna().all() and ask(context.engine, noted_zones).empty
    assert predict("rent", HOMES, "--snapshot", "doubtful")["prediction_note"][0] == note


def test_held_leases_are_noted_on_the_prices_of_leases_only(context):
    leases = trades().query("duration_years == 1").tail(40)
    deliver(context, "water", leases.assign(traded_on=date.today(), price=leases["price"] * 9))
    assert predict("water", DEALS)["prediction_note"].astype("str").str.contains("held").tolist() == [
        False,
        True,
    ]
    sql = "select duration_class from analytics.water_quotes where note like '%held%'"
    assert ask(context.engine, sql).squeeze() == "lease_1y"


@pytest.mark.slow
def test_prices_say_that_the_source_of_their_kind_has_stopped(context):
    days = pd.date_range(end=date.today() - timedelta(60), periods=150)
    rows = trades().query("duration_years == 1").tail(150).assign(traded_on=days, zone="South")
    deliver(context, "water", rows, "broker")
    change(context.engine, "update core.trades set batch_id = 1 where source = 'broker'")  # It came first.
    change(context.engine, "update core.quarters set recipe = ''")
    run_refresh(context, "water")
    *others, note = predict("water", DEALS + "CA,100,1,South\n")["prediction_note"]
    assert note == f"its source 'broker' has stopped: it has sent no trades dated after {days[-1]:%F}"
    assert pd.isna(others).all()


def test_the_manual_s_queries_return_rows_and_its_views_exist(context):
    manual = (Path(__file__).parents[3] / "docs/sql.md").read_text("utf-8")
    queries = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    assert len(queries) >= 10
    assert [query for query in queries if len(run("sql", query).splitlines()) < 2] == []

    listed = set(re.findall(r"`(\w+)`", manual.partition("## The views")[2].partition("###")[0]))
    views = ask(context.engine, "select relname from pg_class where relnamespace = 'analytics'::regnamespace")
    assert listed <= set(views["relname"])
