"""A price for every zone: the model's, or else the nearest zone's, or else the reason why there is none."""

import numpy as np
import pandas as pd

from common.positions import in_space
from db.layers import FRINGE
from features.geography.accessibility import ZONE_REACH_M
from features.geography.networks import NONE_NEAR, NearestPoint

OFF_NETWORK = "far from the street network"
PRICES = ["predicted", "low", "high"]


def with_fallbacks(prices: pd.DataFrame) -> pd.DataFrame:
    """Rows of zones and sizes as the model priced them, with `is_fallback` and a `note` wherever one is due.

    The model does not price a place off the networks, having no accessibility for it.
    """
    prices = prices.reset_index(drop=True).astype({"out_of_range": "boolean", "support": "Int64"})
    prices = prices.assign(is_fallback=False, note=prices["note"].astype("str"))
    if FRINGE in prices:
        outside = prices[FRINGE].eq(True)
        prices.loc[outside, PRICES] = np.nan
        prices.loc[outside, "note"] = "outside the counties; it only counts towards the places inside"
    for _, rows in prices.groupby("bedrooms"):
        priced, lacking = rows[rows["predicted"].notna()], rows[rows["note"] == OFF_NETWORK]
        positions = in_space(lacking["lat"], lacking["lon"])
        nearest = NearestPoint(priced).within(positions, ZONE_REACH_M)
        found = nearest != NONE_NEAR
        donors = priced.iloc[nearest[found]].set_axis(lacking.index[found])
        metres = np.linalg.norm(in_space(donors["lat"], donors["lon"]) - positions[found], axis=1)
        prices.loc[lacking.index, "note"] = (
            f"{OFF_NETWORK}, and no zone within {ZONE_REACH_M / 1000:.0f} km has a price"
        )
        prices.loc[donors.index, PRICES] = donors[PRICES]
        prices.loc[donors.index, ["is_fallback", "out_of_range"]] = True
        prices.loc[donors.index, "support"] = 0
        prices.loc[donors.index, "note"] = [
            f"{OFF_NETWORK}; takes the price of zone {zone}, {distance / 1000:.1f} km away"
            for zone, distance in zip(donors["zone_id"], metres, strict=True)
        ]
    unpriced = prices["predicted"].isna()
    return prices.assign(
        out_of_range=prices["out_of_range"].mask(unpriced), support=prices["support"].mask(unpriced, 0)
    )
