"""What like dwellings nearby fetched: earlier ones only, each once, and never a repost of the row itself."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from features.compiling import compiled
from features.grid import ROW_STRIDE, cells
from features.hedonic import MAX_ROOMS, Units
from features.sites import UNKNOWN, site_keys, twin_keys
from features.timeline import NEVER, day_numbers, latest_day_before

METRES_PER_DEGREE = 111_320.0
# How far a listing may lie from the centre of its neighbourhood. Finer scales leave such listings out.
COARSE_M = 500.0
ROOMS_STRIDE = ROW_STRIDE**2
NO_LIMIT = 1e9
# A row of lowered weight takes up only that share of a place in its cell, so more rows may be read.
READ_OVER = 8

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
    window_days: int
    half_weight_days: float
    dwellings_per_cell: int  # only the newest are read, which bounds the work in the densest market
    prior_weight: float  # of the wider estimate, in perfect matches
    dwellings_per_site: int = NEVER
    reach: float = NO_LIMIT  # a neighbour further than this from the wider estimate counts as this far


@dataclass(frozen=True, kw_only=True)
class Likeness:
    """A neighbour's weight is divided by one plus these multiples of its differences from the row."""

    area: float  # squared, in logs
    rooms: float
    quality: float = 0  # squared, in logs of price
    own_after_days: int = NEVER  # from when the dwelling's own last price is evidence, and no repost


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
        entities = history["entity_id"].to_numpy()
        by_entity = np.lexsort((known, entities))
        reposted = np.full(len(known), NEVER, np.int32)
        has_next = entities[by_entity[1:]] == entities[by_entity[:-1]]
        reposted[by_entity[:-1][has_next]] = known[by_entity[1:][has_next]]
        sites = site_keys(history)
        site_codes = np.where(sites == UNKNOWN, -1, pd.factorize(sites)[0]).astype(np.int32)
        self._site_count = site_codes.max(initial=0) + 1
        whole_numbers = np.column_stack([known, reposted, day_numbers(history["dated"]), site_codes])
        traits = np.column_stack([_traits(history, units), np.float32(premiums), np.float32(weights)])
        self._columns = (whole_numbers, entities.astype(np.int64), traits)
        self._grids = []
        for scale in scales:
            keys = _keys(history, units, sites, scale)
            order = np.lexsort((known, keys))
            order = order[np.isfinite(premiums[order]) & (keys[order] != UNKNOWN)]
            occupied, starts = np.unique(keys[order], return_index=True)
            self._grids.append(
                (occupied, np.append(starts, len(order)), known[order], order.astype(np.int32))
            )

    def at(self, rows: pd.DataFrame, units: Units) -> dict[str, dict[str, np.ndarray]]:
        """By scale: premium, weight, spread, dwellings, best_match, age_days and unit_gap."""
        cutoffs, sites, likeness = day_numbers(rows["cutoff"]), site_keys(rows), self._likeness
        queries = (
            cutoffs,
            latest_day_before(self._days, cutoffs),
            rows["entity_id"].to_numpy(np.int64, copy=True),
            _traits(rows, units),
        )
        found = {}
        wider = np.zeros(len(rows))
        for scale, grid in zip(self._scales, self._grids, strict=True):
            keys = _keys(rows, units, sites, scale)
            weight, total, squares, count, best, age_days, effects = _scan(
                grid,
                self._columns,
                (*queries, keys, wider),
                np.argsort(keys, kind="stable"),
                (scale.rings, scale.window_days, scale.dwellings_per_cell, scale.dwellings_per_site),
                (float(scale.half_weight_m), float(scale.half_weight_days), float(scale.reach)),
                (float(likeness.area), float(likeness.rooms), float(likeness.quality)),
                likeness.own_after_days,
                self._site_count,
            )
            premium = (total + scale.prior_weight * wider) / (weight + scale.prior_weight)
            variance = (squares - 2 * premium * total + premium**2 * weight + 0.01) / (weight + 0.25)
            found[scale.name] = {
                "premium": premium,
                "weight": np.log1p(weight),
                "spread": np.sqrt(variance),
                "dwellings": count,
                "best_match": np.where(count > 0, best, premium),
                "age_days": age_days,
                "unit_gap": (weight * units.effect - effects) / (weight + scale.prior_weight),
            }
            wider = premium
        return found


