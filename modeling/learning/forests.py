"""This module fits random forests and extra trees with scikit-learn."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from modeling.learning.estimators import FitJob
from modeling.learning.packed_trees import PackedTrees, Tree, pack_trees

# Each tree is grown on at most this many rows, which bounds the size of a model and the time to fit it.
MAX_ROWS_PER_TREE = 8000
OUTLIER_REACH = 1.8


def fit_random_forest(job: FitJob) -> PackedTrees:
    return _fit_forest(RandomForestRegressor, job)


def fit_extra_trees(job: FitJob) -> PackedTrees:
    return _fit_forest(ExtraTreesRegressor, job)


def _fit_forest(kind: type, job: FitJob) -> PackedTrees:
    parameters, features = dict(job.part.parameters), job.features[job.rows]
    if len(job.rows) > MAX_ROWS_PER_TREE:
        parameters |= {"bootstrap": True, "max_samples": MAX_ROWS_PER_TREE}
    target = _without_outliers(job.target[job.rows])
    forest = kind(job.trees, n_jobs=job.threads, random_state=job.seed, **parameters)
    forest.fit(features, target, sample_weight=job.weight[job.rows])
    return pack_forest(forest)


def pack_forest(forest: RandomForestRegressor | ExtraTreesRegressor) -> PackedTrees:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return pack_trees(
        [
            Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value.ravel() / len(trees))
            for t in trees
        ]
    )


def _without_outliers(target: np.ndarray) -> np.ndarray:
    """A leaf predicts the mean of its rows, so a few absurd prices would otherwise distort it."""
    low, middle, high = np.quantile(target, [0.1, 0.5, 0.9])
    return target.clip(middle - OUTLIER_REACH * (middle - low), middle + OUTLIER_REACH * (high - middle))
