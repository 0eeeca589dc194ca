import pytest

from tests.support.imports import listing_importer, trade_importer


@pytest.fixture
def listings(engine, tmp_path):
    return listing_importer(engine, tmp_path)


@pytest.fixture
def trades(engine, tmp_path):
    return trade_importer(engine, tmp_path)
