"""Cells as text: every reader delivers them so, whatever types its format has."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from db.engine import to_json

MISSING = ("", "-", "--", "na", "n/a", "#n/a", "nan", "nat", "<na>", "none", "null", "\\n")
DASHES = str.maketrans(dict.fromkeys("\u2010\u2013\u2014\u2212", "-"))


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list):
        return to_json(value)
    return "" if value is None or value is pd.NA or value != value else str(value)


def column_text(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return pa.array(map(cell_text, column.to_pylist()), pa.string())
    text = column.cast(pa.large_string())
    if pa.types.is_floating(column.type) and pc.any(pc.match_substring(text, "e+")).as_py():
        return pa.array(map(cell_text, column.to_pylist()), pa.string())  # long ids keep their digits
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
