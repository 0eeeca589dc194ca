import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from common.estimators import candidate_names
from common.markets.dwellings import Rentals
from common.parallel import map_in_threads
from db.standing import record_screened
from modeling.learning.contest import hold_contest
from modeling.learning.dataset import Dataset, price_observations
from modeling.learning.ensemble import NO_FOLD
from modeling.learning.market import Evidence
from modeling.learning.selection import choose
from modeling.learning.training import training_set
from modeling.markets.market import load_dataset
from tests.support.markets import CITY, END, LISTINGS, Rents

HOLDOUT = pd.Timestamp("2021-06-15")


def loaded(engine, folder, *parts):
    rents = Rents(engine, folder)
    rents.load_geography(CITY.zones.assign(pop_black=CITY.zones["pop"] / 3))
    for part in parts:
        rents.load(part)
    with engine.begin() as connection:
        record_screened(connection, "rent")
    return load_dataset(engine, rents.market, END, None, map_in_threads)


@pytest.fixture(scope="module")
def dataset(new_database, tmp_path_factory):
    with new_database() as engine:
        yield loaded(engine, tmp_path_factory.mktemp("training"), LISTINGS)


@pytest.fixture(scope="module")
def contest(dataset):
    return hold_contest(dataset, None, HOLDOUT, None, map_in_threads)


def with_history(dataset, history):
    return Dataset(
        dataset.market, Evidence(history, dataset.evidence.indicators), dataset.locator, dataset.version
    )


def assert_same_model(one, other):
    features = one.matrix.features
    np.testing.assert_array_equal(features, other.matrix.features)
    np.testing.assert_array_equal(one.matrix.target, other.matrix.target)
    assert replace(one.metadata, batch_ids=[]) == replace(other.metadata, batch_ids=[])
    if one.ensemble:
        unseen = np.full(len(features), NO_FOLD)
        np.testing.assert_array_equal(
            one.ensemble.predict(features, unseen), other.ensemble.predict(features, unseen)
        )


def test_changing_holdout_rents_changes_no_trained_model(dataset, contest):
    history = dataset.evidence.history
    factor = np.where(history["observed_on"] >= HOLDOUT, np.linspace(0.3, 3, len(history)), 1)
    changed = history.assign(price=history["price"] * factor, target=history["target"] + np.log(factor))
    other = hold_contest(with_history(dataset, changed), None, HOLDOUT, None, map_in_threads)
    assert other.verdict.challenger_error != contest.verdict.challenger_error
    for role in ("baseline", "ols", "challenger"):
        assert_same_model(contest.models[role], other.models[role])


@pytest.mark.slow
def test_the_same_rows_give_the_same_model_in_any_order_and_on_one_core(contest, engine, tmp_path):
    shuffled = LISTINGS.sample(frac=1, random_state=1)
    again = loaded(engine, tmp_path, shuffled[:1000], shuffled[1000:])
    other = hold_contest(again, None, HOLDOUT, None, lambda function, items: list(map(function, items)))
    assert_same_model(contest.models["challenger"], other.models["challenger"])


def test_counts_of_protected_traits_are_no_predictors(contest):
    features = list(contest.models["challenger"].metadata.fill)
    assert "jobs_10000" in features and "rich_500_walk" in features
    assert not [name for name in features if re.search("black|hisp|asian|singles|children|elderly", name)]


def test_only_dwellings_that_no_model_saw_decide_and_each_once(dataset, contest):
    rows = dataset.usable()
    trained_on, later = (set(part["entity_id"]) for _, part in rows.groupby(rows["observed_on"] >= HOLDOUT))
    assert trained_on & later and contest.verdict.rows == len(later - trained_on)


def test_a_dwelling_weighs_one_and_stays_in_one_fold(dataset):
    dwellings = training_set(dataset, HOLDOUT).sample.groupby("entity_id")
    assert dwellings.size().max() > 3
    assert dwellings["weight"].sum().between(0.75, 1).all()
    assert (dwellings["fold"].nunique() == 1).all()


def test_training_rows_are_predicted_by_trees_that_never_saw_them(dataset, contest):
    model = contest.models["challenger"]
    priced = price_observations(model, dataset.featurizer(model), dataset.usable())
    error = np.log(priced["predicted"] / priced["price"]).abs().groupby(priced["split"]).mean()
    matrix = model.matrix
    in_sample = np.abs(
        matrix.target - model.ensemble.predict(matrix.features, np.full_like(matrix.fold, NO_FOLD))
    )
    assert error["train"] > 1.05 * in_sample.mean() and error["train"] > 0.9 * error["holdout"]


def test_predictions_follow_the_market_between_promotions(dataset, contest):
    model, history = contest.models["challenger"], dataset.evidence.history
    risen = history.assign(price=history["price"] * np.where(history["observed_on"] >= "2021-05-25", 1.1, 1))
    last_day = dataset.usable().query("observed_on >= '2021-06-29'")
    before, after = (
        price_observations(model, each.featurizer(model), last_day)["predicted"]
        for each in (dataset, with_history(dataset, risen))
    )
    assert (after / before).median() == pytest.approx(1.1, abs=0.02)


@pytest.mark.parametrize(("is_default", "is_tried"), [(True, False), (False, True)])
def test_with_ample_rows_only_candidates_of_the_operator_s_are_tried(
    dataset, monkeypatch, is_default, is_tried
):
    monkeypatch.setattr("modeling.learning.selection.AMPLE_ROWS", 100)
    candidates = Rentals(name="rent").candidates if is_default else ("ols", "forest_average")
    settings = dataset.market.settings.model_copy(update={"candidates": candidates, "selection_fits": 12})
    kinds = set()

    def noting(function, jobs):
        kinds.update(job.part.kind for job in jobs)
        return map_in_threads(function, jobs)

    data = training_set(replace(dataset, market=replace(dataset.market, settings=settings)), HOLDOUT)
    choice = choose(data, noting)
    assert ("ols" in kinds) == ("neural_network" in kinds) == is_tried
    assert is_tried or (choice.estimator == "forest_average" and choice.widths is not None)


def test_selection_keeps_to_its_budget_of_fits_and_rows(dataset):
    settings = dataset.market.settings.model_copy(
        update={"candidates": candidate_names(), "selection_fits": 3, "selection_rows": 300}
    )
    batches = []

    def counting(function, jobs):
        batches.append(jobs)
        return map_in_threads(function, jobs)

    choice = choose(
        training_set(replace(dataset, market=replace(dataset.market, settings=settings)), HOLDOUT), counting
    )
    trials = [job for jobs in batches[:-1] for job in jobs]  # the last batch calibrates the intervals
    assert len(trials) == 3 and {len(job.rows) for job in trials} == {300}
    assert choice.estimator in candidate_names() and choice.widths is not None
