"""Forests and boosted trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor

from modeling.learning.estimators import FitJob

# Caps a tree's leaves, and with them a model's size and speed, however many rows there are.
MAX_ROWS_PER_TREE = 8000
OUTLIER_REACH = 1.8


def fit_random_forest(job: FitJob) -> RandomForestRegressor:
    return _fit_forest(RandomForestRegressor, job)


def fit_extra_trees(job: FitJob) -> ExtraTreesRegressor:
    return _fit_forest(ExtraTreesRegressor, job)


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


def fit_boosted_trees(job: FitJob) -> HistGradientBoostingRegressor:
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
