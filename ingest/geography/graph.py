"""A street network in the form in which it is stored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

# Longer than any radius, and short enough that a radius plus a length fits in 32 bits of millimetres.
MAX_LENGTH_M = 1_000_000
STRIP_DEGREES = 0.02


@dataclass(frozen=True)
class StreetGraph:
    """`points` has lat and lon; `edges` has tail and head, as positions among the points, and length_mm."""

    points: pd.DataFrame
    edges: pd.DataFrame

    @property
    def summary(self) -> dict[str, int]:
        length_km = round(self.edges["length_mm"].to_numpy().sum(dtype=float) / 1e6)
        return {"nodes": len(self.points), "directed_edges": len(self.edges), "directed_km": length_km}

    def only(self, keep: np.ndarray) -> "StreetGraph":
        """Return the nodes where `keep` is true, and the edges between them."""
        position = (np.cumsum(keep) - 1).astype(np.int32)
        edges = self.edges[keep[self.edges["tail"]] & keep[self.edges["head"]]].reset_index(drop=True)
        edges = edges.assign(tail=position[edges["tail"]], head=position[edges["head"]])
        return StreetGraph(self.points[keep].reset_index(drop=True), edges)

    def without_islands(self, min_length_m: float) -> "StreetGraph":
        """Without the short pieces, and the one-way dead ends, that would trap a point snapped to them.

        A piece is a set of nodes that can all reach each other. The longest always stays.
        """
        if self.edges.empty:
            return self.only(np.zeros(len(self.points), bool))
        tail, head = self.edges["tail"].to_numpy(), self.edges["head"].to_numpy()
        links = coo_array((np.ones(len(tail), bool), (tail, head)), shape=(len(self.points),) * 2)
        count, piece = connected_components(links, connection="strong")
        inner = (piece[tail] == piece[head]) & ~pd.Series(
            node_pairs(np.minimum(tail, head), np.maximum(tail, head))
        ).duplicated().to_numpy()
        length_m = np.bincount(piece[tail[inner]], self.edges["length_mm"].to_numpy()[inner] / 1000, count)
        return self.only(((length_m >= min(min_length_m, length_m.max())) & (length_m > 0))[piece])


def assemble(
    points: pd.DataFrame, tail: np.ndarray, head: np.ndarray, length_m: np.ndarray, two_way: np.ndarray
) -> StreetGraph:
    """Loops go, and of parallel edges the shortest stays: neither changes any distance.

    Nodes are put in strips, so that neighbours on the ground are neighbours in memory, and so that
    the order of a file's rows makes no difference.
    """
    order = np.lexsort((points["lat"], points["lon"], points["lat"] // STRIP_DEGREES))
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order))
    tail, head = position[np.r_[tail, head[two_way]]], position[np.r_[head, tail[two_way]]]
    length_mm = np.rint(np.minimum(np.r_[length_m, length_m[two_way]], MAX_LENGTH_M) * 1000).astype(np.int32)
    pair = node_pairs(tail, head)
    ranked = np.lexsort((length_mm, pair))
    kept = ranked[(np.diff(pair[ranked], prepend=-1) != 0) & (tail != head)[ranked]]
    edges = pd.DataFrame({"tail": tail[kept], "head": head[kept], "length_mm": length_mm[kept]})
    return StreetGraph(points.iloc[order].reset_index(drop=True), edges)


def node_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.int64) << 32 | second
