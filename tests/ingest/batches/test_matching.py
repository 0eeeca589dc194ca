"""Telling a repeated export from rows that only look alike."""

import re

import numpy as np
import pandas as pd
import pytest

from ingest.batches.matching import MatchColumns, pair_alike, pair_repeats

MATCH_COLUMNS = MatchColumns(essentials=("day", "price"), details=("source_id", "direction"), dates=("day",))


def table(day, price, **columns):
    texts = dict.fromkeys(MATCH_COLUMNS.details) | {"attributes": "{}"} | columns
    rows = pd.DataFrame({"day": day, "price": price, "batch_id": 1} | texts)
    return rows.astype(dict.fromkeys(texts, "str"))


def register(seed):
    """2,000 rows in no order, of which about one in twenty has a twin."""
    random = np.random.default_rng(seed)
    return table(random.integers(200, size=2000), random.integers(200, size=2000))


def test_a_detail_that_one_side_lacks_is_no_difference():
    rows = table(1, [5, 5, 6], direction=[None, "ag", "ag"], attributes=['{"zone": "1"}', "{}", "{}"])
    stored = table(1, [5, 5, 6], direction=["ag", "urban", "urban"], attributes=["{}", '{"zone": "1"}', "{}"])
    assert pair_alike(rows, stored, MATCH_COLUMNS).to_dict() == {0: 1, 1: 0}


@pytest.mark.parametrize("seed", range(5))
def test_halves_of_one_register_share_no_row(seed):
    rows, notes = register(seed), []
    assert len(pair_alike(rows[:1000], rows[1000:], MATCH_COLUMNS)) > 10
    assert pair_repeats(rows[:1000], rows[1000:], MATCH_COLUMNS, notes).empty
    assert "do not otherwise overlap" in notes[0]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("order", "shared"), [(None, 100), ("day", 2)])
def test_a_real_overlap_is_found(seed, order, shared):
    rows = register(seed)
    if order:
        rows = rows.sort_values(order)
        first, second = rows[rows["day"] < 100 + shared], rows[rows["day"] >= 100]
    else:
        first, second = rows[: 1000 + shared], rows[1000:]
    assert (
        len(pair_repeats(second, first, MATCH_COLUMNS, [])) >= len(first.index.intersection(second.index)) > 0
    )


def test_a_unique_id_proves_a_repeat_however_little_else_is_shared():
    rows = table(range(20), range(20), source_id=[f"T{n}" for n in range(20)])
    stored = rows.assign(price=rows["price"].where(rows["day"] == 7, -1))
    assert pair_repeats(rows, stored, MATCH_COLUMNS, []).to_dict() == {7: 7}


@pytest.mark.parametrize("seed", range(3))
def test_a_partial_overlap_is_in_doubt_by_about_as_many_rows_as_it_loses(seed):
    rows, notes = register(seed), []
    repeats = pair_repeats(rows[1000:], rows[:1200], MATCH_COLUMNS, notes)
    doubted, by_chance = map(int, re.findall(r"\d+", notes[0])[:2])
    assert doubted == len(repeats)
    assert by_chance == pytest.approx(len(repeats) - 200, abs=12)


def test_exports_cut_by_date_leave_no_doubt():
    rows, notes = register(0), []
    pair_repeats(rows[rows["day"] >= 90], rows[rows["day"] < 110], MATCH_COLUMNS, notes)
    assert notes == []


def test_a_few_corrected_rows_leave_no_doubt():
    rows, notes = register(0), []
    pair_repeats(rows.assign(price=rows["price"].mask(rows.index < 5, -1)), rows, MATCH_COLUMNS, notes)
    assert notes == []


def test_ids_leave_no_doubt():
    rows, notes = register(0).assign(source_id=[f"T{n}" for n in range(2000)]), []
    assert len(pair_repeats(rows[1000:], rows[:1200], MATCH_COLUMNS, notes)) == 200
    assert notes == []
