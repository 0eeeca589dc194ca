"""Each stored model gains the specification of its features, and so becomes data that today's code runs."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import zstandard
from sqlalchemy import Connection

from db.engine import execute, run_script

LOG_LINEAR_MODULE = "modeling.learning.log_linear"
# What version 0.1.0 had as constants in its feature code.
RENT_SPECIFICATION = {
    "area_exponent": 1,
    "room_count": "bedrooms",
    "usual_sqft": 900,
    "priced_sqft": [70, 50000],
    "cell_degrees": [0.1, 0.02, 0.004],
    "level": {"window": {"min_rows": 300, "min_days": 7, "max_days": 30}},
    "baseline": {"min_rows": 40, "max_days": 90},
    "premium_limit": 1.5,
    "likeness": {"area": 15, "rooms": 2},
    "scales": [
        {
            "name": name,
            "cell_degrees": degrees,
            "rings": rings,
            "half_weight_m": metres,
            "window_days": 90,
            "half_weight_days": 60,
            "dwellings_per_cell": 24,
            "prior_weight": 0.08,
        }
        for name, degrees, rings, metres in [
            ("town", 0.08, 1, 3000),
            ("district", 0.025, 1, 700),
            ("block", 0.004, 1, 80),
            ("site", 0.0002, 0, 20),
        ]
    ],
}
WATER_SPECIFICATION = {"index_trades": 40, "trend_trades": [10, 20, 120], "max_days": 1825, "min_support": 3}

SCHEMA = """
    alter table core.models rename outline_sha256 to metadata_sha256;
    -- A few rows with their evidence and features, by which a loaded model checks the feature code.
    alter table core.models add feature_check_sha256 text references core.payloads on delete set null;
    -- Rows that became known on this day or later were not trained on. Null where no such rule applied.
    alter table core.models add known_before date;
    -- Rows of whole locations, held out where there was no later period.
    alter table core.models add held_out_ids bigint[] not null default '{}';
    -- The interval widths of the day. Null means those that the model was trained with.
    alter table core.snapshot_markets add widths jsonb;"""


def upgrade(connection: Connection) -> None:
    run_script(connection, SCHEMA)
    replaced = set()

    def rewrite(table: str, column: str, row: str, sha256: str | None, how: Callable[[bytes], bytes]) -> None:
        if sha256 is not None:  # else retention has removed it
            new = _store(connection, how(_load(connection, sha256)), like=sha256)
            sql = f"update core.{table} set {column} = :new where {column} = :old and {row}"
            execute(connection, sql, new=new, old=sha256)
            replaced.update({sha256} - {new})

    for model in execute(connection, "select * from core.models").all():
        row, settings = f"model_id = {model.model_id}", model.record["settings"]
        rewrite(
            "models",
            "metadata_sha256",
            row,
            model.metadata_sha256,
            partial(_metadata, model.market, settings),
        )
        if model.estimator == "ols":
            rewrite("models", "model_sha256", row, model.model_sha256, _moved_log_linear)
    frozen = "select distinct evidence_sha256 from core.snapshot_markets where market = 'rent'"
    for sha256 in execute(connection, frozen).scalars().all():
        rewrite("snapshot_markets", "evidence_sha256", "market = 'rent'", sha256, _rent_evidence)
    # A choice of estimator was made on the old features, so the next contest makes it afresh.
    run_script(connection, "update core.market_state set state = state #- '{contest,choice}'")
    execute(connection, "delete from core.payloads where sha256 = any(:old)", old=list(replaced))


def _metadata(market: str, settings: dict[str, Any], data: bytes) -> bytes:
    old = np.load(io.BytesIO(data), allow_pickle=False)
    arrays = {name.replace("basis/", "parameters/", 1): old[name] for name in old}
    metadata = json.loads(arrays.pop("outline").tobytes()) | {"feature_version": 1}
    for holder in (metadata, metadata["choice"]):
        holder["widths"] = holder["widths"] and _widths(**holder["widths"])
    if market == "rent":
        specification = RENT_SPECIFICATION | {"indicator_region": settings["indicator_region"]}
        arrays["parameters/opening_ids"] = np.empty(0, np.int64)
    else:
        base_year = arrays.pop("parameters/base_year").tolist()  # empty if it learnt nominal prices
        deflator = (
            {"series": settings["cpi_series"] or "cpi", "base_year": base_year[0]} if base_year else None
        )
        specification = WATER_SPECIFICATION | {"deflator": deflator}
    for name, document in (("metadata", metadata), ("parameters/specification", specification)):
        arrays[name] = np.frombuffer(json.dumps(document).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _widths(unseen: list[float], seen: list[float]) -> dict[str, Any]:
    factors = {"seen in training": [seen[0] / unseen[0], seen[1] / unseen[1]]}
    return {"below": unseen[0], "above": unseen[1], "factors": factors}


def _moved_log_linear(data: bytes) -> bytes:
    old, new = b'"modeling.estimators"', json.dumps(LOG_LINEAR_MODULE).encode()
    return _with_member(data, "schema.json", lambda schema: schema.replace(old, new))


def _rent_evidence(data: bytes) -> bytes:
    def widened(parquet: bytes) -> bytes:
        history = pd.read_parquet(io.BytesIO(parquet))
        unstated = pd.Series(None, history.index, "str")
        texts = dict.fromkeys(["unit_id", "building_id", "place", "city"], unstated)
        return history.assign(
            **texts, rooms=np.nan, is_coarse=False, attributes="{}", source="files"
        ).to_parquet()

    return _with_member(data, "history", widened)


def _with_member(data: bytes, changed: str, change: Callable[[bytes], bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), change(old.read(name)) if name == changed else old.read(name))
    return buffer.getvalue()


def _load(connection: Connection, sha256: str) -> bytes:
    sql = "select data from core.payload_chunks where sha256 = :sha256 order by position"
    return b"".join(map(zstandard.decompress, execute(connection, sql, sha256=sha256).scalars()))


def _store(connection: Connection, data: bytes, like: str) -> str:
    """With the kind and the date of the payload that it replaces, which retention goes by."""
    sha256 = hashlib.sha256(data).hexdigest()
    execute(
        connection,
        """with added as (
               insert into core.payloads select :sha256, kind, :size, stored_at
               from core.payloads where sha256 = :like on conflict do nothing returning sha256
           )
           insert into core.payload_chunks select sha256, 0, :data from added""",
        sha256=sha256,
        size=len(data),
        like=like,
        data=zstandard.compress(data),
    )
    return sha256
