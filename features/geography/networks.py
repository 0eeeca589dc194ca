"""Snap points to a street network, and compute accessibility variables at its nodes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from common.parallel import Mapper, cores
from common.positions import in_space
from features.geography.settings import Variable

NONE_NEAR = -1
MIN_SOURCES_PER_PART = 200
MAX_SOURCES_PER_PART = 50_000
PARTS_PER_CORE = 4


class NearestPoint:
    """This finds the nearest of a fixed set of points."""

    def __init__(self, points: pd.DataFrame) -> None:
        self._tree = KDTree(in_space(points["lat"], points["lon"]), balanced_tree=False, compact_nodes=False)

    def within(self, positions: np.ndarray, metres: float) -> np.ndarray:
        """Return the row of the point nearest to each `in_space` position, or NONE_NEAR if it is too far."""
        distance, index = self._tree.query(positions, distance_upper_bound=metres, workers=cores())
        return np.where(np.isfinite(distance), index, NONE_NEAR).astype(np.int32)


@dataclass(frozen=True)
class WeightedNetwork:
    """This is a network with the zones' counts summed on its nodes, which is all that a worker needs."""

    first_edge: np.ndarray
    heads: np.ndarray
    lengths: np.ndarray
    weight_row: np.ndarray
    weights: np.ndarray
    radii: np.ndarray
    variables: list["VariablePositions"]
    max_unknown_share: float


@dataclass(frozen=True)
class VariablePositions:
    """These positions say which radius and which columns of the summed weights make up one variable."""

    radius: int
    value: int
    divisor: int | None
    unknown_zones: int | None
    all_zones: int | None


def weigh_network(
    node_count: int,
    edges: pd.DataFrame,
    zones: pd.DataFrame,
    zone_nodes: np.ndarray,
    variables: list[Variable],
    max_unknown_share: float,
) -> WeightedNetwork:
    near = zone_nodes != NONE_NEAR
    occupied, row_of_zone = np.unique(zone_nodes[near], return_inverse=True)
    weight_row = np.zeros(node_count, np.uint32)
    weight_row[occupied] = np.arange(1, len(occupied) + 1)
    weights: dict[bytes, int] = {}

    def weight(by_zone: pd.Series) -> int:
        """Sum the values by node as a column of the weights, and return its number. Equal ones are shared."""
        by_node = np.bincount(row_of_zone + 1, by_zone.to_numpy(float)[near], len(occupied) + 1)
        return weights.setdefault(by_node.astype(float).tobytes(), len(weights))

    radii = sorted({_millimetres(variable) for variable in variables})
    positions = []
    for variable in variables:
        value, divisor = zones[variable.column], None
        unknown = value.isna()
        if variable.per is not None:
            # Zones without the divisor, such as buildings without dwellings, stay out of both sums.
            counted = ~unknown & (zones[variable.per] > 0)
            value, divisor = value.where(counted), weight(zones[variable.per].where(counted, 0))
        elif variable.statistic == "mean":
            divisor = weight(~unknown)
        gaps = (
            (weight(unknown), weight(unknown | True)) if divisor is None and unknown.any() else (None, None)
        )
        positions.append(
            VariablePositions(radii.index(_millimetres(variable)), weight(value.fillna(0)), divisor, *gaps)
        )
    return WeightedNetwork(
        first_edge=np.r_[0, np.bincount(edges["tail"], minlength=node_count).cumsum()].astype(np.uint32),
        heads=edges["head"].to_numpy().astype(np.uint32),
        lengths=edges["length_mm"].to_numpy().astype(np.uint32),
        weight_row=weight_row,
        weights=np.column_stack([np.frombuffer(column) for column in weights]),
        radii=np.array(radii, np.uint32),
        variables=positions,
        max_unknown_share=max_unknown_share,
    )


def variables_at_nodes(network: WeightedNetwork, nodes: np.ndarray, mapper: Mapper) -> np.ndarray:
    """Return a float32 row of variables for each node."""
    parts = max(
        min(cores() * PARTS_PER_CORE, len(nodes) // MIN_SOURCES_PER_PART),
        len(nodes) // MAX_SOURCES_PER_PART + 1,
    )
    # Taking every nth node gives every part its share of the dense, slow districts.
    node_parts = [nodes[part::parts].astype(np.uint32) for part in range(parts)]
    values = np.empty((len(nodes), len(network.variables)), np.float32)
    for part, computed in enumerate(mapper(partial(_variables_of_part, network), node_parts)):
        values[part::parts] = computed
    return values


def _variables_of_part(network: WeightedNetwork, nodes: np.ndarray) -> np.ndarray:
    # numba is slow to import, and cached nodes do not need it.
    from features.geography.reach import totals_within

    totals = totals_within(
        network.first_edge,
        network.heads,
        network.lengths,
        network.weight_row,
        network.weights,
        network.radii,
        nodes,
    )
    values = np.empty((len(nodes), len(network.variables)), np.float32)
    for column, position in enumerate(network.variables):
        within = totals[:, position.radius]
        value = within[:, position.value]
        if position.divisor is not None:
            divisor = within[:, position.divisor]
            value = value / np.where(divisor > 0, divisor, np.nan)
        if position.unknown_zones is not None:
            tolerated = network.max_unknown_share * within[:, position.all_zones]
            value = np.where(within[:, position.unknown_zones] > tolerated, np.nan, value)
        values[:, column] = value
    return values


def _millimetres(variable: Variable) -> int:
    return round(variable.radius_m * 1000)
