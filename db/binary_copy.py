"""Binary COPY, in a transaction already begun, for numbers and bytes that are slow to print as text."""

import io
import struct
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

HEADER = b"PGCOPY\n\xff\r\n\x00" + bytes(8)
TRAILER = b"\xff\xff"
REAL_OID = 700
EPOCH = date(2000, 1, 1)


def copy_arrays(connection: Connection, table: str, columns: Mapping[str, np.ndarray]) -> None:
    """Append rows without nulls. Each dtype must be its column's type; a float32 matrix fills a real[]."""
    layout = _row_layout({name: np.dtype((a.dtype, a.shape[1:])) for name, a in columns.items()})
    rows = np.zeros(len(next(iter(columns.values()))), layout)
    rows["field_count"] = len(columns)
    for name, values in columns.items():
        rows[f"{name} size"] = layout[name].itemsize
        if values.ndim == 1:
            rows[name] = values
        else:
            rows[name]["header"] = (
                1,
                0,
                REAL_OID,
                values.shape[1],
                1,
            )  # dimensions, nulls, type, length, base
            rows[name]["items"]["size"] = values.itemsize
            rows[name]["items"]["value"] = values
    statement = f"copy {table} ({', '.join(columns)}) from stdin (format binary)"
    with closing(connection.connection.cursor()) as cursor:
        cursor.copy_expert(statement, io.BytesIO(b"".join([HEADER, rows.tobytes(), TRAILER])), size=1 << 20)


def read_arrays(connection: Connection, query: str, types: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The query's columns, which hold no nulls. The type of a real[] is `(np.float32, (length,))`."""
    dtypes = {name: np.dtype(kind) for name, kind in types.items()}
    buffer = io.BytesIO()
    with closing(connection.connection.cursor()) as cursor:
        cursor.copy_expert(f"copy ({query}) to stdout (format binary)", buffer)
    rows = np.frombuffer(buffer.getbuffer()[len(HEADER) : -len(TRAILER)], _row_layout(dtypes))
    return {
        name: (rows[name]["items"]["value"] if kind.shape else rows[name]).astype(kind.base)
        for name, kind in dtypes.items()
    }


def copy_bytes(connection: Connection, table: str, row: Sequence[str | int | date | bytes]) -> None:
    """Append one row with a large bytea, which a statement would spell out in hexadecimal. Ints are int4."""
    fields = [struct.pack(">i", len(field)) + field for field in map(_encoded, row)]
    stream = io.BytesIO(b"".join([HEADER, struct.pack(">h", len(row)), *fields, TRAILER]))
    with closing(connection.connection.cursor()) as cursor:
        cursor.copy_expert(f"copy {table} from stdin (format binary)", stream, size=1 << 20)


def read_bytes(connection: Connection, sql: str, /, **parameters: Any) -> bytes | None:
    """The one bytea that the query selects, or None if it finds no row."""
    buffer = io.BytesIO()
    with closing(connection.connection.cursor()) as cursor:
        query = cursor.mogrify(str(text(sql).compile(dialect=connection.dialect)), parameters).decode()
        cursor.copy_expert(f"copy ({query}) to stdout (format binary)", buffer)
    row = buffer.getbuffer()[len(HEADER) : -len(TRAILER)]
    return bytes(row[struct.calcsize(">hi") :]) if row else None


def _encoded(value: str | int | date | bytes) -> bytes:
    if isinstance(value, date):
        value = (value - EPOCH).days
    if isinstance(value, int):
        return struct.pack(">i", value)
    return value.encode() if isinstance(value, str) else value


def _row_layout(types: Mapping[str, np.dtype]) -> np.dtype:
    fields: list[tuple[str, Any]] = [("field_count", ">i2")]
    for name, kind in types.items():
        value = kind.base.newbyteorder(">")
        array = [("header", ">i4", 5), ("items", [("size", ">i4"), ("value", value)], kind.shape)]
        fields += [(f"{name} size", ">i4"), (name, array if kind.shape else value)]
    return np.dtype(fields)
