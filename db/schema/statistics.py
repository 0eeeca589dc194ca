"""The planner's statistics. Autovacuum comes a minute after a load, and a query before it may take hours."""

from sqlalchemy import Engine

from db.engine import execute, run_script

_GROWN = """
    select oid::regclass::text from pg_class
    where relnamespace = 'core'::regnamespace and relkind = 'r'
      and pg_relation_size(oid) > 1.5 * relpages * current_setting('block_size')::bigint"""


def analyze_grown_tables(engine: Engine) -> None:
    with engine.begin() as connection:
        if tables := execute(connection, _GROWN).scalars().all():
            run_script(connection, f"analyze (skip_locked) {', '.join(tables)}")
