import subprocess
import sys

import pytest
from pydantic import ValidationError
from sklearn.dummy import DummyRegressor

from common.estimators import ESTIMATORS, Estimator
from modeling.learning.selection import describe_choice
from tests.support.dwellings import history_of, market, town, trained

HISTORY = history_of(town(150))


@pytest.fixture
def newcomer(monkeypatch):
    def fit_constant(job):
        return DummyRegressor(strategy="constant", constant=1).fit(
            job.features[job.rows], job.target[job.rows]
        )

    monkeypatch.setattr("modeling.learning.forests.fit_constant", fit_constant, raising=False)
    monkeypatch.setitem(ESTIMATORS, "constant", Estimator("modeling.learning.forests:fit_constant", [{}]))


def test_one_registration_makes_an_estimator_a_candidate(newcomer):
    assert trained(HISTORY, candidates=["constant"]).estimator == "constant"


def test_a_new_estimator_does_not_join_the_forest_average(newcomer):
    choice = trained(HISTORY, candidates=["forest_average", "constant"], selection_fits=6).metadata.choice
    assert [part.kind for part in choice.parts] == ["boosted_trees", "extra_trees", "neural_network"]


def test_an_unknown_candidate_is_refused_with_the_names_that_exist():
    with pytest.raises(ValidationError, match="'forest' is not one of ols, random_forest"):
        market(candidates=["forest"])


def test_a_markets_settings_load_without_scikit_learn():
    program = (
        "import sys, common.markets.dwellings as d; d.Rentals(name='x'); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_message_says_why_a_slightly_worse_candidate_was_kept():
    message = describe_choice("forest_average", {"forest_average": 0.1000, "boosted_trees": 0.0995})
    assert "the error of boosted_trees was only 0.50% lower, and under 1% may be chance" in message
