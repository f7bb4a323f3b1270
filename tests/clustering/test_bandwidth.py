"""Bandwidth estimation."""

import pytest
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from mstrack.clustering.bandwidth import estimate_bandwidth
from mstrack.clustering.modes import mean_shift
from tests.clustering.helpers import make_blobs
from tests.reference import KERNELS

parametrize_kernels = pytest.mark.parametrize("kernel", KERNELS)


def test_estimate_bandwidth_matches_scikit_learn():
    points = make_blobs(3000)[0]
    for options in {"n_samples": 300}, {"n_samples": 500, "quantile": 0.1, "random_state": 3}:
        assert estimate_bandwidth(points, **options) == pytest.approx(cluster.estimate_bandwidth(points, **options))


@parametrize_kernels
@pytest.mark.parametrize(("d", "cluster_count"), [(1, 3), (2, 2), (2, 12), (16, 5)])
def test_default_bandwidth_recovers_clusters_despite_outlier(kernel, d, cluster_count):
    points, true_labels = make_blobs(d=d, cluster_count=cluster_count)
    points[0] = 1e12
    assert adjusted_rand_score(true_labels, mean_shift(points, kernel=kernel).labels) > 0.95
