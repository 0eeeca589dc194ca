"""The regressors that a model can be made of. A new one is a module with its fitter, and an entry here.

Fitters are named and not imported, so that settings load without scikit-learn.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Estimator:
    fitter: str  # "module:function". The function takes a FitJob and returns one of FITTED_TYPES.
    variants: list[dict[str, Any]]  # The parameters that selection tries, with the default first.


# What a fitter may return, under its name in a model's file. Each is a dataclass of arrays with `predict`.
FITTED_TYPES = {
    "trees": "modeling.learning.packed_trees:PackedTrees",
    "log_linear": "modeling.learning.log_linear:LogLinear",
    "network": "modeling.learning.neural_network:Network",
}

OLS = "ols"
ESTIMATORS = {
    OLS: Estimator("modeling.learning.log_linear:fit_ols", [{}]),
    "random_forest": Estimator(
        "modeling.learning.forests:fit_random_forest",
        [{"max_features": 0.2, "min_samples_leaf": 2}, {"max_features": 0.33, "min_samples_leaf": 10}],
    ),
    "extra_trees": Estimator(
        "modeling.learning.forests:fit_extra_trees",
        [{"max_features": 0.4, "min_samples_leaf": 2}, {"max_features": 0.6, "min_samples_leaf": 8}],
    ),
    "boosted_trees": Estimator(
        "modeling.learning.boosting:fit_boosted_trees",
        [
            {"num_iterations": 120, "learning_rate": 0.1, "num_leaves": 12, "min_data_in_leaf": 15},
            {"num_iterations": 100, "learning_rate": 0.05, "num_leaves": 6, "min_data_in_leaf": 60},
            {"num_iterations": 160, "learning_rate": 0.08, "num_leaves": 24, "min_data_in_leaf": 8},
        ],
    ),
    "neural_network": Estimator(
        "modeling.learning.neural_network:fit_neural_network",
        [
            {
                "epochs": 20,
                "max_steps": 1400,
                "learning_rate": 0.01,
                "weight_decay": 0.2,
                "huber_reach": 0.25,
                "full_weight_share": 0.6,
            }
        ],
    ),
}

# Each family of markets names the estimators that it averages. Forests are much alike, and get fewer votes.
AVERAGE = "forest_average"
AVERAGE_VOTES = {"boosted_trees": 2, "extra_trees": 1, "random_forest": 1, "neural_network": 2}


def candidate_names(*left_out: str) -> tuple[str, ...]:
    return tuple(name for name in (*ESTIMATORS, AVERAGE) if name not in left_out)
