"""Leases priced by what they cost each year."""

import pytest

from common.errors import PricegroveError
from ingest.trades.terms import says_yearly
from tests.support.imports import trade, trade_importer

HEADED_YEARLY = [{"date": "2020-03-15", "state": "CA", "term": 4, "quantity": 50, "Annual price per AF": 300}]
PRICES = "select total_price, yearly_price from analytics.trades order by trade_id"


@pytest.fixture
def load(engine, tmp_path):
    return trade_importer(engine, tmp_path)


def test_yearly_payments_add_up_to_the_contract_and_are_shown_beside_it(load):
    lease = {"duration_years": 4, "quantity": 50}
    rows = [
        trade(**lease, price=300, price_basis="yearly_per_unit"),
        trade(**lease, price=15_000, price_basis="yearly_total"),
        trade(**lease | {"duration_years": 0.5}, price=300, price_basis="yearly_per_unit"),
        trade(),
        trade(price_basis="yearly_per_unit"),
    ]
    load("a.csv", rows)
    assert load.rows(PRICES) == [(60_000, 300), (60_000, 300), (15_000, 300), (50_000, None)]
    assert load.reasons()[0].startswith("a sale with a yearly price")


def test_a_header_that_says_annual_is_never_a_contract_price(load):
    with pytest.raises(PricegroveError, match=r"4-year lease in row 2.*price_basis=yearly_per_unit"):
        load("a.csv", HEADED_YEARLY, constants={"price_basis": "per_annual_unit"})
    load("a.csv")
    assert load.rows(PRICES) == [(60_000, 300)]


def test_which_headers_say_yearly():
    yearly = ["AnnualPrice", "yearly_rent", "$/AF/yr", "Price per ML per year", "Price (p.a.)"]
    whole = ["InflationAdjustedPricePerAnnualAcreFoot", "price_per_annual_unit", "$/AFY", "$/annual AF"]
    assert list(filter(says_yearly, yearly + whole)) == yearly
