"""A loaded street network with a scenario's files applied: whole files, or only the edges that change."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sqlalchemy import Connection

from common.errors import PricegroveError
from common.fields import Field
from common.positions import in_space
from common.read_options import ReadOptions
from db.archive import restore_file
from db.engine import execute
from db.layers import FRINGE, Layer, load_table
from ingest.batches.batch import Batch
from ingest.files.layout import Layout
from ingest.files.table import NoRows, naming
from ingest.geography.changes import Changed, counted, is_whole, refuse_bad_rows, unstored_batch
from ingest.geography.graph import StreetGraph, assemble, node_pairs
from ingest.geography.network_files import EDGE_FIELDS, read_edges, read_file, read_nodes
from ingest.geography.point_rows import identifiers
from ingest.settings import FileLimits

FIELDS = (*(replace(field, required=field.name.endswith("_id")) for field in EDGE_FIELDS), Field("closed"))
CLOSED = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
JOIN_M = 10  # a listed node this near a loaded one is that node
PLACE = ["lat", "lon"]


def change_network(
    connection: Connection,
    layer: Layer,
    files: tuple[Path, Path],
    options: ReadOptions,
    limits: FileLimits,
    whole: bool | None,
) -> Changed:
    """`files` are of nodes and of edges. With `whole` None, the rows tell which it is."""
    loaded = StreetGraph(
        *(load_table(connection, sha) for sha in (layer.points_sha256, str(layer.edges_sha256)))
    )
    batches = node_batch, edge_batch = [unstored_batch(path) for path in files]
    with naming(files[0].name):
        try:
            nodes = read_nodes(node_batch, files[0], options, limits)
        except NoRows:
            nodes = pd.DataFrame({"lat": [], "lon": [], "node_id": pd.Series([], dtype="str")})
    with naming(files[1].name):
        raw, layout = read_file(edge_batch, files[1], FIELDS, options, limits)
        ends = pd.DataFrame({end: identifiers(layout, raw, end) for end in ("from_id", "to_id")})
        nodes = _with_loaded_nodes(connection, layer, nodes, ends, limits)
        closed = _closed(raw, layout)
        listed, states_direction = _listed(edge_batch, raw[~closed], layout, nodes, layer.kind == "walk")
        if whole is None:
            lengths = _lengths(loaded, listed)
            was, now = lengths["before"], lengths["after"]
            counts = was.count(), (was == now).sum(), was.isna().sum(), now.isna().sum()
            whole = is_whole(f"{layer.kind} edges", *map(int, counts))
        if whole:
            after = listed
        else:
            closures = nodes.set_index("node_id").reindex(ends[closed].to_numpy().ravel())
            after = _applied(
                loaded, listed, states_direction, closures.set_axis(ends.index[closed].repeat(2))
            )
    refuse_bad_rows(connection, batches, layer if whole else None)
    if after.edges.empty:
        raise PricegroveError(f"the scenario would have no {layer.kind} edges")
    points = after.points
    if FRINGE in loaded.points:
        points = points.assign(**{FRINGE: loaded.points[FRINGE].to_numpy()[_nearest(loaded, points)[1]]})
    differing = _lengths(loaded, after).query("before != after")
    places = pd.unique(np.r_[differing["tail"], differing["head"]])
    description = (
        f"{layer.kind.capitalize()} streets, from {files[0].name} and {files[1].name}, read as "
        f"{'the whole network' if whole else 'changes'}: {_in_words(differing)}."
    )
    notes = [f"{batch.delivery.origin}: {note}" for batch in batches for note in batch.notes]
    return Changed(
        points, after.edges, pd.DataFrame({"lat": places.real, "lon": places.imag}), [description], notes
    )


def _with_loaded_nodes(
    connection: Connection, layer: Layer, nodes: pd.DataFrame, ends: pd.DataFrame, limits: FileLimits
) -> pd.DataFrame:
    """A stored network has no ids, so those that the edges alone name are looked up in its archived file."""
    unlisted = pd.Index(ends.to_numpy().ravel()).dropna().unique().difference(pd.Index(nodes["node_id"]))
    if unlisted.empty:
        return nodes
    sql = """select origin, options, sha256 from core.batches join core.payloads on sha256 = payload_sha256
             where batch_id = :id"""
    archived = None if layer.recipe else execute(connection, sql, id=layer.batch_ids[0]).first()
    if archived is None:
        raise PricegroveError(
            f"node {unlisted[0]} is not in the file of nodes, and the loaded network's ids are not kept; "
            "list both ends of every edge there, with their coordinates"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = restore_file(connection, archived.sha256, archived.origin, Path(folder))
        known = read_nodes(unstored_batch(path), path, ReadOptions(**archived.options), limits)
    return pd.concat([nodes, known[known["node_id"].isin(unlisted)]], ignore_index=True)


def _closed(raw: pd.DataFrame, layout: Layout) -> pd.Series:
    written = layout.text(raw, "closed").str.lower().str.removesuffix(".0").fillna("no")
    if (unknown := ~written.isin(CLOSED)).any():
        raise PricegroveError(f"closed is neither yes nor no in row {unknown.idxmax()}")
    return written.map(CLOSED).astype(bool)


def _listed(
    batch: Batch, raw: pd.DataFrame, layout: Layout, nodes: pd.DataFrame, walk: bool
) -> tuple[StreetGraph, bool]:
    """The rows as a network of their own, and whether they say which ways each street goes."""
    if raw.empty:
        return assemble(nodes[PLACE], *(np.array([], kind) for kind in (int, int, float, bool))), False
    states_direction = walk or layout.text(raw, "oneway").notna().any()
    return assemble(nodes[PLACE], *read_edges(batch, raw, layout, nodes, walk)), bool(states_direction)


def _applied(
    loaded: StreetGraph, listed: StreetGraph, states_direction: bool, closures: pd.DataFrame
) -> StreetGraph:
    """`closures` has the two ends of each street to close, in turn, under its row's number."""
    listed = listed.only(np.isin(np.arange(len(listed.points)), listed.edges[["tail", "head"]]))
    metres, node = _nearest(loaded, listed.points)
    is_new = metres > JOIN_M
    node[is_new] = len(loaded.points) + np.arange(is_new.sum())
    tail, head = node[listed.edges["tail"]], node[listed.edges["head"]]
    old = loaded.edges
    pairs = node_pairs(old["tail"].to_numpy(), old["head"].to_numpy())
    gone = [node_pairs(tail, head), *[node_pairs(head, tail)] * states_direction]
    old = old[~np.isin(pairs, np.concatenate([*gone, _closed_pairs(loaded, pairs, closures)]))]
    points = pd.concat([loaded.points[PLACE], listed.points[is_new]], ignore_index=True)
    _refuse_islands(points, tail, head, len(loaded.points))
    length_m = np.r_[old["length_mm"], listed.edges["length_mm"]] / 1000
    tail, head = np.r_[old["tail"], tail], np.r_[old["head"], head]
    after = assemble(points, tail, head, length_m, np.zeros(len(tail), bool))
    # A node whose streets are all closed must not trap the zones that were snapped to it.
    was_linked = np.isin(_as_complex(after.points), _as_complex(loaded.points)[loaded.edges["tail"]])
    return after.only(np.isin(np.arange(len(points)), after.edges[["tail", "head"]]) | ~was_linked)


