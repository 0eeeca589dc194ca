"""Refusing a file that is too large, before it can fill memory."""

import gzip
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, TextIOWrapper
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

from common.errors import PricegroveError
from ingest.settings import FileLimits

MEGABYTE = 1_000_000
MAX_NESTING = 32

Item = TypeVar("Item")


def open_bytes(path: Path) -> BinaryIO:
    """The file's content, unpacked if it is gzipped."""
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"
    return cast(BinaryIO, gzip.open(path)) if packed else path.open("rb")


def open_text(path: Path, encoding: str, newline: str | None = "") -> TextIOWrapper:
    return decoded(open_bytes(path), encoding, newline)


def decoded(
    stream: BinaryIO, encoding: str, newline: str | None = "", errors: str = "strict"
) -> TextIOWrapper:
    try:
        return TextIOWrapper(stream, encoding, errors, newline)
    except LookupError:
        stream.close()
        raise PricegroveError(f"{encoding!r} is no known text encoding") from None


class RowReader(BufferedIOBase):
    """A file's text, refused as soon as a parser has taken more for one row than is allowed."""

    def __init__(self, path: Path, encoding: str, limits: FileLimits) -> None:
        self._stream, self._limits = open_bytes(path), limits
        self.taken = 0  # bytes, since the last row ended
        self.text = decoded(cast(BinaryIO, self), encoding)

    def each(self, rows: Iterable[Item]) -> Iterator[Item]:
        """The rows that a parser makes of `text`."""
        for row in rows:
            self.taken = 0
            yield row

    def lines(self) -> Iterator[str]:
        return self.each(self.text)

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        if self.taken > self._limits.max_row_mb * MEGABYTE:
            raise row_too_long(self._limits)
        block = self._stream.read(size)
        self.taken += len(block)
        return block

    def close(self) -> None:
        self._stream.close()
        super().close()


def exceeded(what: str, limits: FileLimits, key: str, remedy: str = "split the file") -> PricegroveError:
    return PricegroveError(
        f"more than the limit of {getattr(limits, key):,} {what}; {remedy} or raise imports.{key}"
    )


def row_too_long(limits: FileLimits) -> PricegroveError:
    return exceeded("MB in one row or cell", limits, "max_row_mb", "leave out the long column")


def too_deep() -> PricegroveError:
    return PricegroveError(f"its values are nested more than {MAX_NESTING} deep, so this is not a table")


def check_limit(amount: float, what: str, limits: FileLimits, key: str) -> None:
    if amount > getattr(limits, key):
        raise exceeded(what, limits, key)


def check_rows(rows: int, absent_cells: int, limits: FileLimits) -> None:
    """A row costs as much memory as the header is wide, however few cells the file gives it."""
    if rows > limits.max_rows:
        raise exceeded("rows", limits, "max_rows")
    if absent_cells > limits.max_absent_cells:
        what = "cells that the header names and the rows lack"
        raise exceeded(what, limits, "max_absent_cells", "remove the unused columns")


def check_file(path: Path, limits: FileLimits) -> None:
    if not path.is_file():
        raise PricegroveError("not a regular file" if path.exists() else "no such file")
    if not path.stat().st_size:
        raise PricegroveError("the file is empty")
    check_limit(path.stat().st_size / MEGABYTE, "MB", limits, "max_file_mb")


def check_content(path: Path, limits: FileLimits, key: str = "max_unpacked_mb") -> None:
    """Pass over the content once, keeping none of it. A truncated gzip file fails here too."""
    size = 0
    with open_bytes(path) as stream:
        while block := stream.read(MEGABYTE):
            size += len(block)
            check_limit(size / MEGABYTE, "MB unpacked", limits, key)
