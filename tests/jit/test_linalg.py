"""Compiled linear algebra."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mstrack.jit import linalg

SEEDS = st.integers(0, 10_000)


@numba.njit
def compiled_matmul(a, b, out):
    linalg.matmul(a, b, out)


@given(SEEDS)
def test_matmul_of_dense_banded_sparse_and_zero_matrices(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(8, 40)).astype(np.float32), rng.normal(size=(40, 64)).astype(np.float32)
    rows, columns = np.indices(b.shape)
    for mask in True, abs(rows - columns / 2) < rng.integers(1, 9), rng.random(b.shape) < 0.003, False:
        out = np.full((8, 64), np.nan, np.float32)
        compiled_matmul(a, b * mask, out)
        np.testing.assert_allclose(out, a @ (b * mask), atol=1e-4)
