"""Moran's I: how far the residuals of neighbouring places resemble each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.positions import in_space

NEIGHBOURS = 8
SHUFFLES = 199
EXPLANATION = (
    f"Moran's I compares each place's residual with those of its {NEIGHBOURS} nearest neighbours. Near 0, "
    "errors are scattered at random; towards 1, whole neighbourhoods are priced too high or too low. Its "
    f"p-value comes from {SHUFFLES} shuffles, so it is never below {1 / (SHUFFLES + 1)}."
)


@dataclass(frozen=True)
class Moran:
    places: int
    statistic: float
    p_value: float  # of so much clustering if the values were dealt to the places at random


def place_means(points: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """The mean at each place, so that one building's listings do not count as each other's neighbours."""
    return points[["lat", "lon"]].assign(value=values).groupby(["lat", "lon"], as_index=False).mean()


def morans_i(places: pd.DataFrame) -> Moran:
    """From `place_means`, with equal weights on each place's nearest neighbours. NaN if it is undefined."""
    if len(places) <= NEIGHBOURS or places["value"].nunique() == 1:
        return Moran(len(places), np.nan, np.nan)
    positions = in_space(places["lat"], places["lon"])
    neighbours = KDTree(positions).query(positions, NEIGHBOURS + 1)[1][:, 1:]
    centred = (places["value"] - places["value"].mean()).to_numpy()

    def statistic(values: np.ndarray) -> float:
        return float((values * values[neighbours].mean(axis=1)).sum() / (values**2).sum())

    observed, random = statistic(centred), np.random.default_rng(0)
    as_high = sum(statistic(random.permutation(centred)) >= observed for _ in range(SHUFFLES))
    return Moran(len(places), observed, (as_high + 1) / (SHUFFLES + 1))
