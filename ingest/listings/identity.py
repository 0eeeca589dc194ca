"""What ids and coordinates can prove, for telling posts and dwellings apart."""

import numpy as np
import pandas as pd

AREA_BITS = 20


def place_keys(rows: pd.DataFrame) -> pd.Series:
    """Coordinates to about 10 m and area to the square foot (0 if unstated), packed in 63 bits."""
    north, east, area = (
        values.fillna(0).round().clip(0, 2**bits - 1).astype("int64")
        for values, bits in (
            ((rows["lat"] + 90) * 1e4, 21),
            ((rows["lon"] + 180) * 1e4, 22),
            (rows["sqft"], AREA_BITS),
        )
    )
    return north * 2**42 + east * 2**AREA_BITS + area


def sites(rows: pd.DataFrame) -> pd.Series:
    """The coordinates' part of `place_key`."""
    return rows["place_key"] // 2**AREA_BITS


def is_counter(ids: pd.Series) -> pd.Series:
    """Ids such as 17 or unit-017, which unrelated files are likely to share."""
    return ids.str.fullmatch(r"\D*\d{1,7}")


def is_address(ids: pd.Series) -> pd.Series:
    """A web or street address, which a building's units may share."""
    return ids.str.contains(r"^https?://|^www\.|\s")


def is_door_label(unit_ids: pd.Series) -> pd.Series:
    """Such as 101, 2B or Apt 4, which every building has."""
    return unit_ids.str.fullmatch(r"(?i)(apt|apartment|flat|suite|no)?\W*(\d{1,4}\W?[a-z]{0,2}|[a-z])")


def names_a_unit(rows: pd.DataFrame) -> pd.Series:
    """A neighbourhood has many a 2B. A plain number may be the file's own serial, and so it is trusted."""
    ids = rows["unit_id"]
    is_lost = rows["is_coarse"] & rows["building_id"].isna() & is_door_label(ids) & ~ids.str.isdigit()
    return ids.notna() & ~is_lost


def group_numbers(*keys: pd.Series) -> pd.Series:
    """A number for each combination of values; null is a value."""
    return keys[0].groupby(list(keys), dropna=False, sort=False).ngroup()


def split_at_gaps(groups: pd.Series, values: pd.Series, gap: float | pd.Series) -> pd.Series:
    """Cut each group wherever its sorted values are more than `gap` apart."""
    order = np.lexsort((values, groups))
    widest = np.broadcast_to(gap, len(groups))[order][1:]
    cuts = (np.diff(groups.to_numpy()[order]) != 0) | (np.diff(values.to_numpy()[order]) > widest)
    numbers = np.empty(len(groups), "int64")
    numbers[order] = np.append(0, cuts.cumsum())[: len(groups)]
    return pd.Series(numbers, groups.index)


def split_by_place(groups: pd.Series, rows: pd.DataFrame, degrees: float | pd.Series) -> pd.Series:
    return split_at_gaps(split_at_gaps(groups, rows["lat"], degrees), rows["lon"], degrees)
