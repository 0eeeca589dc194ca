"""This compiled search finds each row's earlier neighbours, and weighs them by distance and similarity."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba import njit

from features.compiling import INLINING, compiled, first_from, inlined
from features.grid import FEATURE_METRES_PER_DEGREE, ROW_STRIDE
from features.prices.kriging import LAT, LOG_AREA, LON, QUALITY, ROOMS, WEIGHT

EFFECT, PREMIUM = WEIGHT + 1, WEIGHT + 2  # These number two more columns of `traits`.
# A down-weighted row uses only part of its cell's quota, so up to this many times the quota may be read.
MAX_READ_RATIO = 8
INDEX_BITS = 2**16 - 1  # These bits hold a neighbour's index, and no scale reads nearly so many.


class History(NamedTuple):
    """These arrays describe the earlier listings, among which neighbours are sought."""

    traits: np.ndarray
    days: np.ndarray
    entities: np.ndarray
    reposted: np.ndarray  # This is the day on which the dwelling's next row became known.
    sites: np.ndarray  # Sites are numbered from zero, and -1 means none.
    site_count: int


class CellIndex(NamedTuple):
    """This lists positions in the history, sorted by cell and then by the day on which they became known."""

    occupied: np.ndarray
    bounds: np.ndarray  # The rows of `occupied[i]` lie at `bounds[i]:bounds[i + 1]` in the next two.
    known: np.ndarray
    positions: np.ndarray


class Queries(NamedTuple):
    cells: np.ndarray
    cutoffs: np.ndarray
    latest: np.ndarray  # This is the last day with rows before the cutoff.
    entities: np.ndarray
    traits: np.ndarray
    wider: np.ndarray  # This is the estimate of the wider scale.


class Rules(NamedTuple):
    """These are the fields of `Scale` and `Likeness`, in a form that numba accepts."""

    rings: int
    window_days: int
    per_cell: int
    per_site: int
    own_after_days: int
    half_weight_m: float
    half_weight_days: float
    reach: float
    by_area: float
    by_rooms: float
    by_quality: float


class _Neighbours(NamedTuple):
    """Neighbours are copied into these contiguous arrays, so that vector instructions can weigh them."""

    positions: np.ndarray
    traits: np.ndarray  # It has a row for each trait.
    fading: np.ndarray
    ages: np.ndarray
    recent_entities: np.ndarray  # It is NOT_RECENT where a listing is old enough to price its own dwelling.


NOT_RECENT = np.iinfo(np.int64).min


@partial(compiled, error_model="numpy")
def scan(
    by_cell: CellIndex,
    history: History,
    queries: Queries,
    order: np.ndarray,
    rules: Rules,
    closest: np.ndarray,
) -> np.ndarray:
    """Fill `closest` with each query's best matches, and return seven rows of totals over its neighbours.

    The rows are the total weight, the weighted sums of premiums and of their squares, the number of
    dwellings, the best match's premium, the median age, and the weighted sum of hedonic effects. `order`
    sorts the queries by cell and cutoff, because those that share both can usually share one search.
    """
    most = MAX_READ_RATIO * rules.per_cell * (2 * rules.rings + 1) ** 2
    found = _Neighbours(
        np.empty(most, np.int32),
        np.empty((PREMIUM + 1, most), np.float32),
        np.empty(most),
        np.empty(most, np.int64),
        np.empty(most, np.int64),
    )
    weights, ranks, result = np.empty(most), np.empty(most, np.int64), np.zeros((7, len(order)))
    # A site's count is valid only for the query whose number is in `site_stamps`.
    site_stamps, site_counts = np.full(history.site_count, -1), np.zeros(history.site_count, np.int32)
    count, age, can_share, last = 0, np.nan, False, 0
    for query in order:
        can_share &= queries.cells[query] == queries.cells[last]
        can_share &= queries.cutoffs[query] == queries.cutoffs[last]
        if not can_share or _has(found.recent_entities[:count], queries.entities[query]):
            count, can_share = _gather(
                by_cell, history, queries, query, rules, site_stamps, site_counts, found
            )
            age, last = _median(found.ages[:count]), query
        _weigh(found, queries.traits[query], rules, weights[:count])
        low, high = queries.wider[query] - rules.reach, queries.wider[query] + rules.reach
        weight, total, squares, effects = _sums(found, weights[:count], low, high)
        first = _rank(found, weights[:count], ranks[:count], closest[query])
        best = min(max(found.traits[PREMIUM, first], low), high) if first >= 0 else 0.0
        result[0, query], result[1, query], result[2, query] = weight, total, squares
        result[3, query], result[4, query], result[5, query], result[6, query] = count, best, age, effects
    return result


@inlined
def _gather(
    by_cell: CellIndex,
    history: History,
    queries: Queries,
    query: int,
    rules: Rules,
    site_stamps: np.ndarray,
    site_counts: np.ndarray,
    found: _Neighbours,
) -> tuple[int, bool]:
    """Copy the neighbours into `found`. Return their number, and whether another dwelling may reuse them."""
    occupied, bounds, known, positions = by_cell
    traits, dated, entities, reposted, sites, _ = history
    cutoff, latest, own = queries.cutoffs[query], queries.latest[query], queries.entities[query]
    count, can_share = 0, True
    for north in range(-rules.rings, rules.rings + 1):
        middle = queries.cells[query] + north * ROW_STRIDE
        cell = first_from(occupied, 0, len(occupied), middle - rules.rings)
        while cell < len(occupied) and occupied[cell] <= middle + rules.rings:
            first, taken, most = bounds[cell], 0.0, count + MAX_READ_RATIO * rules.per_cell
            for place in range(first_from(known, first, bounds[cell + 1], cutoff) - 1, first - 1, -1):
                row, age = np.uint32(positions[place]), latest - known[place]
                if age > rules.window_days or taken >= rules.per_cell or count == most:
                    break
                days, site = cutoff - dated[row], sites[row]
                if reposted[row] < cutoff:
                    continue
                if entities[row] == own and days < rules.own_after_days:
                    can_share = False
                    continue
                if site >= 0:
                    site_counts[site] = site_counts[site] * (site_stamps[site] == query) + 1
                    site_stamps[site] = query
                    if site_counts[site] > rules.per_site:
                        continue
                at = np.uint32(count)
                for trait in range(PREMIUM + 1):
                    found.traits[trait, at] = traits[row, trait]
                found.positions[at], found.ages[at] = row, days
                found.fading[at] = 1 + age / rules.half_weight_days
                found.recent_entities[at] = entities[row] if days < rules.own_after_days else NOT_RECENT
                count += 1
                taken += traits[row, WEIGHT]
            cell += 1
    return count, can_share


@inlined
def _weigh(found: _Neighbours, wanted: np.ndarray, rules: Rules, weights: np.ndarray) -> None:
    lat, lon, size, rooms, quality = wanted[: QUALITY + 1]
    steepness, lon_scale = (
        (FEATURE_METRES_PER_DEGREE / rules.half_weight_m) ** 2,
        np.cos(np.radians(lat)) ** 2,
    )
    traits, fading = found.traits, found.fading
    for i in range(len(weights)):
        apart = (traits[LAT, i] - lat) ** 2 + lon_scale * (traits[LON, i] - lon) ** 2
        unlike = 1 + rules.by_area * (traits[LOG_AREA, i] - size) ** 2
        unlike += rules.by_rooms * abs(traits[ROOMS, i] - rooms)
        unlike += rules.by_quality * (traits[QUALITY, i] - quality) ** 2
        weights[i] = traits[WEIGHT, i] / ((1 + steepness * apart) * unlike * fading[i])


@inlined
def _has(values: np.ndarray, wanted: int) -> bool:
    has = False
    for i in range(len(values)):
        has |= values[i] == wanted
    return has


@inlined
def _median(days: np.ndarray) -> float:
    """Find the median by bisection on the value, which for whole numbers is quicker than sorting."""
    if len(days) == 0:
        return np.nan
    low = high = days[0]
    for i in range(len(days)):
        low, high = min(low, days[i]), max(high, days[i])
    while low < high:
        middle, below = (low + high) >> 1, 0
        for i in range(len(days)):
            below += days[i] <= middle
        low, high = (low, middle) if 2 * below >= len(days) else (middle + 1, high)
    below, following = 0, np.iinfo(np.int64).max
    for i in range(len(days)):
        below += days[i] <= low
        following = min(following, days[i] if days[i] > low else np.iinfo(np.int64).max)
    return (low + following) / 2 if 2 * below == len(days) else float(low)


@njit(**INLINING, fastmath={"reassoc"})
def _sums(found: _Neighbours, weights: np.ndarray, low: float, high: float) -> tuple[float, ...]:
    weight, total, squares, effects, traits = 0.0, 0.0, 0.0, 0.0, found.traits
    for i in range(len(weights)):
        premium = min(max(traits[PREMIUM, i], low), high)
        weight += weights[i]
        total += weights[i] * premium
        squares += weights[i] * np.float32(premium) ** 2
        effects += weights[i] * traits[EFFECT, i]
    return weight, total, squares, effects


@inlined
def _rank(found: _Neighbours, weights: np.ndarray, ranks: np.ndarray, closest: np.ndarray) -> int:
    """Fill `closest` with the positions of the heaviest neighbours. Return the heaviest's index, or -1.

    Positive floats sort as their bits do. With the index put in the lowest bits, each pass is a plain
    maximum.
    """
    bits = weights.view(np.int64)
    for i in range(len(bits)):
        ranks[i] = (bits[i] | INDEX_BITS) - i
    first, last = -1, np.iinfo(np.int64).max
    for place in range(len(closest)):
        heaviest = 0
        for i in range(len(ranks)):
            heaviest = max(heaviest, ranks[i] if ranks[i] < last else 0)
        if heaviest <= INDEX_BITS:
            break
        index, last = INDEX_BITS - (heaviest & INDEX_BITS), heaviest
        closest[place], first = found.positions[index], index if place == 0 else first
    return first
