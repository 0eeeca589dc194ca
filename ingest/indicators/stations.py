"""One value for a region from stations that open, close and skip months."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ingest.indicators.catalog import KEY, SERIES

# Values are on the level of the stations open by this year, when most of the network had been built.
BASE_YEAR = 1986
MIN_SHARE_REPORTING = 0.1
FITTING_ROUNDS = 30
# Without a floor, a station first seen in a year when the others were bare would get a boundless normal.
MIN_WETNESS = 0.1
# Keeps the adjustment near 1 in months whose normal is next to nothing.
NEGLIGIBLE_SHARE_OF_MEAN = 0.02

Floats = NDArray[np.float64]


def combine_stations(readings: pd.DataFrame) -> pd.DataFrame:
    """The mean that the base stations would show, from readings by indicator, region, station and period.

    The reporting stations' mean is scaled by the base stations' normal over their own, so a snowy station
    that opens does not look like a snowy year. No value draws on a later reading, so none is ever revised
    by a new month, and a backtest sees what could have been computed at the time.
    """
    combined = [pd.DataFrame(columns=[*KEY, "value", "note"])] if readings.empty else []
    for (indicator, region), series in readings.groupby(SERIES, observed=True):
        table = series.groupby(["period", "station"], observed=True)["value"].mean().unstack().sort_index()
        values, years, months = table.to_numpy(), table.index.year.to_numpy(), table.index.month.to_numpy()
        mean_so_far = _divide(np.nansum(values, axis=1).cumsum(), np.isfinite(values).sum(axis=1).cumsum())
        negligible = np.where(mean_so_far > 0, NEGLIGIBLE_SHARE_OF_MEAN * mean_so_far, 1.0)
        results = np.empty((3, len(table)))
        for rows in (months == month for month in np.unique(months)):
            results[:, rows] = _network_mean(values[rows], years[rows], negligible[rows])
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


def _network_mean(readings: Floats, years: NDArray[np.int64], negligible: Floats) -> Floats:
    """For one calendar month, by year: the mean, the stations reporting, and those that ever had by then."""
    reported = np.isfinite(readings)
    opened = np.logical_or.accumulate(reported)
    base = opened & reported[years <= max(BASE_YEAR, years[0])].any(axis=0)
    normals = _normals_by_year(readings)
    scale = (normals.mean(axis=1, where=base) + negligible) / (
        normals.mean(axis=1, where=reported) + negligible
    )
    return np.stack(
        [(np.nanmean(readings, axis=1) * scale).round(3), reported.sum(axis=1), opened.sum(axis=1)]
    )


def _normals_by_year(readings: Floats) -> Floats:
    """Each station's level in reading = level * year's wetness. Row n is fitted on the first n years."""
    reported = np.isfinite(readings).astype(float)
    known = np.tri(len(readings))
    by_station, by_year = known @ np.nan_to_num(readings), known * np.nansum(readings, axis=1)
    wetness = known
    for _ in range(FITTING_ROUNDS):
        levels = _divide(by_station, wetness @ reported)
        wetness = known * _divide(by_year, levels @ reported.T).clip(min=MIN_WETNESS)
    return levels * (wetness.sum(axis=1) / known.sum(axis=1))[:, None]


def _divide(totals: Floats, weights: Floats) -> Floats:
    return np.divide(totals, weights, out=np.zeros_like(totals), where=weights > 0)
