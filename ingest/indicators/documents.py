"""Agency files: zips, text in their encodings, and tables with a column for each year or series."""

import json
import shutil
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import Any, BinaryIO

import pandas as pd

from common.errors import PricegroveError
from common.fields import Field
from common.shown_cells import SURPLUS
from ingest.files.cells import clean
from ingest.files.failures import IS_UTF16, UTF16_BOMS
from ingest.files.formats import OLD_WORKBOOK, SIGNATURE_BYTES, refuse_other_types
from ingest.files.layout import MALFORMED
from ingest.files.limits import MEGABYTE, check_limit, decoded, open_bytes, too_deep
from ingest.files.table import Table, open_table
from ingest.indicators.source import ReadContext

PARSED_BYTES_PER_BYTE = 20


def opening(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(512).removeprefix(b"\xef\xbb\xbf").lstrip()


def zip_names(path: Path) -> list[str] | None:
    """None if the file is no zip."""
    if not opening(path).startswith(b"PK"):
        return None
    with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
        return [name for name in archive.namelist() if not name.endswith("/")]


def is_workbook(path: Path) -> bool:
    return opening(path).startswith(OLD_WORKBOOK) or "xl/workbook.xml" in (zip_names(path) or ())


def members(
    path: Path, reading: ReadContext, choose: Callable[[list[str]], list[str]] = list
) -> Iterator[Path]:
    """The chosen files of a zip, or else the file itself. Text comes as UTF-8."""
    names = zip_names(path)
    if is_workbook(path):
        yield path
    elif names is None:
        with open_bytes(path) as stream:
            start = stream.read(SIGNATURE_BYTES)
            refuse_other_types(start)
            if start.startswith(UTF16_BOMS) and "16" not in reading.options.encoding:
                raise PricegroveError(*IS_UTF16)
            stream.seek(0)
            yield _text_copy(stream, path.name, reading)
    else:
        chosen = choose(names)
        if not chosen:
            raise PricegroveError(f"the zip lacks the expected table; it holds {', '.join(names[:8])}")
        with open_bytes(path) as stream, zipfile.ZipFile(stream) as archive:
            unpacked = sum(archive.getinfo(name).file_size for name in chosen)
            check_limit(unpacked / MEGABYTE, "MB unpacked", reading.limits, "max_unpacked_mb")
            for name in chosen:
                with archive.open(name) as member:
                    yield _text_copy(member, PurePosixPath(name).name, reading)  # type: ignore[arg-type]


def _text_copy(stream: BinaryIO, name: str, reading: ReadContext) -> Path:
    # The agencies' encodings differ only in characters that no reader looks at.
    text = decoded(stream, reading.options.encoding, errors="replace")
    copy = Path(mkdtemp(dir=reading.scratch), name.strip(".")[-60:] or "file")
    with copy.open("w", encoding="utf-8", newline="") as target:
        shutil.copyfileobj(text, target)
    return copy


def read_whole(path: Path, reading: ReadContext) -> bytes:
    """One of `members`, for a parser that keeps all of it."""
    megabytes = PARSED_BYTES_PER_BYTE * path.stat().st_size / MEGABYTE
    check_limit(megabytes, "MB in a file that is read whole", reading.limits, "max_in_memory_mb")
    return path.read_bytes()


def parse_json(data: bytes, shape: type, what: str) -> Any:
    try:
        document = json.loads(data)
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        is_json = data.lstrip().startswith((b"[", b"{"))
        cause = f"it is damaged or cut short ({error})" if is_json else f"got {glimpse(data)}"
        raise PricegroveError(f"expected {what} as JSON, but {cause}") from None
    if not isinstance(document, shape):
        raise PricegroveError(f"expected {what} as JSON, but got {glimpse(data)}")
    return document


def glimpse(data: bytes) -> str:
    return repr(" ".join(data[:200].decode(errors="replace").split())[:80]) if data.strip() else "nothing"


def open_agency_table(path: Path, fields: Sequence[Field], reading: ReadContext) -> Table:
    """Open one of `members`."""
    if opening(path).startswith(b"<"):
        raise PricegroveError(f"expected data, but got a web page: {glimpse(opening(path))}")
    names = {field.name for field in fields}
    constants = {name: value for name, value in reading.options.constants.items() if name in names}
    # Agencies write a decimal point. Only a spreadsheet that saved semicolons leaves a doubt.
    decimal = reading.options.decimal or (None if b";" in opening(path) else ".")
    options = reading.options.model_copy(
        update={"encoding": "utf-8", "constants": constants, "decimal": decimal}
    )
    return open_table(path, fields, options, reading.limits)


def value_columns(table: Table, holds_values: Callable[[str], object]) -> list[str]:
    """The columns that are named after a year or a series, and so match no field."""
    headers = [h for h in table.headers if h not in table.layout.columns.values() and holds_values(h)]
    if not headers:
        raise PricegroveError(f"no column holds values; the file has {', '.join(table.headers[:12])}")
    return headers


def read_values(
    table: Table, raw: pd.DataFrame, cells: pd.Series, missing: Collection[str] = ()
) -> pd.DataFrame:
    """`value`, `cell` and `problem` of cells indexed by their row in `raw`."""
    text = clean(cells.reset_index(drop=True))
    text = text.mask(text.str.upper().isin(missing))
    values = table.layout.numbers(text)
    problem = pd.Series("unreadable value", text.index, "str").where(text.notna() & values.isna())
    if SURPLUS in raw:
        problem = problem.mask((raw[SURPLUS].fillna("") != "").loc[cells.index].to_numpy(), MALFORMED)
    return pd.DataFrame({"value": values, "cell": text, "problem": problem}).set_axis(cells.index)
