"""Exports that are known by their headers."""

import pytest

from common.markets.trade_terms import TradeProfile
from tests.support.imports import US_TERMS, trade_importer

NATIONAL = """origin_state,trade_type,quantity_traded,price_per_ML,duration_of_lease,date_of_registration
Queensland,Transfer,30.0000000000,1800,0,05-02-2019
Victoria,Transfer,12,3100,,06-03-2019
Victoria,Transfer,12,600,36,06-03-2019
"""
REGISTER = """Status,Approved / Refused Date,Water Share ID,Volume Traded (ML),Price Per ML ($)
Recorded,07/23/2013,WEE1,12.5,1400
Approved,07/04/2013,WEE2,3,1500
"""
TRADES = "select region, traded_on::text, duration_years, price from analytics.trades order by trade_id"


@pytest.fixture
def load(engine, tmp_path):
    def run(content, settings=None, **options):
        importer = trade_importer(engine, tmp_path, US_TERMS.model_copy(update=settings))
        (tmp_path / "a.csv").write_text(content)
        importer("a.csv", **options)
        return importer

    return run


def test_australias_export_needs_no_options_and_its_leases_are_not_guessed(load):
    loaded = load(NATIONAL)
    assert loaded.rows(TRADES) == [("QLD", "2019-02-05", None, 1800), ("VIC", "2019-03-06", None, 3100)]
    assert loaded.rows("select distinct unit, currency from analytics.trades") == [("ML", "AUD")]
    assert "--set duration_unit" in loaded.reasons()[0]


def test_an_option_wins_over_the_profile(load):
    loaded = load(NATIONAL, constants={"duration_unit": "months", "region": "MDB"})
    assert loaded.rows(TRADES)[2] == ("MDB", "2019-03-06", 3, 600)


def test_allocations_are_leases_of_a_year(load):
    content = "origin_state,quantity_traded,price_per_ML,date_of_approval\nTasmania,5,90,01-02-2020\n"
    assert load(content).rows(TRADES) == [("TAS", "2020-02-01", 1, 90)]


def test_the_operators_statuses_and_the_files_own_date_order_win_over_the_profiles(load):
    loaded = load(REGISTER, {"completed_statuses": ("recorded", "approved")})
    assert loaded.rows(TRADES) == [("VIC", "2013-07-23", None, 1400), ("VIC", "2013-07-04", None, 1500)]


def test_an_operator_declares_a_profile(load):
    broker = TradeProfile(
        recognised_by=("Deal", "Closed"),
        columns={"traded_on": "Closed", "status": "Deal"},
        constants={"region": "CO", "price_basis": "total"},
        completed_statuses=("done",),
    )
    content = "Deal,Closed,quantity,price\ndone,2020-01-15,10,900\napproved,2020-01-16,10,950\n"
    assert load(content, {"profiles": {"broker": broker}}).rows(TRADES) == [("CO", "2020-01-15", None, 90)]
