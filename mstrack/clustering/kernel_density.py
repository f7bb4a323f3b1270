"""The mean shift step and range queries on samples in a k-d tree. All lengths are in bandwidths."""

import math
from typing import NamedTuple

import numpy as np

from mstrack.clustering.kd_tree import KDTree, build_kd_tree, compute_box_distances, is_leaf, split_range
from mstrack.core.arrays import Array
from mstrack.core.kernels import GAUSSIAN, UNIFORM, evaluate_profile, get_support_radius
from mstrack.core.threads import parallel_map
from mstrack.jit.decorators import as_unsigned, compiled, inlined
from mstrack.jit.simd import LANE_COUNT, Vector, iota, load, reduce_max, reduce_sum, splat, store

LEAF_SIZE = 16 * LANE_COUNT  # points. A box test costs as much as dozens of SIMD distances, so leaves are large.
BOUNDARY_SCALE = 1 + 2e-5  # on the squared radius: exceeds its float32 error, so that boundary points are inside
TOLERANCE = 1e-3  # a path ends at a step this short, as in scikit-learn
MIN_RELATIVE_WEIGHT = 1e-28  # of the largest weight; a lower bound that keeps G · w from underflowing in float32
MAX_GAUSSIAN_CUTOFF = 6.0  # G is 1.5e-8 here, below float32 precision relative to G(0)
PAIRS_PER_TASK = 1 << 21  # seeds times samples: milliseconds of work, which amortizes the thread dispatch
MIN_SEEDS_PER_TASK = 8


class Samples(NamedTuple):
    """Per-sample and per-node data. Per-sample arrays are float32, in tree order, and padded by LANE_COUNT."""

    offsets: Array  # (d, n): from the low corner of the sample's leaf
    weights: Array
    precisions: Array  # 1 / hᵢ²
    mass: Array  # (nodes,): Σ w
    moment: Array  # (nodes, d): Σ w · (xᵢ − low corner)
    min_bandwidth2: Array  # (nodes,): the minimum hᵢ²
    max_bandwidth2: Array


