"""Simulated indicators for the water paper's 12 states.

Every series is drawn independently of the others, and the states share one climate, so that a predictor
which does not drive the simulated prices says nothing about them.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from common.us_states import PAPER_STATES
from ingest.indicators.catalog import describe
from ingest.indicators.registry import built_in_indicators, source_named
from ingest.indicators.settings import SOURCE_NAMES

SOURCE_OF = {name: source for source in SOURCE_NAMES for name in source_named(source).indicators}
FIRST_ECONOMIC_YEAR = 1977
YEARS_BEFORE_FIRST_TRADE = 2
DROUGHT_MAP_YEARS = 3
REANALYSIS_END = "2026-02-01"
STATE_WITHOUT_SNOW = "TX"

# indicator: mean, rise from the mean to July, noise, decimals
CLIMATE = {
    "precip": (1.8, -0.7, 0.5, 2),
    "mean_temp": (52, 20, 2.5, 1),
    "max_temp": (66, 22, 2.5, 1),
    "min_temp": (38, 18, 2.5, 1),
    "hdd": (520, -450, 60, 0),
    "cdd": (80, 110, 25, 0),
    "phdi": (0, 0, 2.2, 2),
    "pmdi": (0, 0, 2.2, 2),
    "z_index": (0, 0, 2, 2),
    "swe": (6, -8, 1.5, 1),
    "snow_depth": (18, -24, 5, 0),
    "precipitable_water": (13, 6, 1.5, 1),
}
# indicator: first value, yearly growth, its noise, decimals
STATE_ECONOMY = {
    "per_capita_income": (7500, 0.045, 0.015, 0),
    "population": (3e6, 0.015, 0.006, 0),
    "real_gdp": (1e5, 0.028, 0.02, 1),
    "crop_production": (8e5, 0.035, 0.06, 0),
    "net_farm_income": (3e5, 0.035, 0.1, 0),
}
NATIONAL_GROWTH = {"cpi": 0.033, "industrial_production": 0.018, "construction_index": 0.012}
LAND_ACRES = {
    "urban_land": 900,
    "industrial_land": 1500,
    "cropland": 9000,
    "environmental_land": 6000,
    "grassland": 30000,
}


def simulate_indicators(seed: int = 0, years: int = 23, end: date | None = None) -> pd.DataFrame:
    """What the agencies would have released by `end`, enough for `years` years of trades.

    The frame has the columns of `features.indicators.joins.load_indicators`.
    """
    last_day = pd.Timestamp(end or date.today())
    random = np.random.default_rng(seed)
    drawn = [("US", name, values) for name, values in _nation(random, last_day)]
    for state in PAPER_STATES:
        for part in (_climate(random, state, years, last_day), _economy(random, last_day)):
            drawn += [(state, name, values) for name, values in part]
    by_source: dict[str, list[pd.DataFrame]] = {}
    for region, name, values in drawn:
        columns = {"indicator": name, "region": region, "period": values.index, "value": values.to_numpy()}
        by_source.setdefault(SOURCE_OF[name], []).append(pd.DataFrame(columns))
    rows = pd.concat(
        [
            describe(pd.concat(frames), name, source_named(name).indicators)
            for name, frames in by_source.items()
        ]
    )
    rows = rows.rename(columns={"released_on": "available_on"}).dropna(subset="value")
    kept = ["source", "indicator", "region", "frequency", "is_index", "max_age_days", "period", "value"]
    return rows.loc[rows["available_on"] <= last_day, [*kept, "available_on"]].reset_index(drop=True)


def _wander(random: np.random.Generator, size: int, memory: float) -> np.ndarray:
    """Noise of unit variance that keeps `memory` of its last value."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=size))


def _climate(
    random: np.random.Generator, state: str, years: int, last_day: pd.Timestamp
) -> Iterator[tuple[str, pd.Series]]:
    months = pd.date_range(str(last_day.year - years - YEARS_BEFORE_FIRST_TRADE), last_day, freq="MS")
    summer = np.cos(2 * np.pi * (months.month.to_numpy() - 7) / 12)
    yield "pdsi", pd.Series(2.5 * _wander(random, len(months), 0.9), months).round(2)
    for name, (mean, swing, noise, decimals) in CLIMATE.items():
        values = pd.Series(mean + swing * summer + noise * _wander(random, len(months), 0.3), months)
        values = values.clip(lower=built_in_indicators()[name].low).round(decimals)
        if name == "precipitable_water":
            yield name, values.loc[:REANALYSIS_END]
        elif SOURCE_OF[name] != "snotel" or state != STATE_WITHOUT_SNOW:
            yield name, values
    weeks = pd.date_range(end=last_day, periods=52 * DROUGHT_MAP_YEARS, freq="W-TUE")
    dryness = pd.Series(_wander(random, len(weeks), 0.95), weeks)
    shares = [(100 / (1 + np.exp(level - 2 * dryness))).round(2) for level in range(5)]
    yield "drought_none", (100 - shares[0]).round(2)
    yield from ((f"drought_d{level}", share) for level, share in enumerate(shares))


def _economy(random: np.random.Generator, last_day: pd.Timestamp) -> Iterator[tuple[str, pd.Series]]:
    years = pd.date_range(str(FIRST_ECONOMIC_YEAR), last_day, freq="YS")
    for name, (first, growth, noise, decimals) in STATE_ECONOMY.items():
        steps = growth * np.arange(len(years)) + noise * _wander(random, len(years), 0.5)
        values = pd.Series(first * np.exp(steps), years).round(decimals)
        yield name, values
        if name == "population":
            yield "population_growth", 100 * values.pct_change()
    surveys = pd.date_range("1957", last_day, freq="5YS")
    for name, acres in LAND_ACRES.items():
        yield name, pd.Series(acres * np.exp(0.08 * _wander(random, len(surveys), 0.5)), surveys).round()


def _nation(random: np.random.Generator, last_day: pd.Timestamp) -> Iterator[tuple[str, pd.Series]]:
    months = pd.date_range(str(FIRST_ECONOMIC_YEAR), last_day, freq="MS")
    for name, growth in NATIONAL_GROWTH.items():
        steps = random.normal(growth / 12, 0.002 if name == "cpi" else 0.007, len(months))
        yield name, pd.Series(60 * np.exp(steps.cumsum()), months).round(3)
