"""Snapshots: frozen copies of the main views in a schema of their own, and the models behind them."""

import logging
import re
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.engine import exclusive, execute, run_script
from modeling.lifecycle.state import changes_since, load_state
from modeling.markets.market import Market
from modeling.products.serving import Pricer, freeze, frozen_pricer
from modeling.summaries.update import update_summaries

log = logging.getLogger(__name__)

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
    select format('comment on table %s is %L', :copy, obj_description(cast(:view as regclass), 'pg_class'))
    union all
    select format('comment on column %s.%I is %L', :copy, attname, col_description(attrelid, attnum))
    from pg_attribute where attrelid = cast(:view as regclass) and attnum > 0"""


@dataclass(frozen=True)
class Frozen:
    """A snapshot's model, with what it assumed on the day."""

    pricer: Pricer
    taken_on: date
    discount_rate: float


def schema_of(name: str) -> str:
    if not NAME.fullmatch(name):
        raise PricegroveError("a snapshot's name is up to 50 letters, digits, spaces and the marks . - _")
    return "snapshot_" + re.sub(r"[ .-]", "_", name.lower())


def take_snapshot(
    engine: Engine, name: str, markets: list[Market], discount_rate: float, who: str, note: str | None = None
) -> dict[str, int]:
    """Freeze the views as of one moment, and each champion. Returns the rows of each view."""
    schema = schema_of(name)
    with ExitStack() as held:
        for market in markets:  # so that the models are the ones that made the predictions
            held.enter_context(exclusive(engine, f"refresh {market.name}"))
        with engine.connect() as connection:
            _refuse_taken(connection, schema)
            crowned = set(execute(connection, "select market from analytics.champions").scalars())
        if not crowned:
            raise PricegroveError("nothing is published yet; run `pricegrove refresh` first")
        for market in markets:  # and so that no load lands between the summaries and the copies
            held.enter_context(exclusive(engine, market.observations))
            with engine.begin() as connection:
                update_summaries(connection, market)
        models = {market.name: freeze(engine, market) for market in markets if market.name in crowned}
        with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
            execute(
                connection,
                """insert into core.snapshots (schema_name, name, note, taken_by, taken_on, discount_rate)
                   values (:schema, :name, :note, :who, :today, :discount_rate)""",
                schema=schema,
                name=name,
                note=note,
                who=who,
                today=date.today(),
                discount_rate=discount_rate,
            )
            for market_name, (model_id, evidence) in models.items():
                keep = "insert into core.snapshot_markets values (:schema, :market, :model_id, :evidence)"
                execute(
                    connection, keep, schema=schema, market=market_name, model_id=model_id, evidence=evidence
                )
            for market in markets:
                _warn_of_unpriced_rows(connection, market)
            execute(connection, f"create schema {schema}")
            return {view: _copy(connection, view, schema) for view in FROZEN_VIEWS}


def open_snapshot(engine: Engine, name: str, market: Market) -> Frozen:
    with engine.connect() as connection:
        found = execute(
            connection,
            """select model_id, evidence_sha256, taken_on, discount_rate from core.snapshots s
               left join core.snapshot_markets m on m.schema_name = s.schema_name and market = :market
               where s.schema_name = :schema""",
            schema=schema_of(name),
            market=market.name,
        ).first()
    if found is None:
        raise _unknown(name)
    if found.model_id is None:
        raise PricegroveError(f"there was no {market.name} champion when snapshot {name} was taken")
    pricer = frozen_pricer(engine, market, found.model_id, found.evidence_sha256)
    return Frozen(pricer, found.taken_on, found.discount_rate)


def drop_snapshot(connection: Connection, name: str) -> None:
    """The server refuses while an analyst's view depends on it."""
    schema = schema_of(name)
    if not execute(connection, "delete from core.snapshots where schema_name = :s", s=schema).rowcount:
        raise _unknown(name)
    tables = execute(connection, "select tablename from pg_tables where schemaname = :s", s=schema).scalars()
    run_script(connection, f"drop table {', '.join(f'{schema}.{t}' for t in tables)}; drop schema {schema}")


def _unknown(name: str) -> PricegroveError:
    return PricegroveError(f"there is no snapshot {name}; analytics.snapshots lists them")


def _refuse_taken(connection: Connection, schema: str) -> None:
    sql = "select name, taken_on from core.snapshots where schema_name = :schema"
    if taken := execute(connection, sql, schema=schema).first():
        raise PricegroveError(f"snapshot {taken.name} of {taken.taken_on} never changes; choose another name")


def _warn_of_unpriced_rows(connection: Connection, market: Market) -> None:
    if rows := changes_since(connection, market, load_state(connection, market.name), date.today()).rows:
        changed = f"{rows:,} {market.observations}"
        log.warning("%s changed after the last refresh, which the predictions do not reflect.", changed)


def _copy(connection: Connection, view: str, schema: str) -> int:
    copy = f"{schema}.{view}"
    rows = execute(connection, f"create table {copy} as select * from analytics.{view}").rowcount
    comments = execute(connection, COPY_COMMENTS, copy=copy, view=f"analytics.{view}").scalars()
    indexes = [f"create index on {copy} ({column})" for column in FROZEN_VIEWS[view]]
    run_script(connection, ";".join([*comments, *indexes, f"analyze {copy}"]))
    return rows
