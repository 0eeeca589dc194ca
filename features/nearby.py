"""What recent listings nearby asked: earlier ones only, each dwelling once, never the same dwelling."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from features.compiling import compiled
from features.grid import ROW_STRIDE, cells
from features.timeline import NEVER, day_numbers, latest_day_before

WINDOW_DAYS = 90
METRES_PER_DEGREE = 111_320.0
# Only the newest dwellings of each cell are read, which bounds the work in the densest market.
DWELLINGS_PER_CELL = 24
# Weight of the next wider scale's estimate, in perfect matches.
PRIOR_WEIGHT = 0.08


class Scale(NamedTuple):
    name: str
    cell_degrees: float
    rings: int
    half_weight_m: float


SCALES = (
    Scale("town", 0.08, 1, 3000.0),
    Scale("district", 0.025, 1, 700.0),
    Scale("block", 0.004, 1, 80.0),
    Scale("site", 0.0002, 0, 20.0),
)


class NearbyRents:
    """`premiums` are the history's log rents less the market's level and the effect of the unit's size."""

    def __init__(self, history: pd.DataFrame, bedrooms: np.ndarray, premiums: np.ndarray) -> None:
        known = day_numbers(history["known_on"])
        self._days = np.unique(known)
        entities = history["entity_id"].to_numpy()
        by_entity = np.lexsort((known, entities))
        reposted = np.full(len(known), NEVER, np.int32)
        has_next = entities[by_entity[1:]] == entities[by_entity[:-1]]
        reposted[by_entity[:-1][has_next]] = known[by_entity[1:][has_next]]
        traits = np.column_stack([_traits(history, bedrooms), premiums.astype(np.float32)])
        self._grids = []
        for scale in SCALES:
            keys = cells(history, scale.cell_degrees)
            order = np.lexsort((known, keys))
            order = order[np.isfinite(premiums[order])]
            occupied, starts = np.unique(keys[order], return_index=True)
            bounds = np.append(starts, len(order))
            self._grids.append(
                (occupied, bounds, known[order], reposted[order], entities[order], traits[order])
            )

    def at(self, rows: pd.DataFrame, bedrooms: np.ndarray) -> dict[str, np.ndarray]:
        cutoffs = day_numbers(rows["cutoff"])
        queries = (
            cutoffs,
            latest_day_before(self._days, cutoffs),
            rows["entity_id"].to_numpy(np.int64, copy=True),
            _traits(rows, bedrooms),
        )
        features: dict[str, np.ndarray] = {}
        wider = np.zeros(len(rows))
        for scale, grid in zip(SCALES, self._grids, strict=True):
            keys = cells(rows, scale.cell_degrees)
            weight, total, squares, count, best = _scan(
                grid, queries, keys, np.argsort(keys, kind="stable"), scale.rings, scale.half_weight_m
            )
            premium = (total + PRIOR_WEIGHT * wider) / (weight + PRIOR_WEIGHT)
            variance = (squares - 2 * premium * total + premium**2 * weight + 0.01) / (weight + 0.25)
            features |= {
                f"{scale.name}_premium": premium,
                f"{scale.name}_weight": np.log1p(weight),
                f"{scale.name}_spread": np.sqrt(variance),
                f"{scale.name}_dwellings": count,
            }
            if scale.name == "block":
                features["best_match_premium"] = np.where(count > 0, best, premium)
            wider = premium
        return features


def _traits(rows: pd.DataFrame, bedrooms: np.ndarray) -> np.ndarray:
    return np.column_stack([rows["lat"], rows["lon"], np.log(rows["sqft"]), bedrooms]).astype(np.float32)


@compiled
def _scan(
    grid: tuple, queries: tuple, keys: np.ndarray, order: np.ndarray, rings: int, half_weight_m: float
) -> np.ndarray:
    """For each query: total weight, weighted sum and squares of premiums, dwellings, best match's premium."""
    occupied, bounds, known, reposted, entities, traits = grid
    cutoffs, latest, own, wanted = queries
    result = np.zeros((5, len(keys)))
    reach = (METRES_PER_DEGREE / half_weight_m) ** 2
    for query in order:
        lat, lon, size, bedrooms = wanted[query]
        squeeze = np.cos(np.radians(lat)) ** 2
        weights, total, squares, count, best_weight, best = 0.0, 0.0, 0.0, 0, 0.0, 0.0
        for north in range(-rings, rings + 1):
            middle = keys[query] + north * ROW_STRIDE
            cell = np.searchsorted(occupied, middle - rings)
            while cell < len(occupied) and occupied[cell] <= middle + rings:
                first, taken = bounds[cell], 0
                newest = first + np.searchsorted(known[first : bounds[cell + 1]], cutoffs[query]) - 1
                for row in range(newest, first - 1, -1):
                    age = latest[query] - known[row]
                    if age > WINDOW_DAYS or taken == DWELLINGS_PER_CELL:
                        break
                    if entities[row] == own[query] or reposted[row] < cutoffs[query]:
                        continue
                    taken += 1
                    apart = 1 + reach * ((traits[row, 0] - lat) ** 2 + squeeze * (traits[row, 1] - lon) ** 2)
                    unlike = 1 + 15 * (traits[row, 2] - size) ** 2 + 2 * abs(traits[row, 3] - bedrooms)
                    weight, premium = 1 / (apart * unlike * (1 + age / 60)), traits[row, 4]
                    weights += weight
                    total += weight * premium
                    squares += weight * premium**2
                    if weight > best_weight:
                        best_weight, best = weight, premium
                count += taken
                cell += 1
        result[0, query], result[1, query], result[2, query] = weights, total, squares
        result[3, query], result[4, query] = count, best
    return result
