"""The specification of a model's features: chosen from its training rows, and stored with it as data.

Today's feature code runs any stored specification, so a model keeps its prices when the choices here change.
A new option therefore has a default that switches it off.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from common.markets.dwellings import DwellingSettings
from features.hedonic import Hedonic, HedonicSpec, fit_hedonic
from features.influence import Influence
from features.level import LevelSpec, fit_level
from features.nearby import NO_LIMIT, Among, Likeness, Scale
from features.rolling import Window
from modeling.learning.market import FeatureParameters
from modeling.learning.splits import export_day

MAX_HEDONIC_ROWS = 300_000
LEVEL_ROWS = 400
MIN_LEVEL_DAYS, MAX_LEVEL_DAYS = 30, 180
MIN_WINDOW_DAYS = 90
# Windows reach over no more rows than this, so that a day's refresh of a huge market reads only recent ones.
MAX_WINDOW_ROWS = 250_000
LOOKBACK_ROWS = 2 * MAX_WINDOW_ROWS
SITE_ROWS = 5
STRAY_SHARE = 0.1  # of a single export, whose rows may bear dates before its own
# Sizes are priced from this share of the smallest in training to this multiple of the largest.
SMALLEST, LARGEST = 0.6, 2.0
MIN_SQFT, MAX_SQFT = 70.0, 50_000.0


@dataclass(frozen=True, kw_only=True)
class FeatureSpec(HedonicSpec):
    priced_sqft: tuple[float, float]
    level: LevelSpec
    baseline: Window
    premium_limit: float
    likeness: Likeness
    scales: list[Scale]  # the widest first
    indicator_region: str
    influence: Influence | None = None


_JSON = TypeAdapter(FeatureSpec)


def specification_of(parameters: FeatureParameters) -> FeatureSpec:
    return _JSON.validate_json(parameters["specification"].tobytes())


def lookback_days(evidence_days: int) -> tuple[int, int]:
    """How far back any specification reaches: in a market of over LOOKBACK_ROWS in that time, and in any."""
    return MIN_WINDOW_DAYS + 2 * MIN_LEVEL_DAYS, max(evidence_days, 2 * MAX_LEVEL_DAYS) + 2 * MAX_LEVEL_DAYS


def fit_parameters(training: pd.DataFrame, settings: DwellingSettings) -> FeatureParameters:
    hedonic = fit_hedonic(training.iloc[:: -(-len(training) // MAX_HEDONIC_ROWS)])
    spec = _specify(training, hedonic, settings)
    # The first day has nothing before it, and may be all that there is. Its rows inform each other.
    opening_day = training["known_on"].quantile(STRAY_SHARE if export_day(training) else 0, "lower")
    opening = training.loc[training["known_on"] <= opening_day, "observation_id"]
    return {
        **hedonic.fit,
        "specification": np.frombuffer(_JSON.dump_json(spec), np.uint8),
        "opening_ids": opening.to_numpy(np.int64),
    }


def _specify(training: pd.DataFrame, hedonic: Hedonic, settings: DwellingSettings) -> FeatureSpec:
    evidence_days = settings.evidence_days
    dates, sqft = training["observed_on"], training["sqft"].dropna()
    pace_days = int(np.clip(_days_holding(dates, LEVEL_ROWS, MIN_LEVEL_DAYS), 7, MAX_LEVEL_DAYS))
    level = Window(LEVEL_ROWS, 7, int(np.clip(2 * pace_days, MIN_LEVEL_DAYS, MAX_LEVEL_DAYS)))
    window_days = min(
        evidence_days, max(_days_holding(dates, MAX_WINDOW_ROWS, evidence_days), MIN_WINDOW_DAYS)
    )
    limits = (SMALLEST * sqft.min(), LARGEST * sqft.max()) if len(sqft) else (MIN_SQFT, MAX_SQFT)
    shares = training["source"].tail(MAX_WINDOW_ROWS).value_counts(normalize=True).sort_index()
    return FeatureSpec(
        **vars(hedonic.spec),
        priced_sqft=(max(limits[0], MIN_SQFT), limits[1]),
        level=fit_level(training, hedonic, level),
        baseline=Window(40, max_days=max(MIN_WINDOW_DAYS, min(4 * level.max_days, window_days))),
        premium_limit=2.0,
        likeness=LIKENESS,
        scales=_scales(window_days),
        indicator_region=settings.indicator_region,
        influence=Influence(pace_days, SITE_ROWS, shares.to_dict()),
    )


def _days_holding(dates: pd.Series, rows: int, with_fewer: int) -> int:
    """The span of the newest `rows` of these sorted dates."""
    return (dates.iloc[-1] - dates.iloc[-rows]).days + 1 if len(dates) >= rows else with_fewer


LIKENESS = Likeness(area=15, rooms=2, quality=20, own_after_days=60)
# name, among, cell in degrees, half weight in metres, dwellings a cell and a site, prior weight, reach
SCALES: list[tuple[str, Among, float, float, int, int, float, float]] = [
    ("town", "cells", 0.08, 3000, 24, 2, 0.08, NO_LIMIT),
    ("district", "cells", 0.025, 700, 40, 2, 0.3, 0.8),
    ("like", "like cells", 0.012, 500, 40, 3, 1, 0.6),
    ("block", "cells", 0.004, 120, 40, 5, 0.5, 0.5),
    ("site", "site", 0, 1000, 40, 40, 0.3, NO_LIMIT),
    ("twins", "twins", 0, 1000, 24, 24, 1, NO_LIMIT),
]


def _scales(window_days: int) -> list[Scale]:
    return [
        Scale(
            name=name,
            among=among,
            cell_degrees=degrees,
            rings=1 if degrees else 0,
            half_weight_m=metres,
            window_days=window_days,
            half_weight_days=window_days / 2,
            dwellings_per_cell=per_cell,
            dwellings_per_site=per_site,
            prior_weight=prior_weight,
            reach=reach,
        )
        for name, among, degrees, metres, per_cell, per_site, prior_weight, reach in SCALES
    ]
