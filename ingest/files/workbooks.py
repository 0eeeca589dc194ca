"""Excel and OpenDocument workbooks.

The library unpacks a sheet whole, and a small file can ask it for any amount of memory or make it abort.
So it runs in a process of its own, which is ended when it outgrows the file.
"""

import json
import mmap
import os
import re
import shutil
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import psutil

from common.errors import PricegroveError
from ingest.files.cells import Fractions, cell_text
from ingest.files.grid import HEAD_ROWS, Grid, Row, in_pieces
from ingest.files.limits import MEGABYTE, check_limit, exceeded, open_bytes
from ingest.settings import FileLimits

LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
CELL_BYTES = 34
MEMORY_PER_UNPACKED_BYTE = 4
WATCH_SECONDS = 0.01


def sheet_grids(path: Path, wanted: str | None, limits: FileLimits) -> list[Grid]:
    dump = _dump(path, wanted, _memory_allowed(path, limits), limits)
    sheets: dict[str, list[slice]] = {}  # where in the dump the lines of each are
    start = 0
    while end := dump.find(b"\n", start) + 1:
        if dump[start] == ord('"'):
            lines = sheets[json.loads(dump[start:end])] = []
        else:
            lines.append(slice(start, end))
        start = end
    names = [name for name in sheets if wanted is None or name.casefold() == wanted.casefold()]
    if not names:
        raise PricegroveError(f"no sheet {wanted!r}; the sheets are {', '.join(sheets)}")

    def rows(name: str, fractions: Fractions) -> Iterator[Row]:
        for line in sheets[name]:
            for row in json.loads(dump[line]):
                yield [cell_text(cell, fractions) for cell in row]

    def grid(name: str) -> Grid:
        read = partial(rows, name)
        head = list(islice(read(Fractions.PLAIN), HEAD_ROWS))
        return Grid(head, lambda fractions: in_pieces(read(fractions)), sheet=name)

    return list(map(grid, names))


def _memory_allowed(path: Path, limits: FileLimits) -> int:
    """In bytes. A sheet is a full grid, so one stray cell in a far corner costs as much as a filled sheet."""
    cells = 0
    with open_bytes(path) as stream:
        unpacked = stream.seek(0, os.SEEK_END)
        if zipfile.is_zipfile(stream):
            with zipfile.ZipFile(stream) as workbook:
                unpacked = sum(member.file_size for member in workbook.infolist())
                check_limit(unpacked / MEGABYTE, "MB unpacked in a workbook", limits, "max_workbook_mb")
                if WORKBOOK_MEMBERS.isdisjoint(workbook.namelist()):
                    held = ", ".join(repr(name[:40]) for name in workbook.namelist()[:3])
                    raise PricegroveError(f"this is a zip of other files ({held}); unpack it first")
                cells = max(_declared_cells(workbook, name) for name in workbook.namelist())
    check_limit(cells, "cells in a sheet", limits, "max_workbook_cells")
    return max(limits.max_workbook_mb * MEGABYTE, CELL_BYTES * cells) + MEMORY_PER_UNPACKED_BYTE * unpacked


def _declared_cells(workbook: zipfile.ZipFile, name: str) -> int:
    with workbook.open(name) as member:
        corner = LAST_CELL.search(member.read(4096))
    if corner is None:
        return 0
    return int(corner[2]) * sum(26**i * (letter - 64) for i, letter in enumerate(reversed(corner[1])))


def _dump(path: Path, wanted: str | None, memory: int, limits: FileLimits) -> mmap.mmap:
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_dump.py"))]
    with TemporaryFile() as workbook, TemporaryFile() as dump, TemporaryFile() as complaints:
        with open_bytes(path) as stream:
            shutil.copyfileobj(stream, workbook)
        workbook.seek(0)
        arguments = [] if wanted is None else [wanted]
        with psutil.Popen([*command, *arguments], stdin=workbook, stdout=dump, stderr=complaints) as reader:
            try:
                while not _has_ended(reader):
                    _check_growth(reader, dump, memory, limits)
            finally:
                if reader.poll() is None:
                    reader.kill()
        if reader.returncode or not os.fstat(dump.fileno()).st_size:
            complaints.seek(0)
            cause = complaints.read(2000).decode(errors="replace").strip()
            if "memory allocation" in cause or "Cell limit" in cause:
                raise _too_large(limits)
            detail = f" ({cause})" if cause and "\n" not in cause else ""
            raise PricegroveError(f"the file is damaged, cut short or not a workbook{detail}")
        return mmap.mmap(dump.fileno(), 0, access=mmap.ACCESS_READ)


def _has_ended(reader: psutil.Popen) -> bool:
    with suppress(psutil.TimeoutExpired):
        reader.wait(WATCH_SECONDS)
    return reader.returncode is not None


def _check_growth(reader: psutil.Popen, dump: IO[bytes], memory: int, limits: FileLimits) -> None:
    with suppress(psutil.NoSuchProcess):
        if reader.memory_info().rss > memory:
            raise _too_large(limits)
    if os.fstat(dump.fileno()).st_size > limits.max_workbook_mb * MEGABYTE:
        raise _too_large(limits)


def _too_large(limits: FileLimits) -> PricegroveError:
    return exceeded("MB of cells in a workbook", limits, "max_workbook_mb", "save the table alone as CSV,")
