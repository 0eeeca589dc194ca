"""A small additive model of log rent per square foot: unit, place and month.

It takes the mix of listings out of the market index, and puts neighbours' rents on one footing.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from features.grid import cells

CELL_DEGREES = (0.1, 0.02, 0.004)
SHRINKAGE_ROWS = 3
MAX_BEDROOMS = 4
SWEEPS = 8
CLOSE_MONTHS = 3


def fit_hedonic(listings: pd.DataFrame) -> dict[str, np.ndarray]:
    """Backfit on one row a dwelling and month, so that reposts carry no weight."""
    listings = listings.assign(month=_months(listings)).drop_duplicates(["entity_id", "month"])
    by_size = listings.groupby(listings["bedrooms"].clip(upper=MAX_BEDROOMS))["sqft"].median()
    fit = {"typical_bedrooms": by_size.index.to_numpy(float), "typical_sqft": by_size.to_numpy(float)}
    terms = _unit_terms(fit, listings)
    ridge = np.linalg.inv(terms.T @ terms + 0.1 * np.eye(terms.shape[1]))
    keys = {"month": listings["month"].to_numpy()} | {
        f"{size}": cells(listings, size) for size in CELL_DEGREES
    }
    codes = {}
    for name, key in keys.items():
        fit[f"keys_{name}"], codes[name] = np.unique(key, return_inverse=True)
    residual = listings["target"].to_numpy().copy()
    parts = dict.fromkeys([*keys, "unit"], np.zeros(len(residual)))
    for _ in range(SWEEPS):
        for name in parts:
            residual += parts[name]
            if name == "unit":
                fit["unit"] = ridge @ terms.T @ residual
                parts[name] = terms @ fit["unit"]
            else:
                counts = np.bincount(codes[name]) + (0 if name == "month" else SHRINKAGE_ROWS)
                fit[f"effects_{name}"] = np.bincount(codes[name], residual) / counts
                parts[name] = fit[f"effects_{name}"][codes[name]]
            residual -= parts[name]
    return fit


def bedrooms_or_typical(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    """Unstated bedrooms are those of the size class nearest in floor area."""
    bedrooms = listings["bedrooms"].to_numpy(float, copy=True)
    unstated = np.isnan(bedrooms)
    if len(fit["typical_sqft"]) == 0:
        return np.where(unstated, 1, bedrooms)
    gaps = np.abs(np.log(listings["sqft"].to_numpy()[unstated, None] / fit["typical_sqft"]))
    bedrooms[unstated] = fit["typical_bedrooms"][gaps.argmin(axis=1)]
    return bedrooms


def unit_effect(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    return _unit_terms(fit, listings) @ fit["unit"]


def place_effect(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    """NaN outside the districts that the fit saw, so that a new region cannot move the index."""
    district, *finer = (_look_up(fit, f"{size}", cells(listings, size)) for size in CELL_DEGREES)
    return district + np.nansum(finer, axis=0)


def month_level(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    """That of the nearest month that the fit saw, or NaN if none is close."""
    nearest = pd.Index(fit["keys_month"]).get_indexer(_months(listings), "nearest", tolerance=CLOSE_MONTHS)
    return np.where(nearest >= 0, fit["effects_month"][nearest], np.nan)


def is_later(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    return _months(listings) > fit["keys_month"][-1]


def _unit_terms(fit: Mapping[str, np.ndarray], listings: pd.DataFrame) -> np.ndarray:
    size = np.log(listings["sqft"].to_numpy() / 900)
    bedrooms = np.minimum(bedrooms_or_typical(fit, listings), MAX_BEDROOMS)
    return np.column_stack([size, size**2, bedrooms - 2, bedrooms == 0])


def _months(listings: pd.DataFrame) -> np.ndarray:
    return listings["observed_on"].to_numpy("datetime64[M]").astype(np.int64)


def _look_up(fit: Mapping[str, np.ndarray], name: str, keys: np.ndarray) -> np.ndarray:
    position = pd.Index(fit[f"keys_{name}"]).get_indexer(keys)
    return np.where(position >= 0, fit[f"effects_{name}"][position], np.nan)
