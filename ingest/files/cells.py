"""Cells as text: every reader delivers them so, whatever types its format has."""

import json
import math
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from db.engine import to_json

MISSING = ("", "-", "--", "---", "na", "n/a", "#n/a", "nan", "nat", "<na>", "none", "null", "\\n")
DASHES = str.maketrans(dict.fromkeys("\u2010\u2013\u2014\u2212", "-"))
LIKE_THOUSANDS = r"^(-?[1-9]\d{0,2}\.\d{3})([eE].*|)$"


class Fractions(Enum):
    """How a typed number with a fraction is written, so that it is read as the number that it is."""

    PLAIN = auto()  # 12.125
    PADDED = auto()  # 12.1250, which is not twelve thousand even where the file's text has decimal commas
    ZERO = auto()  # 0, so that it says nothing about the decimal mark of the file's text


def cell_text(value: object, fractions: Fractions = Fractions.PLAIN) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal):
        value = float(value)
    if isinstance(value, float) and not math.isnan(value):
        if value.is_integer():
            return str(int(value))
        if fractions is Fractions.PADDED:
            return re.sub(LIKE_THOUSANDS, r"\g<1>0\2", str(value))
        return "0" if fractions is Fractions.ZERO else str(value)
    if isinstance(value, dict | list):
        return to_json(_plain(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or value is pd.NA or value != value else str(value)


def _plain(value: Any) -> Any:
    """With floats for the exact decimals that parsers of JSON and Parquet give."""
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return float(value) if isinstance(value, Decimal) else value


def column_text(column: pa.Array, fractions: Fractions = Fractions.PLAIN) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type) or "binary" in str(column.type):
        return without_nul(pa.array(map(cell_text, column.to_pylist()), pa.string()))
    text = column.cast(pa.large_string())
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        if pc.any(pc.match_substring(text, "e+")).as_py():  # long ids keep their digits
            return pa.array((cell_text(value, fractions) for value in column.to_pylist()), pa.string())
        if fractions is Fractions.PADDED:
            text = pc.replace_substring_regex(text, LIKE_THOUSANDS, r"\10\2")
        elif fractions is Fractions.ZERO:
            text = pc.replace_substring_regex(text, "^.+$", "0")
    return without_nul(text.fill_null(""))


def without_nul(text: pa.Array) -> pa.Array:
    """PostgreSQL cannot store the character, and it is only ever padding."""
    return pc.replace_substring(text, "\0", "")


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    """A frame of any types, as a file would give it."""
    columns = {
        str(name): column_text(pa.array(column.map(cell_text) if column.dtype == object else column))
        for name, column in frame.items()
    }
    return pa.table(columns).to_pandas().set_axis(frame.index)


def clean(cells: pd.Series) -> pd.Series:
    """Without surrounding space, in one Unicode form, and null for any spelling of "missing"."""
    text = cells.fillna("").astype("str")
    if not text.str.isascii().all():
        text = map_distinct(text, lambda cell: unicodedata.normalize("NFKC", cell).translate(DASHES)).astype(
            "str"
        )
    text = text.str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def map_distinct(cells: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    """Apply `function` once to each distinct cell. Null stays null."""
    codes, distinct = pd.factorize(cells)
    results = pd.Series([*map(function, distinct.tolist()), np.nan])
    return results.take(codes).set_axis(cells.index)


def keyword(text: str) -> str:
    """What is left of a header or a label when case, spacing and punctuation are ignored."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def json_object(text: str) -> dict[str, object] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
