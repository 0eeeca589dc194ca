"""The counties on the ground, known by points inside them."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.earth import METRES_PER_DEGREE
from common.parallel import cores
from common.positions import in_space

# A county's border may lie this far from the nearest of its blocks' internal points.
BORDER_M = 5000


class Area:
    def __init__(self, points: pd.DataFrame) -> None:
        self._points = points[["lat", "lon"]]
        self._tree = KDTree(in_space(points["lat"], points["lon"]))

    def reaches(self, points: pd.DataFrame, radius_m: float) -> np.ndarray:
        """Which of the points are in the counties or within `radius_m` of them."""
        positions = in_space(points["lat"], points["lon"])
        distance, _ = self._tree.query(positions, distance_upper_bound=BORDER_M + radius_m, workers=cores())
        return np.isfinite(distance)

    def bounds(self, radius_m: float) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        lat, lon = self._points["lat"], self._points["lon"]
        north = (BORDER_M + radius_m) / METRES_PER_DEGREE
        east = north / np.cos(np.radians(lat.abs().max() + north))
        return lon.min() - east, lat.min() - north, lon.max() + east, lat.max() + north
