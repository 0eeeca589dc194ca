"""This module checks that the feature code still computes what a model learnt.

A model keeps a small copy of its evidence, some rows to price from it, and their features. The copy never
changes, so only a change to the code can fail the check, and it takes the same time on any amount of data.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modeling.learning.market import Evidence, FeatureParameters, Learnable

EVIDENCE_ROWS = 1500
CHECKED_ROWS = 60


@dataclass(frozen=True)
class FeatureCheck:
    history: pd.DataFrame
    indicators: pd.DataFrame
    rows: pd.DataFrame  # These are located in the geography that the model uses.
    expected: pd.DataFrame


def draw_feature_check(
    market: Learnable, parameters: FeatureParameters, evidence: Evidence, located: pd.DataFrame
) -> FeatureCheck:
    history = evidence.history.iloc[latest_and_spread(len(evidence.history), EVIDENCE_ROWS)]
    rows = located.iloc[latest_and_spread(len(located), CHECKED_ROWS)]
    expected = _features(market, parameters, Evidence(history, evidence.indicators), rows)
    return FeatureCheck(history, evidence.indicators, rows, expected)


def changed_features(
    market: Learnable, parameters: FeatureParameters, check: FeatureCheck, used: list[str]
) -> list[str]:
    """List the `used` features and anchors that are now missing or have different values."""
    history, rows = map(market.with_all_fields, (check.history, check.rows))
    found = _features(market, parameters, Evidence(history, check.indicators), rows)
    return [
        name
        for name in used
        if name not in found
        or not np.allclose(found[name], check.expected[name], rtol=1e-4, atol=1e-5, equal_nan=True)
    ]


def anchor_column(anchor: str) -> str:
    return f"the {anchor} level"


def _features(
    market: Learnable, parameters: FeatureParameters, evidence: Evidence, rows: pd.DataFrame
) -> pd.DataFrame:
    feature_set = market.featurizer(evidence, parameters)(rows)
    return feature_set.matrix.assign(**{anchor_column(name): v for name, v in feature_set.anchors.items()})


def latest_and_spread(total: int, count: int) -> np.ndarray:
    """Choose positions, half at the end and half spread evenly, to test both short and long windows."""
    if total <= count:
        return np.arange(total)
    return np.union1d(np.linspace(0, total - 1, count // 2).astype(int), np.arange(total - count // 2, total))
