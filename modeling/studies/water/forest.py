"""Forests that are scored while they grow. No tree is kept: a seed grows the same one again."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modeling.studies.water.predictors import Predictors, encode
from modeling.studies.water.tree import LEAF, advance, below, compiled, descend, grow_tree


@dataclass(frozen=True)
class Configuration:
    ntree: int
    mtry: int
    nodesize: int


class GrowingForest:
    """One forest for each nodesize, all cut back from the same deep trees.

    After each tree it records the out-of-bag error on `train` and the predictions for `test`, so one
    pass gives every tree count. Nodesizes are in descending order.
    """

    def __init__(
        self,
        data: Predictors,
        price: np.ndarray,
        train: np.ndarray,
        test: np.ndarray,
        mtry: int,
        nodesizes: tuple[int, ...],
        seed: int,
    ) -> None:
        self.mtry, self.nodesizes = mtry, np.array(sorted(nodesizes, reverse=True))
        self._fixed = (data, price, train, test, mtry, self.nodesizes, seed)
        self._sums = np.zeros((len(price), len(nodesizes)))
        self._votes = np.zeros(len(price))
        # Trees x nodesizes. NaN until every row has been out of bag, as errors on fewer do not compare.
        self.errors = np.empty((0, len(nodesizes)))

    def grow(self, trees: int) -> np.ndarray:
        """Add trees, and return the test predictions after each: trees x test rows x nodesizes."""
        errors, predictions = _add_trees(*self._fixed, len(self.errors), trees, self._sums, self._votes)
        self.errors = np.concatenate([self.errors, errors])
        return predictions


def predict(
    frame: pd.DataFrame,
    price: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    chosen: Configuration,
    seed: int,
) -> np.ndarray:
    forest = GrowingForest(encode(frame), price, train, test, chosen.mtry, (chosen.nodesize,), seed)
    return forest.grow(chosen.ntree)[-1, :, 0]


def importance(frame: pd.DataFrame, price: np.ndarray, chosen: Configuration, seed: int) -> pd.DataFrame:
    """By variable, averaged over trees: the percentage rise in a tree's out-of-bag squared error when the
    variable is shuffled, and the fall in the residual sum of squares at the variable's splits."""
    permutation, impurity = _importance(
        encode(frame), price, chosen.ntree, chosen.mtry, chosen.nodesize, seed
    )
    return pd.DataFrame({"permutation": permutation, "impurity": impurity}, index=frame.columns)


@compiled
def _bootstrap(row_count: int, train: np.ndarray, seed: int, tree: int) -> tuple[np.ndarray, np.uint64]:
    stream = advance(advance(np.uint64(seed)) + np.uint64(tree))
    draws = np.zeros(row_count, np.int32)
    for _ in train:
        stream = advance(stream)
        draws[train[below(stream, len(train))]] += 1
    return draws, stream


@compiled
def _add_trees(
    data: Predictors,
    price: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    mtry: int,
    nodesizes: np.ndarray,
    seed: int,
    grown: int,
    trees: int,
    sums: np.ndarray,
    votes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    errors = np.zeros((trees, len(nodesizes)))
    predictions = np.empty((trees, len(test), len(nodesizes)))
    values, rows = data.values, np.concatenate((train, test))
    for tree in range(trees):
        draws, stream = _bootstrap(len(price), train, seed, grown + tree)
        nodes = grow_tree(data, price, draws, mtry, nodesizes[-1], stream)
        for row in rows:
            if draws[row] == 0:
                votes[row] += 1
                position = 0
                for size in range(len(nodesizes)):
                    position = descend(nodes, position, values, row, nodesizes[size])
                    sums[row, size] += nodes[position]["mean"]
        for size in range(len(nodesizes)):
            squares = 0.0
            for row in train:
                squares += (sums[row, size] / votes[row] - price[row]) ** 2
            errors[tree, size] = squares / len(train)
            for slot, row in enumerate(test):
                predictions[tree, slot, size] = sums[row, size] / votes[row]
    return errors, predictions


@compiled
def _importance(
    data: Predictors, price: np.ndarray, trees: int, mtry: int, nodesize: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    row_count, variables = data.values.shape
    permutation, impurity = np.zeros(variables), np.zeros(variables)
    for tree in range(trees):
        draws, stream = _bootstrap(row_count, np.arange(row_count), seed, tree)
        nodes = grow_tree(data, price, draws, mtry, nodesize, stream)
        used = np.zeros(variables, np.bool_)
        for node in nodes:
            if node["variable"] != LEAF:
                impurity[node["variable"]] += node["gain"]
                used[node["variable"]] = True
        values, observed = data.values[draws == 0], price[draws == 0]
        error = _squared_error(nodes, values, observed)
        if error == 0:
            continue
        for variable in np.flatnonzero(used):
            original = values[:, variable].copy()
            for row in range(len(values) - 1, 0, -1):
                stream = advance(stream)
                other = below(stream, row + 1)
                values[row, variable], values[other, variable] = (
                    values[other, variable],
                    values[row, variable],
                )
            permutation[variable] += 100 * (_squared_error(nodes, values, observed) / error - 1)
            for row in range(len(values)):
                values[row, variable] = original[row]
    return permutation / trees, impurity / trees


@compiled
def _squared_error(nodes: np.ndarray, values: np.ndarray, observed: np.ndarray) -> float:
    squares = 0.0
    for row in range(len(values)):
        squares += (nodes[descend(nodes, 0, values, row, 0)]["mean"] - observed[row]) ** 2
    return squares