def _keys(rows: pd.DataFrame, units: Units, sites: np.ndarray, scale: Scale) -> np.ndarray:
    if scale.among == "site":
        return sites
    if scale.among == "twins":
        return twin_keys(rows)
    keys = cells(rows, scale.cell_degrees)
    if scale.among == "like cells":
        keys += ROOMS_STRIDE * np.minimum(units.rooms, MAX_ROOMS).astype(np.int64)
    return np.where(rows["is_coarse"] & (scale.half_weight_m < COARSE_M), UNKNOWN, keys)


def _traits(rows: pd.DataFrame, units: Units) -> np.ndarray:
    columns = [rows["lat"], rows["lon"], np.log(units.sqft), units.rooms, units.quality, units.effect]
    return np.column_stack(columns).astype(np.float32)


@compiled
def _scan(
    grid: tuple,
    history: tuple,
    queries: tuple,
    order: np.ndarray,
    limits: tuple,
    decays: tuple,
    likeness: tuple,
    own_after_days: int,
    site_count: int,
) -> np.ndarray:
    """For each query: the total weight, the weighted sum and squares of premiums, the dwellings, the best
    match's premium, the median age, and the weighted sum of the units' effects."""
    occupied, bounds, known, positions = grid
    whole_numbers, entities, traits = history
    cutoffs, latest, own, wanted, keys, wider = queries
    rings, window_days, per_cell, per_site = limits
    half_weight_m, half_weight_days, reach = decays
    by_area, by_rooms, by_quality = likeness
    result = np.zeros((7, len(keys)))
    steepness = (METRES_PER_DEGREE / half_weight_m) ** 2
    ages = np.empty(READ_OVER * per_cell * (2 * rings + 1) ** 2, np.int32)
    # A site's count belongs to the query that last stamped it.
    site_stamps, site_counts = np.full(site_count, -1), np.zeros(site_count, np.int32)
    for query in order:
        lat, lon, size, rooms, quality, _ = wanted[query]
        squeeze, cutoff = np.cos(np.radians(lat)) ** 2, cutoffs[query]
        weights, total, squares, effects, count, best_weight, best = 0.0, 0.0, 0.0, 0.0, 0, 0.0, 0.0
        for north in range(-rings, rings + 1):
            middle = keys[query] + north * ROW_STRIDE
            cell = np.searchsorted(occupied, middle - rings)
            while cell < len(occupied) and occupied[cell] <= middle + rings:
                first, taken, most = bounds[cell], 0.0, count + READ_OVER * per_cell
                newest = first + np.searchsorted(known[first : bounds[cell + 1]], cutoff) - 1
                for place in range(newest, first - 1, -1):
                    row, age = positions[place], latest[query] - known[place]
                    if age > window_days or taken >= per_cell or count == most:
                        break
                    reposted, dated, site = (
                        whole_numbers[row, 1],
                        whole_numbers[row, 2],
                        whole_numbers[row, 3],
                    )
                    if reposted < cutoff or (entities[row] == own[query] and cutoff - dated < own_after_days):
                        continue
                    if site >= 0:
                        site_counts[site] = site_counts[site] + 1 if site_stamps[site] == query else 1
                        site_stamps[site] = query
                        if site_counts[site] > per_site:
                            continue
                    apart = 1 + steepness * (
                        (traits[row, 0] - lat) ** 2 + squeeze * (traits[row, 1] - lon) ** 2
                    )
                    unlike = (
                        1 + by_area * (traits[row, 2] - size) ** 2 + by_rooms * abs(traits[row, 3] - rooms)
                    )
                    unlike += by_quality * (traits[row, 4] - quality) ** 2
                    weight = traits[row, 7] / (apart * unlike * (1 + age / half_weight_days))
                    premium = min(max(traits[row, 6], wider[query] - reach), wider[query] + reach)
                    weights += weight
                    total += weight * premium
                    squares += weight * np.float32(premium) ** 2
                    effects += weight * traits[row, 5]
                    if weight > best_weight:
                        best_weight, best = weight, premium
                    ages[count] = cutoff - dated
                    count += 1
                    taken += traits[row, 7]
                cell += 1
        result[0, query], result[1, query], result[2, query] = weights, total, squares
        result[3, query], result[4, query], result[6, query] = count, best, effects
        result[5, query] = np.median(ages[:count]) if count else np.nan
    return result
