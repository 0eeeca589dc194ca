"""Give listings integer keys for their building, unit and site. No key depends on the other rows."""

import numpy as np
import pandas as pd

from features.grid import cells

SITE_DEGREES = 0.0002  # This is about 20 m.
UNKNOWN = 0


def hashed(columns: pd.DataFrame) -> np.ndarray:
    """Hash each row to a positive integer, which is never UNKNOWN and is small enough to add to."""
    return (pd.util.hash_pandas_object(columns, index=False).to_numpy() >> 3).astype(np.int64) + 1


def building_keys(rows: pd.DataFrame) -> np.ndarray:
    return _keys_of_named(rows, ["building_id"])


def unit_keys(rows: pd.DataFrame) -> np.ndarray:
    """Key each unit by its id and its building, since an id such as "4B" recurs in other buildings."""
    return _keys_of_named(rows, ["unit_id", "building_id"])


def site_keys(rows: pd.DataFrame) -> np.ndarray:
    """A site is the named building, or else the 20 m cell of a listing whose place is exact."""
    buildings = building_keys(rows)
    spots = np.where(rows["is_coarse"], UNKNOWN, cells(rows, SITE_DEGREES))
    return np.where(buildings != UNKNOWN, buildings, spots)


def twin_keys(rows: pd.DataFrame, sites: np.ndarray) -> np.ndarray:
    """Twins share a named unit or, where none is named, a site, floor area and number of rooms."""
    units = unit_keys(rows)
    twins = hashed(rows[["sqft", "bedrooms", "rooms"]].round().fillna(-1).assign(site=sites))
    return np.select([units != UNKNOWN, (sites != UNKNOWN) & rows["sqft"].notna()], [units, twins], UNKNOWN)


def _keys_of_named(rows: pd.DataFrame, columns: list[str]) -> np.ndarray:
    keys, named = np.full(len(rows), UNKNOWN, np.int64), rows[columns[0]].notna().to_numpy()
    keys[named] = hashed(rows.loc[named, columns].astype("str").fillna(""))
    return keys
