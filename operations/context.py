"""The database and settings that a flow runs with."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from db.analysts.access import grant_analysts
from db.engine import execute, lock, open_engine
from db.pooling import refuse_pooler
from db.schema.market_registry import register_markets
from db.schema.migrate import schema_state
from operations.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

    from ingest.batches.rows import ObservationTable
    from ingest.proposals import Proposals
    from modeling.markets.market import Market

DATABASE_URL_VARIABLE = "PRICEGROVE_DATABASE_URL"


@cache
def _engine_for(address: str) -> Engine:
    engine = open_engine(address)
    refuse_pooler(engine)
    return engine


@dataclass(frozen=True)
class Context:
    engine: Engine
    settings: Settings

    def market(self, name: str) -> "Market":
        from modeling.markets.families import market_of

        return market_of(self.settings.declaration(name), self.settings.accessibility)

    def observations(self, name: str) -> "ObservationTable":
        """The market's listings or trades, as imports and corrections store them."""
        from ingest.families import observation_table

        return observation_table(self.settings.declaration(name), self.settings.imports)

    def parser(self, name: str) -> "Callable[[pd.DataFrame], Proposals]":
        """Reads a frame of the market's terms, for a quote or for requests."""
        from ingest.proposals import parse_proposals

        return partial(parse_proposals, self.engine, self.settings.declaration(name))


def current() -> Context:
    if DATABASE_URL_VARIABLE not in os.environ:
        raise PricegroveError(f"{DATABASE_URL_VARIABLE} is not set")
    engine = _engine_for(os.environ[DATABASE_URL_VARIABLE])
    with engine.connect() as connection:
        if schema_state(connection) != "current":  # a worker may be older or newer than its workspace
            raise PricegroveError(
                "this program and the database are of different versions; see `pricegrove upgrade`"
            )
        return Context(engine, stored_settings(connection))


def stored_settings(connection: Connection) -> Settings:
    document = execute(connection, "select document from core.settings").scalar()
    if document is None:
        raise PricegroveError("the database has no settings yet; run `pricegrove upgrade` in the workspace")
    return Settings.model_validate(document)


def store_settings(engine: Engine, settings: Settings) -> None:
    """Make these the settings of every later flow run, wherever it runs, and give each market its views."""
    with engine.begin() as connection:
        lock(connection, "settings")
        stored = execute(connection, "select document from core.settings").scalar()
        has_data = execute(connection, "select exists (select from core.batches)").scalar()
        if stored is not None and has_data and stored.get("simulated", False) != settings.simulated:
            held = "real" if settings.simulated else "simulated"
            raise PricegroveError(
                f"this database holds {held} data; simulated and real data never share a workspace"
            )
        register_markets(connection, settings.declarations.values())
        grant_analysts(connection, settings.access)
        document = settings.model_dump(mode="json", by_alias=True)
        if document != stored:
            _try_expectations(connection, Context(engine, settings))
            execute(
                connection,
                """insert into core.settings (document) values (:document)
                   on conflict (only_row) do update set document = excluded.document, stored_at = now()""",
                document=document,
            )


def _try_expectations(connection: Connection, context: Context) -> None:
    for name, declaration in context.settings.declarations.items():
        if declaration.expectations:
            from ingest.checks.own import try_expectations

            try_expectations(connection, context.observations(name))
