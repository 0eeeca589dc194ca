"""What the mix-adjusted index holds constant besides place and bedrooms: floor area, rooms and attributes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from common.attribute_table import attribute_table

MIN_ROWS_A_SIDE = 5  # with and without a feature, for its worth to be estimated
ROWS_PER_CONTROL = 20
MAX_CONTROLS = 60
MAX_LEVELS = 12
MAX_UNSTATED_GAP = 0.2
MAX_RELABELLED_SHARE = 0.03
RELABELLING_DEVIATIONS = 4


def index_controls(pair: pd.DataFrame) -> pd.DataFrame:
    """Each number is centred, with 0 where it is not stated and a second column that says so.

    An attribute that only one quarter states therefore shifts nothing.
    """
    size = pair["log_size"] - pair.groupby("kind")["log_size"].transform("mean")
    candidates = {"floor area unstated": size.isna().astype(float)}
    for name, values in _described(pair).items():
        candidates[f"{name} unstated"] = values.isna().astype(float)
        candidates |= {f"{name} {part}": numbers for part, numbers in _as_numbers(values.dropna())}
    # If a source stops stating something, that says nothing of price, and would mask the quarter's change.
    for name in [name for name in candidates if name.endswith(" unstated")]:
        if np.ptp(candidates[name].groupby(pair["later"]).mean().to_numpy()) > MAX_UNSTATED_GAP:
            del candidates[name]
    earlier, later = _same_dwellings(pair)
    for name in [name for name in candidates if " is " in name]:
        if _is_relabelled(
            candidates[name].reindex(later).to_numpy() - candidates[name].reindex(earlier).to_numpy()
        ):
            del candidates[name]
    varying = {name: numbers.count() - numbers.value_counts().max() for name, numbers in candidates.items()}
    best_known = sorted((n for n in varying if varying[n] >= MIN_ROWS_A_SIDE), key=lambda n: -varying[n])
    controls = {"log_size": size} | {
        name: candidates[name] - candidates[name].mean()
        for name in best_known[: min(MAX_CONTROLS, len(pair) // ROWS_PER_CONTROL)]
    }
    return pd.DataFrame(controls, pair.index).fillna(0)


def _same_dwellings(pair: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """Return the earlier and the later row of each dwelling that is in both periods."""
    dwellings = (pair.loc[pair["later"] == later, "dwelling_id"].drop_duplicates() for later in (False, True))
    earlier, later = dwellings
    found = pd.Index(earlier).get_indexer(later)
    return earlier.index[found[found >= 0]], later.index[found >= 0]


def _is_relabelled(flips: np.ndarray) -> bool:
    """Say whether many dwellings gained or lost a label at once, as when a site stops using it.

    The label's worth would then be read as a change in prices.
    """
    flips = flips[np.isfinite(flips)]
    by_chance = RELABELLING_DEVIATIONS * np.sqrt(np.abs(flips).sum())
    return bool(abs(flips.sum()) > max(MAX_RELABELLED_SHARE * len(flips), by_chance))


def _described(pair: pd.DataFrame) -> pd.DataFrame:
    attributes = attribute_table(pair["attributes"]).infer_objects().add_prefix("attribute ")
    return pair[["bathrooms", "rooms"]].join(attributes).dropna(axis=1, how="all")


def _as_numbers(stated: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    if pd.api.types.is_numeric_dtype(stated) and not pd.api.types.is_bool_dtype(stated):
        clipped = stated.clip(*stated.quantile([0.01, 0.99]))
        standard = (clipped - clipped.mean()) / (clipped.std(ddof=0) or 1)
        yield "linear", standard
        if stated.nunique() > 2:  # the oldest and the newest buildings are both dear
            yield "squared", standard**2
        return
    levels = stated.explode().dropna().astype("str")
    for level in levels.value_counts().sort_index().nlargest(MAX_LEVELS).index:
        has_level = np.isin(stated.index, levels.index[levels == level])
        yield f"is {level}", pd.Series(has_level, stated.index, float)
