"""The compiled loops of object masks, each against a plain NumPy statement of its formula."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.special import expit

from mstrack import Box
from mstrack.core.color import quantize_color
from mstrack.segmentation.foreground import background, color_model, densities, extent, motion, probability_map
from mstrack.segmentation.foreground.barrier import compute_barrier_distance
from mstrack.segmentation.foreground.diffusion import compute_conductance, compute_probability, diffuse_values
from mstrack.segmentation.foreground.parameters import FINE_MASK
from mstrack.segmentation.foreground.patch import Grid, sample_patch
from mstrack.segmentation.foreground.quality import measure_quality
from mstrack.tracking.frames import FrameContext
from tests.synthetic import make_texture

SHAPE = 20, 32
RANDOM = np.random.default_rng(0)
PROBABILITY, PRIOR, WEIGHTS = RANDOM.random((3, *SHAPE), np.float32)
COLORS, OTHER_COLORS = RANDOM.integers(100, 130, (2, *SHAPE, 4), np.uint8)
COLORS[..., 3], OTHER_COLORS[..., 3] = 0, 255 * PRIOR
IMAGE = make_texture(0, 160, 120, 0, 255, 9)
PIXELS = FrameContext(IMAGE).pixels


def convert_to_opponent(bgr):
    blue, green, red = np.moveaxis(bgr.astype(float), -1, 0)
    luma = (29 * blue + 150 * green + 77 * red) / 256
    return np.dstack([luma, 128 + (red - green) / 2, 128 + (blue - luma) / 2])


@pytest.mark.parametrize("grid", [Grid(10.3, 20.6, 1.7, 32, 20), Grid(-9.1, 110.2, 0.7, 32, 20)])
def test_a_patch_is_a_bilinear_sample(grid):
    patch = sample_patch(PIXELS, grid)
    y, x = np.array([grid.top, grid.left])[:, None, None] + grid.step * (np.indices(SHAPE) + 0.5)
    channels = [map_coordinates(IMAGE[..., k], [y - 0.5, x - 0.5], float, 1, "nearest") for k in range(3)]
    expected = convert_to_opponent(np.dstack(channels))
    assert abs(patch.colors[..., :3] - expected).max() < 0.51
    assert abs(patch.convert_to_bgr() - np.dstack(channels)).max() < 3
    bins = np.vectorize(quantize_color)(expected[..., 0], 2 * expected[..., 1] - 256, 2 * expected[..., 2] - 256)
    assert (patch.bins == bins).mean() > 0.99
    assert np.array_equal(patch.visibility, (x >= 0) & (y < 120))


def test_a_coarse_patch_keeps_a_linear_ramp():
    ramp = np.tile(np.arange(250, dtype=np.uint8), (250, 1))
    colors = sample_patch(FrameContext(ramp).pixels, Grid(10, 10, 6.3, 32, 20)).colors
    assert abs(colors[..., 0] - (10 + 6.3 * (np.arange(32) + 0.5) - 0.5)).max() < 0.51


def test_offsets_and_cells():
    grid, box = Grid(3, 5, 2.0, 32, 20), Box(20, 15, 30, 18)
    x, y = 4 + 2.0 * np.arange(32), 6 + 2.0 * np.arange(20)
    assert np.r_[grid.compute_offsets(box)] == pytest.approx(np.r_[abs(x - 35) / 15, abs(y - 24) / 9])
    assert np.array_equal(grid.compute_cells(box, 3)[1], ((y - 15) // 6).clip(0, 2))


def fit_histograms(bins, probability, weights, cell_count):
    votes = weights * probability, weights * (1 - probability)
    counts = [np.bincount(bins.ravel(), each.ravel(), cell_count * 4096) for each in votes]
    histograms, spread = np.stack(counts, 1).reshape(cell_count, 4096, 2) / bins.size, color_model.SPREAD
    for stride in 1, 16, 256:
        padded = np.pad(histograms, ((0, 0), (stride, stride), (0, 0)))
        histograms = (1 - 2 * spread) * histograms + spread * (padded[:, : -2 * stride] + padded[:, 2 * stride :])
    return histograms


def test_the_color_model():
    box, patch = Box(30, 30, 40, 20), sample_patch(PIXELS, Grid(20, 20, 2.0, 32, 20))
    model, (columns, rows) = color_model.ColorModel(FINE_MASK), patch.grid.compute_cells(box, 3)
    bins = model.compute_bins(patch, box)
    assert np.array_equal(bins, patch.bins + 4096 * (3 * rows[:, None] + columns))
    for probability in [PRIOR] * color_model.INITIAL_FRAME_COUNT + [PROBABILITY]:
        model.update(bins, probability, WEIGHTS)
    initial, observed = (fit_histograms(bins, each, WEIGHTS, 9) for each in (PRIOR, PROBABILITY))
    running = initial + np.maximum([FINE_MASK.foreground_rate, FINE_MASK.background_rate], 0.2) * (observed - initial)
    running += [FINE_MASK.initial_weight, 0] * (initial - running)
    totals = running.sum(0)[patch.bins]
    cells = running.reshape(-1, 2)[bins] + color_model.CELL_PRIOR * totals + color_model.FLOOR / 2
    overall, local = (np.log((q / o).clip(0.05, 20)).T for q, o in ((totals + color_model.FLOOR).T, cells.T))
    expected = FINE_MASK.color_weight * overall + FINE_MASK.local_color_weight * local
    assert model.compute_log_odds(bins) == pytest.approx(expected, abs=1e-4)


def test_the_level_table():
    levels = (PROBABILITY * 9 + PRIOR * 6).astype(np.uint8)
    table, separation = densities.fit_level_table(levels, PROBABILITY, WEIGHTS)
    q, o = (
        np.convolve(np.pad(np.bincount(levels[::2].ravel(), each[::2].ravel(), 16), 1, "edge"), (1, 3, 1), "valid")
        for each in (WEIGHTS * PROBABILITY, WEIGHTS * (1 - PROBABILITY))
    )
    q, o = q / q.sum(), o / o.sum()
    assert table[:16] == pytest.approx(np.log((q + 0.01) / (o + 0.01)), abs=1e-5)
    assert separation == pytest.approx(1 - np.sqrt(q * o).sum(), abs=1e-5)
    assert not densities.fit_level_table(levels, 0 * PROBABILITY, WEIGHTS)[0].any()


def test_the_densities_of_neighbors():
    padded, q, o = np.pad(OTHER_COLORS, ((5, 5), (5, 5), (0, 0)), "edge").astype(float), 0.05, 0.05
    for y, x in densities.NEIGHBOR_OFFSETS + 5:
        neighbors = padded[y : y + 20, x : x + 32]
        weights = (1 + (((neighbors - COLORS)[..., :3] / 12) ** 2).sum(2)) ** -2
        q, o = q + weights * neighbors[..., 3] / 255, o + weights * (1 - neighbors[..., 3] / 255)
    assert densities.compute_neighbor_log_odds(COLORS, OTHER_COLORS, 12.0) == pytest.approx(np.log(q / o), abs=1e-4)


def test_diffusion():
    conductance, values = compute_conductance(COLORS, 20.0, 4.0), 10 * PROBABILITY - 5
    expected = values.clip(-3, 3)
    for actual_weights, axis in zip(conductance, (1, 0), strict=True):
        weights = np.exp(-(np.diff(COLORS.astype(float), axis=axis) ** 2).sum(2) / 800 - 1 / 4)
        assert np.delete(actual_weights, -1, axis) == pytest.approx(weights, rel=1e-4)
        lines, weights = expected.swapaxes(0, axis), weights.swapaxes(0, axis)
        for k in range(len(weights)):
            lines[k + 1] += weights[k] * (lines[k] - lines[k + 1])
        for k in reversed(range(len(weights))):
            lines[k] += weights[k] * (lines[k + 1] - lines[k])
    assert diffuse_values(values, conductance, 3.0) == pytest.approx(expected, abs=1e-4)
    assert compute_probability(100 * values) == pytest.approx(expit(100 * values), abs=1e-5)


def test_the_affine_fit_and_its_residuals():
    y, x = np.indices(SHAPE)
    coordinates, true_motion = np.dstack([x, y, np.ones(SHAPE)]), np.array([[0.02, -0.05, 1], [0.05, 0.02, -2]])
    flow = (coordinates @ true_motion.T + 4 * (PRIOR > 0.85)[..., None]).astype(np.float32)
    is_used = (WEIGHTS + 0.3 > 0.5) & (x % 4 == 2) & (y % 4 == 2)
    design, observed, weights = coordinates[is_used], flow[is_used], np.ones((is_used.sum(), 1))
    for scale in *motion.FIT_SCALES, 1:
        ridge = np.diag([1, 1, 0]) * motion.RIDGE * weights.sum()
        expected = np.linalg.solve(design.T @ (weights * design) + ridge, design.T @ (weights * observed)).T
        weights = 1 / (1 + ((design @ expected.T - observed) ** 2).sum(1, keepdims=True) / (0.3 * scale) ** 2)
    assert motion.fit_affine_motion(flow, WEIGHTS + 0.3, 0.3) == pytest.approx(expected, abs=1e-4)
    assert expected == pytest.approx(true_motion, abs=0.15)
    assert not motion.fit_affine_motion(flow, 0 * WEIGHTS, 0.3).any()
    distances = np.linalg.norm(flow - coordinates @ expected.T, axis=2)
    assert (motion.quantize_residuals(flow, expected, 1.2) == (15.99 * distances // (distances + 1.2))).mean() > 0.99


def test_color_errors():
    distances = np.pad(abs(COLORS[..., :3] - OTHER_COLORS[..., :3].astype(float)).sum(2), 1, "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(distances, (3, 3))
    expected = (windows * np.outer((1, 2, 1), (1, 2, 1))).sum((2, 3)) / 16
    assert abs(motion.compute_color_errors(COLORS, OTHER_COLORS) - expected).max() <= 0.5


def test_the_background_image():
    image, is_interior = OTHER_COLORS.copy(), np.pad(np.ones((18, 30)), 1)
    background.update_background(image, COLORS, PROBABILITY, WEIGHTS)
    weights, certainty = (1 - PROBABILITY) ** 2 * WEIGHTS, OTHER_COLORS[..., 3] / 255
    rates = weights / (weights + background.INERTIA * certainty * (1 - weights) + 1e-4)
    expected = OTHER_COLORS + rates[..., None] * (COLORS - OTHER_COLORS.astype(float))
    expected[..., 3] = 255 * np.maximum(background.DECAY * certainty, weights) * is_interior
    assert abs(image - expected).max() < 1.01
    attached = background.attach_probability(COLORS, PROBABILITY)
    assert abs(attached - np.dstack([COLORS[..., :3], 255 * PROBABILITY * is_interior])).max() < 0.51


def test_the_box_prior():
    offsets = [Grid(0, 0, 1.0, 32, 20).compute_offsets(box) for box in (Box(8, 5, 15, 9), Box(4, 7, 9, 9))]
    log_odds, surround = extent.compute_box_prior(*offsets, (0.1, 0.2, 3.0, 0.7))
    distance, given_distance = (np.maximum(u, v[:, None]) for u, v in offsets)
    squared_radii = offsets[0][0] ** 2 + offsets[0][1][:, None] ** 2
    penalty = 0.2 * squared_radii.clip(0, 2) + 3 * (distance - 0.9).clip(0) + 0.7 * (given_distance - 0.9).clip(0, 1)
    assert log_odds == pytest.approx(0.1 - penalty, abs=1e-5)
    assert np.array_equal(surround, distance > 1.1)


def test_the_box_of_a_mask():
    probability = np.pad(PROBABILITY, ((3, 5), (7, 9)))
    box, area = extent.measure_mask(probability, Grid(10, 20, 2.0, 48, 28))
    is_foreground, count = probability > 0.5, np.count_nonzero(probability > 0.5)
    (left, right), (top, bottom) = (
        np.interp([0.003, 0.997], np.r_[0, counts.cumsum()] / count, np.arange(len(counts) + 1))
        for counts in (is_foreground.sum(0), is_foreground.sum(1))
    )
    assert box == pytest.approx((10 + 2 * left, 20 + 2 * top, 2 * (right - left), 2 * (bottom - top)), abs=1e-4)
    assert area == 4 * count


def test_quality():
    surround, area = (WEIGHTS > 0.7).astype(np.float32), PROBABILITY.sum() + 1
    expected = (surround * (PRIOR > 0.5)).sum() / area, (PROBABILITY**2).sum() / area
    assert measure_quality(PROBABILITY, surround, PRIOR) == pytest.approx(expected, rel=1e-5)


def test_the_barrier_distance_is_near_that_of_an_exhaustive_search():
    values, is_seed = (PROBABILITY[:8, :9] * 6).round(), np.pad(np.zeros((6, 7), bool), 1, constant_values=True)
    expected = np.full(values.shape, np.inf)
    for low, high in itertools.combinations_with_replacement(range(7), 2):
        is_allowed = (low <= values) & (values <= high)
        is_reached = is_seed & is_allowed
        for _ in range(values.size):
            padded = np.pad(is_reached, 1)
            is_reached |= is_allowed & (padded[:-2, 1:-1] | padded[2:, 1:-1] | padded[1:-1, :-2] | padded[1:-1, 2:])
        expected[is_reached] = np.minimum(expected[is_reached], high - low)
    errors = compute_barrier_distance(values, is_seed) - expected
    assert errors.min() == 0
    assert np.mean(errors == 0) > 0.7


def test_upsampling_follows_the_colors():
    grid, coarse = Grid(20, 20, 3.0, 32, 20), np.pad(np.full((8, 14), 255, np.uint8), ((6, 6), (9, 9)))
    left, top, actual = probability_map.ProbabilityMap(*grid[:3], coarse).upsample(PIXELS)
    colors, fine_colors = sample_patch(PIXELS, grid).colors[..., :3].astype(float), convert_to_opponent(IMAGE)
    for row, column in np.ndindex(actual.shape):
        y, x = (top + row + 0.5 - 20) / 3 - 0.5, (left + column + 0.5 - 20) / 3 - 0.5
        i, j = int(y + 1e-9), int(x + 1e-9)
        weights = np.outer((i + 1 - y, y - i), (j + 1 - x, x - j))
        expected = (weights * coarse[i : i + 2, j : j + 2]).sum()
        if np.ptp(coarse[i : i + 2, j : j + 2]):
            p, window = coarse[i - 1 : i + 3, j - 1 : j + 3].ravel() / 255, colors[i - 1 : i + 3, j - 1 : j + 3]
            difference = (p - p.mean()) @ window.reshape(16, 3) / (16 * p.var() + 0.1)
            detail = fine_colors[top + row, left + column] - np.tensordot(weights, colors[i : i + 2, j : j + 2], 2)
            expected += 255 * detail @ difference / (difference @ difference + probability_map.GUIDE_NOISE**2)
        if min(y % 1, x % 1) > 0.01:  # a pixel on the line between two cells may be in either
            assert actual[row, column] == pytest.approx(np.clip(expected, 0, 255), abs=1.5)
