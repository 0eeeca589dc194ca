import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from modeling.learning.boosting import pack_booster
from modeling.learning.forests import pack_forest

QUIET = {"verbosity": -1, "n_jobs": 1}


def pack_lightgbm(estimator):
    return pack_booster(estimator.booster_)


def sample(seed, rows):
    """Columns that are continuous, tied, and a last digit apart."""
    random = np.random.default_rng(seed)
    close = 1000 + np.spacing(np.float32(1000)) * random.integers(8, size=rows)
    features = np.column_stack([random.normal(size=rows), random.integers(4, size=rows), close])
    return features.astype(np.float32), features @ [1, 1, 5000] + random.normal(size=rows)


@pytest.mark.parametrize("rows", [2, 40, 1500])  # trees of one leaf, small ones and large ones
@pytest.mark.parametrize(
    ("estimator", "pack"),
    [
        (RandomForestRegressor(5, random_state=0), pack_forest),
        (ExtraTreesRegressor(5, random_state=0), pack_forest),
        (LGBMRegressor(n_estimators=10, num_leaves=12, min_child_samples=2, **QUIET), pack_lightgbm),
        (LGBMRegressor(objective="l1", n_estimators=5, num_leaves=200, **QUIET), pack_lightgbm),
    ],
)
def test_packed_trees_predict_what_their_library_does(estimator, pack, rows):
    fitted = estimator.fit(*sample(rows, rows))
    packed, (features, _) = pack(fitted), sample(0, 700)
    on_thresholds = np.random.default_rng(0).choice(packed.threshold, (300, 3))
    asked = np.r_[features, on_thresholds]
    np.testing.assert_allclose(packed.predict(asked), fitted.predict(asked), rtol=1e-12)


def test_too_few_features_are_refused():
    features, target = sample(0, 200)
    with pytest.raises(ValueError, match="more than 2 features"):
        pack_forest(ExtraTreesRegressor(2, random_state=0).fit(features, target)).predict(features[:, :2])
