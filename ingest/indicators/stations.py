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
        table = series.groupby(["period", "station"], observed=True)["value"].mean().unstack().sort_index()
        values, years, months = table.to_numpy(), table.index.year.to_numpy(), table.index.month.to_numpy()
        negligible = NEGLIGIBLE_SHARE_OF_MEAN * np.nanmean(_normal_years(values, years)) or 1.0
        results = np.empty((3, len(table)))
        for rows in (months == month for month in np.unique(months)):
            results[:, rows] = _network_mean(values[rows], years[rows], negligible)
        means, reporting, network = results
        notes = [
            f"{some:.0f} of {every:.0f} stations" for some, every in zip(reporting, network, strict=True)
        ]
        columns = {
            "indicator": indicator,
            "region": region,
            "period": table.index,
            "value": means,
            "note": notes,
        }
        combined.append(pd.DataFrame(columns)[reporting >= MIN_SHARE_REPORTING * network])
    return pd.concat(combined, ignore_index=True).astype({"period": "datetime64[us]", "value": float})


def _normal_years(readings: Floats, years: NDArray[np.int64]) -> Floats:
    return readings[years <= LAST_NORMAL_YEAR] if years.min() <= LAST_NORMAL_YEAR else readings


def _network_mean(month: Floats, years: NDArray[np.int64], negligible: float) -> Floats:
    """For one calendar month, by year: the mean, the stations reporting, and the stations with a normal."""
    history = _normal_years(month, years)
    has_normal = np.isfinite(history).any(axis=0)
    normals, readings = _normals(history[:, has_normal]), month[:, has_normal]
    seen = np.isfinite(readings).astype(float)
    reporting = seen.sum(axis=1)
    scale = (normals.mean() + negligible) / (_divide(seen @ normals, reporting) + negligible)
    means = _divide(np.nansum(readings, axis=1), reporting) * scale
    return np.stack([means.round(3), reporting, np.full(len(month), len(normals))])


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
