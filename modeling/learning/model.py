"""A trained model, and how it turns features into prices."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from modeling.learning.ensemble import NO_FOLD, Ensemble, TrainingMatrix
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.feature_check import FeatureCheck
from modeling.learning.intervals import Widths, half_widths
from modeling.learning.market import FeatureParameters, FeatureSet

BASELINE = "baseline"


@dataclass(frozen=True)
class Choice:
    """What to train: the outcome of model selection."""

    estimator: str
    anchor: str
    parts: list[EstimatorSpec] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)  # the groups of optional columns that it uses
    widths: Widths | None = None  # None until calibrated on out-of-time errors


@dataclass(frozen=True)
class ModelMetadata:
    """All of a model but its trees, in plain values that every version can read."""

    choice: Choice
    feature_version: int
    widths: Widths | None  # None with too few rows to say
    seed: int
    trees: int
    yearly_drift: float
    geography_version: int | None
    trained_through: date
    holdout_from: date
    last_observation_id: int
    holdout_through: date
    batch_ids: list[int]
    fill: dict[str, float]  # the features in order, each with what stands in for a missing value
    ranges: dict[str, tuple[float, float]]
    deciles: dict[str, list[float]]


@dataclass
class Model:
    metadata: ModelMetadata
    parameters: FeatureParameters
    training: pd.DataFrame  # entity_id and fold, by observation_id
    ensemble: Ensemble | None  # the baseline has none
    matrix: TrainingMatrix | None = None  # at hand only on a model that was just trained
    feature_check: FeatureCheck | None = None
    model_id: int | None = None

    @property
    def estimator(self) -> str:
        return self.metadata.choice.estimator

    def has_seen(self, rows: pd.DataFrame) -> pd.Series:
        """Entities may have merged since training, so both their old and their present ids count."""
        entities = rows["entity_id"]
        trained_on = rows["observation_id"].isin(self.training.index)
        return entities.isin(self.training["entity_id"]) | entities.isin(entities[trained_on])

    def price(self, rows: pd.DataFrame, feature_set: FeatureSet) -> pd.DataFrame:
        """`rows` have a scale, a fold (NO_FOLD unless trained on) and whether their entity was `seen`."""
        metadata, fold = self.metadata, rows["fold"].to_numpy()
        centre, spread = feature_set.anchors[metadata.choice.anchor], np.ones(len(rows))
        if self.ensemble is not None:
            features = feature_array(feature_set.matrix, metadata.fill)
            centre, spread = centre + self.ensemble.predict(features, fold), self.ensemble.spread(features)
        seen = rows["seen"].to_numpy() & (fold == NO_FOLD)
        below, above = half_widths(
            metadata.widths, spread, seen, feature_set.stale_days, metadata.yearly_drift
        )
        predicted = np.exp(centre) * rows["scale"]
        outside = np.zeros(len(rows), bool)
        for name, (low, high) in metadata.ranges.items():
            outside |= ((feature_set.matrix[name] < low) | (feature_set.matrix[name] > high)).to_numpy()
        return pd.DataFrame(
            {
                "predicted": predicted,
                "low": predicted * np.exp(-below),
                "high": predicted * np.exp(above),
                "out_of_range": outside,
                "support": feature_set.support,
                "support_age_days": np.round(feature_set.support_age_days),
                "stale_days": feature_set.stale_days,
            }
        )


def feature_array(matrix: pd.DataFrame, fill: dict[str, float]) -> np.ndarray:
    """A missing value takes its stand-in. A missing column is a fault, and would move prices unnoticed."""
    if missing := [name for name in fill if name not in matrix]:
        raise PricegroveError(f"the model learnt features that are no longer computed: {', '.join(missing)}")
    values = matrix[list(fill)].to_numpy(np.float32)
    return np.ascontiguousarray(np.where(np.isfinite(values), values, np.array([*fill.values()], np.float32)))
