"""Readers of CSV, Excel, JSON Lines and Parquet. The format is told by content, not by name."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from python_calamine import CalamineWorkbook

from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.files.cells import cell_text, column_text
from ingest.files.limits import (
    MAX_LINE_BYTES,
    MEGABYTE,
    check_content,
    check_limit,
    check_workbook,
    open_bytes,
)
from ingest.settings import FileLimits

HEAD_ROWS = 50
PIECE_ROWS = 100
SEPARATORS = ",;\t|"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Row = list[str]


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet of a workbook, or a text file cut at one separator."""

    head: list[Row]
    pieces: Callable[[], Iterator[pa.Array]]  # all rows, the head included, as lists of cells
    first_row: int = 1  # the number by which a person would find the first row
    sheet: str | None = None
    separator: str | None = None


def grids(path: Path, options: ReadOptions, limits: FileLimits) -> list[Grid]:
    with open_bytes(path) as stream:
        start = stream.read(4)
    is_workbook, is_parquet = start in WORKBOOK_SIGNATURES, start == b"PAR1"
    check_content(path, limits, is_text=not (is_workbook or is_parquet))
    if is_workbook:
        return _sheets(path, options.sheet, limits)
    if is_parquet:
        return [_parquet(path, limits)]
    with _open_text(path, options.encoding) as text:
        lines = list(islice(text, HEAD_ROWS))
    opening = "".join(lines).lstrip()
    if re.match(r"<|\[\s*\{", opening):
        raise PricegroveError("this is HTML, XML or a JSON array; give CSV, Excel, JSON Lines or Parquet")
    if re.search(r'^\{\s*"[^"]', opening, re.MULTILINE):
        return [_json_lines(path, options.encoding, limits)]
    csv.field_size_limit(MAX_LINE_BYTES)
    return [_separated(path, options.encoding, lines, separator, limits) for separator in SEPARATORS]


def _open_text(path: Path, encoding: str) -> TextIOWrapper:
    try:
        return TextIOWrapper(open_bytes(path), encoding, newline="")
    except LookupError:
        raise PricegroveError(f"{encoding!r} is no known text encoding") from None


def _in_pieces(rows: Callable[[], Iterator[Row]]) -> Iterator[pa.Array]:
    remaining = rows()
    while piece := list(islice(remaining, PIECE_ROWS)):
        yield pa.array(piece, pa.list_(pa.string()))


def _separated(path: Path, encoding: str, lines: list[str], separator: str, limits: FileLimits) -> Grid:
    # Spaces are a cell's own unless they stand before a quote.
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=f'{separator} "' in "".join(lines))

    def narrow(records: Iterator[Row]) -> Iterator[Row]:
        widest = limits.max_columns
        for record in records:
            if len(record) > widest:
                check_limit(len(record), "columns", limits, "max_columns")
            yield record

    def rows() -> Iterator[Row]:
        with _open_text(path, encoding) as text:
            records = reader(text, strict=True)  # or a stray quote would swallow the rows after it
            try:
                yield from narrow(records)
            except csv.Error as error:
                raise PricegroveError(
                    f"a quote mark is misplaced or never closed, by line {records.line_num} ({error})"
                ) from None

    return Grid(list(narrow(reader(lines))), partial(_in_pieces, rows), separator=separator)


def _sheets(path: Path, wanted: str | None, limits: FileLimits) -> list[Grid]:
    check_workbook(path, limits)
    with open_bytes(path) as stream:
        workbook = CalamineWorkbook.from_filelike(stream)
    names = [name for name in workbook.sheet_names if wanted is None or name.casefold() == wanted.casefold()]
    if not names:
        raise PricegroveError(f"no sheet {wanted!r}; the sheets are {', '.join(workbook.sheet_names)}")

    def rows(name: str) -> Iterator[Row]:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        for row in sheet.iter_rows() if sheet.height else ():
            yield list(map(cell_text, row))

    return [
        Grid(list(islice(rows(name), HEAD_ROWS)), partial(_in_pieces, partial(rows, name)), sheet=name)
        for name in names
    ]


def _json_lines(path: Path, encoding: str, limits: FileLimits) -> Grid:
    def records() -> Iterator[dict[str, object] | str]:
        """An object for each line, or the line itself where it is not one."""
        with _open_text(path, encoding) as text:
            for line in text:
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError):
                    record = None
                yield record if isinstance(record, dict) else line.strip()

    keys: dict[str, object] = {}
    for record in records():
        if isinstance(record, dict):
            keys |= record
            check_limit(len(keys), "columns", limits, "max_columns")
    if not keys:
        raise PricegroveError("no line is a whole JSON object; JSON Lines has one object on each line")

    def as_row(record: dict[str, object] | str) -> Row:
        if isinstance(record, str):
            return [""] * len(keys) + [record]
        return [cell_text(record.get(key)) for key in keys]

    return Grid([list(keys)], partial(_in_pieces, lambda: chain([list(keys)], map(as_row, records()))), 0)


def _parquet(path: Path, limits: FileLimits) -> Grid:
    with open_bytes(path) as stream:
        file = parquet.ParquetFile(stream)
        names, metadata = file.schema_arrow.names, file.metadata
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    check_limit(unpacked / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb")
    check_limit(metadata.num_rows, "rows", limits, "max_rows")

    def pieces() -> Iterator[pa.Array]:
        yield pa.array([names], pa.list_(pa.string()))
        size = 0
        with open_bytes(path) as stream:
            for batch in parquet.ParquetFile(stream).iter_batches(20 * PIECE_ROWS):
                size += batch.nbytes  # a repeated value is stored once, so the metadata can understate this
                check_limit(size / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb")
                by_column = pa.concat_arrays([column_text(c).cast(pa.string()) for c in batch.columns])
                by_row = np.arange(len(by_column)).reshape(len(names), -1).T.ravel()
                yield pa.ListArray.from_arrays(
                    np.arange(0, len(by_row) + 1, len(names)), by_column.take(by_row)
                )

    return Grid([names], pieces, 0)
