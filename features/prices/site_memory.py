"""Remember each site's older prices, in a market so large that the search for neighbours spans only weeks.

The record is made once, from a model's training rows, so a day's refresh need not read those rows again.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from features.prices.hedonic import Hedonic
from features.prices.sites import UNKNOWN, site_keys
from features.timeline import day_numbers

MAX_DEVIATION = 0.4  # A log price is clipped to within this of its site's median.
# This is the variance of a site's change since then, as a multiple of one listing's noise variance.
DRIFT = 1.0


def remember_sites(listings: pd.DataFrame, hedonic: Hedonic) -> dict[str, np.ndarray]:
    """Return each site's mean premium and its number of dwellings, or nothing if there is no site."""
    if listings.empty:
        return {}
    units, sites = hedonic.units(listings), site_keys(listings)
    expected = units.offset + units.effect + hedonic.month_level(listings)
    premiums = np.log(listings["price"].to_numpy()) - expected
    usable = (sites != UNKNOWN) & np.isfinite(premiums) & ~listings["entity_id"].duplicated("last").to_numpy()
    if not usable.any():
        return {}
    premiums, sites = pd.Series(premiums[usable]), sites[usable]
    middle = premiums.groupby(sites).transform("median")
    by_site = (
        premiums.clip(middle - MAX_DEVIATION, middle + MAX_DEVIATION).groupby(sites).agg(["mean", "size"])
    )
    return {
        "remembered_sites": by_site.index.to_numpy(np.int64),
        "remembered_premiums": by_site["mean"].to_numpy(np.float32),
        "remembered_dwellings": by_site["size"].to_numpy(np.float32),
    }


class Recalled(NamedTuple):
    premium: np.ndarray
    uncertainty: np.ndarray
    shift: np.ndarray  # This is what the record added to the premium.
    dwellings: np.ndarray


def recall_sites(
    rows: pd.DataFrame,
    premium: np.ndarray,
    uncertainty: np.ndarray,
    memory: Mapping[str, np.ndarray],
    from_day: int,
) -> Recalled:
    """Weigh the estimate from recent neighbours with the record, each by its precision.

    Rows before `from_day` are left as they are, since the record may hold their own or later prices.
    """
    keys, sites = site_keys(rows), memory["remembered_sites"]
    at = sites.searchsorted(keys).clip(max=len(sites) - 1)
    applies = (sites[at] == keys) & (day_numbers(rows["cutoff"]) >= from_day)
    dwellings = memory["remembered_dwellings"][at]
    variance = np.maximum(uncertainty**2 - 1, 0)  # This variance leaves out the row's own noise.
    weight = applies * variance / (variance + DRIFT + 1 / dwellings)
    shift = weight * (memory["remembered_premiums"][at] - premium)
    return Recalled(premium + shift, np.sqrt(uncertainty**2 - weight * variance), shift, applies * dwellings)
