"""The regressors that a model can be made of. A new one is a module with its fitter, and an entry here.

Fitters are named and not imported, so that settings load without scikit-learn.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Estimator:
    fitter: str  # "module:function"; it takes a FitJob and returns something with `predict`
    variants: list[dict[str, Any]]  # the parameters that selection tries, the default first
    trusted_types: tuple[str, ...] = ()  # what a stored one contains beyond what skops trusts by itself


# In the models of version 0.1.0, and in any estimator that returns scikit-learn's trees unpacked.
SCIKIT_LEARN_TREES = (
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
)

OLS = "ols"
ESTIMATORS = {
    OLS: Estimator("modeling.learning.log_linear:fit_ols", [{}]),
    "random_forest": Estimator(
        "modeling.learning.trees:fit_random_forest",
        [{"max_features": 0.2, "min_samples_leaf": 2}, {"max_features": 0.33, "min_samples_leaf": 10}],
    ),
    "extra_trees": Estimator(
        "modeling.learning.trees:fit_extra_trees",
        [{"max_features": 0.4, "min_samples_leaf": 2}, {"max_features": 0.6, "min_samples_leaf": 8}],
    ),
    "boosted_trees": Estimator(
        "modeling.learning.trees:fit_boosted_trees",
        [
            {"max_iter": 120, "learning_rate": 0.1, "max_leaf_nodes": 12, "min_samples_leaf": 15},
            {"max_iter": 100, "learning_rate": 0.05, "max_leaf_nodes": 6, "min_samples_leaf": 60},
            {"max_iter": 160, "learning_rate": 0.08, "max_leaf_nodes": 24, "min_samples_leaf": 8},
        ],
    ),
}

# The average is of these alone, whatever else joins. The two forests are much alike, and share one half.
AVERAGE = "forest_average"
AVERAGE_VOTES = {"boosted_trees": 2, "extra_trees": 1, "random_forest": 1}


def candidate_names() -> tuple[str, ...]:
    return (*ESTIMATORS, AVERAGE)


def trusted_types() -> list[str]:
    return sorted(
        {*SCIKIT_LEARN_TREES, *(name for kind in ESTIMATORS.values() for name in kind.trusted_types)}
    )
