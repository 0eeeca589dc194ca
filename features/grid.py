"""Square cells of latitude and longitude, as integers."""

import numpy as np
import pandas as pd

ROW_STRIDE = 1 << 24  # adding it moves one cell north; adding 1 moves one east


def cells(points: pd.DataFrame, degrees: float) -> np.ndarray:
    north = np.floor((points["lat"].to_numpy() + 90) / degrees).astype(np.int64)
    east = np.floor((points["lon"].to_numpy() + 180) / degrees).astype(np.int64)
    return north * ROW_STRIDE + east