class KernelDensityTree:
    """A k-d tree of points with positive weights and, if `bandwidths` is given, per-point bandwidths hᵢ."""

    def __init__(self, points: Array, weights: Array | None = None, bandwidths: Array | None = None) -> None:
        point_count, dimensions = points.shape
        self.points, self.bandwidths, self.tree = points, bandwidths, build_kd_tree(points, LEAF_SIZE)
        node_count, order = len(self.tree.subtree_end), self.tree.order
        w = np.ones(point_count + LANE_COUNT, np.float32)
        precisions = np.full(point_count + LANE_COUNT, 1 / BOUNDARY_SCALE, np.float32)
        if weights is not None:  # scaled by a power of two, which keeps sums of integer weights exact
            w[:point_count] = np.maximum(np.ldexp(weights[order], -math.frexp(weights.max())[1]), MIN_RELATIVE_WEIGHT)
        if bandwidths is not None:
            precisions[:point_count] /= bandwidths[order] ** 2
        offsets = np.zeros((dimensions, point_count + LANE_COUNT), np.float32)
        mass, min_bandwidth2, max_bandwidth2 = np.zeros((3, node_count))
        self.samples = Samples(
            offsets, w, precisions, mass, np.zeros((node_count, dimensions)), min_bandwidth2, max_bandwidth2
        )
        _compute_node_statistics(self.tree, self.samples)

    def find_modes(self, seeds: Array, kernel: int, max_steps: int, threads: int | None) -> tuple[Array, Array, Array]:
        """Run mean shift from (m, d) `seeds`. Return the final positions, masses Σ G · w, and step counts."""
        positions, mass, step_counts = np.array(seeds, order="C"), np.zeros(len(seeds)), np.zeros(len(seeds), np.intp)
        point_count, dimensions = self.points.shape
        cutoff = get_support_radius(kernel)
        if kernel == GAUSSIAN:  # its mass lies about √d bandwidths out
            cutoff = min(cutoff + math.sqrt(dimensions) - 1, MAX_GAUSSIAN_CUTOFF)

        def process_chunk(chunk: slice) -> None:
            scratch = np.empty(dimensions), np.empty(dimensions, np.float32), np.empty(LEAF_SIZE, np.float32)
            outputs = positions[chunk], mass[chunk], step_counts[chunk]
            _find_modes(self.tree, self.samples, kernel, cutoff**2, max_steps, *outputs, *scratch)

        chunk_size = max(PAIRS_PER_TASK // point_count, MIN_SEEDS_PER_TASK)
        parallel_map(process_chunk, split_range(len(seeds), chunk_size), threads)
        return positions, mass, step_counts

    def compute_greedy_cover(self, radius: float, *, in_input_order: bool = False) -> tuple[Array, Array]:
        """Select representatives such that each point is within `radius` · hᵢ of one.

        A point becomes a representative unless an earlier one covers it. Points are visited in tree order, or with
        `in_input_order` in the order of `points`. Return the representatives' indices in `points`, and for each point
        the index of its representative in that array.
        """
        order, (point_count, dimensions) = self.tree.order, self.points.shape
        visit_order = np.argsort(order) if in_input_order else np.arange(point_count)
        assignments, representatives = np.full(point_count, -1), np.empty(point_count, np.intp)
        scratch = np.empty(dimensions), np.empty(dimensions, np.float32), np.empty(LANE_COUNT, np.float32)
        unassigned_counts = self.tree.stop - self.tree.start
        representative_count = _compute_greedy_cover(
            self.tree, self.samples, radius**2, visit_order, assignments, representatives, unassigned_counts, *scratch
        )
        input_assignments = visit_order  # reuses the buffer
        input_assignments[order] = assignments
        return representatives[:representative_count], input_assignments


@compiled
def _compute_node_statistics(tree: KDTree, samples: Samples) -> None:
    """Fill the sample offsets, and each node's mass, moment and bandwidth range, from the leaves up."""
    for node in range(len(tree.subtree_end) - 1, -1, -1):
        if is_leaf(tree, node):
            start, stop = as_unsigned(tree.start[node]), as_unsigned(tree.stop[node])
            mass, min_bandwidth2, max_bandwidth2 = 0.0, np.inf, 0.0
            for i in range(start, stop):
                mass += samples.weights[i]
                min_bandwidth2 = min(min_bandwidth2, 1 / samples.precisions[i])
                max_bandwidth2 = max(max_bandwidth2, 1 / samples.precisions[i])
            for axis in range(len(tree.columns)):
                moment, low = 0.0, tree.low[node, axis]
                for i in range(start, stop):
                    samples.offsets[axis, i] = tree.columns[axis, i] - low
                    moment += samples.weights[i] * (tree.columns[axis, i] - low)
                samples.moment[node, axis] = moment
        else:
            left, right = node + 1, tree.subtree_end[node + 1]
            mass = samples.mass[left] + samples.mass[right]
            min_bandwidth2 = min(samples.min_bandwidth2[left], samples.min_bandwidth2[right])
            max_bandwidth2 = max(samples.max_bandwidth2[left], samples.max_bandwidth2[right])
            for child in left, right:
                for axis in range(len(tree.columns)):
                    corner = tree.low[child, axis] - tree.low[node, axis]
                    samples.moment[node, axis] += samples.moment[child, axis] + samples.mass[child] * corner
        samples.mass[node] = mass
        samples.min_bandwidth2[node] = min_bandwidth2
        samples.max_bandwidth2[node] = max_bandwidth2


@inlined
def _compute_leaf_offset(tree: KDTree, node: int, x: Array, leaf_offset: Array) -> None:
    """Write `x`, relative to the low corner of the leaf `node`, to `leaf_offset`."""
    for axis in range(len(x)):
        leaf_offset[axis] = x[axis] - tree.low[as_unsigned(node), axis]


@inlined
def _compute_squared_distances(samples: Samples, i: int, leaf_offset: Array) -> Vector:
    """Return |xᵢ − x|² for the LANE_COUNT samples that start at index `i`."""
    distance2 = splat(0)
    for axis in range(len(leaf_offset)):
        offset = load(samples.offsets, (axis, i)) - leaf_offset[axis]
        distance2 += offset * offset
    return distance2


@inlined
def _sum_window(
    tree: KDTree,
    samples: Samples,
    kernel: int,
    cutoff2: float,
    x: Array,
    sums: Array,
    leaf_offset: Array,
    kernel_weights: Array,
) -> float:
    """Compute the sums of the mean shift step: return Σ G · w, and write Σ G · w · (xᵢ − x) to `sums`."""
    for axis in range(len(x)):
        sums[axis] = 0.0
    mass, node = 0.0, 0
    while node < len(tree.subtree_end):
        min_distance2, max_distance2 = compute_box_distances(tree, node, x)
        if min_distance2 > cutoff2 * samples.max_bandwidth2[node]:
            node = tree.subtree_end[node]
        elif kernel == UNIFORM and max_distance2 <= samples.min_bandwidth2[node]:  # G is 1 on the entire box
            mass += samples.mass[node]
            for axis in range(len(x)):
                sums[axis] += samples.moment[node, axis] + samples.mass[node] * (tree.low[node, axis] - x[axis])
            node = tree.subtree_end[node]
        else:
            if is_leaf(tree, node):
                _compute_leaf_offset(tree, node, x, leaf_offset)
                start, stop, weight_sum = tree.start[node], tree.stop[node], splat(0)
                for i in range(start, stop, LANE_COUNT):
                    r2 = _compute_squared_distances(samples, i, leaf_offset) * load(samples.precisions, i)
                    kernel_weight = (
                        evaluate_profile(kernel, r2)
                        * ((r2 <= cutoff2) * (iota() < stop - i))
                        * load(samples.weights, i)
                    )
                    store(kernel_weights, i - start, kernel_weight)
                    weight_sum += kernel_weight
                leaf_mass = reduce_sum(weight_sum)
                if leaf_mass > 0:
                    mass += leaf_mass
                    for axis in range(len(x)):
                        moment = splat(0)
                        for i in range(start, stop, LANE_COUNT):
                            moment += load(kernel_weights, i - start) * (
                                load(samples.offsets, (axis, i)) - leaf_offset[axis]
                            )
                        sums[axis] += reduce_sum(moment)
            node += 1
    return mass


@compiled
def _find_modes(
    tree: KDTree,
    samples: Samples,
    kernel: int,
    cutoff2: float,
    max_steps: int,
    positions: Array,
    mass: Array,
    step_counts: Array,
    sums: Array,
    leaf_offset: Array,
    kernel_weights: Array,
) -> None:
    """Move each of the (m, d) `positions` to its mode in place, and fill `mass` and `step_counts`."""
    for j in range(len(positions)):
        x, step_length2 = positions[j], np.inf
        while step_counts[j] < max_steps and step_length2 > TOLERANCE**2:
            mass[j] = _sum_window(tree, samples, kernel, cutoff2, x, sums, leaf_offset, kernel_weights)
            step_counts[j] += 1
            step_length2 = 0.0
            if mass[j] > 0:
                for axis in range(len(x)):
                    step = sums[axis] / mass[j]
                    x[axis] += step
                    step_length2 += step * step


@compiled
def _compute_greedy_cover(
    tree: KDTree,
    samples: Samples,
    radius2: float,
    visit_order: Array,
    assignments: Array,
    representatives: Array,
    unassigned_counts: Array,
    x: Array,
    leaf_offset: Array,
    lane_mask: Array,
) -> int:
    """Fill `assignments` and `representatives`, and return the number of representatives.

    `unassigned_counts` has each leaf's number of uncovered points, so that completed leaves are skipped.
    """
    representative_count = 0
    for visit_index in range(len(visit_order)):
        representative = visit_order[visit_index]
        if assignments[representative] >= 0:
            continue
        for axis in range(len(x)):
            x[axis] = tree.columns[axis, representative]
        limit, node = radius2 / samples.precisions[representative], 0
        while node < len(tree.subtree_end):
            if unassigned_counts[node] == 0 or compute_box_distances(tree, node, x)[0] > limit:
                node = tree.subtree_end[node]
                continue
            if is_leaf(tree, node):
                _compute_leaf_offset(tree, node, x, leaf_offset)
                for i in range(tree.start[node], tree.stop[node], LANE_COUNT):
                    in_range = _compute_squared_distances(samples, i, leaf_offset) <= limit
                    if reduce_max(in_range) > 0:
                        store(lane_mask, 0, in_range)
                        for lane in range(min(LANE_COUNT, tree.stop[node] - i)):
                            is_assigned = (lane_mask[lane] > 0) & (assignments[as_unsigned(i + lane)] < 0)
                            assignments[as_unsigned(i + lane)] += is_assigned * (representative_count + 1)
                            unassigned_counts[node] -= is_assigned
            node += 1
        representatives[representative_count] = tree.order[representative]
        representative_count += 1
    return representative_count
