"""A RentCast pass that release 0.2.0 left unfinished."""

from db.engine import run_script
from db.schema.migrate import upgrade
from tests.support.operations import rows
from tests.support.revisions import migrate_to

STORED = """insert into core.scrape_passes (source, frontier)
            values ('rentcast', '[1, 500]'), ('site', '[["results", "http://site.test/2"]]')"""


def test_it_keeps_its_area_and_a_sites_pass_is_left_alone(new_database):
    with new_database(migrated=False) as engine:
        with engine.begin() as connection:
            migrate_to(connection, "0003")
            run_script(connection, STORED)
        upgrade(engine)
        assert rows(engine, "select frontier from core.scrape_passes order by source") == [
            ([1, 500, 0],),
            ([["results", "http://site.test/2"]],),
        ]
