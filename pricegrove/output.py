"""Rows for people and for spreadsheets, in which outside text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from itertools import chain, islice
from typing import TextIO, cast

Batches = Iterable[Sequence[Sequence[str | None]]]

MOST_ROWS_IN_A_TABLE = 1000
SIGNED_NUMBER = r"(?: *[-+][$€£]?[\d., ]*(?:[eE][-+]?\d+)?%?|-Infinity)(?:\0|\Z)"
FORMULA = re.compile(rf"(?=[\t\r]|\s*[-+=@])(?!{SIGNED_NUMBER})")
FORMULA_AMONG_CELLS = re.compile(rf"\0{FORMULA.pattern}")  # no cell holds a NUL, so it can part them
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def write_csv(stream: TextIO, columns: Sequence[str], batches: Batches) -> int:
    """Write the header and the rows, and return how many rows there were.

    Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers stay numbers.
    """
    plain = csv.writer(stream, lineterminator="\n")
    quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    count = 0
    for rows in chain([[columns]], batches):
        count += len(rows)
        cells = "\0" + "\0".join(filter(None, chain.from_iterable(rows)))
        if FORMULA_AMONG_CELLS.search(cells):
            rows = [[f"'{cell}" if cell and FORMULA.match(cell) else cell for cell in row] for row in rows]
        # Python leaves a lone carriage return unquoted, and a spreadsheet would start a new row there.
        (quoted if "\r" in cells else plain).writerows(rows)
    return count - 1


def print_csv(columns: Sequence[str], batches: Batches) -> None:
    """In UTF-8 whatever the locale, like the files that `export` writes."""
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")
    write_csv(sys.stdout, columns, batches)


def write_rows(columns: Sequence[str], batches: Batches) -> None:
    """A table on a terminal, and CSV with a header anywhere else."""
    if not sys.stdout.isatty():
        print_csv(columns, batches)
        return
    rows = chain.from_iterable(batches)
    print(_as_table(columns, islice(rows, MOST_ROWS_IN_A_TABLE)))
    if next(rows, None) is not None:
        print(f"These are the first {MOST_ROWS_IN_A_TABLE:,} rows; redirect the output to a file for all.")


def _as_table(columns: Sequence[str], rows: Iterable[Sequence[str | None]]) -> str:
    from tabulate import tabulate

    cells = [[printable(cell or "") for cell in row] for row in rows]
    return tabulate(cells, [printable(name) for name in columns], disable_numparse=True)


def printable(text: str) -> str:
    """Without the control characters by which outside text could drive a terminal."""
    return CONTROL.sub(" ", text)
