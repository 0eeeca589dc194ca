import numpy as np
import pandas as pd
import pytest

from modeling.learning import recalibration
from modeling.learning.dataset import Dataset
from modeling.learning.intervals import Widths, calibrate, half_widths
from modeling.learning.market import Evidence
from modeling.learning.recalibration import recalibrated
from tests.support.dwellings import NO_INDICATORS, START, anywhere, history_of, market, priced, town, trained

CALM = town(1500, days=120)


def test_each_kind_of_row_is_covered_four_times_in_five():
    random = np.random.default_rng(0)
    kinds = {"seen": random.random(12_000) < 0.5, "no area": random.random(12_000) < 0.2}
    past, future = random.standard_t(4, (2, 12_000)) * 0.3 ** kinds["seen"] * 2.5 ** kinds["no area"] + 0.05
    below, above = half_widths(calibrate(past, kinds), np.ones(12_000), kinds, np.zeros(12_000), 0.05)
    covered = pd.Series((-below <= future) & (future <= above)).groupby(list(kinds.values())).mean()
    assert covered.tolist() == pytest.approx([0.8] * 4, abs=0.04)


def test_intervals_widen_with_doubt_and_with_data_older_than_usual():
    spread, stale_days = np.array([0.1, 0.1, 0.2, 0.1]), np.array([0, 30, 0, 3650])
    _, above = half_widths(Widths(1, 1, stale_days=30), spread, {}, stale_days, 0.05)
    assert above[0] == above[1] < min(above[2:])


def stormy(count, first_day, seed):
    """The same town, with three times the noise."""
    rows = town(count, days=30, seed=seed)
    noise = np.exp(np.random.default_rng([seed, 1]).normal(0, 0.14, count))
    return rows.assign(
        observed_on=rows["observed_on"] + pd.Timedelta(days=first_day), price=rows["price"] * noise
    )


@pytest.fixture(scope="module")
def champion():
    return trained(history_of(CALM))


def refitted(model, *later):
    calm, history = history_of(CALM), history_of(CALM, *later)
    assert history["observation_id"][: len(calm)].equals(calm["observation_id"])
    dataset = Dataset(market(), Evidence(history, NO_INDICATORS), anywhere, None)
    return recalibrated(dataset, model, dataset.featurizer(model)), history


def coverage(model, history, rows):
    prices = priced(model, history, rows.drop(columns=["price", "observed_on"]))
    return rows["price"].between(prices["low"], prices["high"]).mean()


def test_a_kept_champion_follows_its_latest_errors(champion):
    model, history = refitted(champion, stormy(1600, 120, seed=1))
    coming = stormy(1500, 150, seed=2)
    assert coverage(champion, history, coming) < 0.6
    assert coverage(model, history, coming) == pytest.approx(0.8, abs=0.04)
    assert pd.Timestamp(model.errors_since) >= START + pd.Timedelta(days=120)


def test_a_market_that_always_states_floor_area_has_true_intervals_for_a_row_without(champion):
    model, history = refitted(champion)
    coming = town(1500, seed=3)
    assert coverage(model, history, coming.assign(sqft=np.nan)) == pytest.approx(0.8, abs=0.07)


def test_too_few_errors_leave_the_widths_as_they_are():
    history = history_of(town(300))
    model, dataset = trained(history), Dataset(market(), Evidence(history, NO_INDICATORS), anywhere, None)
    assert recalibrated(dataset, model, dataset.featurizer(model)).latest_widths is None


def test_a_week_with_ample_errors_is_all_that_is_needed(champion, monkeypatch):
    monkeypatch.setattr(recalibration, "AMPLE_ROWS", 200)
    model, _ = refitted(champion, stormy(1600, 120, seed=1))
    assert pd.Timestamp(model.errors_since) == START + pd.Timedelta(days=150 - 7)
