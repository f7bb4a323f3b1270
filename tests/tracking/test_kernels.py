"""The tracker's tuned loops, against plain NumPy."""

import cv2
import numpy as np
import pytest

from mstrack.jit.decorators import compiled
from mstrack.tracking.frames import FrameContext
from mstrack.tracking.models import color_histogram
from mstrack.tracking.models.appearance import AppearanceModel
from mstrack.tracking.models.correlation_filter import CorrelationFilterCue
from mstrack.tracking.models.template_alignment import _fill_normal_equations
from mstrack.tracking.parameters import PRESETS
from mstrack.tracking.patch import BIN_COUNT, COLOR, FIRST_ORIENTATION
from mstrack.tracking.pose import Pose
from mstrack.tracking.redetection.matching import NOISE_VARIANCE, RegionImage
from mstrack.tracking.workspace import Workspace
from tests.reference import compute_mean_shift, evaluate_kernel, get_pixel_centers
from tests.synthetic import draw_target, make_background

PARAMETERS = PRESETS["robust"]
POSE = Pose(160.0, 120.0, 48.0, 40.0)
IMAGE = draw_target(make_background(), (136, 100, 48, 40))
PATCH_SIZE = np.array(POSE[2:4]) + PARAMETERS.features.context * POSE.side  # pixels
TARGET_SIZE = 32 * np.array(POSE[2:4]) / PATCH_SIZE  # cells


@compiled
def fill_normal_equations(sums, top, aspect, system):
    _fill_normal_equations(sums, top, aspect, system)


@pytest.fixture
def workspace():
    return Workspace()


@pytest.fixture
def appearance(workspace):
    return AppearanceModel(FrameContext(IMAGE), POSE, PARAMETERS, workspace)


@pytest.fixture
def extract_patch(appearance, workspace):
    return lambda pose: appearance.extractor.extract_patch(FrameContext(IMAGE), pose, workspace)


def compute_squared_radii(center, scales):
    """Return |(cell − center) / scales|² on the 32 x 32 cells."""
    return (((get_pixel_centers(np.empty((32, 32))) - 0.5 - center) / scales) ** 2).sum(1).reshape(32, 32)


def get_gray(workspace):
    """Return the latest patch's luma, with its columns in the order of the image."""
    return workspace.buffers[0].gray.reshape(-1, 4, 32).transpose(0, 2, 1).reshape(-1, 128).astype(float)


def test_a_shifted_patch_is_that_of_the_shifted_pose(appearance, extract_patch, workspace):
    pose = appearance.geometry.translate_pose(POSE, 2, -3)
    patches = appearance.extractor.shift_patch(extract_patch(POSE), pose, 2, -3, workspace), extract_patch(pose)
    actual, expected = (patch.data[0] for patch in patches)
    orientations = np.s_[FIRST_ORIENTATION:, 6:-6, 6:-6]
    np.testing.assert_allclose(actual.features[orientations], expected.features[orientations], atol=0.01)
    assert np.array_equal(actual.bins[:, 8:-8, 8:-8], expected.bins[:, 8:-8, 8:-8])
    np.testing.assert_allclose(actual.foreground_probability[8:-8, 8:-8], expected.foreground_probability[8:-8, 8:-8])


def test_the_normal_equations_of_alignment():
    random, aspect, (v, u) = np.random.default_rng(0), 1.3, np.indices((32, 32)) - 15.5
    x, y, t, errors, weights = random.random((5, 32, 32))
    products = x * x, x * y, y * y, x * errors, y * errors, x * t, y * t, t * t, t * errors, weights
    sums, system = np.pad(np.float32(products), ((0, 0), (0, 2), (0, 0))), np.empty((5, 6))
    fill_normal_equations(sums, 4, aspect, system)
    columns = np.array([x, y, u * x, v * y, u / aspect * y - v * aspect * x + t, errors])[:, 4:-4]
    expected = np.einsum("mij,nij,ij->mn", columns[:5], columns, weights[4:-4])
    np.testing.assert_allclose(system, expected, atol=0.05)


def test_a_patch_is_not_changed_by_later_ones(extract_patch):
    patch = extract_patch(POSE)
    expected = patch.data.tobytes()
    for x in range(100, 140, 10):
        extract_patch(POSE.move_to(x, 50))
    assert patch.data.tobytes() == expected


