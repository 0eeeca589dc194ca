"""Accessibility against a plain Dijkstra that shares no code with it."""

import heapq
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.parallel import map_in_threads
from features.geography.accessibility_cache import accessibility
from features.geography.networks import variables_at_nodes, weigh_network
from features.geography.settings import DEFAULT_DEFINITIONS, AccessibilitySettings, Variable
from features.geography.versions import (
    current_version,
)
from ingest.geography.graph import assemble
from ingest.geography.network_files import import_network
from ingest.geography.zone_files import import_zones


def plain_dijkstra(arcs, source, limit):
    settled, queue = {}, [(0, source)]
    while queue:
        distance, node = heapq.heappop(queue)
        if node not in settled and distance <= limit:
            settled[node] = distance
            for neighbour, length in arcs[node]:
                heapq.heappush(queue, (distance + length, neighbour))
    return settled


def by_tail(edges):
    arcs = defaultdict(list)
    for tail, head, length in edges:
        arcs[tail].append((head, length))
    return arcs


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.data())
def test_sums_match_on_graphs_with_islands_loops_and_one_way_and_parallel_edges(data):
    size = data.draw(st.integers(1, 14))
    node = st.integers(0, size - 1)
    length = st.sampled_from([0, 1, 2, 3, 250, 499, 500, 501, 1000, 12_500, 10**8])
    edges = data.draw(st.lists(st.tuples(node, node, length), max_size=45))
    homes = data.draw(st.lists(st.tuples(node, st.integers(-5, 99)), min_size=1, max_size=20))
    radii = data.draw(st.lists(st.sampled_from([2, 500, 1500, 25_000, 200_000]), min_size=1, max_size=3))
    tail, head, length_m = np.array(edges, int).reshape(-1, 3).T
    nodes = pd.DataFrame({"lat": 0.0, "lon": np.arange(size)})
    network = assemble(nodes, tail, head, length_m, two_way=np.zeros(len(edges), bool))
    zones = pd.DataFrame(homes, columns=["node", "count"])
    wanted = [Variable(column="count", network="drive", radius_m=radius) for radius in radii]

    weighted = weigh_network(size, network.edges, zones, zones["node"].to_numpy(), wanted, 0)
    found = variables_at_nodes(weighted, np.arange(size), map_in_threads)

    for source in range(size):
        reached = [plain_dijkstra(by_tail(edges), source, radius) for radius in radii]
        assert found[source].tolist() == [sum(count for at, count in homes if at in r) for r in reached]


def ground_distance(places, lat, lon):
    lats, lat = np.radians(places["lat"].to_numpy()), np.radians(lat)
    across = np.cos(lats) * np.cos(lat) * np.sin(np.radians(places["lon"].to_numpy() - lon) / 2) ** 2
    return 2 * 6_371_008.8 * np.arcsin(np.sqrt(np.sin((lats - lat) / 2) ** 2 + across))


@pytest.mark.slow
def test_every_default_variable_matches_on_the_real_networks(engine, shared):
    from sklearn.neighbors import BallTree

    folder = shared / "data" / "rent"
    import_zones(engine, [folder / "zones.csv.gz"])
    zones = pd.read_csv(folder / "zones.csv.gz").drop_duplicates()
    places = zones.sample(25, random_state=0)[["lat", "lon"]] + 0.0004
    files = {
        k: [folder / "network" / f"{k}_{part}.csv.gz" for part in ("nodes", "edges")]
        for k in ("walk", "drive")
    }
    for kind, paths in files.items():
        import_network(engine, kind, *paths)
    with engine.begin() as connection:
        version = current_version(connection, AccessibilitySettings())
    found = accessibility(engine, version, places)

    compared = 0
    for kind, snap_m, limit in (("walk", 1000, 1500), ("drive", 5000, 25_000)):
        nodes, edges = map(pd.read_csv, files[kind])
        decimetres = (edges["length_m"] * 10).round().astype(int)
        arcs = by_tail(
            zip(edges["from_id"].tolist(), edges["to_id"].tolist(), decimetres.tolist(), strict=True)
        )
        tree = BallTree(np.radians(nodes[["lat", "lon"]]), metric="haversine")
        gap, nearest = tree.query(np.radians(zones[["lat", "lon"]]))
        near = zones.assign(node=nodes["node_id"].to_numpy()[nearest[:, 0]])[
            gap[:, 0] * 6_371_008.8 <= snap_m
        ]
        for row, lat, lon in places.itertuples():
            gaps = ground_distance(nodes, lat, lon)
            distance = (
                near["node"].map(plain_dijkstra(arcs, nodes["node_id"][gaps.argmin()], limit * 10)) / 10
            )
            for name, variable in DEFAULT_DEFINITIONS.items():
                if variable.network == kind and variable.column in zones:
                    total = near.loc[distance <= variable.radius_m, variable.column].sum()
                    expected = total if gaps.min() <= snap_m else np.nan
                    assert found.loc[row, name] == pytest.approx(expected, rel=1e-6, nan_ok=True), name
                    compared += 1
    assert compared == 25 * 26
