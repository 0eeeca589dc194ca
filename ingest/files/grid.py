"""What the reader of each format delivers: rows of text cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from ingest.files.cells import Fractions

HEAD_ROWS = 50
PIECE_ROWS = 100

Row = list[str]


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet, an array in a JSON document, or text cut at one separator."""

    head: list[Row]
    pieces: Callable[[Fractions], Iterator[pa.Array]]  # all rows, the head included, as lists of cells
    first_row: int = 1  # the number by which a person would find the first row
    sheet: str | None = None
    separator: str | None = None  # None where the format has types of its own
    # Given the header's width, refuses a table that is too large in ways that only reading on would show.
    check_size: Callable[[int], None] = lambda width: None


def in_pieces(rows: Iterator[Row]) -> Iterator[pa.Array]:
    while piece := list(islice(rows, PIECE_ROWS)):
        try:
            yield pa.array(piece, pa.list_(pa.string()))
        except UnicodeEncodeError:  # half of an emoji, which JSON can spell and UTF-8 cannot
            mended = [[cell.encode(errors="replace") for cell in row] for row in piece]
            yield pa.array(mended, pa.list_(pa.string()))
