"""This module fits random forests and extra trees with scikit-learn."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from modeling.learning.estimators import FitJob, without_outliers
from modeling.learning.packed_trees import PackedTrees, Tree, pack_trees

# Each tree is grown on at most this many rows, which bounds the size of a model and the time to fit it.
MAX_ROWS_PER_TREE = 8000
OUTLIER_REACH = 1.8


def fit_random_forest(job: FitJob) -> PackedTrees:
    return _fit_forest(RandomForestRegressor, job)


def fit_extra_trees(job: FitJob) -> PackedTrees:
    return _fit_forest(ExtraTreesRegressor, job)


def _fit_forest(kind: type, job: FitJob) -> PackedTrees:
    """Fit a forest with scikit-learn's parameters and `max_bins`, which rounds each feature's values.

    A random forest sorts the rows at every split, and does so in half the time where values repeat.
    """
    parameters, features = dict(job.part.parameters), job.features[job.rows]
    bins = parameters.pop("max_bins", None)
    if len(job.rows) > MAX_ROWS_PER_TREE:
        parameters |= {"bootstrap": True, "max_samples": MAX_ROWS_PER_TREE}
        if bins:
            _round_to_quantiles(features, bins)
    target = without_outliers(job.target[job.rows], OUTLIER_REACH)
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


def _round_to_quantiles(features: np.ndarray, bins: int) -> None:
    """Round each column, in place, to quantiles of its distinct values, so that rare values survive."""
    for column in features.T:
        if len(values := np.unique(column)) > bins:
            levels = values[((np.arange(bins) + 0.5) / bins * len(values)).astype(int)]
            column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
