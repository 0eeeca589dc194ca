"""The grid search of one cross-validation round, by out-of-bag error on its training rows."""

from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event

import numpy as np
import pandas as pd

from modeling.studies.water.forest import Configuration, GrowingForest
from modeling.studies.water.predictors import encode
from modeling.studies.water.presets import Preset

TREES_PER_BATCH = 40


@dataclass(frozen=True)
class Round:
    replication: int
    fold: int
    train: np.ndarray
    test: np.ndarray
    seed: int


@dataclass(frozen=True)
class Tuned:
    chosen: Configuration
    error: float
    predictions: np.ndarray  # for the round's test rows, by the chosen forest
    curves: dict[tuple[int, int], np.ndarray]  # (mtry, nodesize): out-of-bag error after each tree


def tune(
    frame: pd.DataFrame, price: np.ndarray, part: Round, preset: Preset, abandoned: Event | None = None
) -> Tuned:
    data = encode(frame)
    curves: dict[tuple[int, int], np.ndarray] = {}
    batch_winners = []
    for mtry in preset.mtry_values(frame.shape[1]):
        forest = GrowingForest(data, price, part.train, part.test, mtry, preset.nodesizes, part.seed)
        lowest = np.inf
        for grown in range(0, preset.max_trees, TREES_PER_BATCH):
            if abandoned and abandoned.is_set():
                raise CancelledError
            predictions = forest.grow(min(TREES_PER_BATCH, preset.max_trees - grown))
            errors = np.nan_to_num(forest.errors[grown:], nan=np.inf)
            tree, size = np.unravel_index(errors.argmin(), errors.shape)
            error = float(errors[tree, size])
            chosen = Configuration(grown + int(tree) + 1, mtry, int(forest.nodesizes[size]))
            batch_winners.append((error, chosen, predictions[tree, :, size].copy()))
            if preset.settled_gain is not None and lowest - error < preset.settled_gain * error:
                break
            lowest = min(lowest, error)
        for nodesize, curve in zip(forest.nodesizes, forest.errors.T, strict=True):
            curves[mtry, int(nodesize)] = curve
    error, chosen, predictions = min(batch_winners, key=lambda winner: winner[0])
    return Tuned(chosen, error, predictions, curves)
