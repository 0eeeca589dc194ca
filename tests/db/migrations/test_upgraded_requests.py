"""What becomes of the requests that release 0.2.0 stored, and of the rights and views on them."""

import pytest

from db.engine import open_engine, run_script
from db.schema.migrate import upgrade
from tests.support.operations import rows
from tests.support.revisions import migrate_to

# The database was once named `first`. The role {name}_report_ana is a tool's, which the operator made.
STORED = """
    insert into core.analyst_access (database, reader_password) values ('{name}', 'x');
    insert into core.logins (name, verifier) values ('ana', 'x'), ('ann', 'x'), ('mary_ann', 'x');
    create role {name}_report_ana login password 'tool';
    grant usage, create on schema analytics, sandbox to {name}_report_ana;
    grant select, insert (market, reference, lat, lon) on analytics.requests to {name}_report_ana;
    insert into analytics.requests (market, reference, requested_by)
    values ('rent', 'moved', 'first_ana'), ('rent', 'shared', 'first_sql'), ('rent', 'present', '{name}_ana'),
           ('rent', 'ambiguous', 'first_mary_ann'), ('rent', 'tool', '{name}_report_ana');
    create view sandbox.asked as select reference from analytics.requests;
    alter view sandbox.asked owner to {name}_report_ana"""


@pytest.fixture(scope="module")
def upgraded(new_database):
    with new_database(migrated=False) as engine:
        with engine.begin() as connection:
            migrate_to(connection, "0003")
            run_script(connection, STORED.format(name=engine.url.database))
        upgrade(engine)
        yield engine


def test_requests_from_before_an_earlier_restore_go_to_their_login_where_that_is_certain(upgraded):
    name = upgraded.url.database
    sql = "select reference, requested_by from analytics.requests where request_id <= 5"
    assert dict(rows(upgraded, sql)) == {
        "moved": f"{name}_ana",
        "shared": f"{name}_sql",
        "present": f"{name}_ana",
        "ambiguous": "first_mary_ann",
        "tool": f"{name}_report_ana",
    }


def test_a_role_keeps_its_rights_and_its_view_and_sees_only_its_own(upgraded):
    tool = open_engine(upgraded.url.set(username=f"{upgraded.url.database}_report_ana", password="tool"))
    rows(
        tool, "insert into analytics.requests (market, reference, lat, lon) values ('rent', 'new', 38, -121)"
    )
    for source in ("analytics.requests", "sandbox.asked"):
        assert rows(tool, f"select reference from {source} order by 1") == [("new",), ("tool",)]
