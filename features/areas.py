"""The area of the summary that a place belongs to: a loaded boundary, or else its county."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from sqlalchemy import Connection

from db.engine import execute
from db.layers import current_layers, in_space, load_table
from features.accessibility import ZONE_REACH_M
from features.networks import NearestPoint

NO_COUNTY = "(no county)"
OUTSIDE = "(outside the areas)"


class AreaFinder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._zones_layer = current_layers(connection).get("zones")
        boundaries = execute(connection, "select max(batch_id) from core.current_areas").scalar()
        self.version = f"zones {self._zones_layer and self._zones_layer.layer_id}, areas {boundaries}"

    def locate(self, points: pd.DataFrame) -> pd.DataFrame:
        """`area` and `county` of each `lat, lon`."""
        place, places = pd.factorize(points["lat"].to_numpy() + 1j * points["lon"].to_numpy())
        county = self._counties(places.real, places.imag)
        area = self._areas(places.real, places.imag) if self._boundaries else county.fillna(NO_COUNTY)
        return pd.DataFrame({"area": area, "county": county}).take(place).set_axis(points.index)

    @cached_property
    def _zones(self) -> tuple[pd.Series, NearestPoint] | None:
        if self._zones_layer is None:
            return None
        zones = load_table(self._connection, self._zones_layer.points_sha256)
        return zones["county"].astype("str"), NearestPoint(zones)

    @cached_property
    def _boundaries(self) -> dict[str, shapely.Geometry]:
        """From the largest to the smallest."""
        rows = execute(self._connection, "select name, boundary::text from core.current_areas order by name")
        shapes = [(name, shapely.from_geojson(boundary)) for name, boundary in rows]
        return dict(sorted(shapes, key=lambda named: -named[1].area))

    def _counties(self, lat: np.ndarray, lon: np.ndarray) -> pd.Series:
        if self._zones is None:
            return pd.Series(None, range(len(lat)), "str")
        counties, locator = self._zones
        return pd.Series(
            counties.array.take(locator.within(in_space(lat, lon), ZONE_REACH_M), allow_fill=True)
        )

    def _areas(self, lat: np.ndarray, lon: np.ndarray) -> pd.Series:
        """Where boundaries overlap or touch, the smallest takes the place."""
        points = shapely.STRtree(shapely.points(lon, lat))
        boundary, point = points.query(list(self._boundaries.values()), "intersects")
        chosen = np.full(len(lat), -1)
        np.maximum.at(chosen, point, boundary)
        return pd.Series(pd.array([*self._boundaries, OUTSIDE], "str").take(chosen))
