"""Mode search in the joint domain, and `smooth`."""

import cv2
import numpy as np
import pytest

import mstrack
from mstrack.segmentation.feature_space import FeatureSpace, create_feature_space
from mstrack.segmentation.fixed_point_step import MAX_RADIUS, choose_quantization
from mstrack.segmentation.smoothing import JointDomain
from tests.reference import KERNELS, compute_mean_shift, evaluate_kernel, get_pixel_centers
from tests.segmentation.helpers import make_shapes_image


def convert_to_luv(image):
    return cv2.cvtColor(np.float32(image) / 255, cv2.COLOR_BGR2Luv)


def compute_reference_modes(colors, hs, hr, kernel):
    """Return the (H · W, bands) mode colors of the (H, W, bands) `colors`."""
    positions, samples = get_pixel_centers(colors), colors.reshape(-1, colors.shape[2]).astype(float)
    modes = []
    for x, c in zip(positions, samples, strict=True):
        for _ in range(20):  # a product kernel is the step on one part, with the other part's kernel as w
            dx = compute_mean_shift(
                x, positions, hs, kernel, evaluate_kernel(kernel, ((samples - c) ** 2).sum(1) / hr**2)
            )
            dc = compute_mean_shift(
                c, samples, hr, kernel, evaluate_kernel(kernel, ((positions - x) ** 2).sum(1) / hs**2)
            )
            x, c = x + dx, c + dc
            if dx @ dx / hs**2 + dc @ dc / hr**2 < 0.1**2:
                break
        modes.append(c)
    return np.array(modes)


def find_mode_colors(space, hs, hr, kernel, join_distance):
    modes = JointDomain(space, hs, hr, kernel, False, join_distance, 1).find_all_modes(None)
    return modes.points[modes.indices.ravel(), 2:]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bands", [3, 5])
def test_modes_match_reference_mean_shift(kernel, bands):
    colors = np.random.default_rng(1).normal(50, 3, (12, 21, bands)).astype(np.float32)
    modes = find_mode_colors(FeatureSpace(colors, None, bands, (0, 1)), 4.3, 8, kernel, 0.0)
    errors = abs(modes - compute_reference_modes(colors, 4.3, 8, kernel))
    assert np.quantile(errors, 0.98) < (0.03 if kernel == "gaussian" else 1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("hs", "hr"), [(0.4, 6.5), (4.3, 5.5), (7, 6.5), (21, 100)])
def test_fixed_point_modes_match_reference_mean_shift(kernel, hs, hr):
    corners = np.reshape(list(np.ndindex(2, 2, 2)), (2, 4, 3)).repeat(5, 0).repeat(9, 1)  # of the sRGB cube
    image = np.uint8(abs(255 * corners - np.random.default_rng(1).integers(0, 25, corners.shape)))
    assert choose_quantization(hs, hr, KERNELS.index(kernel), image.shape)
    modes = find_mode_colors(create_feature_space(image, None, False), hs, hr, kernel, 1e-9)
    errors = np.linalg.norm(modes - compute_reference_modes(convert_to_luv(image), hs, hr, kernel), axis=1)
    assert errors.mean() < 0.05 * hr


@pytest.mark.parametrize("kernel", KERNELS)
def test_largest_fixed_point_window_does_not_overflow(kernel):
    image = np.full((140, 140, 3), 120, np.uint8)
    image[70, 70] = 100  # nearly a bandwidth from all other pixels
    spatial = MAX_RADIUS / (3 if kernel == "gaussian" else 1)
    assert (mstrack.smooth(image, spatial, 8.6, kernel) == 120).all()


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_features_of_uint8_match_those_of_float(channels):
    image = np.random.default_rng(0).integers(1, 256, (40, 50, channels), np.uint8)
    features, expected = (create_feature_space(each, None, False).to_features(each) for each in (image, image / 255))
    np.testing.assert_allclose(features, expected, atol=0.01)


@pytest.mark.parametrize("color", [2, 6.5])  # float32 and int16
def test_transparent_pixels_do_not_affect_modes(color):
    image = cv2.cvtColor(make_shapes_image(), cv2.COLOR_BGR2BGRA)
    image = np.vstack([image, image])
    image[:, 60:70, 3] = image[150:, :, 3] = 0  # the latter covers a whole strip
    is_opaque = image[..., 3:] > 0
    smoothed = mstrack.smooth(image, color=color)
    np.testing.assert_array_equal(smoothed * is_opaque, mstrack.smooth(image * is_opaque, color=color))
    np.testing.assert_array_equal(smoothed * ~is_opaque, image * ~is_opaque)


def test_smooth_removes_noise_preserves_edges_and_approximates_exact_mode():
    smoothed, clean = mstrack.smooth(make_shapes_image()), make_shapes_image(noise=0)
    assert cv2.absdiff(smoothed, clean).mean() < cv2.absdiff(make_shapes_image(), clean).mean() / 3
    exact = mstrack.smooth(make_shapes_image(), exact=True)
    assert np.linalg.norm(convert_to_luv(smoothed) - convert_to_luv(exact), axis=2).mean() < 0.7
