import io
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from common.parallel import map_in_threads
from modeling.learning.ensemble import FOLDS, NO_FOLD, TrainingMatrix, fit_ensemble
from modeling.learning.estimators import EstimatorSpec
from modeling.learning.model_files import dump_ensemble, load_ensemble, pack_arrays, unpack_arrays

FEATURES = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
MATRIX = TrainingMatrix(FEATURES, FEATURES.sum(axis=1, dtype=float), np.ones(200), np.arange(200) % FOLDS)


@pytest.fixture(scope="module")
def ensemble():
    parts = [
        EstimatorSpec("boosted_trees", {"max_iter": 5}),
        EstimatorSpec("ols"),
        EstimatorSpec("extra_trees"),
    ]
    return fit_ensemble(MATRIX, parts, 8, 0, map_in_threads)


def outputs(ensemble):
    folds = np.where(np.arange(200) < 100, MATRIX.fold, NO_FOLD)
    return [ensemble.predict(FEATURES, folds).tolist(), ensemble.spread(FEATURES).tolist()]


def test_a_stored_ensemble_predicts_the_same(ensemble):
    assert outputs(load_ensemble(dump_ensemble(ensemble))) == outputs(ensemble)


def test_an_estimator_of_another_kind_is_stored_beside_the_usual_ones(ensemble):
    ridge = Ridge().fit(FEATURES, MATRIX.target)
    mixed = replace(ensemble, members=[[*parts[:2], ridge] for parts in ensemble.members])
    assert outputs(load_ensemble(dump_ensemble(mixed))) == outputs(mixed) != outputs(ensemble)


def test_the_usual_ones_load_without_scikit_learn(ensemble):
    program = """import sys
sys.modules["sklearn"] = None
from modeling.learning.model_files import load_ensemble
print(load_ensemble(sys.stdin.buffer.read()).votes)"""
    assert (
        subprocess.check_output([sys.executable, "-c", program], input=dump_ensemble(ensemble))
        == b"[2, 1, 1]\n"
    )


def test_arrays_that_numpy_2_0_stored_come_back_without_its_option():
    stored = io.BytesIO(pack_arrays({"votes": np.ones(2)}))
    with zipfile.ZipFile(stored, "a") as archive, archive.open("allow_pickle.npy", "w") as member:
        np.save(member, False)
    assert list(unpack_arrays(stored.getvalue())) == ["votes"]
