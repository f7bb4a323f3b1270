"""Region labeling: group adjacent pixels whose modes are close, and merge small regions into their neighbors."""

import numpy as np

from mstrack.core.arrays import Array
from mstrack.core.threads import parallel_map
from mstrack.jit.decorators import as_unsigned, compiled, inlined
from mstrack.jit.simd import LANE_COUNT, load, splat, store
from mstrack.segmentation.float_step import NO_DATA_COLOR
from mstrack.segmentation.smoothing import Modes, split_into_strips

NO_DATA_LABEL = -1
# Modes are grouped when they are within hs, and within this fraction of hr. Grouping is transitive, so at a full hr
# one chain of small steps is enough to join both sides of a soft edge.
GROUPING_FACTOR = 0.5
MIN_SQUARED_DISTANCE = 1.5  # pixels²; adjacent pixels that do not move are within reach of any hs
_NO_NEIGHBOR = 2**63 - 1


def label_regions(modes: Modes, threads: int | None) -> tuple[Array, Array]:
    """Return the (H, W) labels of 4-connected regions, and their totals: a size and then a sum of mode colors."""
    height, width = modes.indices.shape
    parents, strips = np.empty(height * width, np.int32), split_into_strips(height, width)
    squared_thresholds = max(modes.spatial**2, MIN_SQUARED_DISTANCE), (GROUPING_FACTOR * modes.color) ** 2

    def link_strip(rows: slice) -> Array:
        """Link the pixels within `rows`, and return those of the first row that join the row above."""
        buffers = np.zeros((2, modes.points.shape[1], width + LANE_COUNT + 1), np.float32)
        links = np.zeros((3, width + LANE_COUNT), np.float32)
        _link_pixels(modes.indices, modes.points, *squared_thresholds, rows.start, rows.stop, buffers, links, parents)
        pixels: Array = np.flatnonzero(links[2, :width]) + rows.start * width
        return pixels

    seams = np.concatenate(parallel_map(link_strip, strips, threads))
    union_pairs(np.stack([seams, seams - width], 1, dtype=np.int32), parents)
    labels, count = parents.reshape(height, width), label_sets(parents)
    totals = np.zeros((count, modes.points.shape[1] - 1))  # float32 would lose precision in large regions
    _accumulate_regions(parents, modes.indices.ravel(), modes.points, totals)
    return labels, totals


def merge_small_regions(labels: Array, totals: Array, min_size: int) -> tuple[Array, Array]:
    """Merge regions under `min_size` pixels into neighbors, in `labels`. Return the new sizes and color sums."""
    pairs, groups, final_labels = find_borders(labels), labels.ravel(), np.arange(len(totals), dtype=np.int32)
    while True:
        means, is_small = (totals[:, 1:] / totals[:, :1]).astype(np.float32), totals[:, 0] < min_size
        parents = np.arange(len(totals), dtype=np.int32)
        pairs = pairs[: _link_small_regions(pairs, groups, means, is_small, parents)]
        if not len(pairs):  # any remaining small regions are isolated by no-data
            remap_labels(labels, final_labels)
            return totals[:, 0].astype(np.int32), totals[:, 1:].astype(np.float32)
        groups, count = parents, label_sets(parents)
        totals, final_labels = sum_by_group(groups, totals, count), groups.take(final_labels)


def find_borders(labels: Array) -> Array:
    """Return the (n, 2) flat indices of the adjacent pixels that are in different regions of the (H, W) `labels`."""
    max_count = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
    pairs = np.empty((max_count + 1, 2), np.int32)
    return pairs[: _collect_borders(labels, pairs)]


@inlined
def find_root(parents: Array, node: int) -> int:
    """Return the root of `node` in the union-find forest `parents`, with path halving."""
    while parents[as_unsigned(node)] != node:
        parents[as_unsigned(node)] = parents[as_unsigned(parents[as_unsigned(node)])]
        node = parents[as_unsigned(node)]
    return node


@inlined
def union_sets(parents: Array, a: int, b: int) -> None:
    """Merge the sets of `a` and `b`. The lower root becomes the parent, so a parent always precedes its child."""
    a, b = find_root(parents, a), find_root(parents, b)
    parents[as_unsigned(max(a, b))] = min(a, b)


@compiled
def label_sets(parents: Array) -> int:
    """Replace each node's parent by its set's label, in order of first appearance. Return the number of sets."""
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node], count = count, count + 1
        elif parents[node] != NO_DATA_LABEL:
            parents[node] = parents[as_unsigned(parents[node])]
    return count


@compiled
def remap_labels(labels: Array, groups: Array) -> None:
    """Replace each of the (H, W) `labels` by groups[label], in place."""
    for i in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            if labels[i, j] != NO_DATA_LABEL:
                labels[i, j] = groups[as_unsigned(labels[i, j])]


def sum_by_group(groups: Array, values: Array, group_count: int) -> Array:
    """Return the sum of the rows of `values` in each group. `groups` has the group index of each row."""
    sums = np.zeros((group_count, values.shape[1]), values.dtype)
    _accumulate_rows(groups, values, sums)
    return sums


@compiled
def _accumulate_rows(groups: Array, values: Array, sums: Array) -> None:
    for i in range(len(groups)):
        for column in range(values.shape[1]):
            sums[as_unsigned(groups[i]), column] += values[i, column]


@compiled
def union_pairs(pairs: Array, parents: Array) -> None:
    """Merge the sets of each of the (n, 2) `pairs` of nodes."""
    for index in range(len(pairs)):
        union_sets(parents, pairs[index, 0], pairs[index, 1])


