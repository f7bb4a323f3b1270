"""Smoothing that stops at color edges, by recursive filters along rows and then columns."""

import math

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.color import unpack_color
from mstrack.jit.decorators import as_unsigned, compiled
from mstrack.jit.simd import LANE_COUNT, load, store


@compiled
def compute_conductance(colors: Array, bandwidth: float, length: float) -> Array:
    """Return the (2, H, W) weights that join each of the (H, W, 4) `colors` to the next along x, and along y.

    A weight is exp(−1 / `length`), times a Gaussian of the color difference. Those past the last column or row are
    not used.
    """
    height, width = colors.shape[:2]
    packed, conductance = colors.reshape(-1).view(i32), np.zeros((2, height, width), f32)
    for axis in range(2):
        following, distances = packed[width if axis else 1 :], conductance[axis].reshape(-1)
        for k in range(len(following)):
            a, b = unpack_color(packed[k]), unpack_color(following[k])
            distances[k] = (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2
        for k in range(0, len(distances), LANE_COUNT):
            store(distances, k, math.exp(max(-0.5 / bandwidth**2 * load(distances, k), -20) - 1 / length))
    return conductance


@compiled
def diffuse_values(values: Array, conductance: Array, limit: float) -> Array:
    """Return the (H, W) float32 `values`, clipped to ±`limit` and filtered in all four directions. H is even."""
    (height, width), result = values.shape, np.empty_like(values)
    for k in range(0, values.size, LANE_COUNT):
        store(result, (0, k), min(max(load(values, (0, k)), -limit), limit))
    for i in range(0, height, 2):  # two rows at once, since each step waits for the one before
        upper, lower, upper_weights, lower_weights = result[i], result[i + 1], conductance[0, i], conductance[0, i + 1]
        a, b = upper[0], lower[0]
        for j in range(width - 1):
            k = as_unsigned(j + 1)
            a, b = upper[k] + upper_weights[j] * (a - upper[k]), lower[k] + lower_weights[j] * (b - lower[k])
            upper[k], lower[k] = a, b
        for j in range(width - 1):
            k = as_unsigned(width - 2 - j)
            a, b = upper[k] + upper_weights[k] * (a - upper[k]), lower[k] + lower_weights[k] * (b - lower[k])
            upper[k], lower[k] = a, b
    for step in range(2 * height - 2):
        source = step if step < height - 1 else 2 * height - 2 - step
        row = source + 1 if step < height - 1 else source - 1
        for j in range(0, width, LANE_COUNT):
            value, weight = load(result, (row, j)), load(conductance, (1, min(row, source), j))
            store(result, (row, j), value + weight * (load(result, (source, j)) - value))
    return result


@compiled
def compute_probability(log_odds: Array) -> Array:
    """Return the logistic function of the (H, W) float32 `log_odds`."""
    probability = np.empty_like(log_odds)
    for k in range(0, log_odds.size, LANE_COUNT):
        store(probability, (0, k), 1 / (1 + math.exp(min(-load(log_odds, (0, k)), 12))))
    return probability
