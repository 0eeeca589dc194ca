"""Simulated water trades in the layout of the water paper's workbook, with known drivers of price."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from common.us_states import PAPER_STATES
from features.indicators.joins import PAPER_PREDICTORS, indicator_features, price_level
from pricegrove.demo.indicators import YEARS_BEFORE_FIRST_TRADE

DRIVERS = ["Duration", "Direction", "Quantity", "State", "PDSI"]
BASE_YEAR = 2009
DISCOUNT_RATE = 0.05
NOISE = 0.25

# flag in the workbook, with its spelling: share of trades, effect on the log price
DIRECTIONS = {
    "AgtoAg": (0.27, -0.6),
    "AgtoUrban": (0.38, 0.5),
    "AgtoEnivo": (0.13, -0.3),
    "UrbantoUrban": (0.15, 0.6),
    "UrbantoAg": (0.04, -0.2),
    "UrbantoEnviro": (0.03, 0.0),
}
UNUSED_FLAGS = ["EnvirotoAg", "EnvirotoUrban", "EnvirotoEnviro", "Combination", "Exchange", "Recycled"]
# years, infinite for a sale: share of trades, dollars of the base year per committed acre-foot
DURATIONS = {1: (0.4, 60), 3: (0.06, 95), 5: (0.06, 95), 10: (0.03, 95), 25: (0.07, 140), np.inf: (0.38, 210)}
STATE_SHARES = [0.08, 0.2, 0.24, 0.05, 0.03, 0.05, 0.06, 0.05, 0.12, 0.04, 0.04, 0.04]
STATE_EFFECTS = [0.1, 0.45, 0.6, -0.7, -0.6, 0.3, 0.5, -0.4, -0.1, -0.2, -0.3, -0.5]
QUANTITY_ELASTICITY = -0.15
EFFECT_OF_PDSI = -0.14
SHARE_WITHOUT_PRICE = 0.02
SHARE_WITHOUT_DIRECTION = 0.01


@dataclass(frozen=True)
class SimulatedTrades:
    workbook: pd.DataFrame
    # The same rows in plain terms, with the indicators as known then. Prices are nominal, per annual unit.
    truth: pd.DataFrame


def simulate_trades(
    indicators: pd.DataFrame, size: int, seed: int = 0, faulty: bool = True
) -> SimulatedTrades:
    """`size` trades over the span of the simulated `indicators`.

    With `faulty`, a few lack a price or a direction in the workbook, as in the paper's file.
    """
    random = np.random.default_rng(seed)
    drought_periods = indicators.loc[indicators["indicator"] == "pdsi", "period"]
    first_year = drought_periods.min().year + YEARS_BEFORE_FIRST_TRADE
    months = pd.date_range(str(first_year), drought_periods.max(), freq="MS")
    state = random.choice(len(PAPER_STATES), size, p=STATE_SHARES)
    direction = _draw(random, DIRECTIONS, size)
    duration = _draw(random, DURATIONS, size)
    years = duration.index.to_numpy(float)
    quantity = np.exp(random.normal(5.5, 1.6, size)).round().clip(1)
    committed = quantity * (1 - (1 + DISCOUNT_RATE) ** -years) / (1 - 1 / (1 + DISCOUNT_RATE))
    truth = pd.DataFrame(
        {
            "region": np.array(PAPER_STATES)[state],
            "traded_on": np.sort(random.choice(months, size)),
            "direction": direction.index,
            "duration_years": np.where(np.isinf(years), np.nan, years),
            "quantity": quantity,
            "committed_quantity": committed.round(2),
        }
    )
    known = indicator_features(indicators, truth.assign(cutoff=truth["traded_on"]))
    inflation = price_level(indicators, truth["traded_on"], "cpi", BASE_YEAR)
    if inflation is None:
        raise ValueError(f"the simulated indicators must run through {BASE_YEAR}")
    effects = (
        direction.to_numpy()
        + np.array(STATE_EFFECTS)[state]
        + QUANTITY_ELASTICITY * np.log(committed / 1000)
        + EFFECT_OF_PDSI * known["PDSI"]
    )
    truth["fair_price"] = duration.to_numpy() * np.exp(effects) * inflation * committed / quantity
    totals = (truth["fair_price"] * quantity * np.exp(random.normal(0, NOISE, size))).round(2)
    truth["price"] = totals / quantity
    workbook = _workbook(truth, totals, inflation)
    if faulty:
        luck = random.random(size)
        workbook.loc[luck < SHARE_WITHOUT_PRICE, workbook.filter(like="Price").columns] = 0
        unknown = luck > 1 - SHARE_WITHOUT_DIRECTION
        workbook.loc[unknown, list(DIRECTIONS)] = 0
        workbook.loc[unknown, "Unknown"] = 1
    return SimulatedTrades(workbook, truth.join(known.reindex(columns=PAPER_PREDICTORS)))


def _draw(random: np.random.Generator, choices: dict, size: int) -> pd.Series:
    """Each trade's effect, indexed by the choice drawn for it."""
    shares, effects = zip(*choices.values(), strict=True)
    return pd.Series(effects, list(choices)).iloc[random.choice(len(choices), size, p=shares)]


def _workbook(truth: pd.DataFrame, totals: pd.Series, inflation: pd.Series) -> pd.DataFrame:
    is_sale = truth["duration_years"].isna()
    volumes = ["MinimumAnnualAcreFeet", "AverageAnnualAcreFeet", "MaximumAnnualAcreFeet"]
    real_totals = totals / inflation
    return pd.DataFrame(
        {
            "IDCode": truth.index + 1,
            "State": truth["region"],
            "Year": truth["traded_on"].dt.year,
            "WaterStrategistIssue": truth["traded_on"].dt.strftime("%b %Y"),
            "TotalPrice": totals,
            **dict.fromkeys(volumes, truth["quantity"]),
            "CommittedMinimumAcreFeet": truth["committed_quantity"],
            "CommitedAverageAcreFeet": truth["committed_quantity"],
            "LeaseDuration": truth["duration_years"].astype("Int64"),
            "InflationAdjustedPricePerAnnualAcreFoot": (real_totals / truth["quantity"]).round(2),
            "InflationAdjustedPricePerCommittedAcreFoot": (real_totals / truth["committed_quantity"]).round(
                2
            ),
            **{flag: (truth["direction"] == flag).astype(int) for flag in DIRECTIONS},
            **dict.fromkeys([*UNUSED_FLAGS, "Unknown"], 0),
            "Sale": is_sale.astype(int),
            "Lease": (~is_sale).astype(int),
        }
    )
