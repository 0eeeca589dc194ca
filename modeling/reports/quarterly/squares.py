"""A report's map of points gathers them into squares that are large enough to have a median."""

import pandas as pd

from modeling.reports import maps

CELL_METRES = (250, 500, 1000, 2000, 3000, 5000, 10_000, 20_000, 50_000)
MIN_MAPPED_SHARE = 0.75  # of the values, which must lie in filled squares for the squares to be large enough
MAP_MARGIN = 0.1  # of the filled squares' span; what lies further out would shrink the map


def squares(points: pd.DataFrame, min_values: int) -> tuple[pd.DataFrame, int]:
    """The smallest squares that hold enough values, each with its median if so, and their size in metres."""
    values = points.dropna(subset="value")
    core = values[["lat", "lon"]].quantile([0.01, 0.99])
    finest = min(maps.cell_size(core), CELL_METRES[-1])
    for metres in (size for size in CELL_METRES if size >= finest):
        by_cell = maps.square_cells(points, metres).groupby("cell")
        cells = by_cell.agg({"geometry": "first", "lat": "mean", "lon": "mean", "value": "median"})
        sample = by_cell["value"].count()
        if sample[sample >= min_values].sum() >= MIN_MAPPED_SHARE * len(values):
            break
    cells["value"] = cells["value"].where(sample >= min_values)
    wanted = pd.concat([cells.dropna(subset="value"), core])
    for axis in ("lat", "lon"):
        low, high = wanted[axis].min(), wanted[axis].max()
        cells = cells[cells[axis].between(low - MAP_MARGIN * (high - low), high + MAP_MARGIN * (high - low))]
    return cells, metres
