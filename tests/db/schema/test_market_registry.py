import pytest
from pydantic import ValidationError

from common.errors import PricegroveError
from db.engine import execute, run_script
from db.schema.migrate import upgrade
from operations.context import store_settings
from operations.settings import Settings
from tests.support.analysts import ask

VIEWS = "select table_name from information_schema.views where table_schema = 'analytics'"


def declare(engine, **markets):
    store_settings(engine, Settings(offline=True, markets=markets))


def views_of(engine, name):
    views = ask(engine, VIEWS)["table_name"]
    return {view.removeprefix(name) for view in views if view.startswith(f"{name}_")}


def comment(engine, view, column):
    sql = f"""select col_description(attrelid, attnum) from pg_attribute
              where attrelid = 'analytics.{view}'::regclass and attname = '{column}'"""
    return ask(engine, sql).iloc[0, 0]


def add_listing(engine, market):
    with engine.begin() as connection:
        execute(
            connection,
            """insert into core.listings
                   (market, batch_id, source, dwelling_id, posted_on, known_on, lat, lon, price, sqft)
               values (:market, 1, 'files', 1, '2024-01-05', '2024-01-05', 52, 21, 3000, 50 / 0.3048 ^ 2)""",
            market=market,
        )


def test_a_declared_market_has_the_views_of_its_family(engine):
    declare(engine, order={"kind": "home-sales"}, murray={"kind": "water"})
    assert views_of(engine, "order") >= {"_listings", "_changes", "_features", "_predictions", "_by_zone"}
    assert views_of(engine, "murray") >= {"_trades", "_predictions", "_quotes"}
    assert "predicted_price" in ask(engine, "select * from analytics.order_predictions")


def test_views_and_comments_follow_the_market_s_units(engine):
    declare(engine, flats={"kind": "rentals"})
    add_listing(engine, "flats")
    assert comment(engine, "flats_listings", "floor_area") == "Floor area in square feet, if stated."
    declare(engine, flats={"kind": "rentals", "currency": "pln", "area_unit": "m2"})
    shown = ask(engine, "select floor_area, area_unit, currency from analytics.flats_listings")
    assert shown.values.tolist() == [[50, "m2", "PLN"]]
    assert comment(engine, "flats_predictions", "predicted_rent_per_area_unit").startswith(
        "Predicted monthly asking rent in PLN per square metre"
    )
    assert ask(engine, "select * from analytics.listings").empty


def test_a_market_with_data_outlives_its_section_and_an_upgrade(engine):
    declare(engine, flats={"kind": "rentals"}, typo={"kind": "rentals"})
    add_listing(engine, "flats")
    declare(engine)
    upgrade(engine, force=True)
    assert ask(engine, "select rent from analytics.flats_listings")["rent"].tolist() == [3000]
    assert views_of(engine, "typo") == set()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"kind": "home-sales"}, "cannot become home-sales"), ({"currency": "EUR"}, "are in PLN")],
)
def test_a_market_with_data_keeps_its_kind_and_currency(engine, change, cause):
    flats = {"kind": "rentals", "currency": "PLN"}
    declare(engine, flats=flats)
    add_listing(engine, "flats")
    with pytest.raises(PricegroveError, match=cause):
        declare(engine, flats=flats | change)


def test_an_empty_market_can_change_kind_unless_an_analyst_s_view_reads_it(engine):
    declare(engine, north={"kind": "rentals"})
    declare(engine, north={"kind": "water"})
    assert "trade_id" in ask(engine, "select * from analytics.north_predictions")
    with engine.begin() as connection:
        run_script(connection, "create view sandbox.mine as select * from analytics.north_trades")
    with pytest.raises(PricegroveError, match="analysts' views"):
        declare(engine, north={"kind": "rentals"})


def test_a_name_whose_views_exist_already_is_refused(engine):
    with pytest.raises(PricegroveError, match=r"analytics\.first_predictions exists already"):
        declare(engine, first={"kind": "water"})


@pytest.mark.parametrize(
    "name", ["rent", "trades", "failed", "2020", "a-b", "a__b", "Łódź", "a'b", "a\n", "x" * 31]
)
def test_an_unusable_name_is_refused(name):
    with pytest.raises(ValidationError, match="market"):
        Settings(markets={name: {"kind": "rentals"}})


def declare_as_an_earlier_version_could(engine, name, view):
    """The view stands for the market's own, which had the name before this version took it."""
    declare(engine)
    with engine.begin() as connection:
        run_script(
            connection,
            f"""insert into core.markets (market, kind) values ('{name}', 'rentals');
                update core.settings
                set document = jsonb_set(document::jsonb, '{{markets,{name}}}', '{{"kind": "rentals"}}');
                drop view analytics.{view} cascade;
                create view analytics.{view} as select 1 as of_the_market""",
        )
    add_listing(engine, name)


CLASHES = [("portfolio", "portfolio_changes"), ("rent_monthly", "rent_monthly_index")]


@pytest.mark.parametrize(("name", "view"), CLASHES)
def test_an_upgrade_stops_at_a_declared_market_whose_views_now_clash(engine, name, view):
    declare_as_an_earlier_version_could(engine, name, view)
    with pytest.raises(PricegroveError, match=f"the market {name} needs the view analytics.{view}"):
        upgrade(engine, force=True)
    assert list(ask(engine, f"select * from analytics.{view}")) == ["of_the_market"]


@pytest.mark.parametrize(("name", "view"), CLASHES)
def test_a_clashing_market_that_is_no_longer_declared_loses_only_its_views(engine, name, view):
    declare_as_an_earlier_version_could(engine, name, view)
    with engine.begin() as connection:
        run_script(connection, f"update core.settings set document = document::jsonb #- '{{markets,{name}}}'")
    for _ in range(2):
        upgrade(engine, force=True)
        declare(engine)
    assert "of_the_market" not in ask(engine, f"select * from analytics.{view}")
    assert ask(engine, "select market from core.listings")["market"].tolist() == [name]
    with pytest.raises(PricegroveError, match="cannot name a market"):
        declare(engine, **{name: {"kind": "rentals"}})
