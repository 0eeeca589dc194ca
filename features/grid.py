"""Square cells of latitude and longitude, as integers."""

import numpy as np
import pandas as pd

ROW_STRIDE = 1 << 24  # adding it moves one cell north; adding 1 moves one east
EARTH_RADIUS_KM = 6371.0
METRES_PER_DEGREE = 111_320.0


def cells(points: pd.DataFrame, degrees: float) -> np.ndarray:
    north = np.floor((points["lat"].to_numpy() + 90) / degrees).astype(np.int64)
    east = np.floor((points["lon"].to_numpy() + 180) / degrees).astype(np.int64)
    return north * ROW_STRIDE + east


def centres_km(keys: np.ndarray, degrees: float) -> np.ndarray:
    """The cells' centres as points in space, between which a straight line is about the distance."""
    north, east = np.divmod(keys, ROW_STRIDE)
    lat, lon = np.radians((north + 0.5) * degrees - 90), np.radians((east + 0.5) * degrees - 180)
    return EARTH_RADIUS_KM * np.column_stack(
        [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    )
