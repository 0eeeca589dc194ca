"""Compute accessibility for a stored version of the geography, and cache each node's values."""

from functools import partial

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine

from common.parallel import Mapper, map_in_threads
from db.binary_copy import copy_arrays, read_arrays
from db.engine import execute, lock
from features.geography.accessibility import Geography
from features.geography.settings import NETWORKS
from features.geography.versions import Version, load_geography, load_version

# For more nodes than this, it is quicker to read the whole cache than to look each one up.
MAX_NODES_LOOKED_UP = 50_000


def accessibility(
    engine: Engine, version: int, points: pd.DataFrame, mapper: Mapper = map_in_threads, remember: bool = True
) -> pd.DataFrame:
    """Return `Geography.variables_at` for that version. Without `remember`, nothing is written or locked.

    With `remember`, new nodes are stored. If this is the current version, the listings at these points then
    appear in analytics.rent_features.
    """
    with engine.begin() as connection:
        if remember:
            lock(connection, f"accessibility of version {version}")
        stored = load_version(connection, version)
        geography = load_geography(connection, stored)
        node_variables = partial(_node_variables, connection, stored, geography, mapper, remember)
        snapped = geography.snap(points)
        newest = "select version_id from core.geography_versions order by chosen_at desc limit 1"
        if remember and version == execute(connection, newest).scalar():
            shown = execute(connection, "select version_id from core.shown_geography").scalar()
            places = _valid_places(points)
            if shown not in (None, version):  # The view must keep all its places when its version changes.
                places = pd.concat([places, _places_of(connection, shown)]).drop_duplicates(ignore_index=True)
            snapped_places = geography.snap(places)
            _store_places(connection, version, pd.concat([places, snapped_places], axis=1))
            if shown != version:
                geography.describe(snapped_places, node_variables)  # This stores the nodes of those places.
                _show(connection, stored, geography)
        return geography.describe(snapped, node_variables)


def _node_variables(
    connection: Connection,
    version: Version,
    geography: Geography,
    mapper: Mapper,
    remember: bool,
    network: str,
    nodes: np.ndarray,
) -> np.ndarray:
    query = f"""select node, variables from core.node_accessibility
                where version_id = {version.version_id:d} and walk = {network == "walk"}"""
    if len(nodes) <= MAX_NODES_LOOKED_UP:
        query += f" and node = any('{{{','.join(map(str, nodes.tolist()))}}}')"
    width = len(geography.variables_on(network))
    known = read_arrays(connection, query, {"node": np.int32, "variables": (np.float32, (width,))})
    if len(missing := np.setdiff1d(nodes, known["node"], assume_unique=True)):
        new = {"node": missing, "variables": geography.at_nodes(network, missing, mapper)}
        if remember:
            key = {
                "version_id": np.full(len(missing), version.version_id, np.int32),
                "walk": np.full(len(missing), network == "walk"),
            }
            copy_arrays(connection, "core.node_accessibility", key | new)
        known = {name: np.concatenate([known[name], new[name]]) for name in new}
    return known["variables"][pd.Index(known["node"]).get_indexer(nodes)]


def _valid_places(points: pd.DataFrame) -> pd.DataFrame:
    places = points[["lat", "lon"]].astype(float).drop_duplicates(ignore_index=True)
    return places[(places["lat"].abs() <= 90) & (places["lon"].abs() <= 180)]


def _places_of(connection: Connection, version: int) -> pd.DataFrame:
    query = f"select lat, lon from core.snapped_places where version_id = {version:d}"
    return pd.DataFrame(read_arrays(connection, query, {"lat": float, "lon": float}))


def _store_places(connection: Connection, version: int, places: pd.DataFrame) -> None:
    in_key_order = places.sort_values(["lat", "lon"]).assign(version_id=np.int32(version))
    rows = {str(name): column.to_numpy() for name, column in in_key_order.items()}
    any_kept = "select lat from core.snapped_places where version_id = :id order by lat limit 1"
    if execute(connection, any_kept, id=version).first() is None:
        copy_arrays(connection, "core.snapped_places", rows)
        return
    execute(connection, "create temporary table arriving (like core.snapped_places) on commit drop")
    copy_arrays(connection, "arriving", rows)
    execute(connection, "insert into core.snapped_places select * from arriving on conflict do nothing")


def _show(connection: Connection, version: Version, geography: Geography) -> None:
    """Make analytics.rent_features show this version, with a column for each of its variables."""
    execute(
        connection,
        """insert into core.shown_geography (version_id, walk_variables, drive_variables)
           values (:version, cast(:walk as text[]), cast(:drive as text[]))
           on conflict (only_row) do update set (version_id, walk_variables, drive_variables)
               = (excluded.version_id, excluded.walk_variables, excluded.drive_variables)""",
        version=version.version_id,
        **{network: list(geography.variables_on(network)) for network in NETWORKS},
    )
    comments = {
        name: variable.describe() + (" No published model uses it." if name in version.study_only else "")
        for name, variable in version.variables.items()
    }
    execute(connection, "select core.extend_features(:comments)", comments=comments)
