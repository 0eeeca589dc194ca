"""Parquet. A repeated value is stored once, so what a file decodes to is measured before it is decoded."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import parquet

from common.errors import PricegroveError
from ingest.files.cells import Fractions, column_text
from ingest.files.grid import Grid
from ingest.files.limits import MEGABYTE, check_limit, open_bytes, row_too_long
from ingest.files.nested import WHOLE_OBJECT
from ingest.settings import FileLimits

BATCH_ROWS = 2_000
PIECE_BYTES = 16 * MEGABYTE
VALUE_BYTES = 8
LIST_ITEM_BYTES = 32  # as a Python object, on its way to JSON text


def parquet_grid(path: Path, limits: FileLimits) -> Grid:
    with open_bytes(path) as stream:
        file = parquet.ParquetFile(stream)
        metadata, schema = file.metadata, file.schema_arrow
    check_limit(metadata.num_rows, "rows", limits, "max_rows")
    check_limit(metadata.num_columns, "columns", limits, "max_columns")
    repeatable, batch_rows = _reading_plan(metadata, limits)
    names = [name for field in schema for name, _ in _flattened(field.name, pa.nulls(0, field.type))]
    if not names:
        raise PricegroveError("the file is empty")

    def batches() -> Iterator[tuple[pa.RecordBatch, NDArray[np.int64]]]:
        """Each with the decoded size of its rows."""
        with open_bytes(path) as stream:
            for batch in parquet.ParquetFile(stream, read_dictionary=repeatable).iter_batches(batch_rows):
                yield batch, np.sum([_sizes(column) for column in batch.columns], axis=0)

    def check_size(width: int) -> None:
        total = 0
        for _, sizes in batches():
            if sizes.max(initial=0) > limits.max_row_mb * MEGABYTE:
                raise row_too_long(limits)
            total += int(sizes.sum())
            check_limit(total / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb")

    def pieces(fractions: Fractions) -> Iterator[pa.Array]:
        yield pa.array([names], pa.list_(pa.string()))
        for batch, sizes in batches():
            _, starts = np.unique(sizes.cumsum() // PIECE_BYTES, return_index=True)
            for start, end in zip(starts, [*starts[1:], len(batch)], strict=True):
                yield _as_rows(batch[start:end], fractions)

    return Grid([names], pieces, 0, check_size=check_size)


def _reading_plan(metadata: parquet.FileMetaData, limits: FileLimits) -> tuple[list[int], int]:
    """The columns whose values can stay undecoded in a dictionary, and how many rows to read at once."""
    repeatable = set(range(metadata.num_columns))
    unpacked, row_bytes = 0, 1.0
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        group_bytes = 0.0
        for position in range(group.num_columns):
            chunk, described = group.column(position), metadata.schema.column(position)
            stored, values = chunk.total_uncompressed_size, max(chunk.num_values, 1)
            size = max(stored, values * max(described.length, VALUE_BYTES))
            unpacked += size
            if size / max(group.num_rows, 1) > limits.max_row_mb * MEGABYTE:
                raise row_too_long(limits)
            if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
                repeatable.discard(position)
            if "DELTA_BYTE_ARRAY" in chunk.encodings:  # each value may repeat the whole of the last
                size = stored * values
            group_bytes += size
        row_bytes = max(row_bytes, group_bytes / max(group.num_rows, 1))
    check_limit(unpacked / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb")
    return sorted(repeatable), int(np.clip(10 * PIECE_BYTES / row_bytes, 10, BATCH_ROWS))


def _sizes(column: pa.Array) -> NDArray[np.int64]:
    """The bytes that each value will take as text, roughly."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _sizes(column.storage)
    if pa.types.is_dictionary(kind):
        sizes = np.append(_sizes(column.dictionary), VALUE_BYTES)
        return sizes[column.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    if pa.types.is_struct(kind):
        return np.sum([_sizes(part) for part in column.flatten()], axis=0)
    if pa.types.is_map(kind):
        return _sizes(column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if pa.types.is_nested(kind):
        items = _sizes(column.flatten()) + LIST_ITEM_BYTES
        counts = pc.list_value_length(column).fill_null(0).to_numpy()
        return np.diff(np.append(0, items.cumsum())[np.append(0, counts.cumsum())])
    if "string" in str(kind) or "binary" in str(kind):
        lengths = pc.binary_length(column.cast(pa.large_binary()))
        return lengths.fill_null(0).to_numpy() + VALUE_BYTES
    return np.full(len(column), VALUE_BYTES, np.int64)


def _flattened(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    if not pa.types.is_struct(column.type) or name == WHOLE_OBJECT:
        yield name, column
    if pa.types.is_struct(column.type):
        for field, part in zip(column.type, column.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", part)


def _as_rows(batch: pa.RecordBatch, fractions: Fractions) -> pa.Array:
    columns = [
        column_text(part, fractions).cast(pa.string())
        for name, column in zip(batch.schema.names, batch.columns, strict=True)
        for _, part in _flattened(name, column)
    ]
    by_column = pa.concat_arrays(columns)
    by_row = np.arange(len(by_column)).reshape(len(columns), -1).T.ravel()
    return pa.ListArray.from_arrays(np.arange(0, len(by_row) + 1, len(columns)), by_column.take(by_row))
