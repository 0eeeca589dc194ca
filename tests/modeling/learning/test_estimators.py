import numpy as np
import pytest

from modeling.learning.estimators import EstimatorSpec, FitJob, fit_part
from tests.support.dwellings import market

FLATS = market()


def fitted(kind, features, target):
    part, rows = EstimatorSpec(kind, FLATS.variants_of(kind)[0]), np.arange(len(target))
    return fit_part(FitJob(part, np.float32(features), target, np.ones(len(rows)), rows, trees=8, seed=0))


def drawn(rows, columns=3):
    return np.random.default_rng(0).uniform(-1, 1, (rows, columns))


def test_a_network_learns_how_two_features_interact():
    features = drawn(20_000)
    network = fitted("neural_network", features, 0.2 * features[:, 0] * features[:, 1])
    asked = np.array([[0.7, 0.7, 0], [0.7, -0.7, 0]])
    assert network.predict(asked) == pytest.approx([0.098, -0.098], abs=0.01)


@pytest.mark.parametrize("kind", ["neural_network", "boosted_trees"])
def test_forced_sales_in_one_part_of_a_market_hardly_lower_its_prices(kind):
    features, random = drawn(20_000), np.random.default_rng(1)
    is_forced = (features[:, 0] > 0) & (random.random(len(features)) < 0.15)
    model = fitted(kind, features, random.normal(0, 0.05, len(features)) - is_forced)
    assert model.predict(np.float32(features[features[:, 0] > 0])).mean() == pytest.approx(0, abs=0.025)


def test_a_network_does_not_learn_the_noise_of_a_few_rows():
    features, noise = drawn(200, 60), np.random.default_rng(1).normal(0, 0.2, 200)
    assert fitted("neural_network", features, noise).predict(features).std() < 0.04


def test_a_network_does_not_extrapolate_beyond_its_training_rows():
    features = drawn(5_000)
    network = fitted("neural_network", features, 0.1 * features[:, 0])
    edge, far = network.predict(np.array([[1, 0, 0], [1e6, 0, 0]]))
    assert far == pytest.approx(edge)


def test_a_networks_answer_for_a_row_does_not_depend_on_the_rows_beside_it():
    features = np.float32(drawn(1_000))
    network = fitted("neural_network", features, 0.1 * features[:, 0])
    assert network.predict(features[:1])[0] == pytest.approx(network.predict(features)[0], abs=1e-12)


@pytest.mark.parametrize("kind", ["neural_network", "boosted_trees"])
def test_equal_prices_and_a_constant_feature_give_that_price(kind):
    features = np.column_stack([drawn(100), np.ones(100)])
    assert fitted(kind, features, np.full(100, 0.3)).predict(np.float32(features)) == pytest.approx(
        0.3, abs=1e-3
    )
