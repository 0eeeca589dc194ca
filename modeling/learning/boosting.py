"""This module fits gradient-boosted trees with LightGBM."""

from math import ceil
from typing import Any

import numpy as np

from common.errors import PricegroveError
from modeling.learning.estimators import FitJob, capped_weights, typical_deviation
from modeling.learning.packed_trees import PackedTrees, Tree, pack_trees

try:
    import lightgbm
except OSError as error:
    raise PricegroveError(
        f"LightGBM cannot start ({error}); install OpenMP: libgomp1 on Debian, libomp with Homebrew"
    ) from error

DEFAULTS: dict[str, Any] = {"objective": "l1", "feature_fraction_bynode": 0.3, "max_bin": 127}
REPEATABLE = {"deterministic": True, "force_col_wise": True, "num_threads": 1, "verbosity": -1}


def fit_boosted_trees(job: FitJob) -> PackedTrees:
    """Fit the trees with LightGBM's parameters and three of our own.

    `huber_reach` is where Huber's loss turns from squared to absolute, in multiples of `typical_deviation`.
    With fewer rows than `ample_rows`, there are fewer trees. `full_weight_share` is for `capped_weights`.
    """
    parameters: dict[str, Any] = DEFAULTS | job.part.parameters | REPEATABLE | {"seed": job.seed}
    target, weight = job.target[job.rows], job.weight[job.rows]
    share = min(len(target) / parameters.pop("ample_rows", 1), 1) ** 0.5
    parameters["num_iterations"] = ceil(share * parameters["num_iterations"])
    if reach := parameters.pop("huber_reach", None):
        parameters |= {"objective": "huber", "alpha": reach * typical_deviation(target)}
    weight = capped_weights(weight, parameters.pop("full_weight_share", 0))
    booster = lightgbm.train(parameters, lightgbm.Dataset(job.features[job.rows], target, weight=weight))
    return pack_booster(booster)


def pack_booster(booster: lightgbm.Booster) -> PackedTrees:
    """Read the trees from LightGBM's text format, which gives each as lines of `name=values`."""
    texts = booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
    return pack_trees(
        [_tree(dict(line.split("=") for line in text.split("\n")[1:] if line)) for text in texts]
    )


def _tree(lines: dict[str, str]) -> Tree:
    """Convert one tree. LightGBM numbers its leaves from -1 downward, and here they follow the splits."""
    names = ("split_feature", "threshold", "left_child", "right_child", "leaf_value")
    feature, threshold, left, right, leaves = (np.array(lines[name].split(), float) for name in names)
    left, right = (np.where(child < 0, len(feature) - child - 1, child) for child in (left, right))
    splits = (np.pad(values, (0, len(leaves))) for values in (feature, threshold, left, right))
    return Tree._make([*splits, np.pad(leaves, (len(feature), 0))])