def _closed_pairs(loaded: StreetGraph, pairs: np.ndarray, closures: pd.DataFrame) -> np.ndarray:
    if (unknown := closures["lat"].isna()).any():
        raise PricegroveError(f"row {unknown.idxmax()} closes an edge whose end is not among the nodes")
    metres, node = _nearest(loaded, closures)
    there, back = node_pairs(node[::2], node[1::2]), node_pairs(node[1::2], node[::2])
    found = (np.isin(there, pairs) | np.isin(back, pairs)) & (metres <= JOIN_M).reshape(-1, 2).all(axis=1)
    if not found.all():
        raise PricegroveError(f"row {closures.index[::2][~found][0]} closes an edge that is not loaded")
    return np.r_[there, back]


def _refuse_islands(points: pd.DataFrame, tail: np.ndarray, head: np.ndarray, loaded_count: int) -> None:
    """Zones would snap to new streets that lead nowhere, and lose all that they can reach today."""
    links = coo_array((np.ones(len(tail), bool), (tail, head)), shape=(len(points),) * 2)
    _, piece = connected_components(links, directed=False)
    if (apart := ~np.isin(piece, piece[:loaded_count])).any():
        lat, lon = points.iloc[apart.argmax()]
        raise PricegroveError(
            f"the new street at {lat}, {lon} does not join the loaded network; "
            f"end it at a loaded node, by that node's id or within {JOIN_M} m of it"
        )


def _nearest(loaded: StreetGraph, points: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    tree = KDTree(in_space(loaded.points["lat"], loaded.points["lon"]), balanced_tree=False)
    return tree.query(in_space(points["lat"], points["lon"]))


def _as_complex(points: pd.DataFrame) -> np.ndarray:
    return points["lat"].to_numpy() + 1j * points["lon"].to_numpy()


def _lengths(before: StreetGraph, after: StreetGraph) -> pd.DataFrame:
    """Every edge of either: the places of its `tail` and `head`, and its length `before` and `after`."""
    node, places = pd.factorize(np.r_[_as_complex(before.points), _as_complex(after.points)])
    sides = {}
    for name, network, first in (("before", before, 0), ("after", after, len(before.points))):
        tail, head = (node[first + network.edges[end].to_numpy()] for end in ("tail", "head"))
        sides[name] = network.edges["length_mm"].groupby(node_pairs(tail, head)).min()
    lengths = pd.DataFrame(sides)
    tail, head = np.divmod(lengths.index.to_numpy(np.int64), 1 << 32)
    return lengths.assign(tail=places[tail], head=places[head])


def _in_words(differing: pd.DataFrame) -> str:
    added, removed = differing[differing["before"].isna()], differing["after"].isna().sum()
    counts = counted(added=len(added), removed=removed, changed=len(differing) - len(added) - removed)
    ways = set(zip(added["tail"], added["head"], strict=True))
    one_way = sum((head, tail) not in ways for tail, head in ways)
    return f"{counts} (edges, each direction counted)" + (f"; {one_way:,} added one way only" * bool(one_way))
