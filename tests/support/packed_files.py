"""Small files that unpack to gigabytes."""

import io
import zipfile

import openpyxl
import pyarrow as pa
from pyarrow import parquet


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
