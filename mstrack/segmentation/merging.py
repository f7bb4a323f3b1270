"""Hierarchical merging of adjacent regions, lowest cost first, recorded as a merge tree.

    cost = (histogram distance + a)^p · (mean strength of their border + b)^q · √area · (√area / border length)^r

where area is the harmonic mean of the two.

Each round merges the lowest-cost independent pairs, so run time is near linear in the number of regions.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.jit.simd import load, reduce_sum, splat, store
from mstrack.segmentation.merge_features import BIN_COUNT, MergeFeatures
from mstrack.segmentation.regions import NO_DATA_LABEL, find_borders, find_root, label_sets, union_pairs, union_sets

HISTOGRAM_WEIGHTS = 0.45, 0.3, 0.9, 1.6  # of L, u, v and texture: lightness varies most within one object
DISTANCE_FLOOR, DISTANCE_POWER = 0.01, 0.68  # a and p
BORDER_FLOOR, BORDER_POWER = 0.06, 1.45  # b and q
BORDER_LENGTH_POWER = 0.32  # r: a border that is short relative to the smaller region costs more
UNIT_COST = 0.152  # the cost at `merge=1`, where regions agree best with the BSDS500 ground truth
ROUND_FRACTION = 0.12  # of the edges, those of lowest cost, are candidates in one round
MAX_GROWTH = 0.15  # a region can merge again in a round until it has grown by this fraction of its area
_TOTAL_WEIGHT = sum(HISTOGRAM_WEIGHTS)
# Of the two sums in the cost, the area and the border length. Logarithms are much faster than powers.
_COST_POWERS = np.array([DISTANCE_POWER, BORDER_POWER, (1 + BORDER_LENGTH_POWER) / 2, -BORDER_LENGTH_POWER], f32)


class MergeTree(NamedTuple):
    """The sequence of merges."""

    pairs: Array
    """(merges, 2): one initial region from each side."""
    heights: Array
    """(merges,): the value of `merge` above which each is applied, non-decreasing."""

    def compute_labels(self, region_count: int, merge_count: int) -> tuple[Array, int]:
        """Return the label of each initial region after `merge_count` merges, and the number of labels."""
        groups = np.arange(region_count, dtype=np.int32)
        union_pairs(self.pairs[:merge_count], groups)
        return groups, label_sets(groups)


def build_merge_tree(labels: Array, sizes: Array, features: MergeFeatures) -> MergeTree:
    """Merge the regions of the (H, W) `labels`, whose pixel counts are `sizes`, until no adjacent pair is left."""
    counts = np.zeros((len(sizes), 4 * BIN_COUNT), np.int32)
    _accumulate_histograms(labels.ravel(), _resize_to_labels(features.bins, labels).reshape(-1, 4), counts)
    histograms, areas, parents = counts.astype(f32), sizes.astype(f32), np.arange(len(sizes), dtype=np.int32)
    edges, groups = find_borders(labels), labels.ravel()
    borders = np.ones(edges.shape, f32)  # the length, and the sum of the strength
    strengths = _resize_to_labels(features.edge_strength, labels).take(edges)
    borders[:, 1] = (strengths[:, 0] + strengths[:, 1]) / 2
    pairs, heights, added_areas = [np.empty((0, 2), np.int32)], [np.empty(0, f32)], np.zeros(len(sizes), f32)
    while edge_count := _combine_edges(edges, borders, groups, min(len(edges), 3 * len(sizes))):
        edges, borders, groups = edges[:edge_count], borders[:edge_count], parents
        factors = np.empty((len(_COST_POWERS), edge_count), f32)
        _compute_cost_factors(edges, borders, histograms, areas, factors)
        log_costs = np.einsum("i,ij", _COST_POWERS, np.log(factors, out=factors))
        candidates = _find_lowest(log_costs, math.ceil(ROUND_FRACTION * edge_count))
        selected = candidates[: _apply_merges(edges, candidates, histograms, areas, added_areas, parents)]
        pairs.append(edges[selected])
        heights.append(log_costs[selected])
    costs = np.exp(np.concatenate(heights), dtype=float) / (math.sqrt(sizes.sum()) * UNIT_COST)
    costs *= (labels.size / sizes.sum()) ** (BORDER_LENGTH_POWER / 2)
    return MergeTree(np.concatenate(pairs), np.maximum.accumulate(costs))


def _resize_to_labels(values: Array, labels: Array) -> Array:
    if values.shape[:2] == labels.shape:
        return values
    return cv2.resize(values, labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _find_lowest(values: Array, count: int) -> Array:
    """Return the indices of the `count` lowest `values`, in ascending order of value and then of index."""
    indices = (values <= np.partition(values, count - 1)[count - 1]).nonzero()[0]
    lowest: Array = indices[values[indices].argsort(kind="stable")[:count]]
    return lowest


@compiled
def _accumulate_histograms(labels: Array, bins: Array, counts: Array) -> None:
    for pixel in range(len(labels)):
        if labels[pixel] != NO_DATA_LABEL:
            for k in range(4):
                counts[as_unsigned(labels[pixel]), as_unsigned(k * BIN_COUNT + bins[pixel, k])] += 1


@compiled
def _combine_edges(edges: Array, borders: Array, groups: Array, max_count: int) -> int:
    """Map `edges` to `groups`, and sum the `borders` of each pair of distinct groups, in place. Return their number.

    That is at most `max_count`: a planar graph has fewer than three edges for each node.
    """
    count, table = 0, np.empty(3 * max_count + 1, np.int32)  # a hash table of edge indices, with linear probing
    for slot in range(len(table)):
        table[slot] = -1
    for edge in range(len(edges)):
        a, b = groups[as_unsigned(edges[edge, 0])], groups[as_unsigned(edges[edge, 1])]
        low, high, length, strength = min(a, b), max(a, b), borders[edge, 0], borders[edge, 1]
        if low == high:
            continue
        slot = ((low * 0x9E3779B1 + high * 0x85EBCA6B) & 0xFFFFFFFF) * len(table) >> 32
        index = table[slot]
        while index >= 0 and (edges[index, 0] != low) | (edges[index, 1] != high):
            slot = (slot + 1) % len(table)
            index = table[slot]
        if index < 0:
            table[slot], edges[count, 0], edges[count, 1] = count, low, high
            borders[count, 0], borders[count, 1], count = length, strength, count + 1
        else:
            borders[index, 0], borders[index, 1] = borders[index, 0] + length, borders[index, 1] + strength
    return count


@compiled
def _compute_cost_factors(edges: Array, borders: Array, histograms: Array, areas: Array, factors: Array) -> None:
    """Write the bases of _COST_POWERS for each edge to the (4, n) `factors`.

    The histogram distance is a weighted sum of 1 − ρ over four histograms, where ρ is the Bhattacharyya coefficient.
    """
    for edge in range(len(edges)):
        a, b, overlap = as_unsigned(edges[edge, 0]), as_unsigned(edges[edge, 1]), splat(0)
        for k in range(4):
            p, q = load(histograms, (a, k * BIN_COUNT)), load(histograms, (b, k * BIN_COUNT))
            overlap += math.sqrt(p * q) * HISTOGRAM_WEIGHTS[k]
        distance = f32(_TOTAL_WEIGHT) - reduce_sum(overlap) / math.sqrt(areas[a] * areas[b])
        factors[0, edge] = distance + f32(DISTANCE_FLOOR)
        factors[1, edge] = borders[edge, 1] / borders[edge, 0] + f32(BORDER_FLOOR)
        factors[2, edge], factors[3, edge] = f32(2) * areas[a] * areas[b] / (areas[a] + areas[b]), borders[edge, 0]


@compiled
def _apply_merges(
    edges: Array, candidates: Array, histograms: Array, areas: Array, added_areas: Array, parents: Array
) -> int:
    """Merge the `candidates` whose costs are still valid after the earlier merges, and move them to the front.

    Return their number. The parent of each merged region becomes its root, which takes its histograms and area.
    """
    count = 0
    for index in range(len(candidates)):
        a, b = edges[candidates[index], 0], edges[candidates[index], 1]
        growth = max(added_areas[a] / areas[a], added_areas[b] / areas[b])
        if growth < MAX_GROWTH and find_root(parents, a) != find_root(parents, b):
            union_sets(parents, a, b)
            added_areas[a], added_areas[b] = added_areas[a] + areas[b], added_areas[b] + areas[a]
            candidates[count], count = candidates[index], count + 1
    for index in range(2 * count):
        region = edges[candidates[index // 2], index % 2]
        parents[region] = root = find_root(parents, region)
        added_areas[region] = 0
        if root != region and areas[region]:
            areas[root], areas[region] = areas[root] + areas[region], 0
            for start in range(0, 4 * BIN_COUNT, BIN_COUNT):
                store(histograms, (root, start), load(histograms, (root, start)) + load(histograms, (region, start)))
    return count
