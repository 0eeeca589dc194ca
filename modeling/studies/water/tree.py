"""A regression tree with the rules of R's randomForest, in which the water paper's settings are stated.

A node is split while it holds more than `nodesize` bootstrap draws, on the best of `mtry` variables
drawn at random; numbers split halfway between neighbours and factors by subsets of levels. Each node
draws from a random stream of its own, so a deep tree cut back is the very tree that a larger
`nodesize` would have grown.
"""

from functools import partial

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint64

from features import compiling
from modeling.studies.water.predictors import Predictors

LEAF = -1
NODE = np.dtype(
    [
        ("variable", np.int32),
        ("left", np.int32),  # the right child follows it
        ("draws", np.int32),
        ("start", np.int32),
        ("stop", np.int32),
        ("threshold", np.float64),
        ("left_levels", uint64),  # zero in a split of a number
        ("mean", np.float64),
        ("gain", np.float64),  # fall in the residual sum of squares
        ("stream", uint64),
    ],
    align=True,
)
ONE = uint64(1)

compiled = partial(compiling.compiled, error_model="numpy")
inlined = njit(inline="always", error_model="numpy")


@inlined
def advance(stream: uint64) -> uint64:
    """The next state of a random stream (SplitMix64)."""
    mixed = stream + uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> uint64(27))) * uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> uint64(31))


@inlined
def below(stream: uint64, limit: int) -> int:
    return int(np.int64(((stream >> uint64(32)) * uint64(limit)) >> uint64(32)))


@inlined
def _lowest_bit(word: uint64) -> uint64:
    return uint64(trailing_zeros(word))  # type: ignore[call-arg]


