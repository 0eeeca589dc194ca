"""JSON Lines, and the arrays of records in a JSON document, read as a stream."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import ijson

from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.files.cells import Fractions, cell_text
from ingest.files.grid import HEAD_ROWS, Grid, Row, in_pieces
from ingest.files.limits import MAX_NESTING, RowReader, check_limit, check_rows, open_text, too_deep
from ingest.files.nested import flatten
from ingest.settings import FileLimits

MAX_ARRAYS = 20
NOT_A_NUMBER = re.compile(r"(?:NaN|Infinity)(?=\s*[,}\]])")
LONGEST_WORD = 200  # with the indentation of the next line
LINE_CHARACTERS = 1_000_000

Record = dict[str, Any] | str  # its cells by column, or its text where it is no object


class _Utf8:
    """The parser takes only UTF-8, and not the NaN that Python writes for a missing number."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        block = self._text.read(size)
        for _ in range(LONGEST_WORD if block else 0):  # so that no block ends within one
            if block.endswith((",", "}", "]")):
                break
            block += self._text.read(1)
        return NOT_A_NUMBER.sub(lambda word: "null" if word[0] == "NaN" else "1e999", block).encode()


def json_grids(path: Path, options: ReadOptions, limits: FileLimits) -> list[Grid]:
    """A document has a grid for each array of records, named by where it is, as in `data.results`."""
    lines = partial(_lines, path, options.encoding, limits)
    if _has_a_record_on_each_line(path, options.encoding):
        return [_grid_of_records(lines, None, limits)]
    arrays = _find_arrays(path, options.encoding, limits)
    names = [name for name in arrays if options.sheet is None or name.casefold() == options.sheet.casefold()]
    if arrays and not names:
        raise PricegroveError(f"no array {options.sheet!r}; the arrays are {', '.join(arrays)}")
    found = []
    for name in names:
        items = partial(_items, path, options.encoding, limits, name)
        if arrays[name] == "start_array":
            found.append(_grid_of_lists(items, name, limits))
        else:
            found.append(_grid_of_records(partial(_records, items), name, limits))
    if "" not in arrays and options.sheet is None and (only := _only_line(path, options.encoding)):
        found.append(_grid_of_records(lambda: iter([only]), None, limits))
    if not found:
        raise PricegroveError("this JSON holds no array of records, with an object for each row")
    return found


def _first_lines(path: Path, encoding: str) -> list[str]:
    with open_text(path, encoding) as text:
        lines = iter(partial(text.readline, LINE_CHARACTERS), "")
        return list(islice(filter(str.strip, lines), 3))


def _has_a_record_on_each_line(path: Path, encoding: str) -> bool:
    """The first line may be a title, or cut short."""
    first, *others = _first_lines(path, encoding)
    if first.lstrip().startswith("[") or first.rstrip().endswith("["):
        return False
    return bool(others) and any(isinstance(_parse_line(line), dict) for line in (first, others[0]))


def _only_line(path: Path, encoding: str) -> dict[str, Any] | None:
    """JSON Lines with a single line is also a document."""
    first, *others = _first_lines(path, encoding)
    record: Any = None if others else _parse_line(first)
    is_a_row = isinstance(record, dict) and not all(isinstance(part, dict | list) for part in record.values())
    return flatten(record) if is_a_row else None


def _parse_line(line: str) -> Any:
    try:
        return json.loads(line)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        return None


def _lines(path: Path, encoding: str, limits: FileLimits) -> Iterator[Record]:
    with RowReader(path, encoding, limits) as reader:
        for line in reader.lines():
            record = _parse_line(line)
            yield flatten(record) if isinstance(record, dict) else line.strip()


def _find_arrays(path: Path, encoding: str, limits: FileLimits) -> dict[str, str]:
    """The outermost arrays of objects or of arrays, with the event that starts their first item.

    This pass builds nothing, and bounds the size and depth of what later passes build.
    """
    arrays: dict[str, str] = {}
    keys: list[str] = []  # of the open objects around the outermost open array
    depth_in_array = 0
    with RowReader(path, encoding, limits) as reader:
        for event, value in _parsed(ijson.basic_parse(_Utf8(reader.text))):
            if depth_in_array <= 1:
                reader.taken = 0
            if event in ("start_map", "start_array"):
                if depth_in_array == 1 and len(arrays) < MAX_ARRAYS:
                    arrays.setdefault(".".join(keys), event)
                if depth_in_array or event == "start_array":
                    depth_in_array += 1
                else:
                    keys.append("")
                if len(keys) + depth_in_array > MAX_NESTING:
                    raise too_deep()
            elif event in ("end_map", "end_array"):
                if depth_in_array:
                    depth_in_array -= 1
                else:
                    keys.pop()
            elif event == "map_key" and not depth_in_array:
                keys[-1] = value
    return arrays


def _parsed(events: Iterator[Any]) -> Iterator[Any]:
    try:
        yield from events
    except ijson.JSONError as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise PricegroveError(f"the JSON is damaged or cut short ({cause.splitlines()[0]})") from None


def _items(path: Path, encoding: str, limits: FileLimits, array: str) -> Iterator[Any]:
    with open_text(path, encoding) as text:
        yield from _parsed(ijson.items(_Utf8(text), f"{array}.item" if array else "item"))


def _records(items: Callable[[], Iterator[Any]]) -> Iterator[Record]:
    return (flatten(item) if isinstance(item, dict) else cell_text(item) for item in items())


def _grid_of_records(records: Callable[[], Iterator[Record]], name: str | None, limits: FileLimits) -> Grid:
    keys: dict[str, object] = {}
    cells = 0
    for count, record in enumerate(records(), 1):
        if isinstance(record, dict):
            keys |= record
            cells += len(record)
            check_limit(len(keys), "columns", limits, "max_columns")
        check_rows(count, count * len(keys) - cells, limits)
    header = list(keys)

    def as_row(record: Record, fractions: Fractions) -> Row:
        if isinstance(record, str):
            return [""] * len(header) + [record]
        return [cell_text(record.get(key), fractions) for key in header]

    def rows(fractions: Fractions) -> Iterator[Row]:
        return chain([header], (as_row(record, fractions) for record in records()))

    return Grid([header], lambda fractions: in_pieces(rows(fractions)), 0, name or None)


def _grid_of_lists(items: Callable[[], Iterator[Any]], name: str, limits: FileLimits) -> Grid:
    """An array for each row, the header first, as the Census Bureau's API answers."""

    def rows(fractions: Fractions) -> Iterator[Row]:
        for item in items():
            cells = item if isinstance(item, list) else [item]
            check_limit(len(cells), "columns", limits, "max_columns")
            yield [cell_text(cell, fractions) for cell in cells]

    def check_size(width: int) -> None:
        absent = 0
        for count, item in enumerate(items()):
            absent += width - (len(item) if isinstance(item, list) else 1)
            check_rows(count, absent, limits)

    head = list(islice(rows(Fractions.PLAIN), HEAD_ROWS))
    return Grid(head, lambda fractions: in_pieces(rows(fractions)), 1, name or None, None, check_size)
