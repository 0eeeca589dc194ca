"""Compute accessibility variables at any points, from networks and zones in memory. Nothing is stored."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd

from common.errors import PricegroveError
from common.parallel import Mapper, map_in_threads
from common.positions import in_space
from db.layers import FRINGE
from features.geography.networks import (
    NONE_NEAR,
    NearestPoint,
    WeightedNetwork,
    variables_at_nodes,
    weigh_network,
)
from features.geography.settings import NETWORKS, Variable

log = logging.getLogger(__name__)

# A point farther than this from every zone's centre has no zone and no county.
ZONE_REACH_M = 10_000

# Given a network's name and distinct nodes, such a function returns a row of variables for each node.
NodeVariables = Callable[[str, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Network:
    """The tables are laid out as db/layers.py describes."""

    nodes: pd.DataFrame
    edges: pd.DataFrame

    @cached_property
    def nearest_node(self) -> NearestPoint:
        return NearestPoint(self.nodes)


@dataclass(frozen=True, eq=False)
class Geography:
    """This holds zones, networks and their variables. A scenario swaps some with `dataclasses.replace`."""

    zones: pd.DataFrame
    networks: dict[str, Network]
    variables: dict[str, Variable]
    snap_m: dict[str, float]
    max_unknown_share: float
    _computed: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    _weighted: dict[str, WeightedNetwork] = field(default_factory=dict, init=False, repr=False)

    def variables_at(self, points: pd.DataFrame, mapper: Mapper = map_in_threads) -> pd.DataFrame:
        """Return the variables at each `lat, lon`, with `county`, `zone_id` and `off_network`.

        A point gets no values from a network that has no node near it. It also gets none from the walk
        network if `is_coarse` says that it is only the centre of a neighbourhood.
        """
        return self.describe(self.snap(points), partial(self.at_nodes, mapper=mapper))

    def snap(self, points: pd.DataFrame) -> pd.DataFrame:
        """Find each point's nearest `zone`, `walk_node` and `drive_node`, as row numbers or NONE_NEAR."""
        lat, lon = (points[name].to_numpy(float, na_value=np.nan) for name in ("lat", "lon"))
        valid = (abs(lat) <= 90) & (abs(lon) <= 180)
        place = np.full(len(points), NONE_NEAR)
        place[valid], places = pd.factorize(lat[valid] + 1j * lon[valid])
        positions = in_space(places.real, places.imag)
        nearest = {"zone": self._nearest_zone.within(positions, ZONE_REACH_M)}
        nearest |= {f"{name}_node": self._nearest_nodes(name, positions) for name in NETWORKS}
        snapped = pd.DataFrame(
            {name: np.append(found, np.int32(NONE_NEAR))[place] for name, found in nearest.items()},
            points.index,
        )
        too_far = snapped[[f"{name}_node" for name in self.networks]].to_numpy() == NONE_NEAR
        # The centre of a neighbourhood may lie in a park, so any network near it will do.
        coarse = points["is_coarse"].to_numpy(bool, na_value=False) if "is_coarse" in points else False
        return snapped.assign(
            walk_node=np.where(coarse, NONE_NEAR, snapped["walk_node"]),
            off_network=np.where(coarse, too_far.all(axis=1), too_far.any(axis=1)),
        )

    def describe(self, snapped: pd.DataFrame, node_variables: NodeVariables) -> pd.DataFrame:
        """Return what `variables_at` does, for points that `snap` has already placed."""
        columns: dict[str, np.ndarray] = {}
        for network in self.networks:
            names = list(self.variables_on(network))
            nodes, row = np.unique(snapped[f"{network}_node"], return_inverse=True)
            values = np.full((len(names), len(nodes)), np.nan, np.float32)
            if (near := nodes != NONE_NEAR).any():
                values[:, near] = node_variables(network, nodes[near]).T
            columns |= {name: column[row] for name, column in zip(names, values, strict=True)}
        frame = pd.DataFrame({name: columns[name] for name in self.variables}, snapped.index, copy=False)
        for name in ("county", "zone_id"):
            frame[name] = self.zones[name].array.take(snapped["zone"].to_numpy(), allow_fill=True)
        frame["off_network"] = snapped["off_network"].to_numpy()
        return frame

    def at_nodes(self, network: str, nodes: np.ndarray, mapper: Mapper) -> np.ndarray:
        """Return the nodes' variables, computing each node only once, as a file is priced in chunks."""
        computed = self._computed.get(network)
        missing = nodes if computed is None else np.setdiff1d(nodes, computed.index, assume_unique=True)
        if computed is None or len(missing):
            new = pd.DataFrame(self._compute(network, missing, mapper), missing)
            computed = self._computed[network] = pd.concat([computed, new])
        return computed.loc[nodes].to_numpy()

    def variables_on(self, network: str) -> dict[str, Variable]:
        return {name: v for name, v in self.variables.items() if v.network == network}

    @cached_property
    def _nearest_zone(self) -> NearestPoint:
        return NearestPoint(self.zones)

    def _nearest_nodes(self, name: str, positions: np.ndarray) -> np.ndarray:
        if name not in self.networks:
            return np.full(len(positions), NONE_NEAR, np.int32)
        network = self.networks[name]
        nodes = network.nearest_node.within(positions, self.snap_m[name])
        if FRINGE in network.nodes:
            nodes[network.nodes[FRINGE].to_numpy()[nodes]] = NONE_NEAR
        return nodes

    def _compute(self, name: str, nodes: np.ndarray, mapper: Mapper) -> np.ndarray:
        if name not in self._weighted:  # Weighing a network takes far longer than computing a few nodes.
            self._weighted[name] = self._weigh(name, len(nodes))
        return variables_at_nodes(self._weighted[name], nodes, mapper)

    def _weigh(self, name: str, wanted_nodes: int) -> WeightedNetwork:
        network, zones = self.networks[name], self.zones
        zone_nodes = network.nearest_node.within(in_space(zones["lat"], zones["lon"]), self.snap_m[name])
        if (zone_nodes == NONE_NEAR).all():
            raise PricegroveError(f"no zone lies near the {name} network; they must cover the same region")
        log.info(
            "Accessibility: computing %s %s nodes; %s of %s zones are too far from that network to count.",
            f"{wanted_nodes:,}",
            name,
            f"{(zone_nodes == NONE_NEAR).sum():,}",
            f"{len(zones):,}",
        )
        variables = list(self.variables_on(name).values())
        return weigh_network(
            len(network.nodes), network.edges, zones, zone_nodes, variables, self.max_unknown_share
        )
