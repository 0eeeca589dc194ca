"""What like dwellings nearby fetched: earlier ones only, each once, and never a repost of the row itself."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numba import njit

from features.compiling import compiled
from features.grid import METRES_PER_DEGREE, ROW_STRIDE, cells
from features.hedonic import MAX_ROOMS, Units
from features.kriging import DAY, LAT, LOG_AREA, LON, QUALITY, ROOMS, WEIGHT, Listings, Neighbourhoods
from features.sites import UNKNOWN, site_keys, twin_keys
from features.timeline import NEVER, day_numbers, latest_day_before

# How far a listing may lie from the centre of its neighbourhood. Finer scales leave such listings out.
COARSE_M = 500.0
ROOMS_STRIDE = ROW_STRIDE**2
NO_LIMIT = 1e9
# A row of lowered weight takes up only that share of a place in its cell, so more rows may be read.
READ_OVER = 8
EFFECT, PREMIUM = WEIGHT + 1, WEIGHT + 2  # further columns of the traits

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
        by_entity = np.lexsort((known, entities))
        reposted = np.full(len(known), NEVER, np.int32)
        has_next = entities[by_entity[1:]] == entities[by_entity[:-1]]
        reposted[by_entity[:-1][has_next]] = known[by_entity[1:][has_next]]
        self._premiums = premiums
        self._history = _listings(history, history["dated"], units, weights, premiums)
        _, sites, twins, _ = self._history.keys.T
        site_codes = np.where(sites == UNKNOWN, -1, pd.factorize(sites)[0]).astype(np.int32)
        self._columns = (*self._history, entities, reposted, site_codes, int(site_codes.max(initial=0)) + 1)
        self._grids = []
        for scale in scales:
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(history, units, scale) if keys is None else keys
            order = np.lexsort((known, keys)).astype(np.int32)
            order = order[np.isfinite(premiums[order]) & (keys[order] != UNKNOWN)]
            occupied, starts = np.unique(keys[order], return_index=True)
            self._grids.append((occupied, np.append(starts, len(order)), known[order], order))

    def at(self, rows: pd.DataFrame, units: Units) -> tuple[dict[str, Nearby], Neighbourhoods]:
        """What each scale says, by its name, and the best matches of them all."""
        cutoffs, likeness, ones = day_numbers(rows["cutoff"]), self._likeness, np.ones(len(rows))
        wanted = _listings(rows, rows["cutoff"], units, ones, ones)
        _, sites, twins, _ = wanted.keys.T
        own = rows["entity_id"].to_numpy(np.int64, copy=True)
        queries = (cutoffs, latest_day_before(self._days, cutoffs), own, wanted.traits)
        found = {}
        wider = np.zeros(len(rows))
        for scale, grid in zip(self._scales, self._grids, strict=True):
            keys = {"site": sites, "twins": twins}.get(scale.among)
            keys = _cell_keys(rows, units, scale) if keys is None else keys.copy()
            closest = np.full((len(rows), max(scale.kriged, 1)), -1, np.int32)
            weight, total, squares, count, best, age_days, effects = _scan(
                grid,
                self._columns,
                (*queries, keys, wider, np.argsort(keys, kind="stable")),
                (scale.rings, scale.window_days, scale.dwellings_per_cell, scale.dwellings_per_site),
                (float(scale.half_weight_m), float(scale.half_weight_days), float(scale.reach)),
                (float(likeness.area), float(likeness.rooms), float(likeness.quality)),
                likeness.own_after_days,
                closest,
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


@compiled
def _scan(
    grid: tuple,
    history: tuple,
    queries: tuple,
    limits: tuple,
    decays: tuple,
    likeness: tuple,
    own_after_days: int,
    closest: np.ndarray,
) -> np.ndarray:
    """Fills `closest`. Gives, for each query: the total weight, the weighted sum and squares of premiums,
    the dwellings, the best match's premium, the median age, and the weighted sum of the units' effects."""
    occupied, bounds, known, positions = grid
    traits, history_keys, entities, reposted, sites, site_count = history
    cutoffs, latest, own, wanted, keys, wider, order = queries
    rings, window_days, per_cell, per_site = limits
    half_weight_m, half_weight_days, reach = decays
    by_area, by_rooms, by_quality = likeness
    result = np.zeros((7, len(keys)))
    steepness = (METRES_PER_DEGREE / half_weight_m) ** 2
    ages, heaviest = np.empty(READ_OVER * per_cell * (2 * rings + 1) ** 2), np.empty(closest.shape[1])
    # A site's count belongs to the query that last stamped it.
    site_stamps, site_counts = np.full(site_count, -1), np.zeros(site_count, np.int32)
    for query in order:
        lat, lon, size, rooms, quality = wanted[query, : QUALITY + 1]
        squeeze, cutoff = np.cos(np.radians(lat)) ** 2, cutoffs[query]
        weights, total, squares, effects, count, best = 0.0, 0.0, 0.0, 0.0, 0, 0.0
        heaviest[:] = 0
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
                    days, site = cutoff - history_keys[row, DAY], sites[row]
                    if reposted[row] < cutoff or (entities[row] == own[query] and days < own_after_days):
                        continue
                    if site >= 0:
                        site_counts[site] = site_counts[site] + 1 if site_stamps[site] == query else 1
                        site_stamps[site] = query
                        if site_counts[site] > per_site:
                            continue
                    apart = (traits[row, LAT] - lat) ** 2 + squeeze * (traits[row, LON] - lon) ** 2
                    unlike = 1 + by_area * (traits[row, LOG_AREA] - size) ** 2
                    unlike += by_rooms * abs(traits[row, ROOMS] - rooms)
                    unlike += by_quality * (traits[row, QUALITY] - quality) ** 2
                    weight = traits[row, WEIGHT] / (
                        (1 + steepness * apart) * unlike * (1 + age / half_weight_days)
                    )
                    premium = min(max(traits[row, PREMIUM], wider[query] - reach), wider[query] + reach)
                    weights += weight
                    total += weight * premium
                    squares += weight * np.float32(premium) ** 2
                    effects += weight * traits[row, EFFECT]
                    if weight > heaviest[-1]:
                        best = premium if weight > heaviest[0] else best
                        _rank(heaviest, closest[query], weight, row)
                    ages[count] = days
                    count += 1
                    taken += traits[row, WEIGHT]
                cell += 1
        result[0, query], result[1, query], result[2, query] = weights, total, squares
        result[3, query], result[4, query], result[6, query] = count, best, effects
        result[5, query] = np.median(ages[:count]) if count else np.nan
    return result


@njit(inline="always")
def _rank(heaviest: np.ndarray, rows: np.ndarray, weight: float, row: int) -> None:
    """Insert the row in order of weight, in place of the lightest."""
    rank = len(heaviest) - 1
    while rank > 0 and heaviest[rank - 1] < weight:
        heaviest[rank], rows[rank] = heaviest[rank - 1], rows[rank - 1]
        rank -= 1
    heaviest[rank], rows[rank] = weight, row
