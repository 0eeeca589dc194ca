"""What a new model of dwellings is to be: its features, chosen from its training rows, and its trees."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from common.markets.dwellings import Dwellings
from features.prices.hedonic import Hedonic, fit_hedonic
from features.prices.influence import Influence
from features.prices.kriging import fit_covariance
from features.prices.level import fit_level
from features.prices.nearby import Likeness, Scale
from features.prices.rolling import Window
from features.prices.site_memory import remember_sites
from features.timeline import NEVER, day_numbers
from modeling.learning.market import Evidence, FeatureParameters, rows_where
from modeling.learning.splits import export_day
from modeling.markets.dwellings.attribute_trials import try_attributes
from modeling.markets.dwellings.features import DwellingFeatures
from modeling.markets.dwellings.specification import (
    AttributeTrial,
    FeatureSpec,
    specification_of,
    with_plain,
    with_specification,
)

MAX_HEDONIC_ROWS = 300_000
COVARIANCE_ROWS = 5000
LEVEL_ROWS = 400
MIN_LEVEL_DAYS, MAX_LEVEL_DAYS = 30, 180
MIN_WINDOW_DAYS, BASELINE_DAYS = 45, 90
# Windows reach over no more rows than this, so that a day's refresh of a huge market reads only recent ones.
MAX_WINDOW_ROWS = 250_000
MAX_REMEMBERING_WINDOW_DAYS = 180
SITE_ROWS = 5
STRAY_SHARE = 0.1  # of a single export, whose rows may bear dates before its own
# Sizes are priced from this share of the smallest in training to this multiple of the largest.
SMALLEST, LARGEST = 0.6, 2.0
MIN_SQFT, MAX_SQFT = 70.0, 50_000.0

REPOST_DAYS = 60
# The rings of nearby prices, the widest first. Each model gives them the windows that suit its own data.
# fmt: off
SCALES = [
    Scale(name="town", cell_degrees=0.08, rings=1, half_weight_m=3000,
          dwellings_per_cell=24, dwellings_per_site=2, prior_weight=0.08),
    Scale(name="district", cell_degrees=0.025, rings=1, half_weight_m=700,
          dwellings_per_cell=32, dwellings_per_site=2, prior_weight=0.3, reach=0.8, kriged=6),
    Scale(name="like", among="like cells", cell_degrees=0.012, rings=1, half_weight_m=500,
          dwellings_per_cell=32, dwellings_per_site=3, prior_weight=1, reach=0.6, kriged=8),
    Scale(name="block", cell_degrees=0.004, rings=1, half_weight_m=120,
          dwellings_per_cell=32, dwellings_per_site=5, prior_weight=1, reach=0.5, kriged=12),
    Scale(name="site", among="site", half_weight_m=1000,
          dwellings_per_cell=40, dwellings_per_site=40, prior_weight=0.5, kriged=14),
    Scale(name="twins", among="twins", half_weight_m=1000,
          dwellings_per_cell=24, dwellings_per_site=24, prior_weight=2, kriged=4),
]
# fmt: on

# Each estimator has one set of parameters. On real series no other did better, and a short history chooses
# badly.
VARIANTS: dict[str, list[dict[str, Any]]] = {
    "random_forest": [{"max_features": 0.1, "min_samples_leaf": 6}],
    "extra_trees": [{"max_features": 0.4, "min_samples_leaf": 4}],
    "boosted_trees": [
        {
            # Sales far below the market would drag a mean down. Huber's loss resists them as well as absolute
            # loss does, in half the time.
            "huber_reach": 0.6,
            "num_iterations": 140,
            "ample_rows": 15_000,
            "learning_rate": 0.22,
            "num_leaves": 24,
            "min_data_in_leaf": 30,
            "max_bin": 63,
            "feature_fraction": 0.5,
            "feature_fraction_bynode": 0.6,
            "full_weight_share": 0.6,
        }
    ],
}


def fit_parameters(
    training: pd.DataFrame, settings: Dwellings, later: pd.DataFrame | None
) -> FeatureParameters:
    """A model that uses attributes also gets the features of one that has none, for rows that state none."""
    parameters = _fit_features(training, settings, try_attributes(training, later))
    if not specification_of(parameters).attributes:
        return parameters
    return with_plain(parameters, _fit_features(training.assign(attributes="{}"), settings, []))


def _fit_features(
    training: pd.DataFrame, settings: Dwellings, trials: list[AttributeTrial]
) -> FeatureParameters:
    used = [trial.attribute for trial in trials if trial.used]
    hedonic = fit_hedonic(training.iloc[:: -(-len(training) // MAX_HEDONIC_ROWS)], used)
    spec = replace(_specify(training, hedonic, settings), attribute_trials=trials)
    # The first day has nothing before it, and may be all that there is. Its rows inform each other.
    opening_day = training["known_on"].quantile(STRAY_SHARE if export_day(training) else 0, "lower")
    opening = training.loc[training["known_on"] <= opening_day, "observation_id"]
    parameters = with_specification({**hedonic.fit, "opening_ids": opening.to_numpy(np.int64)}, spec)
    recent = training.tail(MAX_WINDOW_ROWS)
    latest = recent.tail(max(len(recent) // 3, 1)).drop_duplicates("entity_id")
    some = latest.iloc[:: -(-len(latest) // COVARIANCE_ROWS)]
    features = DwellingFeatures(Evidence(recent, pd.DataFrame()), parameters)
    spec = replace(spec, covariance=fit_covariance(*features.premiums(some)))
    memory, from_day = _site_memory(training, hedonic, spec, settings.evidence_days)
    return with_specification({**parameters, **memory}, replace(spec, site_memory_from=from_day))


def own_after_days(declaration: Dwellings) -> int:
    """The age from which a dwelling's own last price is evidence. Before it, an advert is only a repost."""
    return REPOST_DAYS if declaration.has_reposts else 0


