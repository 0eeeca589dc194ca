"""The unit and currency that `init` presets serve only files whose regions are US states."""

import pytest

from common.errors import PricegroveError
from pricegrove.settings_file import load_settings, parse_settings, write_settings
from tests.support.imports import trade, trade_importer

# This is the section as `init` wrote it up to version 0.2.0.
RELEASED = """[trades]
# The terms of trade files that do not state their own. Check them before the first import.
unit = "acre-foot"  # or ML, GL, m3
currency = "USD"
money = "nominal"  # or the year to which prices are adjusted for inflation, such as 2009
"""
TERMS = "select distinct unit, currency from analytics.trades"


@pytest.fixture(params=["today's init", "released init"])
def load(request, engine, tmp_path):
    write_settings(tmp_path, offline=True)
    if request.param == "released init":
        (tmp_path / "pricegrove.toml").write_text(RELEASED)
    return trade_importer(engine, tmp_path, load_settings(tmp_path).trades)


@pytest.fixture
def load_with(engine, tmp_path):
    return lambda text: trade_importer(engine, tmp_path, parse_settings(text, tmp_path).trades)


def trades_in(*regions):
    return [trade(region=region) for region in regions]


@pytest.mark.parametrize("regions", [("CO", "new mexico", "WA", ""), ("Washington",)])
def test_a_file_of_us_states_takes_the_preset(load, regions):
    load("a.csv", [*trades_in(*regions), trade(region="Total", traded_on="")])
    assert load.rows(TERMS) == [("acre-foot", "USD")]


@pytest.mark.parametrize("regions", [("VIC",), ("WA", "NSW"), ("WA",)])
def test_any_other_file_is_asked_for_both_terms_at_once(load, regions):
    with pytest.raises(PricegroveError, match=f"--set unit=.*--set currency=.*'{regions[-1]}'"):
        load("a.csv", trades_in(*regions))
    load("a.csv", constants={"unit": "ML", "currency": "AUD"})
    assert load.rows(TERMS) == [("ML", "AUD")]


def test_wa_is_washington_in_a_market_of_us_dollars(load):
    load("a.csv", trades_in("CO"))
    assert load("b.csv", trades_in("WA")).rows_loaded == 1


def test_a_file_in_another_currency_is_asked_for_its_unit(load):
    with pytest.raises(PricegroveError, match="unit is not stated"):
        load("a.csv", trades_in("CA"), constants={"currency": "CAD"})


def test_a_released_preset_that_was_edited_rules_and_the_other_is_still_asked_for(load_with):
    load = load_with(RELEASED.replace('"acre-foot"', '"ML"'))
    with pytest.raises(PricegroveError, match=r"^a\.csv: currency is not stated"):
        load("a.csv", trades_in("VIC"))
    load("a.csv", constants={"currency": "AUD"})
    assert load.rows(TERMS) == [("ML", "AUD")]


def test_a_released_preset_is_confirmed_as_the_message_says(load_with):
    with pytest.raises(PricegroveError, match='delete the comment that ends "before the first import'):
        load_with(RELEASED)("a.csv", trades_in("South Platte"))
    load = load_with("\n".join(line for line in RELEASED.splitlines() if "first import" not in line))
    load("a.csv")
    assert load.rows(TERMS) == [("acre-foot", "USD")]
