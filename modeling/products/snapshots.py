"""Snapshots: frozen copies of the main views in a schema of their own, and the models behind them."""

import re
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, Engine

from db.engine import execute, run_script
from db.errors import PricegroveError

# Each view with the columns by which its copy is looked up.
FROZEN_VIEWS = {
    "listings": ("listing_id", "posted_on"),
    "rent_predictions": ("listing_id", "posted_on", "zone_id"),
    "trades": ("trade_id",),
    "water_predictions": ("trade_id",),
    "rent_by_zone": ("zone_id",),
    "water_quotes": (),
    "rent_summary": (),
    "rent_totals": (),
    "rent_index": (),
    "water_index": (),
    "areas": (),
    "indicators": (),
    "batches": (),
    "champions": (),
    "models": (),
    "model_metrics": (),
    "variable_importance": (),
}
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._-]{0,49}")

COPY_COMMENTS = """
    select format('comment on table %I.%I is %L', :schema, :view, obj_description(cast(:source as regclass), 'pg_class'))
    union all
    select format('comment on column %I.%I.%I is %L', :schema, :view, attname, col_description(attrelid, attnum))
    from pg_attribute where attrelid = cast(:source as regclass) and attnum > 0"""


@dataclass(frozen=True)
class Frozen:
    model_id: int
    evidence_sha256: str


def schema_of(name: str) -> str:
    if not NAME.fullmatch(name):
        raise PricegroveError(
            "a snapshot's name is up to 50 letters, digits, spaces, dots, hyphens and underscores"
        )
    return "snapshot_" + re.sub(r"[ .-]", "_", name.lower())


def refuse_taken_name(connection: Connection, name: str) -> None:
    sql = "select name, taken_on from core.snapshots where schema_name = :schema"
    if taken := execute(connection, sql, schema=schema_of(name)).first():
        raise PricegroveError(
            f"snapshot {taken.name} was taken on {taken.taken_on} and never changes; choose another name"
        )


def store_snapshot(
    engine: Engine, name: str, frozen: dict[str, Frozen], who: str, note: str | None
) -> dict[str, int]:
    """Copy the views as of one moment. Returns the rows of each."""
    schema = schema_of(name)
    counts = {}
    with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
        execute(
            connection,
            """insert into core.snapshots (schema_name, name, note, taken_by, taken_on)
               values (:schema, :name, :note, :who, :today)""",
            schema=schema,
            name=name,
            note=note,
            who=who,
            today=date.today(),
        )
        for market, model in frozen.items():
            execute(
                connection,
                "insert into core.snapshot_markets values (:schema, :market, :model_id, :evidence_sha256)",
                schema=schema,
                market=market,
                **vars(model),
            )
        execute(connection, f"create schema {schema}")
        for view in FROZEN_VIEWS:
            counts[view] = _copy(connection, view, schema)
    return counts


def frozen_model(connection: Connection, name: str, market: str) -> tuple[Frozen, date]:
    """The snapshot's model of that market, and the day on which the snapshot was taken."""
    found = execute(
        connection,
        """select model_id, evidence_sha256, taken_on from core.snapshots s
           left join core.snapshot_markets m on m.schema_name = s.schema_name and market = :market
           where s.schema_name = :schema""",
        schema=schema_of(name),
        market=market,
    ).first()
    if found is None:
        raise PricegroveError(f"there is no snapshot {name}; analytics.snapshots lists them")
    if found.model_id is None:
        raise PricegroveError(f"there was no {market} champion when snapshot {name} was taken")
    return Frozen(found.model_id, found.evidence_sha256), found.taken_on


def drop_snapshot(connection: Connection, name: str) -> None:
    """The server refuses while an analyst's view depends on it."""
    schema = schema_of(name)
    if not execute(
        connection, "delete from core.snapshots where schema_name = :schema", schema=schema
    ).rowcount:
        raise PricegroveError(f"there is no snapshot {name}; analytics.snapshots lists them")
    tables = execute(connection, "select tablename from pg_tables where schemaname = :schema", schema=schema)
    run_script(
        connection, f"drop table {', '.join(f'{schema}.{t}' for t in tables.scalars())}; drop schema {schema}"
    )


def _copy(connection: Connection, view: str, schema: str) -> int:
    source = f"analytics.{view}"
    rows = execute(connection, f"create table {schema}.{view} as select * from {source}").rowcount
    statements = execute(connection, COPY_COMMENTS, schema=schema, view=view, source=source).scalars().all()
    indexes = [f"create index on {schema}.{view} ({column})" for column in FROZEN_VIEWS[view]]
    run_script(connection, ";".join([*statements, *indexes, f"analyze {schema}.{view}"]))
    return rows
