"""Two files without ids that overlap in part: the import says what is in doubt, and its advice works."""

import pytest

from ingest.batches.retraction import retract_batch
from tests.support.imports import counts, listing, listing_importer, trade, trade_importer


@pytest.fixture(params=["trades", "signed contracts"])
def kind(request):
    return request.param


@pytest.fixture
def load(kind, engine, tmp_path):
    return (trade_importer if kind == "trades" else listing_importer)(engine, tmp_path)


@pytest.fixture
def register(kind):
    """Twelve different deals, of which the first and the last look alike."""
    if kind == "trades":
        return [trade(quantity=n) for n in (*range(1, 12), 1)]
    return [listing(n, id="", posted_on="2021-03") for n in (*range(1, 12), 1)]


@pytest.fixture
def second(load, register):
    load("a.csv", register[:8])
    return load("b.csv", register[4:])


def stored(load):
    return load.column(f"select count(*) from analytics.{load.observations().kind}")[0]


def test_the_import_says_how_many_rows_are_in_doubt(second):
    assert counts(second) == (3, 5, 0)
    assert "rows in doubt: 5. They equal rows of batch 1 " in second.summary()


def test_an_export_with_the_rows_of_both_adds_exactly_the_lost_one(load, register, second):
    report = load("both.csv", register)
    assert stored(load) == 12 and "in doubt" not in report.summary()


def test_under_a_new_source_every_row_is_kept(load, second):
    assert f"`pricegrove retract batch {second.batch_id}`" in second.summary()
    load.run(retract_batch, second.batch_id, load.observations().kind, load.observations())
    assert counts(load("b.csv", source="second office")) == (8, 0, 0)
    assert stored(load) == 16
