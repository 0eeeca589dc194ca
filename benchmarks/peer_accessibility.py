"""The rent paper's accessibility step, with pandana. It imports nothing of pricegrove.

pandana is AGPL and runs in an environment of its own; see `benchmarks.peer_environment`.

    python benchmarks/peer_accessibility.py RENT_FOLDER POINTS.parquet VARIABLES.json RESULT.parquet
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandana
import pandas as pd

METRES_PER_DEGREE = 111_195
SNAP_M = {"walk": 1000, "drive": 5000}


def read_geography(folder: Path) -> dict[str, pd.DataFrame]:
    names = [f"{kind}_{part}" for kind in SNAP_M for part in ("nodes", "edges")]
    tables = {name: pd.read_csv(folder / "network" / f"{name}.csv.gz") for name in names}
    return tables | {"zones": pd.read_csv(folder / "zones.csv.gz").drop_duplicates()}


def pandana_accessibility(
    geography: dict[str, pd.DataFrame], points: pd.DataFrame, variables: dict[str, dict[str, Any]]
) -> pd.DataFrame:
    """Each variable (`column`, `network`, `radius_m`) at the points; NaN where no node is near."""
    zones = geography["zones"]
    east_scale = METRES_PER_DEGREE * np.cos(np.radians(zones["lat"].mean()))

    def metres(places: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        return places["lon"] * east_scale, places["lat"] * METRES_PER_DEGREE

    result = pd.DataFrame(index=points.index)
    for kind, snap_m in SNAP_M.items():
        wanted = {name: v for name, v in variables.items() if v["network"] == kind}
        nodes, edges = geography[f"{kind}_nodes"].set_index("node_id"), geography[f"{kind}_edges"]
        network = pandana.Network(
            *metres(nodes), edges["from_id"], edges["to_id"], edges[["length_m"]], twoway=False
        )
        network.precompute(max(v["radius_m"] for v in wanted.values()))
        zone_nodes = network.get_node_ids(*metres(zones), mapping_distance=snap_m)
        point_nodes = network.get_node_ids(
            *metres(points.dropna(subset=["lat", "lon"])), mapping_distance=snap_m
        )
        for column in {v["column"] for v in wanted.values()}:
            network.set(zone_nodes, variable=zones.loc[zone_nodes.index, column], name=column)
        for name, v in wanted.items():
            by_node = network.aggregate(v["radius_m"], type="sum", decay="flat", name=v["column"])
            result[name] = point_nodes.map(by_node)
        del network
    return result


if __name__ == "__main__":
    folder, points_file, variables_file, result_file = map(Path, sys.argv[1:])
    inputs = read_geography(folder), pd.read_parquet(points_file), json.loads(variables_file.read_text())
    started, cpu_started = time.perf_counter(), time.process_time()
    found = pandana_accessibility(*inputs)
    found.attrs = {"seconds": time.perf_counter() - started, "cpu_seconds": time.process_time() - cpu_started}
    found.to_parquet(result_file)
