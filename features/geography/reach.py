"""This is the inner loop of accessibility, which sums weights within network distances of many nodes."""

import numpy as np

from features.compiling import compiled

BUCKETS = 1024
UNREACHED = np.uint32(2**32 - 1)


@compiled
def totals_within(
    first_edge: np.ndarray,
    heads: np.ndarray,
    lengths: np.ndarray,
    weight_row: np.ndarray,
    weights: np.ndarray,
    radii: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """Sum `weights` over the nodes within each of the ascending `radii`, as [source, radius, weight].

    Node n has the edges `first_edge[n]:first_edge[n + 1]` and the weights `weights[weight_row[n]]`, where row
    0 means that it has none. Integers are uint32, so that numba does not check for negative indices.
    Distances are whole millimetres, so a node exactly at a radius is always inside it.

    The search is Dijkstra's, with a bucket queue in place of a heap. Each bucket is a circular linked list of
    nodes, whose head is the entry `nodes + bucket`. A bucket is not sorted by distance, so a node is queued
    again if its distance falls, and weights are added only when all distances are final.
    """
    nodes = len(first_edge) - 1
    limit = radii[-1]
    shift = np.uint32(0)
    while limit >> shift >= BUCKETS:
        shift = np.uint32(shift + 1)
    distance = np.full(nodes, UNREACHED, np.uint32)
    reached = np.empty(nodes, np.uint32)
    after = np.arange(nodes + BUCKETS).astype(np.uint32)  # A node that links to itself is not queued.
    before = after.copy()
    totals = np.zeros((len(sources), len(radii), weights.shape[1]))

    for index, source in enumerate(sources):
        distance[source] = 0
        reached[0] = source
        count = 1
        after[nodes] = before[nodes] = source
        after[source] = before[source] = nodes
        for bucket in range(nodes, nodes + (limit >> shift) + 1):
            ring = np.uint32(bucket)
            while after[ring] != ring:
                node = after[ring]
                after[ring] = after[node]
                before[after[node]] = ring
                after[node] = before[node] = node
                so_far = distance[node]
                for edge in range(first_edge[node], first_edge[np.uint32(node + 1)]):
                    head = heads[np.uint32(edge)]
                    further = np.uint32(so_far + lengths[np.uint32(edge)])
                    if further >= distance[head] or further > limit:
                        continue
                    if distance[head] == UNREACHED:
                        reached[np.uint32(count)] = head
                        count += 1
                    else:
                        after[before[head]] = after[head]
                        before[after[head]] = before[head]
                    distance[head] = further
                    queue = np.uint32(nodes + (further >> shift))
                    last = before[queue]
                    after[last] = before[queue] = head
                    before[head] = last
                    after[head] = queue

        sums = totals[index]
        for node in reached[:count]:
            row = weight_row[node]
            if row:
                band = 0
                for radius in radii:
                    band += distance[node] > radius
                for column in range(weights.shape[1]):
                    sums[np.uint32(band), column] += weights[row, column]
            distance[node] = UNREACHED
        for band in range(1, len(radii)):
            for column in range(weights.shape[1]):
                sums[band, column] += sums[band - 1, column]
    return totals