@compiled
def _link_pixels(
    indices: Array,
    points: Array,
    hs2: float,
    hr2: float,
    top: int,
    bottom: int,
    rows: Array,
    links: Array,
    parents: Array,
) -> None:
    """Link each pixel in rows `top` to `bottom` to its left and upper neighbors in them, if their modes are close.

    `rows` is scratch memory for the modes of two rows, as planes that start at column 1. `links` has three rows of 0 or
    1: whether each pixel is close to its left and its upper neighbor, and as an output the latter for row `top`.
    """
    width, column_count = indices.shape[1], points.shape[1]
    for i in range(max(top - 1, 0), bottom):
        row = rows[i % 2]
        for j in range(width):
            point = points[indices[i, j]]
            row[0, j + 1], row[1, j + 1], row[2, j + 1] = point[0], point[1], point[2]
            row[3, j + 1], row[4, j + 1] = point[3], point[4]
        for column in range(5, column_count):
            for j in range(width):
                row[column, j + 1] = points[indices[i, j], column]
        if i < top:
            continue
        for up in range(2):
            neighbors = rows[(i - up) % 2]
            for j in range(0, width, LANE_COUNT):
                dx = load(row, (0, j + 1)) - load(neighbors, (0, j + up))
                dy = load(row, (1, j + 1)) - load(neighbors, (1, j + up))
                color2 = splat(0)
                for column in range(2, column_count):
                    d = load(row, (column, j + 1)) - load(neighbors, (column, j + up))
                    color2 += d * d
                is_linked = (color2 < hr2) * (dx * dx + dy * dy <= hs2) * (load(row, (2, j + 1)) < NO_DATA_COLOR / 2)
                store(links, (2 if up and i == top else up, j), is_linked * np.float32(i >= up))
        links[0, 0], left = 0, 0  # the choice of parent is arithmetic, because a branch would be unpredictable
        for j in range(width):
            index = i * width + j
            upper = parents[as_unsigned(index - width if i > top else index)]
            is_left_linked, is_upper_linked = links[0, j] > 0, links[1, j] > 0
            parent = index | indices[i, j] >> 31  # NO_DATA_LABEL for NO_MODE
            parent += (left - parent) * is_left_linked
            parent += (upper - parent) * is_upper_linked
            if is_left_linked & (left != parent):
                union_sets(parents, left, parent)
            parents[as_unsigned(index)] = left = parent


@compiled
def _accumulate_regions(labels: Array, indices: Array, points: Array, totals: Array) -> None:
    """Add 1 and the mode's color to the `totals` of each pixel's region. `labels` and `indices` are flat."""
    for pixel in range(len(labels)):
        if labels[pixel] != NO_DATA_LABEL:
            total, point = totals[as_unsigned(labels[pixel])], points[as_unsigned(indices[pixel])]
            total[0], total[1] = total[0] + 1, total[1] + point[2]
            total[2], total[3] = total[2] + point[3], total[3] + point[4]
            for column in range(4, len(total)):
                total[column] += point[column + 1]


@compiled
def _collect_borders(labels: Array, pairs: Array) -> int:
    """Write the results of `find_borders` to `pairs`, which needs one spare row. Return their number."""
    (height, width), count = labels.shape, 0
    for i in range(height):
        lower_row = as_unsigned(min(i + 1, height - 1))
        for j in range(width):
            pixel, label = i * width + j, labels[i, j]
            right, lower = labels[i, as_unsigned(min(j + 1, width - 1))], labels[lower_row, j]
            pairs[as_unsigned(count), 0], pairs[as_unsigned(count), 1] = pixel, pixel + 1
            count += (label != right) & (label | right != NO_DATA_LABEL)
            pairs[as_unsigned(count), 0], pairs[as_unsigned(count), 1] = pixel, pixel + width
            count += (label != lower) & (label | lower != NO_DATA_LABEL)
    return count


@compiled
def _link_small_regions(pairs: Array, groups: Array, means: Array, is_small: Array, parents: Array) -> int:
    """Link each region that `is_small` to the neighbor whose mean color is nearest.

    `groups` maps the (n, 2) `pairs` to adjacent regions. Those of which one is small are written to the first rows of
    `pairs`, and their number is returned.
    """
    count, nearest = 0, np.empty(len(means), np.int64)  # a distance in the upper half, and a region in the lower
    for region in range(len(means)):
        nearest[region] = _NO_NEIGHBOR
    for index in range(len(pairs)):
        a, b = as_unsigned(groups[as_unsigned(pairs[index, 0])]), as_unsigned(groups[as_unsigned(pairs[index, 1])])
        pairs[as_unsigned(count), 0], pairs[as_unsigned(count), 1] = a, b
        count += (a != b) & (is_small[a] | is_small[b])
    for index in range(count):
        a, b = as_unsigned(pairs[index, 0]), as_unsigned(pairs[index, 1])
        d0, d1, d2 = means[a, 0] - means[b, 0], means[a, 1] - means[b, 1], means[a, 2] - means[b, 2]
        distance2 = d0 * d0 + d1 * d1 + d2 * d2
        for band in range(3, means.shape[1]):
            distance2 += (means[a, band] - means[b, band]) ** 2
        key = np.int64(np.float32(distance2).view(np.int32)) << 32  # positive floats are ordered as their bits
        nearest[a], nearest[b] = min(nearest[a], key | pairs[index, 1]), min(nearest[b], key | pairs[index, 0])
    for region in range(len(means)):
        if is_small[region] and nearest[region] != _NO_NEIGHBOR:
            union_sets(parents, region, nearest[region] & 0xFFFFFFFF)
    return count
