"""The mean shift step on a grid."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.core import kernels
from mstrack.core.grid import compute_grid_shift
from tests.reference import KERNELS, compute_mean_shift, get_pixel_centers

parametrize_kernels = pytest.mark.parametrize("kernel", KERNELS)
SEEDS = st.integers(0, 10_000)


@numba.njit(boundscheck=True)
def compiled_grid_shift(*arguments):
    return compute_grid_shift(*arguments)


@parametrize_kernels
@given(SEEDS)
def test_grid_shift_matches_reference_mean_shift(kernel, seed):
    rng = np.random.default_rng(seed)
    weights, x, h = rng.random((40, 48), np.float32), rng.uniform(-2, 42, 2), rng.uniform(4, 12, 2)
    step = compiled_grid_shift(weights, *x, *h, kernels.get_kernel_code(kernel))[:2]
    truncation_error = 0.03 * h.max() if kernel == "gaussian" else 0
    expected = compute_mean_shift(x, get_pixel_centers(weights) - 0.5, h, kernel, weights.ravel())
    np.testing.assert_allclose(step, expected, atol=1e-4 + truncation_error)
