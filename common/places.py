"""Tell the places that earlier rows know well from those that only a new file covers."""

import pandas as pd


def is_barely_known(place: pd.Series, is_earlier: pd.Series, is_new: pd.Series) -> pd.Series:
    """Find the places that have under a quarter as many earlier rows as new ones, in number and in share."""
    earlier, new = (rows.groupby(place).transform("sum") for rows in (is_earlier, is_new))
    return 4 * earlier < new * min(is_earlier.sum() / max(is_new.sum(), 1), 1)
