"""Estimate a row's premium from the earlier prices of similar dwellings nearby.

A premium is the log price less the market's level and the unit's hedonic effect. Each neighbouring dwelling
counts once, and a repost of the row itself never counts.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from features.grid import ROW_STRIDE, cells
from features.prices.hedonic import MAX_ROOMS, Units
from features.prices.kriging import DAY, ListingArrays, Neighbourhoods
from features.prices.nearby_scan import CellIndex, History, Queries, Rules, scan
from features.prices.sites import UNKNOWN, site_keys, twin_keys
from features.timeline import NEVER, day_numbers, latest_day_before, order_by

# A listing placed only by neighbourhood may be this far off, so finer scales leave it out.
COARSE_M = 500.0
ROOMS_STRIDE = ROW_STRIDE**2
NO_LIMIT = 1e9

# A scale searches the cells around a row, those cells' dwellings with as many rooms, its site, or its twins.
Among = Literal["cells", "like cells", "site", "twins"]


@dataclass(frozen=True, kw_only=True)
class Scale:
    """A scale is one search for neighbours. Its estimate is shrunk towards that of the wider scale before."""

    name: str
    among: Among = "cells"
    cell_degrees: float = 0
    # This many rings of cells around the row's own cell are searched.
    rings: int = 0
    half_weight_m: float
    window_days: int = 730
    half_weight_days: float = 365
    dwellings_per_cell: int  # Only the newest are read, which bounds the work in a dense market.
    prior_weight: float  # The wider estimate weighs as much as this many perfect matches.
    dwellings_per_site: int = NEVER
    reach: float = NO_LIMIT  # A neighbour's premium is clipped to within this of the wider estimate.
    kriged: int = 0  # This many of the best matches are passed on to kriging.


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """A neighbour's weight is divided by one plus these multiples of its differences from the row."""

    area: float  # This multiplies the squared difference in log floor area.
    rooms: float
    quality: float = 0  # This multiplies the squared difference in `Units.quality`.
    own_after_days: int = NEVER  # The dwelling's own last price counts from this age. Before, it is a repost.


class Nearby(NamedTuple):
    """This is what one scale finds for each row."""

    premium: np.ndarray
    weight: np.ndarray
    spread: np.ndarray
    dwellings: np.ndarray
    best_match: np.ndarray  # This is the premium of the most similar neighbour.
    age_days: np.ndarray  # This is the median age of the neighbours' prices.
    unit_gap: np.ndarray  # This is the row's hedonic effect less that of its neighbours.
    closest: np.ndarray  # These are the best matches' positions in the history.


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
        self._indexes = []
        for scale in scales:
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(history, units, scale) if keys is None else keys
            self._indexes.append(_cell_index(keys, known, np.isfinite(premiums)))

    def at(self, rows: pd.DataFrame, units: Units) -> tuple[dict[str, Nearby], Neighbourhoods]:
        """Return each scale's findings by its name, and the best matches of all scales for kriging."""
        cutoffs, likeness, ones = day_numbers(rows["cutoff"]), self._likeness, np.ones(len(rows))
        wanted = _listings(rows, rows["cutoff"], units, ones, ones)
        _, sites, twins, _ = wanted.keys.T
        own = rows["entity_id"].to_numpy(np.int64, copy=True)
        latest = latest_day_before(self._days, cutoffs)
        found = {}
        wider = np.zeros(len(rows))
        for scale, by_cell in zip(self._scales, self._indexes, strict=True):
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(rows, units, scale) if keys is None else keys.copy()
            closest = np.full((len(rows), max(scale.kriged, 1)), -1, np.int32)
            queries = Queries(keys, cutoffs, latest, own, wanted.traits, wider)
            order, rules = np.lexsort((cutoffs, keys)), _rules(scale, likeness)
            weight, total, squares, count, best, age_days, effects = scan(
                by_cell, self._scanned, queries, order, rules, closest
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


def _cell_index(keys: np.ndarray, known: np.ndarray, has_premium: np.ndarray) -> CellIndex:
    rows = np.flatnonzero(has_premium & (keys != UNKNOWN))
    codes, occupied = pd.factorize(keys[rows], sort=True)
    order = rows[order_by(codes, known[rows])].astype(np.int32)
    return CellIndex(occupied, np.r_[0, np.bincount(codes).cumsum()], known[order], order)


def _rules(scale: Scale, likeness: Likeness) -> Rules:
    return Rules(
        rings=scale.rings,
        window_days=scale.window_days,
        per_cell=scale.dwellings_per_cell,
        per_site=scale.dwellings_per_site,
        own_after_days=likeness.own_after_days,
        half_weight_m=float(scale.half_weight_m),
        half_weight_days=float(scale.half_weight_days),
        reach=float(scale.reach),
        by_area=float(likeness.area),
        by_rooms=float(likeness.rooms),
        by_quality=float(likeness.quality),
    )


def _cell_keys(rows: pd.DataFrame, units: Units, scale: Scale) -> np.ndarray:
    keys = cells(rows, scale.cell_degrees)
    if scale.among == "like cells":
        keys += ROOMS_STRIDE * np.minimum(units.rooms, MAX_ROOMS).astype(np.int64)
    return np.where(rows["is_coarse"] & (scale.half_weight_m < COARSE_M), UNKNOWN, keys)


def _listings(
    rows: pd.DataFrame, dates: pd.Series, units: Units, weights: np.ndarray, premiums: np.ndarray
) -> ListingArrays:
    unit = [np.log(units.sqft), units.rooms, units.quality, rows["sqft"].isna()]
    traits = [rows["lat"], rows["lon"], *unit, weights, units.effect, premiums]
    sites = site_keys(rows)
    keys = [day_numbers(dates), sites, twin_keys(rows, sites), rows["is_coarse"]]
    return ListingArrays(np.stack(traits, 1, dtype=np.float32), np.stack(keys, 1, dtype=np.int64))