def _site_memory(
    training: pd.DataFrame, hedonic: Hedonic, spec: FeatureSpec, evidence_days: int
) -> tuple[dict[str, np.ndarray], int | None]:
    """Where windows had to be cut short, a record of the evidence beyond them, and the day it serves from."""
    window_days = spec.scales[0].window_days
    if window_days >= min(evidence_days, MAX_REMEMBERING_WINDOW_DAYS):
        return {}, None
    days = day_numbers(training["known_on"])
    from_day = int(days.max()) - window_days
    # The record ends early enough to hold no repost of a row that it serves.
    is_old = (days >= days.max() - evidence_days) & (days < from_day - spec.likeness.own_after_days)
    memory = remember_sites(rows_where(training, is_old), hedonic)
    return (memory, from_day) if memory else ({}, None)


def _specify(training: pd.DataFrame, hedonic: Hedonic, settings: Dwellings) -> FeatureSpec:
    dates, sqft = training["observed_on"], training["sqft"].dropna()
    pace_days = int(np.clip(_days_holding(dates, LEVEL_ROWS) or MAX_LEVEL_DAYS, 7, MAX_LEVEL_DAYS))
    affordable_days = max(_days_holding(dates, MAX_WINDOW_ROWS) or NEVER, MIN_WINDOW_DAYS)
    least_days = min(MIN_LEVEL_DAYS, affordable_days // 3)
    level_days = int(np.clip(2 * pace_days, least_days, MAX_LEVEL_DAYS))
    level = Window(min_rows=LEVEL_ROWS, min_days=7, max_days=level_days)
    window_days = min(settings.evidence_days, affordable_days)
    limits = (SMALLEST * sqft.min(), LARGEST * sqft.max()) if len(sqft) else (MIN_SQFT, MAX_SQFT)
    shares = training["source"].tail(MAX_WINDOW_ROWS).value_counts(normalize=True).sort_index()
    return FeatureSpec(
        **vars(hedonic.spec),
        priced_sqft=(max(limits[0], MIN_SQFT), limits[1]),
        level=fit_level(training, hedonic, level, affordable_days - level.max_days),
        baseline=Window(min_rows=40, max_days=max(min(BASELINE_DAYS, affordable_days), level.max_days)),
        premium_limit=2.0,
        likeness=Likeness(area=15, rooms=2, quality=20, own_after_days=own_after_days(settings)),
        scales=[replace(s, window_days=window_days, half_weight_days=window_days / 2) for s in SCALES],
        indicator_region=settings.indicator_region,
        influence=Influence(period_days=pace_days, site_rows=SITE_ROWS, source_shares=shares.to_dict()),
    )


def _days_holding(dates: pd.Series, rows: int) -> int | None:
    """The span of the newest `rows` of these sorted dates, if there are as many."""
    return (dates.iloc[-1] - dates.iloc[-rows]).days + 1 if len(dates) >= rows else None
