"""A seeded simulated city: streets, zones and rental listings. Nothing in it is real."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from pricegrove.demo.rentals import KM_PER_DEGREE, simulate_listings

CENTRE_LAT, CENTRE_LON = 38.0, -121.0
BLOCK_M = 200
BLOCKS_BETWEEN_MAIN_ROADS = 4
BLOCKS_PER_ZONE = 2
COUNTIES = np.array(["Alder", "Birch", "Cedar", "Dogwood"])


@dataclass(frozen=True)
class City:
    """Tables in the layouts that `import` reads; `truth` and `trend` are those of `SimulatedRentals`."""

    walk_nodes: pd.DataFrame
    walk_edges: pd.DataFrame
    drive_nodes: pd.DataFrame
    drive_edges: pd.DataFrame
    zones: pd.DataFrame
    listings: pd.DataFrame
    truth: pd.DataFrame
    trend: pd.Series

    def write(self, folder: Path) -> dict[str, Path]:
        """Save each importable table as CSV; returns the paths by table name."""
        folder.mkdir(parents=True, exist_ok=True)
        names = ("walk_nodes", "walk_edges", "drive_nodes", "drive_edges", "zones", "listings")
        paths = {name: folder / f"{name}.csv" for name in names}
        for name, path in paths.items():
            getattr(self, name).to_csv(path, index=False)
        return paths


def simulate_city(size: int, seed: int = 0, *, months: int = 24, end: date | None = None) -> City:
    """A city with `size` listings over the `months` up to `end` (today), and an area to match."""
    rng = np.random.default_rng(seed)
    side = int(np.clip(0.6 * size**0.5, 41, 401))
    walk_nodes, walk_edges = _street_grid(side, step=1)
    drive_nodes, drive_edges = _street_grid(side, step=BLOCKS_BETWEEN_MAIN_ROADS)
    zones = _zones(side, rng)
    rentals = simulate_listings(zones, size, seed, months=months, end=end)
    return City(walk_nodes, walk_edges, drive_nodes, drive_edges, zones, **vars(rentals))


def _place(east: np.ndarray, north: np.ndarray, side: int) -> dict[str, np.ndarray]:
    degrees = BLOCK_M / 1000 / KM_PER_DEGREE
    return {
        "lon": (CENTRE_LON + (east - side / 2) * degrees / np.cos(np.radians(CENTRE_LAT))).round(6),
        "lat": (CENTRE_LAT + (north - side / 2) * degrees).round(6),
    }


def _street_grid(side: int, step: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Two-way streets every `step` blocks, cut by a river that only some of them bridge."""
    lines = np.arange(0, side, step)
    east, north = (axis.ravel() for axis in np.meshgrid(lines, lines))
    ids = north * side + east + 1
    river = side // 3 + 0.5
    unbridged = (north < river) & (river < north + step) & (east % 12 != 0)
    eastward, northward = ids[east < lines[-1]], ids[(north < lines[-1]) & ~unbridged]
    starts = np.concatenate([eastward, northward])
    ends = np.concatenate([eastward + step, northward + step * side])
    edges = {
        "from_id": np.concatenate([starts, ends]),
        "to_id": np.concatenate([ends, starts]),
        "length_m": float(step * BLOCK_M),
    }
    return pd.DataFrame({"node_id": ids, **_place(east, north, side)}), pd.DataFrame(edges)


def _zones(side: int, rng: np.random.Generator) -> pd.DataFrame:
    lines = np.arange(0.3, side - 1, BLOCKS_PER_ZONE)
    east, north = (axis.ravel() for axis in np.meshgrid(lines, lines))
    count = len(east)

    def near(x: float, y: float, reach: float) -> np.ndarray:
        return np.exp(-np.hypot(east / side - x, north / side - y) / reach)

    def share(typical: float | np.ndarray) -> np.ndarray:
        return np.clip(typical * rng.lognormal(0, 0.25, count), 0, 0.9)

    centrality = near(0.5, 0.55, 0.2)
    employment = near(0.5, 0.55, 0.07) + 0.5 * near(0.2, 0.2, 0.05) + 0.4 * near(0.8, 0.75, 0.05)
    is_park = rng.random(count) < 0.06
    units = np.where(is_park, 0, (60 + 700 * centrality) * rng.lognormal(0, 0.4, count)).round()
    households = 0.94 * units
    pop = households * (2.9 - 1.1 * centrality)
    counts = {
        "jobs": (20 + 6000 * employment) * rng.lognormal(0, 0.5, count),
        "units": units,
        "households": households,
        "rich": households * share(0.08 + 0.6 * near(0.25, 0.8, 0.2)),
        "singles": households * share(0.2 + 0.3 * centrality),
        "elderly": households * share(0.25 - 0.1 * centrality),
        "children": pop * share(0.26 - 0.15 * centrality),
        "pop": pop,
        "pop_black": pop * share(0.1),
        "pop_hisp": pop * share(0.2),
        "pop_asian": pop * share(0.15),
        "residential_sqft": units * (1500 - 700 * centrality),
    }
    return pd.DataFrame(
        {
            "zone_id": np.arange(1, count + 1),
            "county": COUNTIES[2 * (north > side / 2) + (east > side / 2)],
            **_place(east, north, side),
            **{name: values.round().astype(int) for name, values in counts.items()},
        }
    )
