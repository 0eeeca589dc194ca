"""Forests and boosted trees."""

from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor

from common.errors import PricegroveError
from modeling.learning.estimators import FitJob
from modeling.learning.packed_trees import PackedTrees, Tree, pack_trees

# Caps a tree's leaves, and with them a model's size and speed, however many rows there are.
MAX_ROWS_PER_TREE = 8000
OUTLIER_REACH = 1.8
PROBES = 20


def fit_random_forest(job: FitJob) -> PackedTrees:
    return _fit_forest(RandomForestRegressor, job)


def fit_extra_trees(job: FitJob) -> PackedTrees:
    return _fit_forest(ExtraTreesRegressor, job)


def _fit_forest(kind: type, job: FitJob) -> PackedTrees:
    """Also takes `max_bins`. A random forest sorts at every split, in half the time where values repeat."""
    parameters, features = dict(job.part.parameters), job.features[job.rows]
    bins = parameters.pop("max_bins", None)
    if len(job.rows) > MAX_ROWS_PER_TREE:
        parameters |= {"bootstrap": True, "max_samples": MAX_ROWS_PER_TREE}
        if bins:
            _round_to_quantiles(features, bins)
    target = _without_outliers(job.target[job.rows], OUTLIER_REACH)
    forest = kind(job.trees, n_jobs=job.threads, random_state=job.seed, **parameters)
    forest.fit(features, target, sample_weight=job.weight[job.rows])
    return pack_forest(forest)


def fit_boosted_trees(job: FitJob) -> PackedTrees:
    """Also takes `outlier_reach`, and `whole_share`: the share of rows that is never thinned."""
    defaults: dict[str, Any] = {"loss": "absolute_error", "max_features": 0.3, "max_bins": 127}
    parameters = defaults | job.part.parameters
    reach, whole_share = parameters.pop("outlier_reach", None), parameters.pop("whole_share", 0)
    # Weights make scikit-learn's boosting several times slower, so rows are thinned in proportion instead.
    # An entity's rows lie together, and stepping through the running total draws it once.
    weight = (job.weight[job.rows] / np.quantile(job.weight[job.rows], 1 - whole_share)).clip(max=1)
    total = np.cumsum(weight) + np.random.default_rng(job.seed).random()
    rows = job.rows[np.floor(total) > np.floor(total - weight)]
    target = job.target[rows] if reach is None else _without_outliers(job.target[rows], reach)
    # Early stopping would validate on a random split, which reposts flatter.
    booster = HistGradientBoostingRegressor(early_stopping=False, random_state=job.seed, **parameters)
    return pack_booster(booster.fit(job.features[rows], target))


def pack_forest(forest: RandomForestRegressor | ExtraTreesRegressor) -> PackedTrees:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    return pack_trees(
        [
            Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value.ravel() / len(trees))
            for t in trees
        ]
    )


def pack_booster(booster: HistGradientBoostingRegressor) -> PackedTrees:
    """scikit-learn has no public access to these trees, so the copy is checked against the original."""
    fields = ("feature_idx", "num_threshold", "left", "right", "value")
    first, *others = (Tree(*(tree.nodes[name] for name in fields)) for [tree] in booster._predictors)
    packed = pack_trees([first._replace(value=first.value + booster._baseline_prediction.item()), *others])
    probes = np.random.default_rng(0).choice(packed.threshold, (PROBES, booster.n_features_in_))
    if not np.allclose(packed.predict(probes), booster.predict(probes)):
        raise PricegroveError("this version of scikit-learn lays out its boosted trees in an unknown way")
    return packed


def _round_to_quantiles(features: np.ndarray, bins: int) -> None:
    """In place, and in their own units. Quantiles are of distinct values, so a seldom stated one survives."""
    for column in features.T:
        if len(values := np.unique(column)) > bins:
            levels = values[((np.arange(bins) + 0.5) / bins * len(values)).astype(int)]
            column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]


def _without_outliers(target: np.ndarray, reach: float) -> np.ndarray:
    """Leaves are means, which a few absurd prices would drag. `reach` is a multiple of the outer deciles."""
    low, middle, high = np.quantile(target, [0.1, 0.5, 0.9])
    return target.clip(middle - reach * (middle - low), middle + reach * (high - middle))
