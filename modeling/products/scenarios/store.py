"""Scenarios in the database, with the files from which each can be run again."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from common.errors import PricegroveError
from db.archive import restore_file, store_file
from db.engine import execute, insert, lock
from db.frames import copy_frame
from modeling.products.scenarios.pricing import Scenario

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._-]{0,49}")


@dataclass(frozen=True)
class ScenarioInputs:
    market: str
    files: dict[str, list[Path]]  # by layer: `zones`, or `walk` or `drive` with its nodes and its edges
    reading: dict[str, Any]


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise PricegroveError("a scenario's name is up to 50 letters, digits, spaces and the marks . - _")


def store_scenario(
    connection: Connection,
    name: str,
    scenario: Scenario,
    inputs: ScenarioInputs,
    changes: list[str],
    who: str,
) -> None:
    """In place of any of that name."""
    _delete(connection, name)
    scenario_id = insert(
        connection,
        "core.scenarios",
        "scenario_id",
        name=name,
        market=inputs.market,
        model_id=scenario.baseline.model_id,
        priced_on=scenario.baseline.priced_on,
        changes=" ".join(changes),
        reading=inputs.reading,
        made_by=who,
    )
    files = [(layer, path) for layer, paths in inputs.files.items() for path in paths]
    for position, (layer, path) in enumerate(files):
        execute(
            connection,
            "insert into core.scenario_files values (:id, :position, :layer, :name, :sha256)",
            id=scenario_id,
            position=position,
            layer=layer,
            name=path.name,
            sha256=store_file(connection, path, "scenario"),
        )
    columns = execute(connection, "select * from core.scenario_quotes limit 0").keys()
    copy_frame(
        connection, "core.scenario_quotes", scenario.prices.assign(scenario_id=scenario_id)[[*columns]]
    )


def stored_market_of(connection: Connection, name: str) -> str | None:
    """None where there is no such scenario."""
    return execute(connection, "select market from core.scenarios where name = :name", name=name).scalar()


def stored_inputs(connection: Connection, name: str, folder: Path) -> ScenarioInputs:
    """Its files are written into the folder."""
    found = execute(connection, "select * from core.scenarios where name = :name", name=name).one()
    sql = "select * from core.scenario_files where scenario_id = :id order by position"
    files: dict[str, list[Path]] = {}
    for file in execute(connection, sql, id=found.scenario_id).all():
        path = restore_file(connection, file.payload_sha256, file.file_name, folder)
        files.setdefault(file.layer, []).append(path)
    return ScenarioInputs(found.market, files, found.reading)


def drop_scenario(connection: Connection, name: str) -> None:
    if not _delete(connection, name):
        raise PricegroveError(f"there is no scenario {name}; `pricegrove scenario --list` shows them")


def _delete(connection: Connection, name: str) -> bool:
    lock(connection, f"scenario {name}")
    sql = "delete from core.scenarios where name = :name returning scenario_id"
    if (scenario_id := execute(connection, sql, name=name).scalar()) is not None:
        execute(connection, "delete from core.scenario_quotes where scenario_id = :id", id=scenario_id)
    return scenario_id is not None
