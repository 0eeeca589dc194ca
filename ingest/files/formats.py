"""Which reader a file needs. The format is told by content, not by name."""

import re
from pathlib import Path

import filetype

from common.errors import PricegroveError
from common.read_options import ReadOptions
from ingest.files.grid import Grid
from ingest.files.json_files import json_grids
from ingest.files.limits import check_content, open_bytes, open_text
from ingest.files.parquet_files import parquet_grid
from ingest.files.separated_text import separated_grids
from ingest.files.workbooks import sheet_grids
from ingest.settings import FileLimits

SIGNATURE_BYTES = 8192
OPENING_CHARACTERS = 65_536
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
WORKBOOK_SIGNATURES = (b"PK\x03\x04", OLD_WORKBOOK)
WORKBOOK_TYPES = ("xlsx", "xls", "ods", "zip")
TYPES_THAT_START_AS_TEXT = ("pdf", "rtf", "ps")
CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19]")
JSON_DOCUMENT = re.compile(r'\[\s*(?:[{\[\]]|$)|\{\s*["}]')
JSON_LINE = re.compile(r'^\{\s*"[^"]', re.MULTILINE)
FORMATS = "give CSV, Excel, JSON or Parquet"


def grids(path: Path, options: ReadOptions, limits: FileLimits) -> list[Grid]:
    with open_bytes(path) as stream:
        start = stream.read(SIGNATURE_BYTES)
    if start.startswith(b"PAR1"):
        check_content(path, limits)
        return [parquet_grid(path, limits)]
    refuse_other_types(start, WORKBOOK_TYPES)
    if start.startswith(WORKBOOK_SIGNATURES):
        check_content(path, limits, "max_workbook_mb")
        return sheet_grids(path, options.sheet, limits)
    with open_text(path, options.encoding) as text:
        opening = text.read(OPENING_CHARACTERS).lstrip()
    if opening.startswith("<"):
        raise PricegroveError(f"this is HTML or XML; {FORMATS}")
    if JSON_DOCUMENT.match(opening) or JSON_LINE.match(opening.partition("\n")[2]):
        check_content(path, limits)
        return json_grids(path, options, limits)
    return separated_grids(path, options.encoding, limits)


def refuse_other_types(start: bytes, readable: tuple[str, ...] = ()) -> None:
    """Name a PDF, an image or an archive for what it is, by the file's first bytes."""
    found = filetype.guess(start) if start else None
    if found is None or found.extension in readable:
        return
    # Some signatures are two letters long, and a header could start with them.
    if found.extension in TYPES_THAT_START_AS_TEXT or CONTROL_BYTES.search(start):
        is_packed = found.extension in ("bz2", "xz", "zst", "7z", "rar", "tar", "gz", "lz4")
        advice = "unpack it first" if is_packed else FORMATS
        raise PricegroveError(f"this is a {found.extension.upper()} file, not a table; {advice}")
