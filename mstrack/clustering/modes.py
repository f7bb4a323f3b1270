"""Mean shift clustering: select seeds, find their modes, merge the modes and label the points."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mstrack.clustering.bandwidth import estimate_local_bandwidth
from mstrack.clustering.kd_tree import find_nearest
from mstrack.clustering.kernel_density import BOUNDARY_SCALE, KernelDensityTree
from mstrack.clustering.validation import divide_by_bandwidth, drop_zero_weights, validate_points
from mstrack.core.arrays import Array
from mstrack.core.kernels import KernelName, get_kernel_code
from mstrack.core.validation import as_finite_array, as_integer, as_positive_array

type Assignment = Literal["nearest", "basin"]

SUBSAMPLING_THRESHOLD = 500  # up to this count every point is a seed: subsampling would save about 1 ms
SEEDS_PER_WINDOW = 8  # by volume. Seeds are half a bandwidth apart up to 3-D, and nearly one in many dimensions.
BASIN_SPACING_FACTOR = 0.25  # times the seed spacing: points this close share one path
MAX_BANDWIDTH_RATIO = 3.0  # bounds adaptive bandwidths relative to the given one, so that outliers stay local
TIE_BREAK_AXIS_COUNT = 4  # coordinates that order equally dense modes, so that the input order has no effect


class Clusters(NamedTuple):
    """The result of `mean_shift`."""

    labels: Array  # (n,): the row of `centres` that each point belongs to, or -1 for none
    centres: Array  # (clusters, d): the modes, densest first
    bandwidth: float
    steps: int  # in the longest path from a seed

    def __repr__(self) -> str:
        counts = f"{len(self.centres):,} clusters of {len(self.labels):,} points in {self.centres.shape[1]}-D"
        return f"<Clusters: {counts}, bandwidth {self.bandwidth:.3g}, {self.steps} steps>"


def mean_shift(
    points: ArrayLike,
    bandwidth: float | None = None,
    *,
    kernel: KernelName = "uniform",
    weights: ArrayLike | None = None,
    adaptive: bool = False,
    assign: Assignment = "nearest",
    cluster_all: bool = True,
    seeds: ArrayLike | None = None,
    max_steps: int = 300,
    threads: int | None = None,
) -> Clusters:
    """Group points by the modes of their density.

    Parameters
    ----------
    points : (n, d) array
        A flat list is n one-dimensional points.
    bandwidth : float, optional
        h. Modes closer than this are merged. By default it is chosen from the distances between neighbors.
    kernel : "uniform", "epanechnikov" or "gaussian"
        G.
    weights : (n,) array, optional
        w ≥ 0. A point of weight 0 gets a label, and has no other effect.
    adaptive : bool
        Give each point its own bandwidth: narrower where the points are dense, and wider where they are sparse.
    assign : "nearest" or "basin"
        Label a point by the nearest center, or by the center that its own path leads to.
    cluster_all : bool
        If false, a point farther than `bandwidth` from its center is labeled -1.
    seeds : (m, d) array, optional
        The start positions. By default, a subset of the points such that every point is near a seed.
    max_steps : int
        The maximum number of steps in a path.
    threads : int, optional
        All cores by default. The result does not depend on it.
    """
    data, w = validate_points(points, weights)
    kernel_code, max_steps = get_kernel_code(kernel), as_integer(max_steps, "max_steps", minimum=1)
    if assign not in ("nearest", "basin"):
        raise ValueError(f"unknown assign {assign!r}: choose nearest or basin")
    if bandwidth is None:
        h = estimate_local_bandwidth(*drop_zero_weights(data, w), kernel_code)
    else:
        h = _as_scalar_bandwidth(bandwidth)
    data = divide_by_bandwidth(data, h)
    samples, w = drop_zero_weights(data, w)
    tree = KernelDensityTree(samples, w)
    if adaptive:
        tree = _adapt_bandwidths(tree, w, kernel_code, threads)

    seed_positions = (
        _select_seeds(tree)[0] if seeds is None else divide_by_bandwidth(_as_seeds(seeds, data.shape[1]), h)
    )
    modes, mass, step_counts = tree.find_modes(seed_positions, kernel_code, max_steps, threads)
    if not mass.any():
        raise ValueError(f"No point was within bandwidth={h:g} of any seed: move the seeds, or raise the bandwidth")
    centers = _merge_modes(tree, modes[mass > 0], mass[mass > 0], threads)

    if assign == "basin":
        full_tree = tree if len(samples) == len(data) else KernelDensityTree(data)
        seed_positions, seed_indices = _select_seeds(full_tree, BASIN_SPACING_FACTOR)
        seed_modes = tree.find_modes(seed_positions, kernel_code, max_steps, threads)[0]
        labels = find_nearest(centers, seed_modes, threads)[seed_indices]
    else:
        labels = find_nearest(centers, data, threads)
    if not cluster_all:
        labels[np.square(data - centers[labels]).sum(axis=1) > BOUNDARY_SCALE] = -1
    return Clusters(labels, centers * h, h, int(step_counts.max()))


def _as_scalar_bandwidth(bandwidth: float) -> float:
    h = as_positive_array(bandwidth, "bandwidth")
    if h.size != 1:
        raise ValueError(f"bandwidth must be one number, got shape {h.shape}: scale the columns of points instead")
    return float(h.item())


def _as_seeds(seeds: ArrayLike, dimensions: int) -> Array:
    array = as_finite_array(seeds, "seeds")
    if array.shape[1:] != (dimensions,) and not (array.ndim == dimensions == 1):
        raise ValueError(f"seeds must have shape (m, {dimensions}), like the points, got {array.shape}")
    return array.reshape(-1, dimensions)


def _select_seeds(tree: KernelDensityTree, spacing_factor: float = 1.0) -> tuple[Array, Array]:
    """Return (m, d) seeds such that every point is near one, and the (n,) index of each point's seed."""
    point_count, dimensions = tree.points.shape
    if point_count <= SUBSAMPLING_THRESHOLD:
        return tree.points, np.arange(point_count)
    spacing = spacing_factor * math.pow(SEEDS_PER_WINDOW, -1 / max(dimensions, 3))
    representatives, assignments = tree.compute_greedy_cover(spacing)
    return tree.points[representatives], assignments


