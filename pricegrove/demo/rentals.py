"""Simulated rental listings, placed where a zones table has housing, with their known truth."""

from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from common.earth import METRES_PER_DEGREE

KM_PER_DEGREE = round(METRES_PER_DEGREE / 1000, 1)  # The simulated figures in the manual rest on this value.
YEARLY_GROWTH = 0.06
SEASONAL_SWING = 0.015
REPOST_SHARE = 0.3
JUNK_SHARE = 0.03
DWELLINGS_PER_BUILDING = 5
CELL_KM = 0.25
TYPICAL_SQFT = np.array([460, 690, 990, 1380, 1900])
JUNK_KINDS = ("token rent", "sale price", "no area", "no place", "zero coordinates")


@dataclass(frozen=True)
class SimulatedRentals:
    """`listings` is in date order. `truth` has the same index and holds what no source would
    tell: `dwelling`, `building`, `zone_id`, the noiseless `fair_rent` and the kind of `junk`.
    `trend` is the rent of an unchanged dwelling by day, relative to the first day.
    """

    listings: pd.DataFrame
    truth: pd.DataFrame
    trend: pd.Series


def simulate_listings(
    zones: pd.DataFrame, size: int, seed: int = 0, *, months: int = 24, end: date | None = None
) -> SimulatedRentals:
    """Exactly `size` listings on `zones` (zone_id, lat, lon, units, jobs, households, rich).

    Later listings are larger and in dearer places, so a plain median outruns the true trend.
    """
    rng = np.random.default_rng([seed, 1])
    last_day = pd.Timestamp(end or date.today())
    days = pd.date_range(last_day - pd.DateOffset(months=months), last_day, inclusive="right")
    elapsed_years = np.arange(len(days)) / 365.25
    trend = (1 + YEARLY_GROWTH) ** elapsed_years
    trend *= 1 + SEASONAL_SWING * np.sin(2 * np.pi * elapsed_years)

    repost_count = int(size * REPOST_SHARE)
    first_day = rng.integers(len(days), size=size - repost_count)
    buildings = _buildings(zones, len(first_day) // DWELLINGS_PER_BUILDING + 1, rng)
    dwellings = _dwellings(buildings, first_day / len(days), rng)

    can_repost = np.flatnonzero(first_day < len(days) - 1)
    reposted = rng.choice(can_repost, repost_count, p=_skewed_weights(len(can_repost), rng))
    days_left = np.minimum(len(days) - 1 - first_day[reposted], 28)
    day = np.concatenate([first_day, first_day[reposted] + rng.integers(1, days_left + 1)])
    order = np.argsort(day, kind="stable")
    day, dwelling = day[order], np.concatenate([np.arange(len(first_day)), reposted])[order]
    ids = np.empty(size, dtype=np.int64)
    ids[order] = np.arange(1, size + 1)

    rows = dwellings.take(dwelling).reset_index(drop=True)
    fair_rent = rows["base_rent"] * trend[day]
    asked = fair_rent * rows["asking_error"] * rng.lognormal(0, 0.01, size)
    # As on real sites, only some reposts say what they repeat.
    linked = (order >= len(first_day)) & (rng.random(size) < 0.6)
    listings = rows[["lat", "lon", "sqft", "bedrooms", "bathrooms"]]
    listings.insert(0, "id", ids[order])
    listings.insert(1, "posted_on", days[day])
    listings.insert(4, "rent", (asked / 5).round() * 5)
    listings["repost_of"] = pd.arrays.IntegerArray(ids[dwelling], ~linked)
    junk = _spoil(listings, rng)
    truth = rows[["building", "zone_id"]].assign(dwelling=dwelling, fair_rent=fair_rent, junk=junk)
    return SimulatedRentals(listings, truth, pd.Series(trend, index=days, name="trend"))


def _skewed_weights(count: int, rng: np.random.Generator) -> np.ndarray:
    weights = rng.lognormal(0, 1.2, count)
    return weights / weights.sum()


def _buildings(zones: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Buildings from the cheapest place to the dearest."""
    zone = rng.choice(len(zones), count, p=zones["units"] / zones["units"].sum())
    premium = _location_premium(zones, rng)[zone]
    zone = zone[np.argsort(premium, kind="stable")]
    offsets = rng.uniform(-0.12, 0.12, (2, count)) / KM_PER_DEGREE
    return pd.DataFrame(
        {
            "zone_id": zones["zone_id"].to_numpy()[zone],
            "lat": (zones["lat"].to_numpy()[zone] + offsets[0]).round(6),
            "lon": (zones["lon"].to_numpy()[zone] + offsets[1]).round(6),
            "premium": np.sort(premium) + rng.normal(0, 0.07, count),
        }
    )


def job_premium(zones: pd.DataFrame, jobs: pd.Series) -> np.ndarray:
    """The log premium that each zone would owe to jobs in reach, if the zones had these `jobs`."""
    today, then = (np.log1p(_around(zones, counts, 3)) for counts in (zones["jobs"], jobs))
    score = (then - today.mean()) / (today.std() or 1)
    return 0.12 * score + 0.08 * (score > 1)


def _around(zones: pd.DataFrame, values: np.ndarray | pd.Series, km: float) -> np.ndarray:
    north = zones["lat"].to_numpy() * KM_PER_DEGREE
    east = zones["lon"].to_numpy() * KM_PER_DEGREE * np.cos(np.radians(zones["lat"].mean()))
    row, column = (((axis - axis.min()) / CELL_KM).astype(int) for axis in (north, east))
    grid = np.zeros((row.max() + 1, column.max() + 1))
    np.add.at(grid, (row, column), values)
    return gaussian_filter(grid, km / CELL_KM)[row, column]


def _location_premium(zones: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Log premium of each zone: jobs in reach, wealth nearby, and charm that no count shows."""
    around = partial(_around, zones)

    def standard(values: np.ndarray) -> np.ndarray:
        return (values - values.mean()) / (values.std() or 1)

    wealth = standard(around(zones["rich"], 0.7) / (around(zones["households"], 0.7) + 1e-9))
    charm = standard(around(rng.normal(size=len(zones)), 0.8) / around(np.ones(len(zones)), 0.8))
    return job_premium(zones, zones["jobs"]) + 0.1 * np.tanh(wealth) + 0.1 * np.tanh(2 * charm)


def _dwellings(buildings: pd.DataFrame, era: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """One dwelling for each `era`, which runs from 0 on the first day to 1 on the last."""
    count = len(era)
    building = (rng.random(count) ** (1.2 - 0.4 * era) * len(buildings)).astype(int)
    bedrooms = rng.binomial(4, 0.36 + 0.08 * era)
    sqft = (TYPICAL_SQFT[bedrooms] * rng.lognormal(0, 0.16, count)).round()
    bathrooms = 1 + rng.binomial(bedrooms, 0.45) / 2
    homes = buildings.take(building).reset_index(drop=True)
    log_rent = 0.55 * np.log(sqft / 900) + 0.05 * bedrooms + 0.04 * bathrooms + homes.pop("premium")
    return homes.assign(
        building=building,
        sqft=sqft,
        bedrooms=np.where(rng.random(count) < 0.02, np.nan, bedrooms),
        bathrooms=bathrooms,
        base_rent=1800 * np.exp(log_rent),
        asking_error=rng.lognormal(0, 0.05, count),
    )


def _spoil(listings: pd.DataFrame, rng: np.random.Generator) -> pd.Categorical:
    """Turn a few rows into the junk that real sites carry; returns each row's kind, if any."""
    count = len(listings)
    kinds = np.where(rng.random(count) < JUNK_SHARE, rng.integers(len(JUNK_KINDS), size=count), -1)
    junk = pd.Categorical.from_codes(kinds, pd.Index(JUNK_KINDS))
    listings.loc[junk == "token rent", "rent"] = 1
    listings.loc[junk == "sale price", "rent"] *= 250
    listings.loc[junk == "no area", "sqft"] = np.nan
    listings.loc[junk == "no place", ["lat", "lon"]] = np.nan
    listings.loc[junk == "zero coordinates", ["lat", "lon"]] = 0
    return junk
