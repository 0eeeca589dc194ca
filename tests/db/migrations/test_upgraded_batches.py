"""What becomes of the rows, versions and quarantine that the first release stored."""

import json

import pytest

from db.archive import store_file
from db.engine import run_script
from db.schema.migrate import upgrade
from ingest.batches.retraction import retract_batch
from operations.context import Context
from operations.settings import Settings
from pricegrove.upgrade_tasks import finish_upgrade
from tests.support.imports import listing, listing_importer, write_csv
from tests.support.revisions import migrate_to

LAYOUT = json.dumps({"columns": {name: name for name in listing()}})
NO_AREA = json.dumps({name: str(cell) for name, cell in listing(9, sqft="").items()})

# Source a: a file, then one that repeated its first row. Source b: a sheet and its correction, which
# repriced one row and left one. Source c: a row that was refused for having no area.
STORED = f"""
    insert into core.batches (kind, source, origin, status, layout, payload_sha256, replaces,
                              rows_read, rows_loaded, rows_duplicate, rows_quarantined)
    values ('listings', 'a', 'bad.csv', 'loaded', '{LAYOUT}', null, null, 2, 2, 0, 0),
           ('listings', 'a', 'good.csv', 'loaded', '{LAYOUT}', (select sha256 from core.payloads), null,
            1, 0, 1, 0),
           ('listings', 'b', 'sheet.csv', 'loaded', '{LAYOUT}', null, null, 2, 2, 0, 0),
           ('listings', 'b', 'mended.csv', 'loaded', '{LAYOUT}', null, '{{3}}', 2, 0, 2, 0),
           ('listings', 'c', 'bare.csv', 'failed', '{LAYOUT}', null, null, 1, 0, 0, 1);
    insert into core.listings (batch_id, source_row, source, source_id, dwelling_id, posted_on, known_on,
                               lat, lon, rent, sqft, bedrooms, place_key)
    select (n + 1) / 2 * 2 - 1, 3 - n % 2, case when n < 3 then 'a' else 'b' end, '700000000' || n, n,
           '2020-03-15', '2020-03-15', 37.7 + n / 1000.0, -122.4, 2000 + n, 700 + n, 1,
           ((1277000 + 10 * n)::bigint << 42) + (576000::bigint << 20) + 700 + n
    from generate_series(1, 4) n;
    insert into core.row_versions (kind, row_id, batch_id, change, before, after)
    select 'listings', 4, 4, 'corrected', to_jsonb(l), to_jsonb(l) || '{{"rent": 2500, "batch_id": 4}}'
    from core.listings l where listing_id = 4;
    update core.listings set rent = 2500, batch_id = 4 where listing_id = 4;
    insert into core.quarantine (batch_id, source_row, reason, raw)
    values (5, 2, 'no floor area (sqft)', '{NO_AREA}')"""


@pytest.fixture(scope="module")
def upgraded(new_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with new_database(migrated=False) as engine:
        with engine.begin() as connection:
            migrate_to(connection, "0001")
            store_file(connection, write_csv(folder / "good.csv", [listing(1)]), "listings")
            run_script(connection, STORED)
        upgrade(engine)
        finish_upgrade(Context(engine, Settings()))
        yield listing_importer(engine, folder)


@pytest.mark.parametrize(
    ("source", "batch_id", "rents"), [("a", 1, [2001]), ("b", 3, [2003, 2500]), ("b", 4, [2003, 2004])]
)
def test_a_retraction_leaves_what_other_files_had_before_the_upgrade(upgraded, source, batch_id, rents):
    with upgraded.engine.connect() as connection:  # and so is rolled back
        retract_batch(connection, batch_id, "listings", upgraded.observations())
        sql = f"select rent from analytics.listings where source = '{source}' order by 1"
        assert connection.exec_driver_sql(sql).scalars().all() == rents


def test_rows_refused_only_for_lacking_area_load_as_pending(upgraded):
    assert upgraded.rows("select rent, sqft, standing from analytics.listings where source = 'c'") == [
        (2009, None, "pending")
    ]


def test_a_file_that_has_left_the_archive_says_how_to_keep_its_duplicates(upgraded):
    [(message,)] = upgraded.rows("select message from analytics.batches where batch_id = 4")
    assert "it has left the archive" in message and "--replace-batch 4" in message
