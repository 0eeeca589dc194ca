"""Data frames in and out of PostgreSQL through COPY."""

import io
import json
import tempfile
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sqlalchemy import Connection, text

from db.archive import bundle, unbundle
from db.engine import to_json

ROWS_PER_COPY = 100_000
JSON_OIDS = {114, 3802}
ARROW_TYPE_OF_OID = {
    16: pa.bool_(),
    20: pa.int64(),
    21: pa.int64(),
    23: pa.int64(),
    700: pa.float64(),
    701: pa.float64(),
    1700: pa.float64(),
    1082: pa.timestamp("us"),
    1114: pa.timestamp("us"),
    1184: pa.timestamp("us", "UTC"),
}


def _cursor(connection: Connection) -> Any:
    # SQLAlchemy commits and rolls back only what it saw begin.
    if not connection.in_transaction():
        connection.begin()
    return connection.connection.cursor()


def read_frame(connection: Connection, sql: str, /, **parameters: Any) -> pd.DataFrame:
    """The query's rows. Dates become timestamps, JSON is parsed, and other types arrive as text."""
    with _cursor(connection) as cursor, tempfile.TemporaryFile() as spool:
        query = cursor.mogrify(str(text(sql).compile(dialect=connection.dialect)), parameters).decode()
        cursor.execute(f"select * from ({query}\n) q limit 0")
        oids = {column.name: column.type_code for column in cursor.description}
        cursor.copy_expert(f"copy ({query}\n) to stdout (format csv, header)", spool)
        spool.seek(0)
        table = csv.read_csv(
            spool,
            parse_options=csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
            convert_options=csv.ConvertOptions(
                column_types={name: ARROW_TYPE_OF_OID.get(oid, pa.string()) for name, oid in oids.items()},
                null_values=[""],
                true_values=["t"],
                false_values=["f"],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    frame = table.to_pandas()
    for name in (name for name, oid in oids.items() if oid in JSON_OIDS):
        frame[name] = frame[name].astype(object).map(json.loads, na_action="ignore")
    return frame


def copy_frame(connection: Connection, table: str, frame: pd.DataFrame) -> None:
    """Append the frame's columns to `table`. NaN becomes null, and a column of dicts becomes JSON."""
    quote = connection.dialect.identifier_preparer.quote_identifier
    statement = f"copy {table} ({', '.join(map(quote, frame.columns))}) from stdin (format csv)"
    with _cursor(connection) as cursor:
        for start in range(0, len(frame), ROWS_PER_COPY):
            rows = frame.iloc[start : start + ROWS_PER_COPY].reset_index(drop=True)
            part = pd.DataFrame({name: _dicts_as_json(column) for name, column in rows.items()})
            buffer = io.BytesIO()
            arrow = pa.Table.from_pandas(part, preserve_index=False)
            csv.write_csv(arrow, buffer, csv.WriteOptions(include_header=False))
            buffer.seek(0)
            cursor.copy_expert(statement, buffer, size=1 << 20)


def _dicts_as_json(column: pd.Series) -> pd.Series:
    if column.dtype != object:
        return column
    return pd.Series([to_json(v) if isinstance(v, dict) else v for v in column], column.index, object)


def pack_frames(frames: Mapping[str, pd.DataFrame]) -> bytes:
    """Named frames as one file for the archive. Equal frames give equal bytes."""
    return bundle({name: frame.to_parquet() for name, frame in frames.items()})


def unpack_frames(data: bytes) -> dict[str, pd.DataFrame]:
    return {name: pd.read_parquet(io.BytesIO(file)) for name, file in unbundle(data).items()}
