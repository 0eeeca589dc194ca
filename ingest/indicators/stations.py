"""One value for a region from stations that open, close and skip months."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.indicators.catalog import KEY, SERIES

# Normals end with the current climate normal, so that a new month never revises earlier ones.
LAST_NORMAL_YEAR = 2020
MIN_SHARE_REPORTING = 0.1
FITTING_ROUNDS = 30
# Keeps the adjustment near 1 in months whose normal is next to nothing.
NEGLIGIBLE_SHARE_OF_MEAN = 0.02

Floats = NDArray[np.float64]


def combine_stations(readings: pd.DataFrame) -> pd.DataFrame:
    """The mean that the whole network would show, from readings by indicator, region, station and period.

    The reporting stations' mean is scaled by the network's normal over their own, so a snowy station that
    opens does not look like a snowy year. When every station reports, it is their plain mean.
    """
    combined = [pd.DataFrame(columns=[*KEY, "value", "note"])] if readings.empty else []
    for (indicator, region), series in readings.groupby(SERIES, observed=True):
        table = series.pivot_table("value", "period", "station", observed=True)
        negligible = NEGLIGIBLE_SHARE_OF_MEAN * np.nanmean(_normal_years(table)) or 1.0
        for _, month in table.groupby(table.index.month):
            combined.append(_network_mean(month, negligible).assign(indicator=indicator, region=region))
    rows = pd.concat(combined).astype({"period": "datetime64[us]", "value": float})
    return rows.sort_values(KEY, ignore_index=True)


def _normal_years(table: pd.DataFrame) -> pd.DataFrame:
    early = table[table.index.year <= LAST_NORMAL_YEAR]
    return early if len(early) else table


def _network_mean(month: pd.DataFrame, negligible: float) -> pd.DataFrame:
    history = _normal_years(month).dropna(axis="columns", how="all")
    normals = _normals(history.to_numpy())
    readings = month[history.columns]
    reporting = readings.notna().sum(axis=1)
    their_normal = readings.notna().to_numpy() @ normals / reporting
    values = readings.mean(axis=1) * (normals.mean() + negligible) / (their_normal + negligible)
    rows = pd.DataFrame(
        {"value": values.round(3), "note": reporting.astype(str) + f" of {len(normals)} stations"}
    )
    return rows[reporting >= MIN_SHARE_REPORTING * len(normals)].reset_index()


def _normals(readings: Floats) -> Floats:
    """Each station's level in reading = level * year's wetness, whichever years it happened to cover."""
    seen = np.isfinite(readings).astype(float)
    by_station, by_year = np.nansum(readings, axis=0), np.nansum(readings, axis=1)
    wetness = np.ones(len(readings))
    for _ in range(FITTING_ROUNDS):
        levels = _divide(by_station, wetness @ seen)
        wetness = _divide(by_year, seen @ levels)
    return levels * wetness.mean()


def _divide(totals: Floats, weights: Floats) -> Floats:
    return np.divide(totals, weights, out=np.zeros_like(totals), where=weights > 0)
