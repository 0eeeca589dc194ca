"""The life cycle that all batches share."""

import pytest
from sqlalchemy.exc import OperationalError

from common.errors import PricegroveError
from db.archive import load_bytes
from db.engine import execute
from ingest.batches.batch import Delivery, run_batch
from tests.support.imports import listing, listing_importer

DELIVERY = Delivery("listings", "files", "a.csv", market="rent")


@pytest.fixture
def load(engine, tmp_path):
    return listing_importer(engine, tmp_path)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda batch: {}["rent"], "KeyError"),
        (lambda batch: execute(batch.connection, "select 1 / 0"), "division by zero"),
        (lambda batch: setattr(batch, "read", 5), "violates check constraint"),
    ],
)
def test_an_unexpected_error_leaves_a_failed_batch_with_its_payload(load, fault, cause):
    with pytest.raises(PricegroveError, match=cause):
        run_batch(load.engine, DELIVERY, b"rows", fault)
    [(status, message, sha256)] = load.rows("select status, message, payload_sha256 from analytics.batches")
    assert status == "failed" and cause in message
    assert load.run(load_bytes, sha256) == b"rows"


def test_a_lost_connection_is_not_blamed_on_the_file(load):
    def hang_up(batch):
        execute(batch.connection, "select pg_terminate_backend(pg_backend_pid())")

    with pytest.raises(OperationalError):
        run_batch(load.engine, DELIVERY, b"rows", hang_up)
    assert load.rows("select from analytics.batches") == []


def test_an_empty_file_leaves_one_failed_batch_and_a_mistyped_name_none(load):
    (load.folder / "empty.csv").touch()
    for name in ("empty.csv", "empty.csv", "absent.csv"):
        with pytest.raises(PricegroveError, match=name):
            load(name)
    assert load.rows("select origin, status from analytics.batches") == [("empty.csv", "failed")]


def test_only_a_row_beyond_a_limit_is_marked_implausible(load):
    load("a.csv", [listing(1), listing(2, rent=45_000), listing(3, rent=""), listing(4)])
    assert load.column("select implausible from core.quarantine order by source_row") == [True, False]


def test_a_mostly_refused_file_says_so(load):
    summary = load("a.csv", [listing(1), listing(2, rent=""), listing(3, rent="")]).summary()
    assert "WARNING: most rows were refused, 2 of 3 (commonest reason: no rent)" in summary
    assert "WARNING" not in load("b.csv", [listing(4), listing(5, rent="")]).summary()
