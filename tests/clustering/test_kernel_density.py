"""The mean shift step and range queries on a k-d tree."""

import numpy as np
import pytest

from mstrack.clustering.kernel_density import BOUNDARY_SCALE, KernelDensityTree
from mstrack.core.kernels import get_kernel_code
from tests.clustering.helpers import make_blobs
from tests.reference import KERNELS, compute_mean_shift

parametrize_kernels = pytest.mark.parametrize("kernel", KERNELS)


@parametrize_kernels
@pytest.mark.parametrize("d", [1, 2, 3, 9])
@pytest.mark.parametrize("adaptive", [False, True])
def test_step_matches_reference_mean_shift(kernel, d, adaptive):
    rng = np.random.default_rng(d)
    points, w = rng.normal(size=(3000, d)) / d**0.5, rng.uniform(0.1, 2, 3000)
    bandwidths = rng.uniform(0.7, 1.3, 3000) if adaptive else None
    seeds = points[:20] + 0.01
    positions = KernelDensityTree(points, w, bandwidths).find_modes(seeds, get_kernel_code(kernel), 1, 1)[0]
    expected = [
        compute_mean_shift(x, points, BOUNDARY_SCALE**0.5 * (bandwidths[:, None] if adaptive else 1), kernel, w)
        for x in seeds
    ]
    truncation_error = 0.03 / d**2 if kernel == "gaussian" else 0
    np.testing.assert_allclose(positions - seeds, expected, atol=2e-5 + truncation_error)


def test_greedy_cover_has_every_point_within_radius():
    points = make_blobs(5000, 3)[0]
    representatives, assignments = KernelDensityTree(points).compute_greedy_cover(0.5)
    assert np.linalg.norm(points - points[representatives][assignments], axis=1).max() < 0.501
