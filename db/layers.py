"""Street networks and zones as they are stored: written by ingest, read by features.

Points are `lat, lon`, and for zones also `zone_id`, `county` and the counts. Edges are `tail, head`
(positions among the points, sorted by tail) and `length_mm`.
"""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import feather
from sqlalchemy import Connection

from db.archive import load_bytes, store_bytes
from db.engine import execute, insert
from db.frames import copy_frame

ZONE_FIELDS = ("zone_id", "county", "lat", "lon")
# An optional flag of points beyond the counties. They count towards the variables of places inside, but
# their own surroundings are cut off, so no place takes its values from them.
FRINGE = "_fringe"
LAYERS_LOCK = "geography layers"


@dataclass(frozen=True)
class Layer:
    kind: str
    points_sha256: str
    edges_sha256: str | None
    batch_ids: list[int]
    origin: str
    recipe: dict[str, Any] | None
    credit: str | None
    summary: dict[str, Any]
    layer_id: int | None = None


LAYER_COLUMNS = ", ".join(Layer.__dataclass_fields__)


def current_layers(connection: Connection) -> dict[str, Layer]:
    rows = execute(connection, f"select {LAYER_COLUMNS} from core.current_layers")
    return {row.kind: Layer(**row._asdict()) for row in rows}


def layers_by_id(connection: Connection, layer_ids: list[int]) -> dict[str, Layer]:
    rows = execute(
        connection, f"select {LAYER_COLUMNS} from core.layers where layer_id = any(:ids)", ids=layer_ids
    )
    return {row.kind: Layer(**row._asdict()) for row in rows}


def add_layer(connection: Connection, layer: Layer, points: pd.DataFrame) -> None:
    """Make this the current layer of its kind. It gets an id of its own."""
    columns = {name: value for name, value in vars(layer).items() if name != "layer_id"}
    layer_id = insert(connection, "core.layers", "layer_id", **columns)
    if layer.kind == "zones":
        names = points[["zone_id", "county"]].assign(layer_id=layer_id, position=np.arange(len(points)))
        copy_frame(connection, "core.zone_names", names)


def load_table(connection: Connection, sha256: str) -> pd.DataFrame:
    return feather.read_table(pa.BufferReader(load_bytes(connection, sha256))).to_pandas()


def store_table(connection: Connection, frame: pd.DataFrame) -> str:
    # Without pandas' metadata, which names its version, equal content has an equal hash.
    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata().combine_chunks()
    buffer = io.BytesIO()
    feather.write_feather(table, buffer, compression="uncompressed")
    return store_bytes(connection, buffer.getvalue(), "geography")
