"""Drafting ahead and keeping weeks save time, and must never change a figure."""

import numpy as np
import pandas as pd
import pytest

from db.standing import mark_screened
from flows.settings import Settings
from modeling.markets.dwellings.quarters import DwellingQuarters
from modeling.markets.families import market_of
from modeling.summaries import weeks
from modeling.summaries.draft import drafting_summaries
from modeling.summaries.update import update_summaries
from tests.support.analysts import add_listings, ask, change, hold, summarise

RENT = market_of(Settings().declaration("rent"), Settings().accessibility)


@pytest.fixture(autouse=True)
def every_market_is_large(monkeypatch):
    monkeypatch.setattr(weeks, "MIN_QUARTER_ROWS", 1)


@pytest.fixture
def rows_read(monkeypatch):
    counts, read = [], DwellingQuarters.read
    monkeypatch.setattr(DwellingQuarters, "read", lambda *a: counts.append(len(rows := read(*a))) or rows)
    return counts


def flats(random, count, first="2020-01-01", days=366):
    return pd.DataFrame(
        {
            "posted_on": pd.Timestamp(first) + pd.to_timedelta(random.integers(days, size=count), "D"),
            "lat": 37.8 + 0.003 * random.integers(20, size=count),
            "rent": random.integers(1800, 2200, count),
            "dwelling_id": random.integers(2000, size=count),
            "city": random.choice(["Alder", "Birch"], count) if random.random() < 0.5 else None,
        }
    )


def cells(engine):
    return ask(engine, "select * from core.quarter_cells order by quarter, level, area, kind")


def from_nothing(engine):
    change(engine, "delete from core.summary_weeks; update core.quarters set recipe = 'none'")
    summarise(engine)
    return cells(engine)


def screen(engine):
    with engine.begin() as connection:
        mark_screened(connection, "rent")


@pytest.mark.parametrize("seed", range(2))
def test_after_any_changes_the_summaries_are_those_of_a_fresh_start(engine, seed):
    random = np.random.default_rng(seed)

    def some():
        return f"mod(listing_id, 53) = {random.integers(53)}"

    def update(values):
        return lambda: change(engine, f"update core.listings set {values} where {some()}")

    changes = [
        lambda: add_listings(engine, flats(random, 30, "2020-12-20", days=20)),
        lambda: add_listings(engine, flats(random, 5), screened=False),
        lambda: screen(engine),
        lambda: hold(engine, f"{some()} and listing_id not in (select observation_id from core.held_rows)"),
        lambda: change(engine, "update core.held_rows set released = true"),
        update("retracted = true"),
        update("posted_on = posted_on - 40"),
        update("dwelling_id = 7"),
        update("price = price * 2, revision = nextval('core.revisions')"),
    ]
    add_listings(engine, flats(random, 500))
    summarise(engine)
    for number in random.permutation(len(changes)):
        changes[number]()
        summarise(engine)
    screen(engine)
    summarise(engine)
    assert len(ask(engine, "select week from core.summary_weeks")) >= 26
    pd.testing.assert_frame_equal(cells(engine), from_nothing(engine))


def test_a_new_day_reads_only_its_own_week(engine, rows_read):
    random = np.random.default_rng(0)
    add_listings(engine, flats(random, 400, "2020-01-01", days=161))  # to the end of a week
    summarise(engine)
    add_listings(engine, flats(random, 10, "2020-06-10", days=1))
    rows_read.clear()
    summarise(engine)
    assert sum(rows_read) == 10


def test_only_the_latest_quarters_are_kept(engine):
    random = np.random.default_rng(0)
    for first in ("2020-01-01", "2020-10-01"):
        add_listings(engine, flats(random, 200, first, days=180))
        summarise(engine)
    assert ask(engine, "select min(week) from core.summary_weeks").iloc[0, 0] == pd.Timestamp("2020-10-01")


def publish(engine, drafting):
    with engine.begin() as connection:
        update_summaries(connection, RENT, drafting)


def test_a_draft_is_published_without_reading_again(engine, rows_read):
    add_listings(engine, flats(np.random.default_rng(0), 200, days=180))
    with drafting_summaries(engine, RENT) as drafting:
        drafting.result()
        assert cells(engine).empty
        rows_read.clear()
        publish(engine, drafting)
    assert rows_read == []
    pd.testing.assert_frame_equal(cells(engine), from_nothing(engine))


@pytest.mark.parametrize("summarised_meanwhile", [False, True])
def test_a_draft_is_discarded_if_rows_change_meanwhile(engine, summarised_meanwhile):
    add_listings(engine, flats(np.random.default_rng(0), 200, days=3))
    with drafting_summaries(engine, RENT) as drafting:
        drafting.result()
        if summarised_meanwhile:
            summarise(engine)
        change(engine, "update core.listings set price = 5000")
        publish(engine, drafting)
    assert set(cells(engine)["median_price"]) == {5000}
