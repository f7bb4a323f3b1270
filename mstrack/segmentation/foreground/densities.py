"""Kernel density estimates of the foreground and of the background, and the log odds that they give each sample."""

import math

import cv2
import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.jit.decorators import as_unsigned, compiled, inlined
from mstrack.jit.simd import LANE_COUNT, load, splat, store

LEVEL_COUNT = 16  # bins of a scalar cue
LEVEL_FLOOR, NEIGHBOR_FLOOR = 0.01, 0.05  # added to both densities, which bounds their ratio
NEIGHBOR_RADIUS = 5  # samples
NEIGHBOR_OFFSETS = np.array(
    [(0, 0), (-2, 0), (2, 0), (0, -2), (0, 2), (-1, -1), (-1, 1), (1, -1), (1, 1)]
    + [(y, x) for a, b in ((2, 5), (5, 2)) for y in (-a, a) for x in (-b, b)]
)


@inlined
def count_bins(bins: Array, probability: Array, weights: Array, histograms: Array) -> None:
    """Add the (n,) samples to the (bin count, 2) `histograms`: to the foreground by `probability`, times `weights`."""
    for k in range(len(bins)):
        index = as_unsigned(bins[k])
        histograms[index, 0] += weights[k] * probability[k]
        histograms[index, 1] += weights[k] * (f32(1) - probability[k])


@compiled
def fit_level_table(levels: Array, probability: Array, weights: Array) -> tuple[Array, float]:
    """Return the log odds of each of the uint8 `levels` of a cue, as a table of 256, from its two densities.

    Also return the separation of those densities: 1 minus their Bhattacharyya coefficient. Every other row is counted.
    """
    histograms, table, coefficient = np.zeros((LEVEL_COUNT, 2), f32), np.zeros(256, f32), 0.0
    for i in range(0, len(levels), 2):
        count_bins(levels[i], probability[i], weights[i], histograms)
    q_sum = o_sum = 0.0
    for k in range(LEVEL_COUNT):
        q_sum, o_sum = q_sum + histograms[k, 0], o_sum + histograms[k, 1]
    if min(q_sum, o_sum) < 0.01:
        return table, 0.0
    for k in range(LEVEL_COUNT):
        below, above = max(k - 1, 0), min(k + 1, LEVEL_COUNT - 1)
        q = (0.6 * histograms[k, 0] + 0.2 * (histograms[below, 0] + histograms[above, 0])) / q_sum
        o = (0.6 * histograms[k, 1] + 0.2 * (histograms[below, 1] + histograms[above, 1])) / o_sum
        table[k], coefficient = math.log((q + LEVEL_FLOOR) / (o + LEVEL_FLOOR)), coefficient + math.sqrt(q * o)
    return table, 1 - coefficient


def compute_neighbor_log_odds(colors: Array, reference: Array, bandwidth: float) -> Array:
    """Return the log odds of each of the (H, W, 4) `colors`, by the densities in the joint domain of `reference`.

    That is an aligned image of the same form, with the foreground probability in its last channel. The spatial kernel
    is uniform over NEIGHBOR_OFFSETS, and the color kernel is 1 / (1 + r²)².
    """
    radius = NEIGHBOR_RADIUS
    padded = cv2.copyMakeBorder(reference, radius, radius, radius, radius, cv2.BORDER_REPLICATE)
    planes = _split_channels(colors, 1 / bandwidth), _split_channels(padded, 1 / bandwidth)
    log_odds: Array = np.log(_compute_neighbor_odds(*planes))
    return log_odds


@compiled
def _split_channels(image: Array, scale: float) -> Array:
    """Return (4, H, W) float32 planes: the three colors times `scale`, and the last channel from 0 to 1."""
    planes, packed = np.empty((4, *image.shape[:2]), f32), image.reshape(-1).view(np.int32)
    for channel in range(4):
        plane, gain, shift = planes[channel].reshape(-1), f32(scale if channel < 3 else 1 / 255), np.int32(8 * channel)
        for k in range(len(packed)):
            plane[k] = gain * f32(np.int32(np.int32(packed[k] >> shift) & 255))
    return planes


@compiled
def _compute_neighbor_odds(planes: Array, reference: Array) -> Array:
    odds = np.empty(planes.shape[1:], f32)
    for i in range(planes.shape[1]):
        for j in range(0, planes.shape[2], LANE_COUNT):
            q = total = splat(0)
            for k in range(len(NEIGHBOR_OFFSETS)):
                y, x = i + NEIGHBOR_RADIUS + NEIGHBOR_OFFSETS[k, 0], j + NEIGHBOR_RADIUS + NEIGHBOR_OFFSETS[k, 1]
                a = load(planes, (0, i, j)) - load(reference, (0, y, x))
                b = load(planes, (1, i, j)) - load(reference, (1, y, x))
                c = load(planes, (2, i, j)) - load(reference, (2, y, x))
                weight = 1 / (1 + a * a + b * b + c * c)
                weight *= weight
                q, total = q + weight * load(reference, (3, y, x)), total + weight
            store(odds, (i, j), (q + NEIGHBOR_FLOOR) / (total - q + NEIGHBOR_FLOOR))
    return odds
