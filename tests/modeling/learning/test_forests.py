import numpy as np
import pytest

from modeling.learning.estimators import EstimatorSpec, FitJob, fit_part
from modeling.learning.forests import MAX_ROWS_PER_TREE

ROWS = 2 * MAX_ROWS_PER_TREE


def binned_forest(features, target):
    part = EstimatorSpec("random_forest", {"max_bins": 63, "min_samples_leaf": 3})
    return fit_part(FitJob(part, features, target, np.ones(ROWS), np.arange(ROWS), trees=8, seed=0))


@pytest.mark.parametrize("distinct", [1, 120])
def test_a_binned_forest_learns_from_a_column_that_is_seldom_stated(distinct):
    random = np.random.default_rng(0)
    features = np.column_stack([random.integers(-1, 2, size=ROWS), np.zeros(ROWS)]).astype(np.float32)
    features[:120, 1] = 10 + np.arange(120) % distinct
    forest = binned_forest(features, features[:, 0] + 0.5 * (features[:, 1] > 0))
    assert forest.predict(np.array([[0, 0], [0, 80]])) == pytest.approx([0, 0.5], abs=0.05)


def test_binning_leaves_the_training_matrix_as_it_was():
    features = np.random.default_rng(0).normal(size=(ROWS, 2)).astype(np.float32)
    before = features.copy()
    binned_forest(features, features[:, 0])
    assert (features == before).all()
