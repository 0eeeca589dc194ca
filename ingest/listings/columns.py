"""The form in which the columns of stored and incoming listings are compared."""

import json

import pandas as pd


def canonical_json(texts: pd.Series) -> pd.Series:
    """One spelling for equal objects, since PostgreSQL reorders their keys and respaces them."""
    codes, distinct = pd.factorize(texts.fillna("{}"))
    spelt = [json.dumps(json.loads(text, parse_int=float), sort_keys=True) for text in distinct]
    return pd.Series(pd.array(spelt, "str").take(codes), texts.index)