def test_gray_sampling_is_a_bilinear_warp(appearance, extract_patch, workspace):
    pose = Pose(30.3, 200.8, 40.0, 36.0, 0.7)  # part of it is off the frame
    extract_patch(pose)
    cells = (get_pixel_centers(np.empty((128, 128))) - 64) / 4
    positions = np.float32([appearance.geometry.translate_pose(pose, *cell)[:2] for cell in cells]) - 0.5
    luma = np.float32(IMAGE @ (29, 150, 77) / 256)
    expected = cv2.remap(luma, positions.reshape(128, 128, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    np.testing.assert_allclose(get_gray(workspace)[1:-1], expected, atol=0.5)


def test_hog_channels(extract_patch, workspace):
    patch, parameters = extract_patch(POSE), PARAMETERS.features
    gray = get_gray(workspace)
    dx, dy = np.pad(gray[1:-1, 2:] - gray[1:-1, :-2], ((0, 0), (1, 1))), gray[2:] - gray[:-2]
    angles = np.arange(12)[:, None, None] * np.pi / 6
    votes = (dx * np.cos(angles) + dy * np.sin(angles) - np.hypot(dx, dy) * np.cos(np.pi / 6)).clip(0)
    pooling = (1 - abs((np.arange(128)[:, None] + 0.5) / 4 - np.arange(32) - 0.5)).clip(0) / 4
    positive, negative = np.split(pooling.T @ votes @ pooling / (1 - np.cos(np.pi / 6)), 2)
    energy = cv2.GaussianBlur(((positive + negative) ** 2).sum(0), (3, 3), 0)
    scale = 1 / np.sqrt(energy + parameters.gradient_noise**2)
    magnitude = np.sqrt(scale * (positive + negative) + parameters.magnitude_offset)
    sign = scale * (positive - negative) / magnitude
    expected = np.r_[parameters.magnitude_weight * magnitude, parameters.sign_weight * sign]
    actual = patch.data[0].features[FIRST_ORIENTATION:]
    np.testing.assert_allclose(actual[:, 2:-2, 1:-1], expected[:, 2:-2, 1:-1], atol=1e-4)


def test_foreground_probability_is_foreground_over_both_histograms(appearance, extract_patch):
    patch = extract_patch(POSE)
    u = (get_pixel_centers(np.empty((64, 64))) - 32) / TARGET_SIZE
    inside, outside = evaluate_kernel("epanechnikov", (u**2).sum(1)), abs(u).max(1) > 1
    chroma = sum(w * np.roll(np.eye(256), step - 1, 0) for step, w in enumerate(color_histogram.CHROMA_KERNEL))
    smoothing = chroma @ np.kron(chroma[:16, :16], np.eye(16))
    bins = patch.data[0].bins[COLOR].ravel()
    counts = (np.bincount(bins, w, BIN_COUNT).reshape(256, 16) / w.sum() for w in (inside, outside))
    q, o = (smoothing @ histogram @ color_histogram.LUMA_KERNEL for histogram in counts)
    np.testing.assert_allclose([q.sum(), o.sum()], 1, rtol=1e-6)
    expected = q / (q + o + PARAMETERS.histogram.background_prior)
    np.testing.assert_allclose(appearance.histogram.probability_table[COLOR].reshape(-1, 16), expected, atol=1e-4)


def test_the_filter_response_is_a_ridge_regression(appearance, extract_patch, workspace):
    first, second, parameters = extract_patch(POSE), extract_patch(POSE.move_to(167, 116)), PARAMETERS.filter
    cue = CorrelationFilterCue(appearance.geometry, np.ones((32, 32), np.float32), parameters)
    cue.initialize(first, workspace)
    cue.compute_response(second, workspace, response := np.empty((64, 64), np.float32))

    hann, template = np.outer(*[np.hanning(34)[1:-1]] * 2), first.data[0].features
    sigmas = np.maximum(parameters.label_sigma * 32 * POSE.side / PATCH_SIZE, parameters.min_label_sigma)
    label = np.fft.fft2(np.exp(-compute_squared_radii(16, sigmas) / 2))
    label[16] = label[:, 16] = 0  # the Nyquist frequency
    mask = np.exp(-(compute_squared_radii(15.5, parameters.mask_radius * TARGET_SIZE / 2) ** 2) / 2)
    learned, observed = template * hann, second.data[0].features * hann
    power = (abs(np.fft.fft2(learned)) ** 2).sum(0) + parameters.regularization * 32**2
    spectrum = (np.fft.fft2(observed) * np.fft.fft2(learned * mask).conj()).sum(0) * label / power
    expected = np.fft.ifft2(spectrum).real * np.sqrt((learned**2).sum() / (observed**2).sum())
    assert expected.max() > 0.3
    np.testing.assert_allclose(response[::2, ::2], expected, atol=1e-3)


def test_localization_takes_mean_shift_steps(appearance, extract_patch, workspace):
    explanation = appearance.localizer.explain(extract_patch(POSE.move_to(175, 108)), workspace)
    buffers, parameters = workspace.buffers[0], PARAMETERS.localization
    path = buffers.paths[buffers.best_start, : buffers.step_counts[buffers.best_start] + 1]
    samples = get_pixel_centers(buffers.weights) - 0.5
    for index, bandwidth in (0, 64 * parameters.wide_bandwidth), (-2, parameters.narrow_bandwidth):
        step = compute_mean_shift(path[index], samples, bandwidth, "epanechnikov", buffers.weights.ravel())
        np.testing.assert_allclose(path[index + 1] - path[index], step, atol=1e-3)
    assert explanation.paths[0][-1] == pytest.approx([160, 120], abs=1)


@pytest.mark.parametrize(
    ("axis", "pose"), [(2, POSE._replace(w=45.0)), (3, POSE._replace(h=36.0)), (4, POSE._replace(angle=-0.08))]
)
def test_alignment_points_back_to_the_true_pose(appearance, extract_patch, workspace, axis, pose):
    change = np.array(appearance.template.align_patch(extract_patch(pose), workspace)[2:])
    assert change.argmax() == axis - 2
    assert 0.01 < change.max() < 0.12


def test_the_sidelobe_ratio_is_of_the_highest_response_outside_the_main_lobe(appearance, extract_patch, workspace):
    mode = appearance.localizer.find_mode(extract_patch(POSE.move_to(166, 117)), workspace)
    response, (column, row) = workspace.buffers[0].response, np.floor(32 + 2 * np.array(mode.offset) + 0.5).astype(int)
    radius_x, radius_y = PARAMETERS.localization.lobe_radius * POSE.side * 64 / PATCH_SIZE
    rows, columns = np.indices((64, 64))
    is_outside = np.hypot((columns - column) / radius_x, (rows - row) / radius_y) > 1
    assert mode.sidelobe_ratio == pytest.approx(response[is_outside].max() / response[row, column], rel=1e-4)


def test_samples_outside_the_frame_are_invisible_and_never_foreground(extract_patch):
    data = (patch := extract_patch(POSE.move_to(10, 230))).data[0]
    x, y = (
        center + (np.arange(64) - 31.5) * size / 64 for center, size in zip(patch.pose[:2], PATCH_SIZE, strict=True)
    )
    expected = np.outer(y < 240, x >= 0)
    np.testing.assert_array_equal(data.visibility, expected)
    np.testing.assert_allclose(data.cell_visibility, expected.reshape(32, 2, 32, 2).mean((1, 3)))
    assert not data.foreground_probability[~expected].any()


@pytest.mark.parametrize(("max_radius", "min_radius"), [(3, 0), (40, 0), (40, 5), (100, 20)])
def test_template_matching_is_normalized_cross_correlation(max_radius, min_radius):
    frame = FrameContext(IMAGE)
    image = RegionImage.from_frame(frame, (160, 120), (4, 4), (70, 50))
    template = RegionImage.from_frame(frame, (164, 124), (4, 4), (12, 12))
    values, expected_values = image.planes[:, :, :70], template.planes[:, :, :12]
    np.testing.assert_allclose(
        values,
        cv2.resize(IMAGE[20:220, 20:300], (70, 50), interpolation=cv2.INTER_AREA).transpose(2, 0, 1) - 128.0,
        atol=25,
    )
    windows = np.lib.stride_tricks.sliding_window_view(values, (12, 12), (1, 2)).astype(float)
    windows, centered = (each - each.mean((-2, -1), keepdims=True) for each in (windows, expected_values))
    noise = NOISE_VARIANCE * centered.size
    energies = ((windows**2).sum((0, 3, 4)) + noise) * ((centered**2).sum() + noise)
    correlations = np.einsum("cijkl,ckl->ij", windows, centered) / np.sqrt(energies)
    rows, columns = np.indices(correlations.shape)
    distances = np.maximum(abs(columns - 32), abs(rows - 19))  # from the template's corner, shifted by (8, -4) pixels
    expected = correlations[(distances >= min_radius) & (distances <= max_radius)].max()
    assert image.match_template(template, (8.0, -4.0), max_radius, float(min_radius)) == pytest.approx(
        expected, abs=1e-4
    )
