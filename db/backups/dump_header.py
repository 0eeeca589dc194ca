"""The versions of PostgreSQL behind a dump, from its header. Only a recent enough pg_restore could tell."""

import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

from common.errors import PricegroveError

_DATE_FIELDS = 7
_LONGEST_TEXT = 1000


class DumpVersions(NamedTuple):
    server: int  # the major version of the server that was dumped
    program: int  # and that of the pg_dump that wrote the file


def dump_versions(path: Path) -> DumpVersions:
    with path.open("rb") as file:
        try:
            if file.read(5) == b"PGDMP":
                return _read_versions(file)
        except (ValueError, IndexError):
            pass
    raise PricegroveError(f"{path} is not a pricegrove backup")


def _read_versions(file: BinaryIO) -> DumpVersions:
    major, minor, _revision, integer_bytes, _offset_bytes, _format = file.read(6)

    def integer() -> int:
        return int.from_bytes(file.read(1 + integer_bytes)[1:], "little")  # the first byte is its sign

    # From format 1.15 the compression method is one byte. Before, the level was an integer.
    file.read(1 if (major, minor) >= (1, 15) else 1 + integer_bytes)
    file.read(_DATE_FIELDS * (1 + integer_bytes))
    _database, *versions = (file.read(min(integer(), _LONGEST_TEXT)) for _ in range(3))
    return DumpVersions(*(int(re.findall(rb"^\d+", version)[0]) for version in versions))
