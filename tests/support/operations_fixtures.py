"""Fixtures for the tests of running unattended."""

import pytest

from flows.webhook import WEBHOOK_VARIABLE
from pricegrove.demo.loopback import serve
from tests.support.operations import Webhook, listing_files, load, refresh_rent


@pytest.fixture(scope="session")
def weekly_files(tmp_path_factory):
    """A history, and the eight weeks after it."""
    return listing_files(tmp_path_factory.mktemp("listings"), later=8)


@pytest.fixture
def published(engine, weekly_files):
    """A database with a forest as rent champion, and the baseline to roll back to."""
    load(engine, weekly_files[0])
    assert refresh_rent(engine).decision == "promoted"
    return engine


@pytest.fixture
def webhook(monkeypatch):
    receiver = Webhook()
    with serve(receiver) as address:
        monkeypatch.setenv(WEBHOOK_VARIABLE, f"{address}/hooks/s3cret")
        yield receiver
