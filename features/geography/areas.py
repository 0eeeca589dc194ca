"""Find the areas that a point lies in: its county, and one area from each loaded set of boundaries."""

from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from sqlalchemy import Connection

from common.positions import in_space
from db.engine import execute
from db.layers import current_layers, load_table
from features.geography.accessibility import ZONE_REACH_M
from features.geography.networks import NearestPoint

NAMED_BY_LISTINGS = ["city", "place"]
LISTING_REACH_M = 2000


class AreaFinder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._zones_layer = current_layers(connection).get("zones")
        sql = "select level, batch_id, is_main from core.current_area_sets order by set_number"
        sets = execute(connection, sql).all()
        self.boundary_levels: list[str] = [found.level for found in sets]
        self.main_level: str | None = next((found.level for found in sets if found.is_main), None)
        self.version = (
            f"zones {self._zones_layer and self._zones_layer.layer_id}, "
            f"areas {[found.batch_id for found in sets]}, main {self.main_level}"
        )

    def locate(self, points: pd.DataFrame) -> pd.DataFrame:
        """Return each point's `county` and its area at each of `boundary_levels`, or null outside them."""
        place, places = pd.factorize(points["lat"].to_numpy() + 1j * points["lon"].to_numpy())
        areas = {"county": self._counties(places.real, places.imag)}
        if self.boundary_levels:
            tree = shapely.STRtree(shapely.points(places.imag, places.real))
            areas |= {level: _containing(self._boundaries[level], tree) for level in self.boundary_levels}
        return pd.DataFrame(areas).take(place).set_axis(points.index)

    @cached_property
    def _zones(self) -> tuple[pd.Series, NearestPoint] | None:
        if self._zones_layer is None:
            return None
        zones = load_table(self._connection, self._zones_layer.points_sha256)
        return zones["county"].astype("str"), NearestPoint(zones)

    @cached_property
    def _boundaries(self) -> dict[str, dict[str, shapely.Geometry]]:
        """Load the boundaries of each level, ordered from the smallest area to the largest."""
        sql = "select level, name, boundary::text from core.areas order by size, name"
        boundaries: dict[str, dict[str, shapely.Geometry]] = {level: {} for level in self.boundary_levels}
        for level, name, boundary in execute(self._connection, sql):
            boundaries.setdefault(level, {})[name] = shapely.from_geojson(boundary)
        return boundaries

    def _counties(self, lat: np.ndarray, lon: np.ndarray) -> pd.Series:
        if self._zones is None:
            return pd.Series(None, range(len(lat)), "str")
        counties, nearest = self._zones
        return pd.Series(
            counties.array.take(nearest.within(in_space(lat, lon), ZONE_REACH_M), allow_fill=True)
        )


def with_city_and_place(points: pd.DataFrame, listings: pd.DataFrame) -> pd.DataFrame:
    """Give each point the `city` and `place` of the nearest listing that states them, within 2 km."""
    positions, names = in_space(points["lat"], points["lon"]), {}
    for level in NAMED_BY_LISTINGS:
        stated = listings.loc[listings[level].notna(), ["lat", "lon", level]].drop_duplicates(
            ["lat", "lon"], keep="last"
        )
        nearest = NearestPoint(stated).within(positions, LISTING_REACH_M)
        names[level] = stated[level].astype("str").array.take(nearest, allow_fill=True)
    return points.assign(**names)


def _containing(boundaries: dict[str, shapely.Geometry], points: shapely.STRtree) -> pd.Series:
    """Name the area that holds each point. If several do, the first wins, as in `analytics.areas_at`."""
    boundary, point = points.query(np.array(list(boundaries.values()), object), "intersects")
    chosen = np.full(len(points.geometries), len(boundaries))
    np.minimum.at(chosen, point, boundary)
    return pd.Series(pd.array([*boundaries, None], "str").take(chosen))
