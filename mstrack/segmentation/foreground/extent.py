"""Where a mask lies: the prior from a box, and the box of a mask."""

import numpy as np
from numpy import float32 as f32

from mstrack.core.arrays import Array
from mstrack.core.boxes import Box
from mstrack.jit.decorators import compiled, inner
from mstrack.segmentation.foreground.patch import Grid

PRIOR_EDGE, SURROUND_EDGE = 0.9, 1.1  # half sides: where the prior starts to fall, and where the background starts
TAIL_FRACTION = 0.003  # of a mask's area, which may lie beyond each side of its box


@compiled
def compute_box_prior(
    offsets: tuple[Array, Array], given_offsets: tuple[Array, Array], weights: tuple[float, float, float, float]
) -> tuple[Array, Array]:
    """Return the prior log odds of each sample, and 1 for those that surround the box.

    `offsets` are from `Grid.compute_offsets` for the expected box, and `given_offsets` for the caller's. `weights` are
    the bias, and the penalties for the squared radius and for the distance outside each box.
    """
    (u, v), (given_u, given_v), edge = offsets, given_offsets, f32(PRIOR_EDGE)
    bias, radius_weight, outside_weight, given_weight = (
        f32(weights[0]),
        f32(weights[1]),
        f32(weights[2]),
        f32(weights[3]),
    )
    log_odds, surround = np.empty((len(v), len(u)), f32), np.empty((len(v), len(u)), f32)
    for i in range(len(v)):
        for j in range(len(u)):
            distance, given_distance = max(u[j], v[i]), max(given_u[j], given_v[i])
            log_odds[i, j] = (
                bias
                - radius_weight * min(u[j] * u[j] + v[i] * v[i], f32(2))
                - outside_weight * max(distance - edge, f32(0))
                - given_weight * min(max(given_distance - edge, f32(0)), f32(1))
            )
            surround[i, j] = f32(1) if distance > f32(SURROUND_EDGE) else f32(0)
    return log_odds, surround


def measure_mask(probability: Array, grid: Grid) -> tuple[Box, float]:
    """Return the box and the area, in the image's pixels, of the samples whose `probability` is over 0.5."""
    left, top, right, bottom, count = _measure_samples(probability)
    step = grid.step
    return Box(
        grid.left + step * left, grid.top + step * top, step * (right - left), step * (bottom - top)
    ), count * step**2


@compiled
def _measure_samples(probability: Array) -> tuple[float, float, float, float, float]:
    height, width = probability.shape
    columns, rows, count = np.zeros(width, f32), np.empty(height, f32), 0.0
    for i in range(height):
        row_count = f32(0)
        for j in range(width):
            is_foreground = f32(1) if probability[i, j] > f32(0.5) else f32(0)
            columns[j] += is_foreground
            row_count += is_foreground
        rows[i], count = row_count, count + float(row_count)
    tail = TAIL_FRACTION * count
    right, bottom = _find_quantile(columns, count - tail), _find_quantile(rows, count - tail)
    return _find_quantile(columns, tail), _find_quantile(rows, tail), right, bottom, count


@inner
def _find_quantile(counts: Array, total: float) -> float:
    """Return the position at which the cumulative sum of `counts` reaches `total`."""
    for k in range(len(counts)):
        if counts[k] > total:
            return float(k + total / counts[k])
        total -= counts[k]
    return 0.0
