"""Validation and normalization of the arguments of clustering."""

import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Array
from mstrack.core.validation import as_points, as_weights

MAX_COORDINATE = 1e150  # in bandwidths from the origin. Squared distances overflow from about 1e154.


def validate_points(points: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array | None]:
    """Return `points` as (n, d), and `weights` as (n,) or None."""
    array = as_points(points)
    if weights is None:
        return array, None
    w = as_weights(weights, len(array))
    if not w.any():
        raise ValueError("weights are all zero: at least one must be positive")
    return array, w


def drop_zero_weights(points: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Return `points` and `weights` without the rows whose weight is 0."""
    return (points, weights) if weights is None or weights.all() else (points[weights > 0], weights[weights > 0])


def divide_by_bandwidth(points: Array, bandwidth: float) -> Array:
    """Return `points` in units of `bandwidth`, after checking that squared distances cannot overflow."""
    if max(float(points.max()), -float(points.min())) / bandwidth > MAX_COORDINATE:
        raise ValueError(
            f"a point is over {MAX_COORDINATE:g} bandwidths from the origin: remove it, or raise the bandwidth"
        )
    return np.divide(points, bandwidth)
