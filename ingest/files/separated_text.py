"""Text with commas, semicolons, tabs or bars between its cells."""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from common.errors import PricegroveError
from ingest.files.grid import HEAD_ROWS, Grid, Row, in_pieces
from ingest.files.limits import MEGABYTE, RowReader, check_limit, check_rows, exceeded, open_text
from ingest.settings import FileLimits

SEPARATORS = ",;\t|"


def separated_grids(path: Path, encoding: str, limits: FileLimits) -> list[Grid]:
    csv.field_size_limit(2**31 - 1)  # the limit on a row holds instead
    with RowReader(path, encoding, limits) as reader:
        lines = list(islice(reader.lines(), HEAD_ROWS))
    return [_grid(path, encoding, lines, separator, limits) for separator in SEPARATORS]


def _grid(path: Path, encoding: str, lines: list[str], separator: str, limits: FileLimits) -> Grid:
    # Spaces are a cell's own unless they stand before a quote.
    split = partial(csv.reader, delimiter=separator, skipinitialspace=f'{separator} "' in "".join(lines))

    def narrow(records: Iterator[Row]) -> Iterator[Row]:
        widest = limits.max_columns
        for record in records:
            if len(record) > widest:
                raise exceeded("columns", limits, "max_columns")
            yield record

    def rows() -> Iterator[Row]:
        with RowReader(path, encoding, limits) as reader:
            records = split(reader.text, strict=True)  # or a stray quote would swallow the rows after it
            try:
                yield from narrow(reader.each(records))
            except csv.Error as error:
                raise PricegroveError(
                    f"a quote mark is misplaced or never closed, by line {records.line_num} ({error})"
                ) from None

    def check_size(width: int) -> None:
        """Counting characters is quick, and only if it finds too many need the rows be told apart."""
        line_count = separators = quotes = 0
        with open_text(path, encoding, newline=None) as text:
            while block := text.read(MEGABYTE):
                check_limit(
                    cast(BinaryIO, text.buffer).tell() / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb"
                )
                line_count += block.count("\n")
                separators += block.count(separator)
                quotes += '"' in block
                if not quotes:
                    check_limit(line_count - HEAD_ROWS, "rows", limits, "max_rows")
        absent = line_count * (width - 1) - separators
        if line_count - HEAD_ROWS > limits.max_rows or absent > limits.max_absent_cells:
            absent = 0
            for count, row in enumerate(rows(), -HEAD_ROWS):
                absent += width - len(row) if row else 0
                check_rows(count, absent, limits)

    head = list(narrow(split(lines)))
    return Grid(head, lambda _: in_pieces(rows()), separator=separator, check_size=check_size)
