"""Refusing a file that is too large, before it can fill memory."""

import gzip
import re
import zipfile
from pathlib import Path
from typing import BinaryIO, cast

from common.errors import PricegroveError
from ingest.settings import FileLimits

MEGABYTE = 1_000_000
MAX_LINE_BYTES = MEGABYTE
LAST_CELL = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def open_bytes(path: Path) -> BinaryIO:
    """The file's content, unpacked if it is gzipped."""
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path)) if packed else path.open("rb")


def check_limit(amount: float, what: str, limits: FileLimits, key: str) -> None:
    limit = getattr(limits, key)
    if amount > limit:
        raise PricegroveError(
            f"more than the limit of {limit:,} {what}; split the file or raise imports.{key}"
        )


def check_file(path: Path, limits: FileLimits) -> None:
    if not path.is_file():
        raise PricegroveError("not a regular file" if path.exists() else "no such file")
    if not path.stat().st_size:
        raise PricegroveError("the file is empty")
    check_limit(path.stat().st_size / MEGABYTE, "MB", limits, "max_file_mb")


def check_content(path: Path, limits: FileLimits, is_text: bool) -> None:
    """Pass over the content once, keeping none of it. A truncated gzip file fails here too."""
    size = 0
    with open_bytes(path) as stream:
        while block := stream.read(MAX_LINE_BYTES):
            size += len(block)
            check_limit(size / MEGABYTE, "MB unpacked", limits, "max_unpacked_mb")
            if is_text and len(block) == MAX_LINE_BYTES and b"\n" not in block and b"\r" not in block:
                raise PricegroveError("a line is longer than 1 MB, so this is not a table")


def check_workbook(path: Path, limits: FileLimits) -> None:
    """A sheet is read as a full grid, so one stray cell in a far corner counts as much as a filled sheet."""
    with open_bytes(path) as stream:
        check_limit(stream.seek(0, 2) / MEGABYTE, "MB in a workbook", limits, "max_workbook_mb")
        if not zipfile.is_zipfile(stream):
            return
        with zipfile.ZipFile(stream) as workbook:
            unpacked = sum(member.file_size for member in workbook.infolist())
            check_limit(unpacked / MEGABYTE, "MB unpacked in a workbook", limits, "max_workbook_mb")
            for name in workbook.namelist():
                with workbook.open(name) as member:
                    corner = LAST_CELL.search(member.read(4096))
                if corner:
                    columns = sum(26**i * (letter - 64) for i, letter in enumerate(reversed(corner[1])))
                    check_limit(columns * int(corner[2]), "cells in a sheet", limits, "max_workbook_cells")
