from datetime import date

import numpy as np
import pandas as pd
import pytest

from common.markets.trade_terms import TradeSettings
from common.markets.water import Water
from common.read_options import ReadOptions
from common.us_states import PAPER_STATES
from features.indicators.joins import PAPER_PREDICTORS, price_level
from ingest.imports import import_file
from ingest.settings import ImportSettings
from ingest.trades.load import Trades
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.trades import BASE_YEAR, EFFECT_OF_PDSI, NOISE, QUANTITY_ELASTICITY, simulate_trades


@pytest.fixture(scope="module")
def indicators():
    return simulate_indicators(seed=3, end=date(2010, 1, 15))


def test_trades_span_the_papers_states_and_years_and_repeat_with_their_seed(indicators):
    trades = simulate_trades(indicators, 1000, seed=1)
    pd.testing.assert_frame_equal(trades.workbook, simulate_trades(indicators, 1000, seed=1).workbook)
    assert set(trades.workbook["State"]) == set(PAPER_STATES)
    assert trades.workbook["Year"].agg(["min", "max"]).tolist() == [1987, 2009]
    assert trades.truth.loc[trades.truth["region"] != "TX", PAPER_PREDICTORS].notna().all(axis=None)


def test_the_drivers_explain_all_but_the_noise(indicators):
    truth = simulate_trades(indicators, 3000).truth
    inflation = price_level(indicators, truth["traded_on"], "cpi", BASE_YEAR)
    target = np.log(truth["price"] * truth["quantity"] / truth["committed_quantity"] / inflation)
    levels = pd.get_dummies(truth[["region", "direction", "duration_years"]].fillna(0).astype(str))
    design = np.column_stack([truth["PDSI"], np.log(truth["committed_quantity"]), levels]).astype(float)
    effects = np.linalg.lstsq(design, target)[0]
    assert effects[:2] == pytest.approx([EFFECT_OF_PDSI, QUANTITY_ELASTICITY], abs=0.01)
    assert (target - design @ effects).std() == pytest.approx(NOISE, abs=0.01)


def test_the_workbook_imports_without_options_and_only_its_faulty_rows_are_refused(
    indicators, engine, tmp_path
):
    workbook = simulate_trades(indicators, 400).workbook
    workbook.to_csv(tmp_path / "trades.csv", index=False)
    kind = Trades(
        Water(name="water", trades=TradeSettings(unit="acre-foot", currency="USD", money="nominal")),
        ImportSettings(),
    )
    report = import_file(engine, kind, tmp_path / "trades.csv", ReadOptions())
    faulty = ((workbook["TotalPrice"] == 0) | (workbook["Unknown"] == 1)).sum()
    assert (report.rows_loaded, report.rows_quarantined) == (400 - faulty, faulty)
