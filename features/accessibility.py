"""The accessibility variables of any points, computed once for each network node and kept."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from db.binary_copy import copy_arrays, read_arrays
from db.engine import execute, lock
from db.layers import FRINGE, Layer, in_space, load_table
from features.geography import NETWORKS, Version, load_version
from features.networks import NONE_NEAR, Locator, survey_network, variables_at

log = logging.getLogger(__name__)

# A point farther than this from every zone's centre has no zone and no county.
ZONE_REACH_M = 10_000
# Two versions, the champion's and the current one, of three layers each.
LAYERS_HELD = 6
# Beyond this many nodes, reading the whole cache beats looking each one up.
MAX_NODES_LOOKED_UP = 50_000


@dataclass(frozen=True)
class _Points:
    table: pd.DataFrame
    locator: Locator


_held: dict[str, _Points] = {}


def accessibility(
    engine: Engine, version: int, points: pd.DataFrame, mapper: Mapper = map_in_threads, remember: bool = True
) -> pd.DataFrame:
    """The version's variables at each `lat, lon`, with `county`, `zone_id` and `off_network`.

    A network with no node near a point gives it no values. With `remember`, and if this is the current
    version, listings at these points appear in analytics.rent_features.
    """
    wanted = np.empty(len(points), complex)  # one sortable number a place
    wanted.real, wanted.imag = (points[name].to_numpy(float, na_value=np.nan) for name in ("lat", "lon"))
    located = (abs(wanted.real) <= 90) & (abs(wanted.imag) <= 180)
    with engine.begin() as connection:
        lock(connection, f"accessibility of version {version}")
        geography = load_version(connection, version)
        newest = "select version_id from core.geography_versions order by chosen_at desc limit 1"
        chosen = execute(connection, newest).scalar()
        shown = execute(connection, "select version_id from core.shown_geography").scalar()
        publish = remember and version == chosen
        # The view changes version in one step, so it first needs every place that it shows now.
        inherited = _places_of(connection, shown) if publish and shown and shown != version else wanted[:0]
        places, inverse = np.unique(np.r_[wanted[located], inherited], return_inverse=True)
        place_of_point = np.full(len(points), NONE_NEAR)
        place_of_point[located] = inverse[: located.sum()]

        positions = in_space(places.real, places.imag)
        zones = _points(connection, geography.layers["zones"])
        snapped = {"zone": zones.locator.nearest(positions, ZONE_REACH_M)}
        off_network = np.zeros(len(places), bool)
        columns: dict[str, np.ndarray] = {}
        for network in NETWORKS:
            nodes = np.full(len(places), NONE_NEAR, np.int32)
            if network in geography.layers:
                streets = _points(connection, geography.layers[network])
                nodes = streets.locator.nearest(positions, geography.snap_m[network])
                if FRINGE in streets.table:
                    nodes[streets.table[FRINGE].to_numpy()[nodes]] = NONE_NEAR
                off_network |= nodes == NONE_NEAR
                columns |= _variables(
                    connection, geography, network, _take(nodes, place_of_point), nodes, mapper
                )
            snapped[f"{network}_node"] = nodes
        if publish:
            _remember(
                connection,
                version,
                {"lat": places.real, "lon": places.imag, "off_network": off_network} | snapped,
            )
            if shown != version:
                _show(connection, geography)

    frame = pd.DataFrame({name: columns[name] for name in geography.variables}, points.index, copy=False)
    zone_of_point = _take(snapped["zone"], place_of_point)
    for name in ("county", "zone_id"):
        frame[name] = zones.table[name].array.take(zone_of_point, allow_fill=True)
    frame["off_network"] = np.r_[off_network, True][place_of_point]
    return frame


def _take(indices: np.ndarray, place_of_point: np.ndarray) -> np.ndarray:
    return np.r_[indices, NONE_NEAR][place_of_point]


def _points(connection: Connection, layer: Layer) -> _Points:
    """Held between calls, since a large file is priced in many chunks."""
    points = _held.pop(layer.points_sha256, None)
    if points is None:
        table = load_table(connection, layer.points_sha256)
        points = _Points(table, Locator(table))
    _held[layer.points_sha256] = points
    for oldest in list(_held)[:-LAYERS_HELD]:
        _held.pop(oldest, None)
    return points


def _variables(
    connection: Connection,
    geography: Version,
    network: str,
    node_of_point: np.ndarray,
    nodes_in_use: np.ndarray,
    mapper: Mapper,
) -> dict[str, np.ndarray]:
    names = list(geography.on(network))
    nodes = np.unique(nodes_in_use[nodes_in_use != NONE_NEAR])
    query = f"""select node, variables from core.node_accessibility
                where version_id = {geography.version_id:d} and walk = {network == "walk"}"""
    if len(nodes) <= MAX_NODES_LOOKED_UP:
        query += f" and node = any('{{{','.join(map(str, nodes.tolist()))}}}')"
    kept = read_arrays(connection, query, {"node": np.int32, "variables": (np.float32, (len(names),))})
    parts = [kept]
    if len(missing := np.setdiff1d(nodes, kept["node"], assume_unique=True)):
        new = {"node": missing, "variables": _compute(connection, geography, network, missing, mapper)}
        key = {
            "version_id": np.full(len(missing), geography.version_id, np.int32),
            "walk": np.full(len(missing), network == "walk"),
        }
        copy_arrays(connection, "core.node_accessibility", key | new)
        parts.append(new)
    # The last row, which an index of -1 finds, is for the points with no node near.
    values = np.vstack([*(part["variables"] for part in parts), np.full(len(names), np.nan, np.float32)])
    rows = pd.Index(np.concatenate([part["node"] for part in parts])).get_indexer(node_of_point)
    return {name: column[rows] for name, column in zip(names, np.ascontiguousarray(values.T), strict=True)}


def _compute(
    connection: Connection, geography: Version, network: str, nodes: np.ndarray, mapper: Mapper
) -> np.ndarray:
    layer = geography.layers[network]
    assert layer.edges_sha256 is not None
    streets, zones = _points(connection, layer), _points(connection, geography.layers["zones"]).table
    zone_nodes = streets.locator.nearest(in_space(zones["lat"], zones["lon"]), geography.snap_m[network])
    if (zone_nodes == NONE_NEAR).all():
        raise PricegroveError(f"no zone lies near the {network} network; they must cover the same region")
    log.info(
        "Accessibility: computing %s %s nodes; %s of %s zones are too far from that network to count.",
        f"{len(nodes):,}",
        network,
        f"{(zone_nodes == NONE_NEAR).sum():,}",
        f"{len(zones):,}",
    )
    survey = survey_network(
        len(streets.table),
        load_table(connection, layer.edges_sha256),
        zones,
        zone_nodes,
        list(geography.on(network).values()),
        geography.max_unknown_share,
    )
    return variables_at(survey, nodes, mapper)


def _places_of(connection: Connection, version: int) -> np.ndarray:
    query = f"select lat, lon from core.snapped_places where version_id = {version:d}"
    places = read_arrays(connection, query, {"lat": float, "lon": float})
    return places["lat"] + 1j * places["lon"]


def _remember(connection: Connection, version: int, places: dict[str, np.ndarray]) -> None:
    rows = places | {"version_id": np.full(len(places["lat"]), version, np.int32)}
    any_kept = "select lat from core.snapped_places where version_id = :id order by lat limit 1"
    if execute(connection, any_kept, id=version).first() is None:
        copy_arrays(connection, "core.snapped_places", rows)
        return
    execute(connection, "create temporary table arriving (like core.snapped_places) on commit drop")
    copy_arrays(connection, "arriving", rows)
    execute(connection, "insert into core.snapped_places select * from arriving on conflict do nothing")


def _show(connection: Connection, geography: Version) -> None:
    execute(
        connection,
        """insert into core.shown_geography (version_id, walk_variables, drive_variables)
           values (:version, cast(:walk as text[]), cast(:drive as text[]))
           on conflict (only_row) do update set (version_id, walk_variables, drive_variables)
               = (excluded.version_id, excluded.walk_variables, excluded.drive_variables)""",
        version=geography.version_id,
        **{network: list(geography.on(network)) for network in NETWORKS},
    )
    comments = {
        name: variable.describe() + (" No published model uses it." if name in geography.study_only else "")
        for name, variable in geography.variables.items()
    }
    execute(connection, "select core.extend_features(:comments)", comments=comments)
