import numpy as np
import pandas as pd
import pytest

from modeling.summaries.price_ranges import find_cut_offs


def two_quarters(seed, change):
    """Each quarter has two files."""
    rng = np.random.default_rng(seed)
    stratum, later = rng.integers(400, size=6000), rng.random(6000) < 0.5
    price = rng.normal(8, 0.2, 400)[stratum] + change * later + rng.normal(0, 0.15, 6000)
    pair = pd.DataFrame(
        {"later": later, "stratum": stratum, "log_price": price, "weight": 1.0, "source": "a"}
    )
    return pair.assign(batch_id=2 * later + rng.integers(2, size=6000))


@pytest.mark.parametrize("change", [-0.4, 0, 0.1, 0.5])
def test_a_true_move_is_no_cut_off(change):
    assert not any(find_cut_offs(two_quarters(seed, change)).any(axis=None) for seed in range(5))


def test_a_lowest_price_is_found_and_moved_with_the_market():
    pair = two_quarters(0, 0.1)
    pair = pair[~pair["later"] | (pair["log_price"] > 7.9)]
    beyond = pair[find_cut_offs(pair)["beyond_range"]]
    assert not beyond["later"].any()
    assert beyond["log_price"].max() == pytest.approx(7.8, abs=0.015)


def test_one_cut_file_among_whole_ones_is_marked():
    pair = two_quarters(0, 0.1)
    pair = pair[(pair["batch_id"] != 3) | (pair["log_price"] < 8.2)]
    assert find_cut_offs(pair)["in_cut_file"].equals(pair["batch_id"] == 3)
