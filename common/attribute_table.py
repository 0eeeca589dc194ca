"""Turn the JSON text in which each row keeps its attributes into a table."""

from collections.abc import Collection
from functools import lru_cache
from typing import Any, TypedDict

import msgspec
import pandas as pd

TEXTS_AT_ONCE = 20_000


def attribute_table(texts: pd.Series, names: Collection[str] | None = None) -> pd.DataFrame:
    """Return a column of objects for each attribute that some row states, in order of name.

    Naming the wanted ones saves most of the work where rows have many others.
    """
    codes, distinct = pd.factorize(texts)
    decoder = _decoder(None if names is None else frozenset(names))
    stated: list[dict[str, Any]] = []
    for start in range(0, len(distinct), TEXTS_AT_ONCE):
        stated += decoder.decode(f"[{','.join(distinct[start : start + TEXTS_AT_ONCE].tolist())}]")
    table = pd.DataFrame(stated, range(len(distinct)), dtype=object)
    return table.sort_index(axis=1).take(codes).set_axis(texts.index)


def holds_numbers(values: pd.Series) -> bool:
    """Say whether all the stated values of such a column are numbers. A yes or no is none."""
    return pd.api.types.infer_dtype(values) in ("integer", "floating", "mixed-integer-float", "integer-na")


@lru_cache(maxsize=32)
def _decoder(names: frozenset[str] | None) -> msgspec.json.Decoder:
    """The decoder skips every key that a TypedDict lacks."""
    if names is None:
        return msgspec.json.Decoder()
    stated = TypedDict("stated", dict.fromkeys(names, Any), total=False)  # type: ignore[misc]
    return msgspec.json.Decoder(list[stated])
