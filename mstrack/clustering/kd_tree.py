"""A k-d tree with nearest neighbor search. Nodes are stored depth first, so that a traversal needs no stack."""

from typing import NamedTuple

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.threads import parallel_map
from mstrack.jit.decorators import as_unsigned, compiled, inlined

MAX_LEAF_EXTENT = 64.0  # keeps float32 offsets from a leaf's corner accurate to 4e-6 at any distance from the origin
NEAREST_LEAF_SIZE = 12  # points. The search computes one distance at a time, which favors small leaves.
QUERIES_PER_TASK = 32_768  # about a millisecond of work, which amortizes the thread dispatch


class KDTree(NamedTuple):
    """Node k contains columns start[k] to stop[k].

    Its children are k + 1 and subtree_end[k + 1]. For a leaf, subtree_end[k] is k + 1.
    """

    columns: Array  # (d, n): the points, in the tree's order
    order: Array  # (n,): the row of the input that each column came from
    start: Array
    stop: Array
    subtree_end: Array  # the first node that is not a descendant
    low: Array  # (nodes, d): the corners of each node's bounding box
    high: Array


def build_kd_tree(points: Array, leaf_size: int) -> KDTree:
    """Build the tree of (n, d) `points`, with at most `leaf_size` points in a leaf."""
    point_count, dimensions = points.shape
    columns, order = np.array(points.T, order="C"), np.arange(point_count)
    capacity = 16 * (point_count // leaf_size + 8)
    while True:
        links, corners = np.empty((3, capacity), np.intp), np.empty((2, capacity, dimensions))
        tree = KDTree(columns, order, *links, *corners)
        stack, scratch = np.empty((capacity + 1, 2), np.intp), np.empty((2, point_count), np.intp)
        if node_count := _split_nodes(tree, leaf_size, stack, scratch):
            return KDTree(columns, order, *links[:, :node_count], *corners[:, :node_count])
        capacity = min(4 * capacity, 2 * point_count)  # scattered points make small leaves


def find_nearest(targets: Array, points: Array, threads: int | None) -> Array:
    """Return, for each of the (n, d) `points`, the index of the nearest of the (m, d) `targets`."""
    tree, indices = build_kd_tree(targets, NEAREST_LEAF_SIZE), np.zeros(len(points), np.intp)
    points = np.require(points, requirements=["C", "W"])
    chunks = split_range(len(points), QUERIES_PER_TASK)
    parallel_map(lambda chunk: _query_nearest(tree, points[chunk], indices[chunk]), chunks, threads)
    return indices


def split_range(count: int, chunk_size: int) -> list[slice]:
    """Split range(`count`) into slices of `chunk_size` items."""
    return [slice(start, start + chunk_size) for start in range(0, count, chunk_size)]


@inlined
def is_leaf(tree: KDTree, node: int) -> bool:
    return bool(tree.subtree_end[as_unsigned(node)] == node + 1)


@inlined
def compute_box_distances(tree: KDTree, node: int, x: Array) -> tuple[float, float]:
    """Return the minimum and maximum squared distances from `x` to a node's bounding box."""
    min_distance2 = max_distance2 = 0.0
    for axis in range(len(x)):
        below, above = tree.low[as_unsigned(node), axis] - x[axis], x[axis] - tree.high[as_unsigned(node), axis]
        offset, far_offset = max(max(below, above), 0.0), min(below, above)
        min_distance2 += offset * offset
        max_distance2 += far_offset * far_offset
    return min_distance2, max_distance2


@inlined
def _permute(values: Array, destinations: Array, buffer: Array) -> None:
    """Move values[i] to values[destinations[i]], in place."""
    for i in range(len(values)):
        buffer[as_unsigned(destinations[i])] = values[i]
    for i in range(len(values)):
        values[i] = buffer[i]


@compiled
def _split_nodes(tree: KDTree, leaf_size: int, stack: Array, scratch: Array) -> int:
    """Split each node at the midpoint of its longest axis. Return the node count, or 0 if the arrays are too small."""
    destinations, buffer, float_buffer = scratch[0], scratch[1], scratch[1].view(np.float64)
    stack[0, 0], stack[0, 1] = 0, len(tree.order)
    depth, node_count = 1, 0
    while depth:
        if node_count == len(tree.start):
            return 0
        depth -= 1
        start, stop = stack[depth, 0], stack[depth, 1]
        tree.start[node_count], tree.stop[node_count] = start, stop
        split_axis, extent = 0, 0.0
        for axis in range(len(tree.columns)):
            values = tree.columns[axis, start:stop]
            low = high = values[0]
            for i in range(len(values)):
                low, high = min(low, values[i]), max(high, values[i])
            tree.low[node_count, axis], tree.high[node_count, axis] = low, high
            if high - low > extent:
                split_axis, extent = axis, high - low
        if stop - start > leaf_size or extent > MAX_LEAF_EXTENT:
            middle = (start + stop) // 2  # for points that are all the same
            if extent > 0:
                values, low = tree.columns[split_axis, start:stop], tree.low[node_count, split_axis]
                left, right = 0, stop - start - 1
                for i in range(len(values)):
                    goes_left = 2 * (values[i] - low) < extent
                    destinations[i] = left if goes_left else right
                    left += goes_left
                    right -= 1 - goes_left
                for axis in range(len(tree.columns)):
                    _permute(tree.columns[axis, start:stop], destinations, float_buffer)
                _permute(tree.order[start:stop], destinations, buffer)
                middle = start + left
            stack[depth, 0], stack[depth + 1, 0], stack[depth + 1, 1] = middle, start, middle
            depth += 2
        node_count += 1
    for node in range(node_count - 1, -1, -1):
        has_children = node + 1 < node_count and tree.start[node + 1] == tree.start[node]
        tree.subtree_end[node] = tree.subtree_end[tree.subtree_end[node + 1]] if has_children else node + 1
    return node_count


@inlined
def _search_leaf(tree: KDTree, node: int, x: Array, best_index: int, min_distance2: float) -> tuple[int, float]:
    """Return the index and squared distance of the nearest point so far, after scanning the leaf `node`."""
    for i in range(tree.start[node], tree.stop[node]):
        distance2 = 0.0
        for axis in range(len(x)):
            offset = tree.columns[axis, as_unsigned(i)] - x[axis]
            distance2 += offset * offset
        if distance2 < min_distance2:
            best_index, min_distance2 = i, distance2
    return best_index, min_distance2


@compiled
def _query_nearest(tree: KDTree, points: Array, indices: Array) -> None:
    for j in range(len(points)):
        x, first_leaf = points[j], 0
        while not is_leaf(tree, first_leaf):  # descend to a likely leaf, whose distance prunes most others
            left, right = first_leaf + 1, tree.subtree_end[first_leaf + 1]
            first_leaf = (
                left if compute_box_distances(tree, left, x)[0] <= compute_box_distances(tree, right, x)[0] else right
            )
        best_index, min_distance2 = _search_leaf(tree, first_leaf, x, tree.start[first_leaf], np.inf)
        node = 1
        while node < len(tree.subtree_end):
            if node == first_leaf or compute_box_distances(tree, node, x)[0] >= min_distance2:
                node = tree.subtree_end[node]
                continue
            if is_leaf(tree, node):
                best_index, min_distance2 = _search_leaf(tree, node, x, best_index, min_distance2)
            node += 1
        indices[j] = tree.order[best_index]
