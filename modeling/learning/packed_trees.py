"""Fitted trees are plain arrays, which load without their library and predict several times faster."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from features.compiling import compiled, inlined

BLOCK_ROWS = 256  # The features of this many rows stay in the processor's cache while every tree is applied.
MAX_SWEPT_NODES = 128


class Tree(NamedTuple):
    """Each array has an entry for each node. Children follow their parent, and a leaf's `left` is <= 0."""

    feature: np.ndarray
    threshold: np.ndarray  # A row goes left if its feature is at most this.
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class PackedTrees:
    """A prediction is the sum of one leaf from each tree.

    Both children of a leaf point to the leaf itself.
    """

    bounds: np.ndarray  # Tree n has the nodes from bounds[n] up to bounds[n + 1].
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # Each node's left and right child are counted from the root of its tree.
    value: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Predict from features that have no missing values."""
        if features.shape[1] <= self.feature.max():  # The compiled code would read past the end of a row.
            raise ValueError(f"the trees use more than {features.shape[1]} features")
        arrays = (self.bounds, self.feature, self.threshold, self.children, self.value)
        return _predict(np.ascontiguousarray(features, np.float32), *arrays)


def pack_trees(trees: list[Tree]) -> PackedTrees:
    feature, threshold, left, right, value = map(np.concatenate, zip(*trees, strict=True))
    is_leaf, itself = left <= 0, np.concatenate([np.arange(len(tree.left)) for tree in trees])
    # Features have single precision, so a threshold that is rounded down divides them as before.
    single = threshold.astype(np.float32)
    single = np.where(single > threshold, np.nextafter(single, -np.inf), single)
    return PackedTrees(
        np.cumsum([0, *(len(tree.left) for tree in trees)]),
        np.where(is_leaf, 0, feature).astype(np.uint32),
        single,
        np.where(is_leaf[:, None], itself[:, None], np.column_stack([left, right])).astype(np.uint32),
        np.where(is_leaf, value, 0),
    )


@compiled
def _predict(
    features: np.ndarray,
    bounds: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    total = np.zeros(len(features))
    for start in range(0, len(features), BLOCK_ROWS):
        columns = np.ascontiguousarray(features[start : start + BLOCK_ROWS].T)
        sums, at = total[start : start + BLOCK_ROWS], np.empty(columns.shape[1], np.uint32)
        for tree in range(len(bounds) - 1):
            nodes = slice(bounds[tree], bounds[tree + 1])
            leaves, at[:] = value[nodes], 0
            if len(leaves) <= MAX_SWEPT_NODES:
                _sweep(columns, feature[nodes], threshold[nodes], children[nodes], at)
            else:
                _descend(columns, feature[nodes], threshold[nodes], children[nodes], at)
            for row in range(len(at)):
                sums[row] += leaves[at[row]]
    return total


@inlined
def _sweep(
    columns: np.ndarray, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray, at: np.ndarray
) -> None:
    """Move each row to its leaf by trying every split on all rows, which is fastest for a small tree."""
    for node in range(len(feature)):
        left, right, limit, here = children[node, 0], children[node, 1], threshold[node], np.uint32(node)
        if left != right:
            column = columns[feature[node]]
            for row in range(len(at)):
                child = left if column[row] <= limit else right
                at[row] = child if at[row] == here else at[row]


@inlined
def _descend(
    columns: np.ndarray, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray, at: np.ndarray
) -> None:
    """Move each row to its leaf one level at a time, which is fastest for a large tree.

    The inner loop has no branches, so the processor can work on several rows at once.
    """
    moving, count = np.arange(len(at)).astype(np.uint32), np.uint64(len(at))
    while count:
        kept = np.uint64(0)
        for place in range(count):
            row = moving[place]
            node = at[row]
            child = children[node, np.uint64(columns[feature[node], row] > threshold[node])]
            at[row], moving[kept] = child, row
            kept += np.uint64(child != node)
        count = kept
