"""Rows for people and for spreadsheets, in which outside text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TextIO

Batches = Iterable[Sequence[Sequence[str | None]]]

MOST_ROWS_IN_A_TABLE = 1000
FORMULA_START = re.compile(r"[\t\r]|\s*[-+=@]")
SIGNED_NUMBER = re.compile(r"\s*[-+][$€£]?[\d.,\s]*([eE][-+]?\d+)?%?|-Infinity")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def defuse(cell: str | None) -> str | None:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers stay numbers."""
    if cell and FORMULA_START.match(cell) and not SIGNED_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def write_csv(stream: TextIO, columns: Sequence[str], batches: Batches) -> int:
    """Write the header and the rows, and return how many rows there were."""
    plain = csv.writer(stream, lineterminator="\n")
    quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    count = -1
    for count, row in enumerate(chain([columns], chain.from_iterable(batches))):  # noqa: B007
        # Python leaves a lone carriage return unquoted, and a spreadsheet would start a new row there.
        writer = quoted if "\r" in "".join(filter(None, row)) else plain
        writer.writerow(map(defuse, row))
    return count


def write_rows(columns: Sequence[str], batches: Batches) -> None:
    """A table on a terminal, and CSV with a header anywhere else."""
    if not sys.stdout.isatty():
        write_csv(sys.stdout, columns, batches)
        return
    rows = chain.from_iterable(batches)
    print(as_table(columns, islice(rows, MOST_ROWS_IN_A_TABLE)))
    if next(rows, None) is not None:
        print(f"These are the first {MOST_ROWS_IN_A_TABLE:,} rows; redirect the output to a file for all.")


def as_table(columns: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    from tabulate import tabulate

    cells = [[printable(cell or "") for cell in row] for row in rows]
    return tabulate(cells, [printable(name) for name in columns], disable_numparse=True)


def printable(text: str) -> str:
    """Without the control characters by which outside text could drive a terminal."""
    return CONTROL.sub(" ", text)
