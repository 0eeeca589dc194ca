"""A trained model, and how it turns features into prices."""

from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from modeling.learning.ensemble import NO_FOLD, Ensemble, TrainingMatrix
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.feature_check import FeatureCheck
from modeling.learning.intervals import SEEN, Widths, half_widths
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
    # Where there was no later period to hold out: the rows of the locations that were held out instead.
    held_out_ids: list[int] = field(default_factory=list)


@dataclass
class Model:
    metadata: ModelMetadata
    parameters: FeatureParameters
    training: pd.DataFrame  # entity_id and fold, by observation_id in ascending order
    ensemble: Ensemble | None  # the baseline has none
    matrix: TrainingMatrix | None = None  # at hand only on a model that was just trained
    feature_check: FeatureCheck | None = None
    model_id: int | None = None
    latest_widths: Widths | None = None  # from its latest errors, in place of those of its training

    @property
    def estimator(self) -> str:
        return self.metadata.choice.estimator

    @property
    def held_out_locations(self) -> bool:
        return bool(self.metadata.held_out_ids)

    @property
    def errors_since(self) -> date:
        """The first day whose errors may bear on its intervals."""
        return (self.latest_widths and self.latest_widths.since) or self.metadata.holdout_from

    def was_not_trained_on(self, rows: pd.DataFrame) -> pd.Series:
        """Marks the rows of its hold-out, and those that came later."""
        metadata, ids = self.metadata, rows["observation_id"]
        if self.held_out_locations:
            is_later = rows["observed_on"] > pd.Timestamp(metadata.holdout_through)
            return ids.isin(metadata.held_out_ids) | (ids > metadata.last_observation_id) | is_later
        return (rows["observed_on"] >= pd.Timestamp(metadata.holdout_from)) & (self.folds(rows) == NO_FOLD)

    def folds(self, rows: pd.DataFrame) -> np.ndarray:
        """NO_FOLD for a row that it was not trained on. A search spares hashing millions of training rows."""
        ids, trained = rows["observation_id"].to_numpy(), self.training.index.to_numpy()
        if len(trained) == 0:
            return np.full(len(ids), NO_FOLD)
        position = trained.searchsorted(ids).clip(max=len(trained) - 1)
        return np.where(trained[position] == ids, self.training["fold"].to_numpy()[position], NO_FOLD)

    def has_seen(self, rows: pd.DataFrame) -> pd.Series:
        """Entities may have merged since training, so both their old and their present ids count."""
        entities, trained = rows["entity_id"], np.sort(self.training["entity_id"].to_numpy())
        is_there = trained.searchsorted(entities, "right") > trained.searchsorted(entities)
        return entities.isin(entities[self.folds(rows) != NO_FOLD]) | is_there

    def estimate(self, feature_set: FeatureSet, fold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target, and the size of error to expect in it."""
        centre = feature_set.anchors[self.metadata.choice.anchor]
        if self.ensemble is None:
            return centre, np.ones(len(centre))
        features = feature_array(feature_set.matrix, self.metadata.fill)
        return centre + self.ensemble.predict(features, fold), self.ensemble.spread(features)

    def kinds(self, rows: pd.DataFrame, feature_set: FeatureSet) -> dict[str, np.ndarray]:
        """A training row is priced by trees that never saw its entity, so it does not count as seen."""
        return feature_set.kinds | {SEEN: (rows["seen"] & (rows["fold"] == NO_FOLD)).to_numpy()}

    def price(self, rows: pd.DataFrame, feature_set: FeatureSet) -> pd.DataFrame:
        """`rows` have a scale, a fold (NO_FOLD unless trained on) and whether their entity was `seen`."""
        metadata, kinds = self.metadata, self.kinds(rows, feature_set)
        centre, spread = self.estimate(feature_set, rows["fold"].to_numpy())
        below, above = half_widths(
            self.latest_widths or metadata.widths,
            spread,
            kinds,
            feature_set.stale_days,
            metadata.yearly_drift,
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
