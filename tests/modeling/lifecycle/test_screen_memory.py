"""What open, released and retracted holds mean for the files that come after them."""

import numpy as np
import pytest

from tests.support.screening import Screened, arriving


def test_a_feed_that_stays_wrong_stays_held_however_long():
    rents = Screened()
    for days in (0, 300, 900):
        assert (rents.take(arriving(after=days, factor=1.25)) == "held").all()
    assert len(rents.groups) == 1


def test_a_feed_that_is_mended_is_accepted_while_its_hold_is_open():
    rents = Screened()
    rents.take(arriving(factor=12 / 52))
    assert (rents.take(arriving(seed=2, after=7)) == "accepted").all()


@pytest.mark.parametrize("count", [16, 300])
def test_a_released_jump_is_not_held_again(count):
    rents = Screened()
    assert (rents.take(arriving(count, 1, factor=1.6)) == "held").all()
    rents.release()
    for day in range(1, 5):
        assert (rents.take(arriving(25, 1, day, day, 1.6)) == "accepted").all()


def test_outliers_that_trickle_in_add_up_to_a_hold():
    rents = Screened()
    for day in range(9):
        standing = rents.take(arriving(1, 1, day, day, 3), arriving(1, 1, day + 20, day, 3))
        assert "accepted" not in set(standing)
    assert len(rents.groups) == 1


@pytest.mark.parametrize("growth", [0.98, 1, 1.02])
@pytest.mark.parametrize("fault", [1.14, 1 / 1.14])
@pytest.mark.slow
def test_a_retracted_fault_stays_out_however_long_it_lasts_and_the_mended_feed_comes_in(growth, fault):
    rents = Screened()
    for month in range(9):
        assert (rents.take(arriving(300, 30, month, 30 * month, fault * growth**month)) == "held").all()
        rents.retract()
    assert (rents.take(arriving(300, 30, 20, 270, growth**9)) == "accepted").all()


@pytest.mark.slow
def test_a_hold_that_nobody_settles_takes_no_true_prices_once_its_fault_is_over():
    rents = Screened()
    rents.take(arriving(factor=1.14))
    for month in range(1, 12):
        assert (rents.take(arriving(300, 30, month, 30 * month, 1.02**month)) == "accepted").all()


def test_older_rows_do_not_join_an_open_hold():
    rents = Screened()
    rents.take(arriving(factor=0.85))
    assert (rents.take(arriving(300, 30, after=-600, factor=0.85)) == "accepted").all()


def test_one_fault_in_several_files_opens_one_hold():
    rents = Screened()
    assert (rents.take(*(arriving(100, seed=seed, factor=12 / 52) for seed in range(3))) == "held").all()
    assert len(rents.groups) == 1


def test_a_fault_that_comes_again_is_named_by_its_source_and_not_by_the_retracted_file():
    rents = Screened()
    rents.take(arriving(factor=1.3))
    rents.retract()
    rents.take(arriving(seed=2, after=7, factor=1.3))
    assert [hold.grouping for hold in rents.groups] == ["source"]


@pytest.mark.slow
def test_a_hold_of_one_size_takes_no_true_prices_after_its_fault_has_faded():
    rents = Screened()
    for month, factor in enumerate(np.r_[np.linspace(0.6, 1, 11), 1, 1]):
        rows = arriving(300, 30, month + 1, 30 * month)
        is_hit = (rows["bedrooms"] == 1).to_numpy()
        standing = rents.take(rows.assign(price=rows["price"] * np.where(is_hit, factor, 1)))
        assert month > 0 or (standing[is_hit] == "held").mean() > 0.9
    assert (standing == "accepted").all()


def test_a_like_fault_of_another_group_months_later_has_its_own_hold():
    rents = Screened()
    for month, bedrooms in enumerate([1, None, None, None, 3]):
        rows = arriving(300, 30, month + 1, 30 * month)
        rents.take(rows.assign(price=rows["price"] * np.where(rows["bedrooms"] == bedrooms, 0.5, 1)))
    assert [hold.label for hold in rents.groups] == ["1 bedrooms", "3 bedrooms"]
