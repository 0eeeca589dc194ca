"""Walk and drive networks from OpenStreetMap extracts. © OpenStreetMap contributors, ODbL."""

import tempfile
from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import osmium
import pandas as pd

from common.errors import PricegroveError
from common.positions import in_space
from ingest.geography.graph import StreetGraph, assemble
from ingest.geography.osm_tags import DRIVABLE, MOTORWAYS, WALKABLE, Travel, driving, walking

CREDIT = "Streets © OpenStreetMap contributors, ODbL"
UNITS_PER_DEGREE = 10**7
NO_LOCATION = 2**31 - 1
# A way that starts this far outside the area does not reach it.
WAY_REACH_DEGREES = 0.5
# Bends are dropped, but for one at about this spacing, so that a point on a long road finds a node nearby.
NODE_SPACING_M = {"walk": 100.0, "drive": 500.0}

Bounds = tuple[float, float, float, float]  # west, south, east, north
WORLD: Bounds = (-180, -90, 180, 90)


@dataclass(frozen=True)
class Streets:
    """`ways` has a row a way: size, motorway, walk and drive. The arrays hold their nodes end to end."""

    ways: pd.DataFrame
    node_ids: np.ndarray
    xy: np.ndarray


def read_streets(extracts: Iterable[Path], bounds: Bounds = WORLD) -> Streets:
    west, south = ((edge - WAY_REACH_DEGREES) * UNITS_PER_DEGREE for edge in bounds[:2])
    east, north = ((edge + WAY_REACH_DEGREES) * UNITS_PER_DEGREE for edge in bounds[2:])
    ways, node_ids, xy = array("i"), array("q"), array("i")
    wanted = [("highway", kind) for kind in WALKABLE | DRIVABLE]
    for path in extracts:
        # Node locations wait in a file, since a state has hundreds of millions of them.
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for way in (
                    osmium.FileProcessor(path, osmium.osm.NODE | osmium.osm.WAY)
                    .with_locations(f"sparse_file_array,{scratch}/locations")
                    .with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
                    .with_filter(osmium.filter.TagFilter(*wanted))
                ):
                    assert isinstance(way, osmium.osm.Way)
                    if len(way.nodes) < 2:
                        continue
                    start = way.nodes[0].location
                    if start.valid() and not (west <= start.x <= east and south <= start.y <= north):
                        continue
                    highway = way.tags["highway"]
                    travel = walking(highway, way.tags), driving(highway, way.tags)
                    if any(travel):
                        ways.extend((len(way.nodes), highway in MOTORWAYS, *travel))
                        for node in way.nodes:
                            node_ids.append(node.ref)
                            xy.append(node.location.x)
                            xy.append(node.location.y)
            except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
                raise PricegroveError(f"{path.name} is not a whole OpenStreetMap extract: {error}") from None
    table = pd.DataFrame(
        np.frombuffer(ways, np.int32).reshape(-1, 4), columns=["size", "motorway", "walk", "drive"]
    )
    return Streets(table, np.frombuffer(node_ids, np.int64), np.frombuffer(xy, np.int32).reshape(-1, 2))


def street_network(streets: Streets, kind: str) -> StreetGraph:
    """The walk or drive network: junctions, joined by the streets' length along their bends."""
    way = np.repeat(np.arange(len(streets.ways), dtype=np.int32), streets.ways["size"])
    travel = streets.ways[kind].to_numpy()
    located = streets.xy[:, 0] != NO_LOCATION
    # An extract may lack the nodes beyond its border. A way is cut there, not bridged.
    continues = np.r_[False, (way[1:] == way[:-1]) & located[:-1]][: len(way)]
    used = located & (travel[way] != Travel.CLOSED)
    way, starts, xy = way[used], ~continues[used], streets.xy[used]

    lon, lat = xy.T / UNITS_PER_DEGREE
    along = np.zeros(len(way))
    along[1:] = np.linalg.norm(np.diff(in_space(lat, lon), axis=0), axis=1)
    along[starts] = 0
    along = along.cumsum()
    # Counted from each way's own start, so that a change to one street moves no node of another.
    stretch = (along - np.maximum.accumulate(np.where(starts, along, 0))) // NODE_SPACING_M[kind]
    spaced = (np.diff(stretch, prepend=0) > 0) & (streets.ways["motorway"].to_numpy()[way] == 0)
    _, node, uses = np.unique(streets.node_ids[used], return_inverse=True, return_counts=True)
    kept = np.flatnonzero(starts | np.roll(starts, -1) | (uses[node] > 1) | spaced)

    _, first, position = np.unique(node[kept], return_index=True, return_inverse=True)
    points = pd.DataFrame({"lat": lat[kept[first]], "lon": lon[kept[first]]})
    joined = ~starts[kept[1:]]
    before, after = position[:-1][joined], position[1:][joined]
    direction = travel[way[kept[1:]][joined]]
    backward = direction == Travel.BACKWARD
    return assemble(
        points,
        tail=np.where(backward, after, before),
        head=np.where(backward, before, after),
        length_m=np.diff(along[kept])[joined],
        two_way=direction == Travel.BOTH_WAYS,
    )