def _adapt_bandwidths(
    tree: KernelDensityTree, weights: Array | None, kernel: int, threads: int | None
) -> KernelDensityTree:
    """Return the sample point estimator: hᵢ ∝ f(xᵢ)^(−1/d) for a pilot density f, and w divided by hᵢ^(d + 2)."""
    dimensions = tree.points.shape[1]
    positions, assignments = _select_seeds(tree, BASIN_SPACING_FACTOR)
    log_density = np.log(tree.find_modes(positions, kernel, 1, threads)[1])[assignments]
    log_bandwidths = (np.average(log_density, weights=weights) - log_density) / max(dimensions, 2)
    log_bandwidths = log_bandwidths.clip(-math.log(MAX_BANDWIDTH_RATIO), math.log(MAX_BANDWIDTH_RATIO))
    factors = np.exp((dimensions + 2) * (log_bandwidths.min() - log_bandwidths))
    return KernelDensityTree(tree.points, factors if weights is None else factors * weights, np.exp(log_bandwidths))


def _merge_modes(tree: KernelDensityTree, modes: Array, mass: Array, threads: int | None) -> Array:
    """Return `modes`, densest first, after non-maximum suppression within one bandwidth."""
    modes = modes[np.lexsort((*modes.T[:TIE_BREAK_AXIS_COUNT][::-1], mass))[::-1]]
    bandwidths = None if tree.bandwidths is None else tree.bandwidths[find_nearest(tree.points, modes, threads)]
    indices, _ = KernelDensityTree(modes, bandwidths=bandwidths).compute_greedy_cover(1.0, in_input_order=True)
    merged_modes: Array = modes[indices]
    return merged_modes
