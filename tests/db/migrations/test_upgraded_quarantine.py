"""What analysts see of the cells that release 0.2.0 quoted in reasons and messages."""

import json

from db.engine import run_script
from db.schema.migrate import upgrade
from tests.support.operations import rows
from tests.support.revisions import migrate_to

LAYOUT = json.dumps({"columns": {"status": "Status", "price": "Price"}})
CELLS = json.dumps({"Status": "ask jane@site.test", "Price": "5", "Buyer": "Jane Roe"})
ZONE = json.dumps({"geoid": "060750101001000", "pct_black": "0.2", "jobs": "-1"})
NOTE = "9% of the values of floor, such as ''ring 209-555-0142'', are not usable, and count as missing"
STORED = f"""
    insert into core.batches (kind, market, source, origin, status, layout, message)
    values ('trades', 'water', 'files', 'a.csv', 'loaded', '{LAYOUT}', '{NOTE}'),
           ('zones', null, 'zones', 'b.csv', 'loaded', '{{}}', null),
           ('listings', 'rent', 'files', 'c.csv', 'failed', '{{}}',
            'the file has ''2000'', ''209-555-0142''');
    insert into core.quarantine (batch_id, source_row, reason, raw)
    values (1, 2, 'status is ask jane@site.test, not a completed trade', '{CELLS}'),
           (2, 2, 'no jobs', '{ZONE}');
    insert into core.snapshots (schema_name, name, taken_by, taken_on)
    values ('snapshot_a', 'a', 'ops', now());
    create schema snapshot_a;
    create table snapshot_a.batches as select batch_id, message from core.batches"""


def test_the_upgrade_withholds_them_in_the_quarantine_the_batches_and_snapshots(new_database):
    with new_database(migrated=False) as engine:
        with engine.begin() as connection:
            migrate_to(connection, "0003")
            run_script(connection, STORED)
        upgrade(engine)
        assert rows(engine, "select reason, raw from analytics.quarantine order by batch_id") == [
            ("status is (withheld), not a completed trade", {"Status": "(withheld)", "Price": "5"}),
            ("no jobs", {"geoid": "060750101001000", "jobs": "-1"}),
        ]
        for schema in ("analytics", "snapshot_a"):
            assert rows(engine, f"select message from {schema}.batches order by batch_id") == [
                ("9% of the values of floor are not usable, and count as missing",),
                (None,),
                ("the file has '2000', '(withheld)'",),
            ]
