"""Put rows' fields and attributes in a form in which two versions of a row can be compared."""

import json

import numpy as np
import pandas as pd

from common.attributes import NESTED
from ingest.batches.rows import ObservationTable

DECIMALS = 4  # A spreadsheet may round coordinates when it saves them. Four decimals are about 10 m.
RESIZED_SHARE = 0.1  # A smaller change of size could not explain a price that the screen would hold.


def essentials(observations: ObservationTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each row's date, place and price, rounded."""
    chosen = rows[list(observations.essentials)]
    return chosen.round(dict.fromkeys(chosen.select_dtypes("number"), DECIMALS))


def details(observations: ObservationTable, rows: pd.DataFrame) -> pd.DataFrame:
    """Return a column for each attribute and each other field but the id, null where a row states none."""
    compared = observations.comparable(rows)
    codes, distinct = pd.factorize(compared["attributes"])
    as_json = [
        {NESTED + name: json.dumps(value) for name, value in json.loads(text).items()} for text in distinct
    ]
    attributes = pd.DataFrame(as_json, range(len(distinct)), dtype="str").take(codes).set_axis(rows.index)
    fields = compared[list(observations.details)].fillna(dict(observations.meaning_of_null))
    return pd.concat([fields, attributes], axis=1)


def same_essentials(observations: ObservationTable, these: pd.DataFrame, those: pd.DataFrame) -> pd.Series:
    """Tell whether two versions of each row have the same date, place and price."""
    is_same = pd.Series(True, these.index)
    for name in observations.essentials:
        is_same &= _agree(these[name], those[name], absolute=10**-DECIMALS)
    return is_same


def contradicts(observations: ObservationTable, before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
    """Tell whether `after` contradicts a size, kind or attribute in `before`. Adding one does not count."""
    old, new = details(observations, before), details(observations, after)
    differs = pd.Series(False, before.index)
    for name in old.columns.intersection(new.columns):
        if name in observations.terms or name.startswith(NESTED):
            both_state = old[name].notna() & new[name].notna()
            differs |= both_state & ~_agree(new[name], old[name], relative=RESIZED_SHARE)
    return differs


def _agree(these: pd.Series, those: pd.Series, absolute: float = 0, relative: float = 0) -> pd.Series:
    if pd.api.types.is_numeric_dtype(these) and pd.api.types.is_numeric_dtype(those):
        return pd.Series(np.isclose(these, those, rtol=relative, atol=absolute), these.index)
    return these == those
