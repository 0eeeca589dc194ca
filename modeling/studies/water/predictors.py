"""Predictors in the form that the tree grower reads: sorted once, so that no node ever sorts rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

# A split of a factor is a set of levels held in one 64-bit word.
MAX_LEVELS = 64


class Predictors(NamedTuple):
    values: np.ndarray  # rows x variables; a factor's value is its level's number
    ranks: np.ndarray  # variables x rows; the position of the row's value in `distinct`
    distinct: np.ndarray  # variables x most distinct values, ascending
    is_factor: np.ndarray


def factor_names(frame: pd.DataFrame) -> list[str]:
    return list(frame.select_dtypes(exclude=["number", "bool"]).columns)


def encode(frame: pd.DataFrame) -> Predictors:
    """Text columns become factors. A missing number sorts below all others, so nothing is imputed."""
    is_factor = frame.columns.isin(factor_names(frame))
    values = np.empty(frame.shape)
    for position, (_, column) in enumerate(frame.items()):
        values[:, position] = (
            _level_numbers(column) if is_factor[position] else column.astype(float).fillna(-np.inf)
        )
    uniques = [np.unique(column, return_inverse=True) for column in values.T]
    most = max(len(unique) for unique, _ in uniques)
    distinct = np.array([np.pad(unique, (0, most - len(unique))) for unique, _ in uniques])
    ranks = np.array([rank for _, rank in uniques], dtype=np.uint32)
    return Predictors(values, ranks, distinct, is_factor)


def _level_numbers(column: pd.Series) -> np.ndarray:
    """By falling frequency. The rarest levels of a very large factor share the last number."""
    numbers, _ = pd.factorize(column, use_na_sentinel=False)
    by_frequency = np.argsort(-np.bincount(numbers), kind="stable")
    return np.minimum(np.argsort(by_frequency)[numbers], MAX_LEVELS - 1)
