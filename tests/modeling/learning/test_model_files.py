import subprocess
import sys

import numpy as np
import pytest

from common.estimators import ESTIMATORS
from common.parallel import map_in_threads
from modeling.learning.ensemble import FOLDS, NO_FOLD, TrainingMatrix, fit_ensemble
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.model_files import dump_ensemble, load_ensemble

FEATURES = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
MATRIX = TrainingMatrix(FEATURES, FEATURES.sum(axis=1, dtype=float), np.ones(200), np.arange(200) % FOLDS)


@pytest.fixture(scope="module")
def ensemble():
    parts = [
        EstimatorSpec("boosted_trees", {"num_iterations": 5}),
        EstimatorSpec("ols"),
        EstimatorSpec("extra_trees"),
        EstimatorSpec("neural_network", ESTIMATORS["neural_network"].variants[0]),
    ]
    return fit_ensemble(MATRIX, parts, 8, 0, map_in_threads)


def outputs(ensemble):
    folds = np.where(np.arange(200) < 100, MATRIX.fold, NO_FOLD)
    return [ensemble.predict(FEATURES, folds).tolist(), ensemble.spread(FEATURES).tolist()]


def test_a_stored_ensemble_predicts_the_same(ensemble):
    assert outputs(load_ensemble(dump_ensemble(ensemble))) == outputs(ensemble)


def test_it_loads_without_the_libraries_that_fitted_it(ensemble):
    program = """import sys
sys.modules["sklearn"] = sys.modules["lightgbm"] = None
from modeling.learning.model_files import load_ensemble
print(load_ensemble(sys.stdin.buffer.read()).votes)"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], input=dump_ensemble(ensemble))
        == b"[2, 1, 1, 2]\n"
    )
