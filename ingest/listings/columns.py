"""The columns of a stored listing that a file may leave out, and the form in which they are compared."""

import json

import pandas as pd

UNSTATED = {  # column: (its value when the file says nothing, its type)
    "rooms": (None, "float64"),
    "unit_id": (None, "str"),
    "building_id": (None, "str"),
    "place": (None, "str"),
    "is_coarse": (False, "bool"),
    "city": (None, "str"),
    "attributes": ("{}", "str"),
}


def with_unstated(rows: pd.DataFrame) -> pd.DataFrame:
    absent = {name: unstated for name, unstated in UNSTATED.items() if name not in rows}
    return rows.assign(**{name: pd.Series(value, rows.index, kind) for name, (value, kind) in absent.items()})


def canonical_json(texts: pd.Series) -> pd.Series:
    """One spelling for equal objects, since PostgreSQL reorders their keys and respaces them."""
    codes, distinct = pd.factorize(texts.fillna("{}"))
    spelt = [json.dumps(json.loads(text, parse_int=float), sort_keys=True) for text in distinct]
    return pd.Series(pd.array(spelt, "str").take(codes), texts.index)
