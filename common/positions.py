"""Places as points in space."""

from typing import Any

import numpy as np

from common.earth import EARTH_RADIUS_M


def in_space(lat: Any, lon: Any) -> np.ndarray:
    """Metres from the Earth's centre, in which the nearest point is also the nearest on the ground."""
    north, east = np.radians(np.asarray(lat, float)), np.radians(np.asarray(lon, float))
    ring = np.cos(north)
    return EARTH_RADIUS_M * np.column_stack([ring * np.cos(east), ring * np.sin(east), np.sin(north)])
