"""What like dwellings nearby fetched: earlier ones only, each once, and never a repost of the row itself."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from features.grid import ROW_STRIDE, cells
from features.prices.hedonic import MAX_ROOMS, Units
from features.prices.kriging import DAY, Listings, Neighbourhoods
from features.prices.nearby_scan import Grid, History, Queries, Rules, scan
from features.prices.sites import UNKNOWN, site_keys, twin_keys
from features.timeline import NEVER, day_numbers, latest_day_before, order_by

# How far a listing may lie from the centre of its neighbourhood. Finer scales leave such listings out.
COARSE_M = 500.0
ROOMS_STRIDE = ROW_STRIDE**2
NO_LIMIT = 1e9

# Those in the cells around a row, those of them with as many rooms, those of its site, or its twins.
Among = Literal["cells", "like cells", "site", "twins"]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """One ring of evidence. Its estimate is drawn towards that of the wider scale before it."""

    name: str
    among: Among = "cells"
    cell_degrees: float = 0
    rings: int = 0
    half_weight_m: float
    window_days: int = 730
    half_weight_days: float = 365
    dwellings_per_cell: int  # only the newest are read, which bounds the work in the densest market
    prior_weight: float  # of the wider estimate, in perfect matches
    dwellings_per_site: int = NEVER
    reach: float = NO_LIMIT  # a neighbour further than this from the wider estimate counts as this far
    kriged: int = 0  # how many of its best matches go on to kriging


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """A neighbour's weight is divided by one plus these multiples of its differences from the row."""

    area: float  # squared, in logs
    rooms: float
    quality: float = 0  # squared, in logs of price
    own_after_days: int = NEVER  # from when the dwelling's own last price is evidence, and no repost


class Nearby(NamedTuple):
    """What one scale says of each row."""

    premium: np.ndarray
    weight: np.ndarray
    spread: np.ndarray
    dwellings: np.ndarray
    best_match: np.ndarray  # its premium
    age_days: np.ndarray  # the neighbours' median
    unit_gap: np.ndarray  # how much larger and better the row is than they are
    closest: np.ndarray  # the best matches' positions in the history


class NearbyPrices:
    """`premiums` are the history's log prices less the market's level and the effect of the unit."""

    def __init__(
        self,
        history: pd.DataFrame,
        units: Units,
        premiums: np.ndarray,
        weights: np.ndarray,
        scales: list[Scale],
        likeness: Likeness,
    ) -> None:
        known = day_numbers(history["known_on"])
        self._days, self._scales, self._likeness = np.unique(known), scales, likeness
        entities = history["entity_id"].to_numpy(np.int64, copy=True)
        by_entity = order_by(pd.factorize(entities)[0], known)
        reposted = np.full(len(known), NEVER, np.int32)
        has_next = entities[by_entity[1:]] == entities[by_entity[:-1]]
        reposted[by_entity[:-1][has_next]] = known[by_entity[1:][has_next]]
        self._premiums = premiums
        self._history = _listings(history, history["dated"], units, weights, premiums)
        _, sites, twins, _ = self._history.keys.T
        site_codes = np.where(sites == UNKNOWN, -1, pd.factorize(sites)[0]).astype(np.int32)
        dated, site_count = self._history.keys[:, DAY].astype(np.int32), int(site_codes.max(initial=0)) + 1
        self._scanned = History(self._history.traits, dated, entities, reposted, site_codes, site_count)
        self._grids = []
        for scale in scales:
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(history, units, scale) if keys is None else keys
            self._grids.append(_grid(keys, known, np.isfinite(premiums)))

    def at(self, rows: pd.DataFrame, units: Units) -> tuple[dict[str, Nearby], Neighbourhoods]:
        """What each scale says, by its name, and the best matches of them all."""
        cutoffs, likeness, ones = day_numbers(rows["cutoff"]), self._likeness, np.ones(len(rows))
        wanted = _listings(rows, rows["cutoff"], units, ones, ones)
        _, sites, twins, _ = wanted.keys.T
        own = rows["entity_id"].to_numpy(np.int64, copy=True)
        latest = latest_day_before(self._days, cutoffs)
        found = {}
        wider = np.zeros(len(rows))
        for scale, grid in zip(self._scales, self._grids, strict=True):
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(rows, units, scale) if keys is None else keys.copy()
            closest = np.full((len(rows), max(scale.kriged, 1)), -1, np.int32)
            queries = Queries(keys, cutoffs, latest, own, wanted.traits, wider)
            order, rules = np.lexsort((cutoffs, keys)), _rules(scale, likeness)
            weight, total, squares, count, best, age_days, effects = scan(
                grid, self._scanned, queries, order, rules, closest
            )
            premium = (total + scale.prior_weight * wider) / (weight + scale.prior_weight)
            variance = (squares - 2 * premium * total + premium**2 * weight + 0.01) / (weight + 0.25)
            found[scale.name] = Nearby(
                premium,
                np.log1p(weight),
                np.sqrt(variance),
                count,
                np.where(count > 0, best, premium),
                age_days,
                (weight * units.effect - effects) / (weight + scale.prior_weight),
                closest[:, : scale.kriged],
            )
            wider = premium
        matches = np.hstack([nearby.closest for nearby in found.values()])
        mean = found["district"].premium
        return found, Neighbourhoods(self._history, self._premiums, wanted, matches, mean, wider)


def _grid(keys: np.ndarray, known: np.ndarray, has_premium: np.ndarray) -> Grid:
    rows = np.flatnonzero(has_premium & (keys != UNKNOWN))
    codes, occupied = pd.factorize(keys[rows], sort=True)
    order = rows[order_by(codes, known[rows])].astype(np.int32)
    return Grid(occupied, np.r_[0, np.bincount(codes).cumsum()], known[order], order)


def _rules(scale: Scale, likeness: Likeness) -> Rules:
    limits = (scale.rings, scale.window_days, scale.dwellings_per_cell, scale.dwellings_per_site)
    decays = (scale.half_weight_m, scale.half_weight_days, scale.reach)
    differences = (likeness.area, likeness.rooms, likeness.quality)
    return Rules(*limits, likeness.own_after_days, *map(float, decays + differences))


def _cell_keys(rows: pd.DataFrame, units: Units, scale: Scale) -> np.ndarray:
    keys = cells(rows, scale.cell_degrees)
    if scale.among == "like cells":
        keys += ROOMS_STRIDE * np.minimum(units.rooms, MAX_ROOMS).astype(np.int64)
    return np.where(rows["is_coarse"] & (scale.half_weight_m < COARSE_M), UNKNOWN, keys)


def _listings(
    rows: pd.DataFrame, dates: pd.Series, units: Units, weights: np.ndarray, premiums: np.ndarray
) -> Listings:
    unit = [np.log(units.sqft), units.rooms, units.quality, rows["sqft"].isna()]
    traits = [rows["lat"], rows["lon"], *unit, weights, units.effect, premiums]
    sites = site_keys(rows)
    keys = [day_numbers(dates), sites, twin_keys(rows, sites), rows["is_coarse"]]
    return Listings(np.stack(traits, 1, dtype=np.float32), np.stack(keys, 1, dtype=np.int64))
