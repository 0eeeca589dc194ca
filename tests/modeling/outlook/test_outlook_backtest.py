"""Which method is published, and how wide its range is, on simulated series whose truth is known."""

from datetime import date

import numpy as np
import pytest
from scipy.signal import lfilter

from modeling.outlook.backtest import backtest
from modeling.outlook.history import History
from modeling.outlook.methods import LONG_RUN, MOMENTUM, candidates
from modeling.outlook.paths import NO_CHANGE, SeriesKey
from modeling.outlook.pools import Pool, backtest_pool, collect
from modeling.outlook.ranges import prior_path

JANUARY_2000 = 360
YEARLY_MOVE = 0.08
SUMMER = 0.05 * np.sin(2 * np.pi * (np.arange(240) - 3) / 12)


def noise(series, months, size, seed=0):
    return np.random.default_rng(seed).normal(0, size, (series, months))


def booms(series, months, seed=0):
    """Growth that lasts: nine tenths of it is left each month."""
    return lfilter([1], [1, -0.9], noise(series, months, 0.002, seed)).cumsum(axis=1)


def run(logs, **options):
    return backtest(History(JANUARY_2000, logs), YEARLY_MOVE, **options)


def test_random_walks_get_no_change_and_ranges_that_cover_four_in_five():
    walks = [run(walk[None].cumsum(axis=1)) for walk in noise(30, 150, 0.1)]
    records = [walk.records()[0] for walk in walks]
    assert np.mean([walk.method == NO_CHANGE for walk in walks]) > 0.9
    assert sum(r.error[11] for r in records) < 1.03 * sum(r.no_change_error[11] for r in records)
    assert np.mean([r.coverage for r in records], axis=0) == pytest.approx(0.8, abs=0.06)


def test_lasting_growth_is_followed_and_beats_no_change():
    tested = run(booms(20, 150))
    assert tested.path(0).method == MOMENTUM
    assert np.mean([r.error[2] / r.no_change_error[2] for r in tested.records()]) < 0.8


def test_a_boom_that_is_slowing_is_expected_to_slow_further():
    def next_year(last_year):
        growth = np.hstack([np.diff(booms(20, 151)), np.tile(last_year, (20, 1))])
        return run(growth.cumsum(axis=1)).path(0).change[11]

    # Both end with the same three months, and the first was growing faster before them.
    slowing, steady = next_year([0.015] * 9 + [0.005] * 3), next_year([0.005] * 12)
    assert slowing < steady - 0.01


def test_one_low_month_of_a_noisy_index_is_no_turn(monkeypatch):
    logs = 0.005 * np.arange(120) + noise(1, 120, 0.01)
    logs[0, -1] -= 0.02
    history = History(JANUARY_2000, logs)
    with_turns = candidates(history)[MOMENTUM][0, -1]
    monkeypatch.setattr("modeling.outlook.methods.TURN_SHARE", 0)
    assert candidates(history)[MOMENTUM][0, -1] == pytest.approx(with_turns, abs=0.001)


def test_a_first_years_fall_is_not_taken_for_the_long_run():
    falling = History(JANUARY_2000, -0.004 * np.arange(13)[None])
    assert candidates(falling)[LONG_RUN][0, -1, 11] > 0


def test_a_wild_start_does_not_bar_a_method_for_good():
    growth = np.concatenate([0.05 * (-1.0) ** np.arange(12), np.full(48, 0.008)])
    assert run(growth.cumsum() + noise(1, 60, 0.004)).path(0).change[11] > 0.05


def test_a_run_of_a_volatile_price_is_not_carried_forward():
    collapse = (noise(1, 30, 0.25) - 0.15).cumsum(axis=1)
    assert abs(run(collapse).path(0).change[11]) < 0.2


def test_a_young_area_takes_the_season_of_the_others():
    logs = SUMMER[:96] + noise(8, 96, 0.003).cumsum(axis=1)
    logs[0, :-3] = np.nan
    assert run(logs).path(0).change == pytest.approx(SUMMER[96:108] - SUMMER[95], abs=0.01)


def test_a_series_that_its_pools_method_does_not_suit_keeps_no_change():
    logs = np.vstack([0.01 * np.arange(60) + noise(9, 60, 0.002), noise(1, 60, 0.002)])
    tested = run(logs)
    assert tested.path(0).change[11] > 0.08 and tested.path(9).method == NO_CHANGE


@pytest.mark.parametrize("months", [1, 2, 13, 40, 77])
def test_later_months_change_nothing_about_an_earlier_outlook(months):
    logs = booms(4, 90) + SUMMER[:90]
    logs[1, :20] = logs[2, 30:34] = np.nan
    whole, cut = run(logs), run(logs[:, :months])
    np.testing.assert_allclose(cut.change, whole.change[:, :months], atol=1e-12)
    np.testing.assert_allclose(cut.half_width, whole.half_width[:, :months], atol=1e-12)


def test_a_further_candidate_is_published_only_if_it_wins():
    logs = noise(1, 120, 0.05).cumsum(axis=1)
    informed = np.nan_to_num(History(JANUARY_2000, logs).outcomes()) / 2
    assert run(logs, extra={"informed": informed}).path(0).method == "informed"
    assert run(logs, extra={"misled": -informed}).path(0).method != "misled"


def test_one_month_gives_no_change_with_the_assumed_range():
    path = run(np.zeros((1, 1))).path(0)
    assert path == prior_path(date(2000, 1, 1), YEARLY_MOVE)
    assert path.above[11] > 1.28 * YEARLY_MOVE and list(path.above) == sorted(path.above)


def test_a_range_is_wider_where_the_history_is_short():
    zigzag = 0.02 * (np.arange(120)[None] % 5)
    assert run(zigzag[:, :16]).path(0).above[0] > run(zigzag).path(0).above[0]


def test_a_young_market_borrows_the_season_of_a_public_index():
    young = Pool([SeriesKey()], History(JANUARY_2000 + 92, SUMMER[None, 92:96]), YEARLY_MOVE)
    public = History(JANUARY_2000, SUMMER[:100] + noise(1, 100, 0.003).cumsum(axis=1))
    alone, helped = (
        collect([(pool, backtest_pool(pool))]).current for pool in (young, young.borrowing("metro", public))
    )
    assert alone.whole.method == NO_CHANGE and list(helped.paths) == [SeriesKey()]
    assert helped.whole.method.endswith("borrowing from metro")
    assert helped.whole.last_month == date(2007, 12, 1)
    assert helped.whole.change[5] == pytest.approx(SUMMER[101] - SUMMER[95], abs=0.015)
