"""A stored model notices when the feature code no longer computes what it learnt."""

from dataclasses import replace

import pandas as pd
import pytest

from common.errors import PricegroveError
from db.engine import execute
from modeling.learning.model import feature_array
from modeling.lifecycle.registry import load_model
from modeling.products.serving import champion_pricer
from tests.support.markets import Rents, posted

FLAT = pd.DataFrame({"lat": [38.0], "lon": -121.0, "sqft": 700, "bedrooms": 1, "posted_on": "2021-06-16"})


@pytest.fixture(scope="module")
def rents(new_database, tmp_path_factory):
    with new_database() as engine:
        rents = Rents(engine, tmp_path_factory.mktemp("registry"))
        rents.configure(holdout_days=30, holdout_max_share=0.4)
        rents.load(posted(last="2021-06-15"))
        assert rents.refresh().decision == "promoted"
        yield rents


def renamed(features):
    return replace(features, matrix=features.matrix.rename(columns={"lat": "latitude"}))


def rescaled(features):
    return replace(features, matrix=features.matrix.assign(lat=features.matrix["lat"] * 1.01))


def shifted(features):
    return replace(features, anchors={name: level + 0.01 for name, level in features.anchors.items()})


@pytest.mark.parametrize(("change", "named"), [(renamed, "lat"), (rescaled, "lat"), (shifted, "level")])
def test_a_champion_whose_features_changed_gives_no_price_and_keeps_its_place(
    rents, monkeypatch, change, named
):
    before, original = rents.predictions(), type(rents.market).featurizer

    def featurizer(*arguments):
        featurize = original(*arguments)
        return lambda rows: change(featurize(rows))

    monkeypatch.setattr(type(rents.market), "featurizer", featurizer)
    with pytest.raises(PricegroveError, match=f"no longer computed as model .* learnt them: .*{named}"):
        champion_pricer(rents.engine, rents.market).price(FLAT)
    with pytest.raises(PricegroveError, match="--replace-champion"):
        rents.refresh(retrain=True)
    assert rents.predictions().equals(before)


def test_a_model_of_another_feature_version_is_refused(rents, monkeypatch):
    monkeypatch.setattr(type(rents.market), "feature_version", 99)
    with pytest.raises(PricegroveError, match="this program computes version 99"):
        champion_pricer(rents.engine, rents.market)


def test_changed_data_does_not_fail_the_check(rents):
    with rents.engine.connect() as connection:  # and never committed
        execute(connection, "update core.listings set price = 3 * price")
        assert load_model(connection, rents.market, rents.champion().model_id).ensemble is not None


def test_a_missing_column_is_refused_and_a_missing_value_is_filled():
    matrix = pd.DataFrame({"sqft": [700, None]})
    assert feature_array(matrix, {"sqft": 900}).tolist() == [[700], [900]]
    with pytest.raises(PricegroveError, match="no longer computed: bedrooms"):
        feature_array(matrix, {"sqft": 900, "bedrooms": 2})
