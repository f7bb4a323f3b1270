"""Bandwidth estimation from the distances between neighbors."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mstrack.clustering.validation import drop_zero_weights, validate_points
from mstrack.core.arrays import Array
from mstrack.core.kernels import EPANECHNIKOV, GAUSSIAN, GAUSSIAN_SUPPORT_RADIUS
from mstrack.core.validation import as_integer

DEFAULT_SAMPLE_SIZE = 2000  # points. The estimate from this many is accurate to a few percent.
LOCAL_FRACTION = 0.02  # of the points: these neighbors are in the same cluster, with up to 50 clusters
MIN_NEIGHBOR_COUNT = 6  # distances to fewer neighbors are mostly noise
LOCAL_VOLUME_FACTOR = 10.0  # the window volume, relative to the volume that contains those neighbors
LOCAL_RADIUS_FACTOR = 1.2  # a further factor on the radius, which dominates in high dimensions


def estimate_bandwidth(
    points: ArrayLike,
    *,
    quantile: float = 0.3,
    n_samples: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    weights: ArrayLike | None = None,
) -> float:
    """Return the mean radius around a point that contains a given fraction of the points, as in scikit-learn.

    Parameters
    ----------
    points : (n, d) array
    quantile : float from 0 to 1
        The fraction. Keep it below the fraction of the points in a typical cluster.
    n_samples : int, optional
        The maximum sample size, 2,000 by default. Run time is quadratic in it.
    random_state : int, RandomState or None
        The seed for sampling.
    weights : (n,) array, optional
        An integer weight counts as that many copies of the point.

    Returns
    -------
    float
        Always positive, even if the points are all the same.
    """
    if not 0 <= quantile <= 1:
        raise ValueError(f"quantile must be from 0 to 1, got {quantile!r}")
    sample_size = DEFAULT_SAMPLE_SIZE if n_samples is None else as_integer(n_samples, "n_samples", minimum=1)
    sample, w = _draw_sample(*drop_zero_weights(*validate_points(points, weights)), sample_size, random_state)
    return float(np.average(_compute_quantile_radii(sample, w, quantile), weights=w)) or _compute_fallback_bandwidth(
        sample
    )


def estimate_local_bandwidth(points: Array, weights: Array | None, kernel: int) -> float:
    """Return a bandwidth on the scale of one cluster, independent of the cluster count and robust to outliers."""
    sample, w = _draw_sample(points, weights, DEFAULT_SAMPLE_SIZE, 0)
    point_count, dimensions = sample.shape
    # Noise causes the most spurious modes in low dimensions, so use more neighbors there.
    neighbor_count = max(MIN_NEIGHBOR_COUNT, math.pow(point_count, 1 / (dimensions + 1)))
    radii = _compute_quantile_radii(sample, w, max(LOCAL_FRACTION, min(neighbor_count / point_count, 0.5)))
    median = float(np.quantile(radii, 0.5, weights=w, method="inverted_cdf"))
    radius = LOCAL_RADIUS_FACTOR * math.pow(
        LOCAL_VOLUME_FACTOR, 1 / dimensions
    ) * median or _compute_fallback_bandwidth(sample)
    # Match the uniform kernel's variance, provided that the truncated Gaussian still covers `radius`.
    if kernel == GAUSSIAN:
        return radius / min(math.sqrt(dimensions + 2), GAUSSIAN_SUPPORT_RADIUS)
    return radius * math.sqrt((dimensions + 4) / (dimensions + 2)) if kernel == EPANECHNIKOV else radius


def _draw_sample(
    points: Array, weights: Array | None, sample_size: int, seed: int | np.random.RandomState | None
) -> tuple[Array, Array | None]:
    """Return at most `sample_size` points and their weights. A random sample is drawn in proportion to `weights`."""
    if len(points) <= sample_size:
        return points, weights
    generator = seed if isinstance(seed, np.random.RandomState) else np.random.RandomState(seed)
    if weights is None:
        return points[generator.permutation(len(points))[:sample_size]], None
    return points[generator.choice(len(points), sample_size, p=weights / weights.sum())], None


def _compute_squared_distances(points: Array, x: Array) -> Array:
    offsets = points - x
    squared_distances: Array = np.einsum("ij,ij->i", offsets, offsets)
    return squared_distances


def _compute_quantile_radii(points: Array, weights: Array | None, fraction: float) -> Array:
    """Return, for each point, the radius that contains `fraction` of the total weight, including its own."""
    target_weight = fraction * (len(points) if weights is None else weights.sum())
    if weights is None or (weights % 1 == 0).all():
        target_weight = max(math.floor(target_weight), 1)
    squared_radii, points = np.empty(len(points)), np.asfortranarray(points)
    for i, x in enumerate(points):
        squared_distances = _compute_squared_distances(points, x)
        if weights is None:
            squared_radii[i] = np.partition(squared_distances, int(target_weight) - 1)[int(target_weight) - 1]
        else:
            order = squared_distances.argsort()
            squared_radii[i] = squared_distances[order[weights[order].cumsum()[:-1].searchsorted(target_weight)]]
    return np.sqrt(squared_radii)


def _compute_fallback_bandwidth(points: Array) -> float:
    """Return half the minimum distance between distinct points, or 1 if all are equal. For mostly duplicate points."""
    distinct = np.unique(points, axis=0)
    return (
        float(_compute_quantile_radii(distinct, None, 2.5 / len(distinct)).min() / 2 or 1) if len(distinct) > 1 else 1.0
    )
