"""The SIMD vector type."""

import math

import numba
import numpy as np
import pytest

from mstrack.jit import simd


@numba.njit(boundscheck=True)
def evaluate_vector_formula(values, start, out):
    v = simd.load(values, start)
    simd.store(out, 0, math.exp(-abs(v)) + math.sqrt(max(v, 0)) / 2 - min(v, 1) * (v <= 3) + simd.iota())


def test_vector_operations_match_numpy():
    v, out = np.linspace(-30, 9, 16, dtype=np.float32), np.empty(16, np.float32)
    evaluate_vector_formula(v, 0, out)
    expected = np.exp(-abs(v)) + np.sqrt(v.clip(0)) / 2 - v.clip(None, 1) * (v <= 3) + np.arange(16)
    np.testing.assert_allclose(out, expected, rtol=1e-5)


def test_vector_function_has_aligned_stack():
    evaluate_vector_formula(np.zeros(16, np.float32), 0, np.empty(16, np.float32))
    assert "alignstack=64" in evaluate_vector_formula.inspect_llvm(evaluate_vector_formula.signatures[0])


@pytest.mark.parametrize("start", [-1, 5])
def test_bounds_checking_covers_vector_loads(start):
    with pytest.raises(IndexError):
        evaluate_vector_formula(np.zeros(20, np.float32), start, np.empty(16, np.float32))
