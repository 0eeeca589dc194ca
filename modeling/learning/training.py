"""This module trains a model on the rows that were known before the hold-out began."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from common.parallel import Mapper
from modeling.learning.dataset import Dataset
from modeling.learning.ensemble import FOLDS, TrainingMatrix, fit_ensemble
from modeling.learning.feature_check import CHECKED_ROWS, FeatureCheck, draw_feature_check, latest_and_spread
from modeling.learning.intervals import calibrate
from modeling.learning.market import FeatureParameters, FeatureSet, Learnable, rows_where
from modeling.learning.model import BASELINE, Choice, Model, ModelMetadata, feature_array
from modeling.learning.splits import finest_clusters, held_out_locations, known_before

BASELINE_CHOICE = Choice(BASELINE, anchor=BASELINE)
MIN_TRAINING_ENTITIES = 30
MIN_RECENCY_WEIGHT = 0.02
DECILE_ROWS = 10_000


@dataclass(frozen=True)
class TrainingSet:
    """`sample` is the part of `rows` that models are fitted on, with a weight and a fold."""

    market: Learnable
    rows: pd.DataFrame
    sample: pd.DataFrame
    feature_set: FeatureSet  # These are the features of the sample.
    parameters: FeatureParameters
    feature_check: FeatureCheck
    geography_version: int | None
    holdout_from: pd.Timestamp
    # The data ended here at training. These two tell rows of the hold-out from rows that came later.
    holdout_through: pd.Timestamp
    last_observation_id: int
    held_out_ids: list[int]  # This is empty unless locations are held out.

    @cached_property
    def _medians_of_varying(self) -> pd.Series:
        matrix = self.feature_set.matrix
        return matrix.loc[:, matrix.max() > matrix.min()].median().astype(float)

    @cached_property
    def folds(self) -> pd.DataFrame:
        """Every model of a contest shares this as its `training`."""
        return self.rows.set_index("observation_id")[["entity_id", "fold"]].sort_index()

    def fill(self, choice: Choice) -> dict[str, float]:
        medians = self._medians_of_varying
        if choice.estimator == "ols":
            medians = medians.filter(self.feature_set.linear_columns)
        else:
            for group, columns in self.feature_set.optional_columns.items():
                medians = medians if group in choice.optional else medians.drop(columns, errors="ignore")
        return medians.to_dict() or {self.feature_set.linear_columns[0]: 0.0}

    def matrix(self, choice: Choice) -> TrainingMatrix:
        return TrainingMatrix(
            feature_array(self.feature_set.matrix, self.fill(choice)),
            self.sample["target"].to_numpy() - self.feature_set.anchors[choice.anchor],
            self.sample["weight"].to_numpy(),
            self.sample["fold"].to_numpy(),
        )

    @property
    def supports_a_challenger(self) -> bool:
        return self.sample["entity_id"].nunique() >= MIN_TRAINING_ENTITIES


def training_set(dataset: Dataset, holdout_from: pd.Timestamp) -> TrainingSet:
    """Sample the training rows and compute their features.

    If `holdout_from` is after the last row, whole locations are held out in place of a period.
    """
    market, history, located = dataset.market, dataset.evidence.history, dataset.rows(dataset.version)
    settings, is_usable = market.settings, located["set_aside"].isna()
    is_by_location = holdout_from > history["observed_on"][is_usable].max()
    held_out_ids = _at_held_out_locations(dataset) if is_by_location else []
    may_train = known_before(history, holdout_from) & ~history["observation_id"].isin(held_out_ids)
    evidence, positions = dataset.evidence.keeping(may_train), np.flatnonzero(may_train & is_usable)
    parameters = market.fit_parameters(
        rows_where(history, may_train & is_usable), history[~may_train].drop(columns=["price", "target"])
    )
    columns = ["observation_id", "batch_id", "entity_id", "observed_on", "known_on", "cluster"]
    earlier = history[columns].iloc[positions]
    random = np.random.default_rng(settings.seed)
    entity, entities = pd.factorize(earlier["entity_id"])
    age_days = (earlier["observed_on"].max() - earlier["observed_on"]).dt.days.to_numpy()
    recency = np.maximum(0.5 ** (age_days / settings.half_life_days), MIN_RECENCY_WEIGHT)
    # This is weighted sampling without replacement (Efraimidis-Spirakis). It favours recent rows, and those
    # of dwellings that were seldom reposted.
    keys = random.exponential(size=len(earlier)) * np.bincount(entity)[entity] / recency
    chosen = np.sort(np.argsort(keys)[: settings.max_training_rows])
    chosen = chosen[np.argsort(entity[chosen], kind="stable")]
    folds = np.empty(len(entities), np.int8)
    sampled = np.isin(np.arange(len(entities)), entity[chosen])
    for group in (sampled, ~sampled):
        folds[group] = random.permutation(group.sum()) % FOLDS
    # All the rows of one dwelling together weigh as much as one row.
    weight = recency[chosen] / np.bincount(entity[chosen])[entity[chosen]]
    sample = located.iloc[positions[chosen]].assign(weight=weight, fold=folds[entity[chosen]])
    # Copies keep their dwelling's fold, and come last so that no trial is scored on them.
    sample = pd.concat([sample, *market.practice_copies(sample, parameters)], ignore_index=True)
    checked = located.iloc[positions[latest_and_spread(len(positions), CHECKED_ROWS)]]
    return TrainingSet(
        market,
        earlier.assign(fold=folds[entity]),
        sample,
        market.featurizer(evidence, parameters)(sample),
        parameters,
        draw_feature_check(market, parameters, evidence, checked),
        dataset.version,
        history["observed_on"].min() if held_out_ids else holdout_from,
        history["observed_on"].max(),
        dataset.last_observation_id,
        held_out_ids,
    )


def _at_held_out_locations(dataset: Dataset) -> list[int]:
    """List the rows at held-out locations, and all other rows of the same dwellings, wherever placed."""
    clusters = ["cluster", "subcluster"]
    rows = pd.concat([part.filter(["observation_id", "entity_id", *clusters]) for part in dataset.frames])
    chosen = held_out_locations(dataset.usable(clusters))
    entities = rows.loc[rows["cluster"].isin(chosen) | finest_clusters(rows).isin(chosen), "entity_id"]
    return sorted(rows.loc[rows["entity_id"].isin(entities), "observation_id"].tolist())


def train(data: TrainingSet, choice: Choice, mapper: Mapper) -> Model:
    settings, features = data.market.settings, data.feature_set.matrix
    matrix, fill = data.matrix(choice), data.fill(choice)
    ensemble = (
        fit_ensemble(matrix, choice.parts, settings.trees, settings.seed, mapper) if choice.parts else None
    )
    widths = choice.widths
    if widths is None:
        errors = matrix.target  # These are the baseline's errors, and it only ever uses earlier rows.
        if ensemble is not None:
            errors = (errors - ensemble.predict(matrix.features, matrix.fold)) / ensemble.spread(
                matrix.features
            )
        widths = calibrate(errors, data.feature_set.kinds)
    originals = np.flatnonzero(~data.sample["observation_id"].duplicated())
    some = matrix.features[originals[:: -(-len(originals) // DECILE_ROWS)]]
    bounded = [
        name for name in data.market.range_columns if name in features and features[name].notna().any()
    ]
    metadata = ModelMetadata(
        choice,
        data.market.feature_version,
        widths,
        settings.seed,
        settings.trees,
        settings.GAP_DRIFT,
        data.geography_version,
        trained_through=data.rows["observed_on"].max().date(),
        holdout_from=data.holdout_from.date(),
        holdout_through=data.holdout_through.date(),
        last_observation_id=data.last_observation_id,
        batch_ids=np.unique(data.rows["batch_id"]).tolist(),
        fill=fill,
        ranges={name: (float(features[name].min()), float(features[name].max())) for name in bounded},
        deciles=dict(zip(fill, np.quantile(some, np.arange(1, 10) / 10, axis=0).T.tolist(), strict=True)),
        held_out_ids=data.held_out_ids,
    )
    return Model(metadata, data.parameters, data.folds, ensemble, matrix, data.feature_check)
