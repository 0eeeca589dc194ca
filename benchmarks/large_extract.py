"""Time and memory to build both networks from a generated extract of five million nodes.

    python -m benchmarks.large_extract

Every node is on a street, which is the worst case: most nodes of a real extract belong to buildings.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from benchmarks.measure import measure
from benchmarks.metro import LAT_STEP, LON_STEP, SOUTH, WEST, write_grid
from ingest.geography.area import Area
from ingest.geography.osm import read_streets, street_network

SIDE = 1001


def build(path: Path) -> None:
    steps = range(0, SIDE, 5)
    blocks = [(SOUTH + row * LAT_STEP, WEST + column * LON_STEP) for row in steps for column in steps]
    area = Area(pd.DataFrame(blocks, columns=["lat", "lon"]))
    streets = read_streets([path], area.bounds(25_000))
    for kind, radius_m in (("walk", 1500), ("drive", 25_000)):
        network = street_network(streets, kind)
        print(
            kind,
            network.only(area.reaches(network.points, radius_m)).without_islands(5000).summary,
            flush=True,
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "grid.osm.pbf")
        label = f"an extract of {write_grid(path, SIDE, SIDE, bends=2):,} nodes"
        with measure(label, children_only=True), ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(build, path).result()


if __name__ == "__main__":
    main()
