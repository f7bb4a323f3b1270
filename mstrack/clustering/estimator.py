"""`mean_shift` as a scikit-learn estimator."""

import math
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mstrack.clustering.bandwidth import estimate_bandwidth
from mstrack.clustering.kd_tree import find_nearest
from mstrack.clustering.modes import Assignment, mean_shift
from mstrack.clustering.validation import divide_by_bandwidth, validate_points
from mstrack.core.arrays import Array
from mstrack.core.kernels import KernelName
from mstrack.core.threads import get_thread_count
from mstrack.core.validation import as_integer, check_points

try:
    from sklearn.base import BaseEstimator, ClusterMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        'MeanShift needs scikit-learn: install the sklearn extra (pip install "mstrack[sklearn]"), '
        "or call mstrack.mean_shift, which does not"
    ) from error


class MeanShift(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Mean shift clustering, with the parameters and attributes of `sklearn.cluster.MeanShift`.

    Parameters
    ----------
    bandwidth : float, optional
        By default, `estimate_bandwidth` of the data.
    seeds : (m, d) array, optional
        The start positions. By default, a subset of the points such that every point is near a seed.
    bin_seeding, min_bin_freq : bool, int
        With both set, paths start only from the cells of a bandwidth-sized grid that contain this many points.
    cluster_all : bool
        If false, a point farther than the bandwidth from its center is labeled -1.
    n_jobs : int, optional
        Threads: one by default, and -1 for all cores.
    max_iter : int
        The maximum number of steps in a path, after the first.
    kernel, adaptive, assign
        As for `mean_shift`.

    Attributes
    ----------
    cluster_centers_ : (clusters, d) array
    labels_ : (n,) array
    bandwidth_ : float
    n_iter_ : int
    """

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: ArrayLike | None = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        kernel: KernelName = "uniform",
        adaptive: bool = False,
        assign: Assignment = "nearest",
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.kernel = kernel
        self.adaptive = adaptive
        self.assign = assign

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the clusters of the (n, d) points X. `y` is ignored."""
        self._check_parameters()
        check_points(X)
        data = validate_data(self, X, dtype=[np.float64, np.float32], ensure_all_finite=False)  # checked next
        points, weights = validate_points(data, sample_weight)
        h = estimate_bandwidth(points, weights=weights) if self.bandwidth is None else float(self.bandwidth)
        seeds = self.seeds
        if seeds is None and self.bin_seeding and self.min_bin_freq > 1:
            seeds = _compute_bin_seeds(divide_by_bandwidth(points, h), weights, self.min_bin_freq) * h
        clusters = mean_shift(
            points,
            h,
            kernel=self.kernel,
            weights=weights,
            adaptive=self.adaptive,
            assign=self.assign,
            cluster_all=self.cluster_all,
            seeds=seeds,
            max_steps=self.max_iter + 1,
            threads=self._get_thread_count(),
        )
        self.labels_, self.cluster_centers_ = clusters.labels, clusters.centres.astype(data.dtype)
        self.bandwidth_, self.n_iter_ = h, clusters.steps - 1
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return the index of the nearest cluster center for each of the (m, d) points X."""
        check_is_fitted(self)
        points = validate_data(self, X, reset=False, dtype=np.float64)
        centers = self.cluster_centers_.astype(np.float64)
        return find_nearest(
            divide_by_bandwidth(centers, self.bandwidth_),
            divide_by_bandwidth(points, self.bandwidth_),
            self._get_thread_count(),
        )

    def _check_parameters(self) -> None:
        """Raise ValueError for an invalid parameter. `mean_shift` checks `seeds`, `kernel` and `assign`."""
        if self.bandwidth is not None and not (isinstance(self.bandwidth, Real) and 0 < self.bandwidth < math.inf):
            raise ValueError(f"bandwidth must be a positive finite number or None, got {self.bandwidth!r}")
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise ValueError(f"n_jobs must be a nonzero integer or None, got {self.n_jobs!r}")
        as_integer(self.min_bin_freq, "min_bin_freq", minimum=1)
        as_integer(self.max_iter, "max_iter", minimum=0)
        for name in "bin_seeding", "cluster_all", "adaptive":
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise ValueError(f"{name} must be True or False, got {value!r}")

    def _get_thread_count(self) -> int:
        """Convert `n_jobs`, where −1 means all cores, to a thread count."""
        job_count = 1 if self.n_jobs is None else self.n_jobs
        return job_count if job_count >= 0 else max(get_thread_count(None) + 1 + job_count, 1)


def _compute_bin_seeds(points: Array, weights: Array | None, min_weight: int) -> Array:
    """Return the centers of the unit grid cells whose total weight is at least `min_weight`."""
    cells = np.rint(points)
    order = np.lexsort(cells.T)
    cells = cells[order]
    is_first_in_cell = np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)]
    seeds: Array = cells[is_first_in_cell][
        np.bincount(is_first_in_cell.cumsum() - 1, None if weights is None else weights[order]) >= min_weight
    ]
    if not len(seeds):
        raise ValueError(f"no bin contains min_bin_freq={min_weight} points: lower it, or raise the bandwidth")
    return seeds
