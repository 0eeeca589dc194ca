"""The regressors that a model can be made of. A new one is an entry in FITTERS and in VARIANTS."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from threadpoolctl import threadpool_limits

# Caps a tree's leaves, and with them a model's size and speed, however many rows there are.
MAX_ROWS_PER_TREE = 8000
OUTLIER_REACH = 1.8


@dataclass(frozen=True)
class EstimatorSpec:
    kind: str
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def votes(self) -> int:
        return VOTES.get(self.kind, 1)


@dataclass(frozen=True)
class FitJob:
    """One fit, with all it needs, so that it can run anywhere."""

    part: EstimatorSpec
    features: np.ndarray
    target: np.ndarray
    weight: np.ndarray
    rows: np.ndarray
    trees: int
    seed: int
    threads: int = 1


class LogLinear(BaseEstimator):
    """The rent paper's OLS: predictors clipped at their 99th percentile, then logged."""

    def fit(self, features: np.ndarray, target: np.ndarray, sample_weight: np.ndarray) -> "LogLinear":
        from statsmodels.regression.linear_model import WLS

        self.floor_, self.ceiling_ = features.min(axis=0), np.quantile(features, 0.99, axis=0)
        terms = self._terms(features)
        # Faint extra rows hold collinear terms, such as a category's full set of dummies, near zero.
        prior = 1e-3 * np.eye(terms.shape[1])
        weight = np.r_[sample_weight, np.ones(len(prior))]
        self.coefficients_ = (
            WLS(np.r_[target, np.zeros(len(prior))], np.r_[terms, prior], weight).fit().params
        )
        return self

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._terms(features) @ self.coefficients_

    def _terms(self, features: np.ndarray) -> np.ndarray:
        clipped = features.clip(self.floor_, self.ceiling_).astype(np.float64)
        return np.column_stack([np.ones(len(clipped)), np.sign(clipped) * np.log1p(np.abs(clipped))])


def _fit_ols(job: FitJob) -> Any:
    return LogLinear().fit(job.features[job.rows], job.target[job.rows], job.weight[job.rows])


def _fit_forest(kind: type, job: FitJob) -> Any:
    parameters = dict(job.part.parameters)
    if len(job.rows) > MAX_ROWS_PER_TREE:
        parameters |= {"bootstrap": True, "max_samples": MAX_ROWS_PER_TREE}
    # Leaves are means, which a few absurd prices would drag.
    low, middle, high = np.quantile(job.target[job.rows], [0.1, 0.5, 0.9])
    target = job.target[job.rows].clip(
        middle - OUTLIER_REACH * (middle - low), middle + OUTLIER_REACH * (high - middle)
    )
    forest = kind(job.trees, n_jobs=job.threads, random_state=job.seed, **parameters)
    forest.fit(job.features[job.rows], target, sample_weight=job.weight[job.rows])
    return forest.set_params(n_jobs=1)  # threads would add the trees up in no fixed order


def _fit_boosted_trees(job: FitJob) -> Any:
    # Weights make scikit-learn's boosting several times slower, so rows are thinned in proportion instead.
    # An entity's rows lie together, and stepping through the running total draws it once.
    weight = job.weight[job.rows] / job.weight[job.rows].max()
    total = np.cumsum(weight) + np.random.default_rng(job.seed).random()
    rows = job.rows[np.floor(total) > np.floor(total - weight)]
    booster = HistGradientBoostingRegressor(
        "absolute_error",
        max_features=0.3,
        max_bins=127,
        early_stopping=False,  # it would validate on a random split, which reposts flatter
        random_state=job.seed,
        **job.part.parameters,
    )
    return booster.fit(job.features[rows], job.target[rows])


FITTERS: dict[str, Callable[[FitJob], Any]] = {
    "ols": _fit_ols,
    "random_forest": partial(_fit_forest, RandomForestRegressor),
    "extra_trees": partial(_fit_forest, ExtraTreesRegressor),
    "boosted_trees": _fit_boosted_trees,
}
TREE_KINDS = ("boosted_trees", "extra_trees", "random_forest")
# In an average, the two forests are much alike, and together count as much as the boosted trees.
VOTES = {"boosted_trees": 2}

# The settings that selection tries, each kind's default first.
VARIANTS: dict[str, list[dict[str, Any]]] = {
    "ols": [{}],
    "random_forest": [
        {"max_features": 0.2, "min_samples_leaf": 2},
        {"max_features": 0.33, "min_samples_leaf": 10},
    ],
    "extra_trees": [
        {"max_features": 0.4, "min_samples_leaf": 2},
        {"max_features": 0.6, "min_samples_leaf": 8},
    ],
    "boosted_trees": [
        {"max_iter": 120, "learning_rate": 0.1, "max_leaf_nodes": 12, "min_samples_leaf": 15},
        {"max_iter": 100, "learning_rate": 0.05, "max_leaf_nodes": 6, "min_samples_leaf": 60},
        {"max_iter": 160, "learning_rate": 0.08, "max_leaf_nodes": 24, "min_samples_leaf": 8},
    ],
}

# All that a stored model may contain beyond what skops trusts by itself.
TRUSTED_TYPES = [
    "modeling.learning.estimators.LogLinear",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
]


def fit_part(job: FitJob) -> Any:
    with threadpool_limits(1, "openmp"):  # the cores are shared out between jobs
        return FITTERS[job.part.kind](job)
