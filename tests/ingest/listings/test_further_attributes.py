"""Files that bring further attributes of stored rows."""

import pytest

from common.errors import PricegroveError
from ingest.batches.retraction import retract_batch
from tests.support.imports import counts, listing, listing_importer


@pytest.fixture
def load(engine, tmp_path):
    return listing_importer(engine, tmp_path)


def attributes(load):
    return load.column("select attributes from analytics.listings order by listing_id")


def registered(load):
    return load.column("select name from core.market_attributes order by 1")


@pytest.mark.parametrize(
    "shape",
    [{}, {"id": ""}, {"id": "", "posted_on": "2020-03"}, {"seen on": "2020-04-01"}],
    ids=["ids", "no ids", "contracts", "seen later"],
)
def test_stored_rows_get_a_new_attribute_beside_their_own(load, shape):
    first = {name: cell for name, cell in shape.items() if name != "seen on"}
    load("a.csv", [listing(n, floor=n, **first) for n in (1, 2)])
    report = load("b.csv", [listing(n, View="sea", **shape) for n in (1, 2)], attributes=["View"])
    assert counts(report) == (0, 2, 0) and "stored rows that it completed: 2;" in report.summary()
    assert attributes(load) == [{"floor": 1, "view": "sea"}, {"floor": 2, "view": "sea"}]


def test_an_overlapping_file_fills_gaps_and_overwrites_nothing_until_it_is_retracted(load):
    load("a.csv", [listing(1, floor=1, lift=""), listing(2, floor=2, lift="no")])
    later = load("b.csv", [listing(n, floor=9, lift="yes") for n in (1, 2)])
    assert attributes(load) == [{"floor": 1, "lift": True}, {"floor": 2, "lift": False}]
    load.run(retract_batch, later.batch_id, "listings", load.observations())
    assert attributes(load) == [{"floor": 1}, {"floor": 2, "lift": False}]


def test_the_very_same_file_registers_nothing_until_it_replaces_its_batch(load):
    load("a.csv", [listing(1, floor=1, View="sea")])
    with pytest.raises(PricegroveError, match="add --replace-batch 1"):
        load("a.csv", attributes=["View"])
    assert registered(load) == ["floor"]
    assert "listing_id 1 corrected: view None -> sea" in load("a.csv", attributes=["View"], replace=1).notes
    assert (registered(load), attributes(load)) == (["floor", "view"], [{"floor": 1, "view": "sea"}])


def test_an_attribute_that_no_row_gets_is_said_so_and_not_registered(load):
    report = load("a.csv", [listing(1, View="")], attributes=["View"])
    assert "column 'View' has no usable values, so no row has the attribute view" in report.notes
    assert registered(load) == []
