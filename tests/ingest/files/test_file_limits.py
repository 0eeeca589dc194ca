"""Files beyond the limits are refused by a process that could not hold them."""

import gzip
import os
import subprocess
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from common.errors import PricegroveError
from common.listing_fields import RENTAL_FIELDS as FIELDS
from ingest.files.table import open_table
from ingest.settings import FileLimits
from tests.support.packed_files import parquet_repeating, workbook_with

HEADER = b"date,lat,lon,rent,sqft\n"
ROW = b"2019-09-15,37.75,-122.41,2335,917\n"
SPARE_MB = 300
UNDER_A_CAP = f"""
import resource, sys
from pathlib import Path

import psutil

from common.errors import PricegroveError
from ingest.files.table import open_table
from common.listing_fields import RENTAL_FIELDS as FIELDS
from ingest.settings import FileLimits

cap = psutil.Process().memory_info().data + {SPARE_MB} * 10**6
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
try:
    bytearray({2 * SPARE_MB} * 10**6)
except MemoryError:
    print("capped")
for path in sys.argv[1:]:
    try:
        table = open_table(Path(path), FIELDS, limits=FileLimits(max_unpacked_mb=600))
        print(sum(map(len, table.chunks())), "rows")
    except PricegroveError as error:
        print(error)
"""


def gzip_of(path, block, times):
    path.write_bytes(gzip.compress(HEADER) + gzip.compress(block) * times)
    return path


def huge_files(folder):
    """Each with the start of its refusal."""
    with (folder / "huge.csv").open("wb") as stream:
        stream.truncate(3 * 10**9)
    yield folder / "huge.csv", "more than the limit of 2,000 MB;"
    yield gzip_of(folder / "rows.gz", ROW * 300_000, 500), "more than the limit of 10,000,000 rows"
    yield gzip_of(folder / "line.gz", b"x" * 10**7, 500), "more than the limit of 2 MB in one row"
    yield gzip_of(folder / "wide.gz", b"," * 900_000 + b"\n", 100), "more than the limit of 2,000 columns"

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "date", "stray"
    book.save(folder / "corner.xlsx")
    yield folder / "corner.xlsx", "more than the limit of 25,000,000 cells"
    with (
        zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        member.writelines([b" " * 10**6] * 510)
    yield folder / "packed.xlsx", "more than the limit of 500 MB unpacked in a workbook"

    parquet.write_table(pa.table({"rent": pa.nulls(11_000_000, pa.int8())}), folder / "long.parquet")
    yield folder / "long.parquet", "more than the limit of 10,000,000 rows"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusal_and_reading_under_a_memory_cap(tmp_path):
    cases = dict(huge_files(tmp_path))
    remarks = gzip.compress((ROW[:-1] + b"," + b"x" * 10_000 + b"\n") * 1000)
    (tmp_path / "fits.gz").write_bytes(gzip.compress(HEADER[:-1] + b",remarks\n") + remarks * 32)
    cases[tmp_path / "fits.gz"] = "32000 rows"

    # Arrow's own allocator reserves far more than it uses, and the cap counts what is reserved.
    variables = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    command = [sys.executable, "-c", UNDER_A_CAP, *cases]
    run = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert run.returncode == 0, run.stderr
    for line, start in zip(run.stdout.splitlines(), ["capped", *cases.values()], strict=True):
        assert line.startswith(start)


def test_a_limit_names_its_setting(tmp_path):
    (tmp_path / "a.csv").write_bytes(HEADER + ROW * 4)
    assert len(open_table(tmp_path / "a.csv", FIELDS, limits=FileLimits(max_rows=4)).read()) == 4
    with pytest.raises(PricegroveError, match=r"limit of 3 rows.*imports\.max_rows"):
        open_table(tmp_path / "a.csv", FIELDS, limits=FileLimits(max_rows=3))


@pytest.mark.parametrize(
    ("content", "setting"),
    [
        (
            workbook_with(("<row>" + '<c t="s"><v>0</v></c>' * 50 + "</row>") * 300, "x" * 32_000),
            "max_workbook_mb",
        ),
        (parquet_repeating("x" * 3_000_000, 2000), "max_row_mb"),
        (parquet_repeating("x" * 1_000_000, 2000), "max_unpacked_mb"),
        (b"rent" + b",h" * 200 + b"\n1" * 1000, "max_absent_cells"),
        (b"".join(b'{"h%d": 1}\n' % n for n in range(1000)), "max_absent_cells"),
        (b"rent,remarks\n1," + b'"line\n' + b"line\n" * 500_000, "max_row_mb"),
        (b'[{"rent": [' + b"1," * 1_100_000, "max_row_mb"),
    ],
    ids=[
        "workbook",
        "long cell",
        "repeated cell",
        "short rows",
        "sparse records",
        "open quote",
        "long record",
    ],
)
def test_a_small_file_that_decodes_to_a_large_one_is_refused_on_opening(tmp_path, content, setting):
    (tmp_path / "a").write_bytes(content)
    limits = FileLimits(max_workbook_mb=100, max_unpacked_mb=100, max_absent_cells=100_000)
    with pytest.raises(PricegroveError, match=f"raise imports.{setting}"):
        open_table(tmp_path / "a", [], limits=limits)


def test_line_breaks_within_cells_do_not_count_as_rows(tmp_path):
    (tmp_path / "a").write_bytes(b"rent,a,b,remarks\n" + (b'1,2,3,"' + b"line\n" * 100 + b'"\n') * 3)
    assert len(open_table(tmp_path / "a", [], limits=FileLimits(max_rows=3, max_absent_cells=10)).read()) == 3
