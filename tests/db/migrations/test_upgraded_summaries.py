"""What becomes of the summaries and boundaries that the first release stored."""

import json
from datetime import date

import pytest

from db.engine import run_script
from db.schema.migrate import upgrade
from tests.support.analysts import ask, box, summarise
from tests.support.revisions import migrate_to

# The second listing waits behind a held publication, yet its quarter was summarised.
STORED = f"""
    insert into core.batches (kind, source, origin, status)
    values ('listings', 'files', 'a.csv', 'loaded'), ('areas', 'areas', 'City Wards.geojson', 'loaded');
    insert into core.listings (batch_id, source, dwelling_id, posted_on, known_on, lat, lon, rent, sqft)
    values (1, 'files', 1, '2020-01-10', '2020-01-10', 37.5, -122.5, 2000, 700),
           (1, 'files', 2, '2020-04-10', '2020-04-10', 37.5, -122.5, 460, 700);
    insert into core.market_state (market, state)
    values ('rent', '{{"revision": 1, "known_through": "2020-01-10"}}');
    insert into core.incidents (key, message) values ('rent publication held', 'prices moved');
    insert into core.areas values ('Ward 1', 2, '{json.dumps(box(-123, -122))}', 37.5, -122.5);
    insert into core.quarters
    select 'rent', date_trunc('quarter', posted_on), 'zones None, areas 2', 1, posted_on from core.listings;
    insert into core.quarter_cells
        (market, quarter, area, kind, observations, first_on, last_on, median_price)
    select 'rent', date_trunc('quarter', posted_on), 'Ward 1', 'unstated', 1, posted_on, posted_on, rent
    from core.listings;
    delete from core.touched_quarters"""


@pytest.fixture(scope="module")
def upgraded(new_database):
    with new_database(migrated=False) as engine:
        with engine.begin() as connection:
            migrate_to(connection, "0001")
            run_script(connection, STORED)
        upgrade(engine)
        yield engine


def test_held_rows_leave_the_summaries_at_once_and_for_good(upgraded):
    def summary():
        return ask(upgraded, "select area, median_rent from analytics.rent_summary").to_numpy().tolist()

    assert summary() == [["Ward 1", 2000]]
    assert summarise(upgraded) == [date(2020, 1, 1)]
    assert summary() == [["Ward 1", 2000]]


def test_loaded_boundaries_become_a_level_named_after_their_file(upgraded):
    assert ask(upgraded, "select analytics.areas_at(37.5, -122.5)").iloc[0, 0] == {"city_wards": "Ward 1"}
