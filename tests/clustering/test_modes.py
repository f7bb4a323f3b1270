"""`mean_shift`."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from mstrack.clustering.modes import mean_shift
from tests.clustering.helpers import make_blobs
from tests.reference import KERNELS

parametrize_kernels = pytest.mark.parametrize("kernel", KERNELS)


@parametrize_kernels
def test_seed_selection_preserves_small_cluster(kernel):
    points = np.r_[make_blobs(20_000, cluster_count=1)[0], [[10, 0], [10, 0.1], [10.1, 0]]]
    labels = mean_shift(points, 1.5, kernel=kernel).labels
    assert (labels == labels[-1]).sum() == 3


@parametrize_kernels
def test_clusters_are_invariant_to_large_offset_and_outliers(kernel):
    points = make_blobs()[0]
    baseline = mean_shift(points, 2, kernel=kernel)
    shifted = mean_shift(np.r_[points + 1e10, [[1e30, 0], [-1e18, 1e10]]], 2, kernel=kernel)
    assert adjusted_rand_score(baseline.labels, shifted.labels[:-2]) == 1
    assert len(shifted.centres) == len(baseline.centres) + 2
    np.testing.assert_allclose(np.sort(shifted.centres[:3] - 1e10, 0), np.sort(baseline.centres, 0), atol=0.05)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize(("points", "centers"), [([[3, 4]], [[3, 4]]), ([7] * 900, [[7]]), ([0, 5] * 900, [[5], [0]])])
def test_single_and_duplicate_points(points, centers, adaptive):
    np.testing.assert_allclose(mean_shift(points, adaptive=adaptive).centres, centers, atol=1e-6)


@parametrize_kernels
def test_integer_weights_equal_duplicated_points(kernel):
    points, w = make_blobs(120)[0], np.random.default_rng(0).integers(0, 4, 120)
    weighted = mean_shift(points, 2, kernel=kernel, weights=w)
    np.testing.assert_allclose(weighted.centres, mean_shift(points.repeat(w, 0), 2, kernel=kernel).centres, atol=5e-3)


def test_basin_assignment_separates_clusters_of_unequal_variance():
    rng = np.random.default_rng(0)
    points, true_labels = np.r_[rng.normal(0, 2, 20_000), rng.normal(8, 0.2, 2000)], np.repeat([0, 1], [20_000, 2000])
    nearest, basin = (mean_shift(points, 1.5, assign=assign).labels for assign in ("nearest", "basin"))
    assert adjusted_rand_score(true_labels, basin) > 0.95 > adjusted_rand_score(true_labels, nearest)


def test_adaptive_bandwidth_separates_clusters_of_unequal_density():
    rng, true_labels = np.random.default_rng(0), np.arange(3000) % 3
    points = (
        rng.normal(size=(3000, 2)) * np.c_[[0.1, 0.1, 2]][true_labels]
        + np.array([[0, 0], [0.9, 0], [20, 0]])[true_labels]
    )
    fixed, adaptive = (mean_shift(points, 1, adaptive=adaptive).labels for adaptive in (False, True))
    assert adjusted_rand_score(true_labels, adaptive) > 0.9 > adjusted_rand_score(true_labels, fixed)


def test_result_is_independent_of_thread_count():
    points = make_blobs(40_000)[0]
    single_threaded, multi_threaded = (mean_shift(points, 1.5, threads=threads) for threads in (1, 2))
    assert (single_threaded.labels == multi_threaded.labels).all()
    assert (single_threaded.centres == multi_threaded.centres).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"points": [[0, np.nan]]}, "NaN"),
        ({"points": []}, "empty"),
        ({"points": np.broadcast_to(0.0, (10**9, 2))}, "points is over the limit"),
        ({"points": np.broadcast_to(0.0, (2, 10**6))}, "dimensions is over the limit"),
        ({"points": [[1e200, 0]]}, "from the origin"),
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"bandwidth": [1, 2]}, "one number"),
        ({"weights": [0]}, "all zero"),
        ({"seeds": [[0, 0, 0]]}, "seeds must have shape"),
        ({"seeds": [[9, 9]]}, "any seed"),
        ({"assign": "far"}, "unknown assign"),
        ({"max_steps": 0}, "max_steps"),
    ],
)
def test_invalid_arguments_raise_value_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        mean_shift(**{"points": [[0, 1]], "bandwidth": 1} | overrides)
