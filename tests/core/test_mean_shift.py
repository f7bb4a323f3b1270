"""`shift`, `climb` and `density`."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.core import kernels
from tests.reference import KERNELS, compute_mean_shift

parametrize_kernels = pytest.mark.parametrize("kernel", KERNELS)
SEEDS = st.integers(0, 10_000)
DIMENSIONS = st.integers(1, 4)


def make_samples(seed, d, point_count=60):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(point_count, d))
    return points[0] + 0.1 * rng.normal(size=d), points, rng.uniform(0.1, 2, point_count)


@parametrize_kernels
@pytest.mark.parametrize("d", [1, 2, 3, 7])
@pytest.mark.parametrize("shadow", [False, True])
def test_kernel_integrates_to_one(kernel, d, shadow):
    r = (np.arange(40_000) + 0.5) / 2000
    values = mstrack.density(np.outer(r, np.eye(d)[0]), np.zeros((1, d)), 2.0, kernel, shadow=shadow)
    sphere = 2 * math.pi ** (d / 2) / math.gamma(d / 2) * r ** (d - 1)
    assert values @ sphere / 2000 == pytest.approx(1, abs=1e-5)


@parametrize_kernels
@given(SEEDS, DIMENSIONS)
def test_shift_matches_reference_mean_shift(kernel, seed, d):
    x, points, w = make_samples(seed, d)
    h = np.linspace(1, 2, d)
    np.testing.assert_allclose(
        mstrack.shift(x, points, h, kernel, w), compute_mean_shift(x, points, h, kernel, w), atol=1e-12
    )


@parametrize_kernels
@given(SEEDS, DIMENSIONS)
def test_step_is_normalized_gradient_of_shadow_density(kernel, seed, d):
    (x, points, w), h, kernel_code = make_samples(seed, d), 1.5, kernels.get_kernel_code(kernel)
    forward, backward = (mstrack.density(x + e * np.eye(d), points, h, kernel, w, shadow=True) for e in (1e-7, -1e-7))
    constant = (
        h**2
        / 2
        * kernels.compute_normalizer(kernel_code, d)
        / kernels.compute_normalizer(kernel_code, d, of_shadow=True)
    )
    expected = constant * (forward - backward) / 2e-7 / mstrack.density(x, points, h, kernel, w)
    np.testing.assert_allclose(mstrack.shift(x, points, h, kernel, w), expected, atol=1e-6)


@parametrize_kernels
@given(SEEDS, DIMENSIONS)
def test_climb_increases_density_and_converges(kernel, seed, d):
    x, points, w = make_samples(seed, d)
    path = mstrack.climb(x, points, 1.0, kernel, w)
    assert np.diff(mstrack.density(path, points, 1.0, kernel, w, shadow=True)).min() > -1e-12
    assert len(path) < 1000
    assert np.linalg.norm(mstrack.shift(path[-1], points, 1.0, kernel, w)) < 1e-3


@parametrize_kernels
@given(SEEDS, DIMENSIONS)
def test_weight_of_two_equals_duplicated_point(kernel, seed, d):
    x, points, _ = make_samples(seed, d)
    w = np.r_[2.0, np.ones(len(points) - 1)]
    for function in mstrack.shift, mstrack.density:
        np.testing.assert_allclose(
            function(x, points, 1.5, kernel, w), function(x, np.r_[points[:1], points], 1.5, kernel), atol=1e-12
        )


def test_step_far_from_samples_is_zero_except_for_gaussian():
    assert mstrack.shift([100, 0], [[0, 0], [1, 0]], 1).tolist() == [0, 0]
    np.testing.assert_allclose(mstrack.shift([100, 0], [[0, 0], [1, 0]], 1, "gaussian"), [-99, 0])


def test_one_dimensional_points():
    assert mstrack.shift(0, [0, 1, 5], 2) == 0.5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"bandwidth": 0}, "bandwidth must be positive"),
        ({"bandwidth": [1, 2, 3]}, "bandwidth must be one number"),
        ({"points": [[0, np.nan]]}, "NaN"),
        ({"points": []}, "empty"),
        ({"points": [["a", "b"]]}, "real numbers"),
        ({"x": [0, 0, 0]}, "2 dimensions"),
        ({"kernel": "box"}, "unknown kernel"),
        ({"weights": [-1]}, "negative"),
        ({"weights": [1, 1]}, "one for each point"),
    ],
)
def test_invalid_arguments_raise_value_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        mstrack.shift(**{"x": [0, 0], "points": [[0, 1]], "bandwidth": 1} | overrides)