@compiled
def grow_tree(
    data: Predictors, price: np.ndarray, draws: np.ndarray, mtry: int, nodesize: int, stream: uint64
) -> np.ndarray:
    """The nodes of one tree, root first. `draws` says how often each row is in the sample."""
    values, ranks, distinct, is_factor = data
    rows = np.flatnonzero(draws).astype(np.uint32)
    nodes = np.zeros(2 * len(rows), NODE)
    nodes[0]["stop"], nodes[0]["stream"] = len(rows), stream
    # Per distinct value of the variable in hand: summed residuals, summed draws, and a bit if present.
    totals = np.zeros((distinct.shape[1], 2))
    present = np.zeros(distinct.shape[1] // 32 + 1, uint64)
    # A node's rows fall into at most 64 groups of 2**shift words, so empty stretches are skipped at once.
    shift = uint64(max(0, int(np.ceil(np.log2(distinct.shape[1] / 4096)))))
    centred = np.empty((len(rows), 2))
    order = np.empty(64, uint64)
    candidates = np.empty(len(is_factor), np.int64)
    spill = np.empty_like(rows)

    position, grown = 0, 1
    while position < grown:
        node = nodes[position]
        position += 1
        start, stop = uint64(node["start"]), uint64(node["stop"])
        size, total, uniform = 0, 0.0, True
        for at in range(start, stop):
            size += draws[rows[at]]
            total += draws[rows[at]] * price[rows[at]]
            uniform &= price[rows[at]] == price[rows[start]]
        mean = total / size
        node["variable"], node["draws"], node["mean"] = LEAF, size, mean
        if size <= nodesize or uniform:
            continue
        for at in range(start, stop):
            centred[at, 0], centred[at, 1] = draws[rows[at]] * (price[rows[at]] - mean), draws[rows[at]]

        stream, best = node["stream"], 0.0
        for slot in range(len(candidates)):
            candidates[slot] = slot
        for tried in range(mtry):
            stream = advance(stream)
            slot = tried + below(stream, len(candidates) - tried)
            variable = uint64(candidates[slot])
            candidates[slot] = candidates[tried]

            groups = uint64(0)
            for at in range(start, stop):
                rank = uint64(ranks[variable, rows[at]])
                totals[rank, 0] += centred[at, 0]
                totals[rank, 1] += centred[at, 1]
                present[rank >> uint64(6)] |= ONE << (rank & uint64(63))
                groups |= ONE << (rank >> (uint64(6) + shift))

            if is_factor[variable]:
                score, levels = _best_subset(totals, present[0], order, size)
                present[0] = 0
                if score > best:
                    best, node["variable"], node["left_levels"] = score, variable, levels
            else:
                score, low, high = _best_cut(totals, present, groups, shift, size)
                if score > best:
                    best, node["variable"], node["left_levels"] = score, variable, 0
                    halfway = (distinct[variable, low] + distinct[variable, high]) / 2
                    # Halfway between adjacent floats can round up to the higher one.
                    node["threshold"] = (
                        halfway if halfway < distinct[variable, high] else distinct[variable, low]
                    )
        if node["variable"] == LEAF:
            continue

        middle, spilled = start, uint64(0)
        for at in range(start, stop):
            row = rows[at]
            left = goes_left(node, values[row, node["variable"]])
            rows[middle] = spill[spilled] = row
            middle += uint64(left)
            spilled += uint64(not left)
        for at in range(spilled):
            rows[middle + at] = spill[at]
        node["left"], node["gain"] = grown, best * size
        for first, last in ((start, middle), (middle, stop)):
            stream = advance(stream)
            nodes[grown]["start"], nodes[grown]["stop"], nodes[grown]["stream"] = first, last, ~stream
            grown += 1
    return nodes[:grown]


@inlined
def _best_cut(
    totals: np.ndarray, present: np.ndarray, groups: uint64, shift: uint64, size: int
) -> tuple[float, uint64, uint64]:
    """The best gain per draw and the ranks on either side of its cut. Clears what it reads."""
    best, low, high = 0.0, uint64(0), uint64(0)
    left_sum, left_size, previous = 0.0, 0.0, uint64(0)
    while groups:
        first_word = _lowest_bit(groups) << shift
        groups &= groups - ONE
        for word in range(first_word, first_word + (ONE << shift)):
            bits = present[word]
            present[word] = 0
            while bits:
                rank = (word << uint64(6)) + _lowest_bit(bits)
                bits &= bits - ONE
                score = left_sum * left_sum / (left_size * (size - left_size))  # NaN before the first value
                better = score > best
                best = score if better else best
                low = previous if better else low
                high = rank if better else high
                left_sum += totals[rank, 0]
                left_size += totals[rank, 1]
                totals[rank, 0] = totals[rank, 1] = 0.0
                previous = rank
    return best, low, high


@inlined
def _best_subset(totals: np.ndarray, present: uint64, order: np.ndarray, size: int) -> tuple[float, uint64]:
    """The best gain per draw and its left levels. The best subset is a cut of the levels in order of mean."""
    count, bits = 0, present
    while bits:
        level = _lowest_bit(bits)
        bits &= bits - ONE
        slot = count
        while slot and (
            totals[order[slot - 1], 0] * totals[level, 1] > totals[level, 0] * totals[order[slot - 1], 1]
        ):
            order[slot] = order[slot - 1]
            slot -= 1
        order[slot] = level
        count += 1
    best, best_levels, levels = 0.0, uint64(0), uint64(0)
    left_sum, left_size = 0.0, 0.0
    for slot in range(count):
        level = order[slot]
        score = left_sum * left_sum / (left_size * (size - left_size))
        if score > best:
            # Levels that the node never saw follow the larger child.
            best, best_levels = score, (levels | ~present if 2 * left_size >= size else levels)
        levels |= ONE << level
        left_sum += totals[level, 0]
        left_size += totals[level, 1]
        totals[level, 0] = totals[level, 1] = 0.0
    return best, best_levels


@inlined
def goes_left(node: np.void, value: float) -> bool:
    if node["left_levels"]:
        return ((node["left_levels"] >> uint64(value)) & ONE) == ONE
    return value <= node["threshold"]


@inlined
def descend(nodes: np.ndarray, position: int, values: np.ndarray, row: int, nodesize: int) -> int:
    """Follow a row from a node down to where a tree grown with `nodesize` would end."""
    while nodes[position]["variable"] != LEAF and nodes[position]["draws"] > nodesize:
        node = nodes[position]
        position = node["left"] + (not goes_left(node, values[row, node["variable"]]))
    return position
