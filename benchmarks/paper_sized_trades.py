"""Simulated trades with the shape of the water paper's data: 2,821 rows, 29 predictors, 1987 to 2009."""

from datetime import date

import numpy as np

from common.markets.water import Water
from features.indicators.joins import price_level
from modeling.learning.market import Evidence
from modeling.markets.water.market import WaterMarket
from modeling.studies.water.inputs import WaterInputs, study_inputs
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.trades import BASE_YEAR, simulate_trades


def paper_sized_trades(rows: int = 2821, seed: int = 0) -> WaterInputs:
    indicators = simulate_indicators(seed, end=date(2010, 1, 15))
    truth = simulate_trades(indicators, rows, seed, faulty=False).truth
    history = WaterMarket(Water(name="water")).rows_to_price(truth.assign(observed_on=truth["traded_on"]))
    history = history.assign(
        target=np.log(truth["price"] / history["scale"]),
        price_level=price_level(indicators, history["cutoff"], "cpi", BASE_YEAR),
        currency="USD",
    )
    return study_inputs(Evidence(history, indicators), BASE_YEAR, log_price=False)
