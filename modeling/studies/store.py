"""A study's saved steps and finished tables in the database."""

import json
from collections.abc import Mapping
from datetime import date
from typing import Any

import pandas as pd
from sqlalchemy import Engine

from db.engine import execute, insert, lock, to_json
from modeling.studies.steps import Steps

KEEP_STEPS_DAYS = 30


def saved_steps(engine: Engine, fingerprint: str) -> Steps:
    """Steps that go on from where any attempt on the same data and settings stopped."""

    def save(name: str, result: Any) -> None:
        with engine.begin() as connection:
            execute(
                connection,
                """insert into core.study_steps (fingerprint, name, result)
                   values (:fingerprint, :name, :result) on conflict do nothing""",
                fingerprint=fingerprint,
                name=name,
                result=to_json(result),
            )

    with engine.begin() as connection:
        execute(
            connection,
            "delete from core.study_steps where fingerprint <> :own and saved_on < current_date - :days",
            own=fingerprint,
            days=KEEP_STEPS_DAYS,
        )
        rows = execute(
            connection, "select name, result from core.study_steps where fingerprint = :own", own=fingerprint
        )
        return Steps({row.name: row.result for row in rows}, save)


def store_study(
    engine: Engine,
    market: str,
    as_of: date,
    observations: int,
    method: str,
    tables: Mapping[str, pd.DataFrame],
) -> None:
    """Replace the market's last study, so that the views never mix two."""
    rows = {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in tables.items()
    }
    with engine.begin() as connection:
        lock(connection, f"study {market}")
        execute(connection, "delete from core.studies where market = :market", market=market)
        insert(
            connection,
            "core.studies",
            market=market,
            as_of=as_of,
            observations=observations,
            method=method,
            tables=rows,
        )
