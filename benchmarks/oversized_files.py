"""How long, and with how much memory, small files that unpack to gigabytes are refused.

Each is opened by a new process, whose start is counted. The targets are 5 s and 1 GB.
"""

import gzip
import io
import json
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import openpyxl
import pyarrow as pa
from pyarrow import parquet

from benchmarks.measure import measure

MOST_SECONDS, MOST_MB = 5, 1000
READ = """
import sys
from pathlib import Path
from common.errors import PricegroveError
from common.fields import Field
from ingest.files.table import open_table
try:
    print("read", sum(map(len, open_table(Path(sys.argv[1]), [Field("rent")]).chunks())), "rows")
except PricegroveError as error:
    print("refused:", error)
"""


def workbook_with(rows: str, shared_text: str = "") -> bytes:
    """A workbook whose sheet has these rows, as XML, and claims to have one cell."""
    plain, packed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    sheet = f'<worksheet><dimension ref="A1"/><sheetData>{rows}</sheetData></worksheet>'
    parts = {
        "xl/worksheets/sheet1.xml": sheet,
        "xl/sharedStrings.xml": f"<sst><si><t>{shared_text}</t></si></sst>",
    }
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as target:
        for name in {*source.namelist(), *parts}:
            target.writestr(name, parts.get(name) or source.read(name))
    return packed.getvalue()


def parquet_repeating(text: str, times: int) -> bytes:
    saved, column = pa.BufferOutputStream(), pa.DictionaryArray.from_arrays([0] * times, [text])
    parquet.write_table(pa.table({"rent": column}), saved, compression="zstd", store_schema=False)
    return saved.getvalue().to_pybytes()


def oversized_files() -> Iterator[tuple[str, bytes]]:
    row = "<row>" + '<c t="s"><v>0</v></c>' * 50 + "</row>"
    yield (
        "workbook, one string of 32,000 characters in 3,000 x 50 cells",
        workbook_with(row * 3000, "x" * 32_000),
    )
    corners = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1000000"><c r="ZZ1000000"><v>1</v></c></row>'
    yield "workbook, a cell far outside its declared range", workbook_with(corners)
    yield "Parquet, a string of 3 MB 2,000 times", parquet_repeating("x" * 3_000_000, 2000)
    yield "Parquet, a string of 1 MB 50,000 times", parquet_repeating("x" * 1_000_000, 50_000)
    header = ",".join(["rent", *(f"h{n}" for n in range(1994))])
    yield (
        "CSV, 1,995 headers and 100,000 short rows",
        (header + "\n2019-09-15,37.7,-122.4,2335" * 100_000).encode(),
    )
    yield "CSV, gzipped, 500 million rows", gzip.compress(b"rent\n" * 1_000_000) * 500
    yield "CSV, gzipped, one line of 5 GB", gzip.compress(b"x" * 10_000_000) * 500
    sparse = "\n".join(json.dumps({f"h{n % 1995}": 1}) for n in range(100_000))
    yield "JSON Lines, 100,000 records with one of 1,995 keys", sparse.encode()
    yield (
        "JSON, gzipped, one string of 500 MB",
        gzip.compress(b'[{"rent": "') + gzip.compress(b"x" * 10_000_000) * 50,
    )
    yield "JSON, nested a million deep", b"[" * 1_000_000


def main() -> None:
    missed = []
    with tempfile.TemporaryDirectory() as folder:
        for label, content in oversized_files():
            path = Path(folder, "file")
            path.write_bytes(content)
            with measure(f"{label} ({len(content) / 1000:,.0f} kB)", children_only=True) as cost:
                answer = subprocess.run([sys.executable, "-c", READ, path], capture_output=True, text=True)
            print(f"    {(answer.stdout or answer.stderr).strip()}")
            if (
                not answer.stdout.startswith("refused")
                or cost.seconds > MOST_SECONDS
                or cost.peak_mb > MOST_MB
            ):
                missed.append(label)
    sys.exit(f"missed the targets: {'; '.join(missed)}" if missed else None)


if __name__ == "__main__":
    main()
