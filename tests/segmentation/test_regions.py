"""The compiled loops of labeling and merging, against plain NumPy."""

import cv2
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mstrack.segmentation import merge_features, merging
from mstrack.segmentation.feature_space import create_feature_space
from mstrack.segmentation.float_step import NO_DATA_COLOR
from mstrack.segmentation.regions import GROUPING_FACTOR, label_regions, merge_small_regions
from mstrack.segmentation.smoothing import Modes
from tests.synthetic import make_texture


def make_random_modes(height, width, bands):
    """Return modes with hs = 3 and hr = 5, of which a twentieth are no-data."""
    random = np.random.default_rng(0)
    points = random.normal(0, 1, (51, 2 + bands)).astype(np.float32)
    points[-1] = NO_DATA_COLOR
    return Modes(random.integers(-2, 50, (height, width), np.int32).clip(-1), points, 3.0, 5.0)


def list_adjacent_pixels(is_valid):
    pixels = np.arange(is_valid.size).reshape(is_valid.shape)
    pairs = np.c_[[pixels[:, :-1].ravel(), pixels[:, 1:].ravel()], [pixels[:-1].ravel(), pixels[1:].ravel()]]
    return pairs[:, is_valid.take(pairs).all(0)]


def compute_components(pairs, count):
    return connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (count, count)), directed=False)[1]


def assert_same_partition(labels, expected):
    assert len(np.unique(labels)) == len(np.unique(expected)) == len(np.unique(np.c_[labels, expected], axis=0))


@pytest.mark.parametrize(("height", "width", "bands"), [(150, 301, 3), (20, 17, 5), (1, 40, 3), (40, 1, 3)])
@pytest.mark.parametrize("min_size", [0, 6])
def test_regions_match_reference(height, width, bands, min_size):
    modes = make_random_modes(height, width, bands)
    points, is_valid = modes.points[modes.indices.ravel()].astype(float), modes.indices >= 0
    pairs = list_adjacent_pixels(is_valid)
    squares = (points[pairs[0]] - points[pairs[1]]) ** 2
    is_close = (squares[:, :2].sum(1) <= 3**2) & (squares[:, 2:].sum(1) < (5 * GROUPING_FACTOR) ** 2)
    expected = compute_components(pairs[:, is_close], len(points))
    while True:
        sizes = np.bincount(expected)
        sums = np.stack([np.bincount(expected, band) for band in points.T[2:]], 1)
        a, b = expected[np.c_[pairs, pairs[::-1]]]
        a, b = np.array([a, b])[:, (a != b) & (sizes[a] < min_size)]
        if not len(a):
            break
        order = np.lexsort([b, np.linalg.norm(sums[a] / sizes[a, None] - sums[b] / sizes[b, None], axis=1).round(9)])
        nearest = order[np.unique(a[order], return_index=True)[1]]
        expected = compute_components(np.array([a[nearest], b[nearest]]), len(sizes))[expected]

    labels, totals = label_regions(modes, 2)
    actual_sizes, actual_sums = merge_small_regions(labels, totals, min_size)
    np.testing.assert_array_equal(labels >= 0, is_valid)
    labels, expected = labels[is_valid], expected[is_valid.ravel()]
    assert_same_partition(labels, expected)
    np.testing.assert_array_equal(actual_sizes[labels], sizes[expected])
    np.testing.assert_allclose(actual_sums[labels], sums[expected], atol=1e-3, rtol=1e-6)


def test_histogram_bins_match_reference():
    image = make_texture(0, 90, 70, 0, 255)
    space = create_feature_space(image, None, False)
    lightness, u, v = cv2.split(space.to_features(image))
    blurred = cv2.GaussianBlur(lightness, (0, 0), 0.8)
    dx, dy = cv2.Sobel(blurred, -1, 1, 0) / 8, cv2.Sobel(blurred, -1, 0, 1) / 8
    direction = np.rint(np.arctan2(dy, dx) * 4 / np.pi) % 4
    texture = direction + 4 * np.searchsorted(merge_features.TEXTURE_THRESHOLDS, np.hypot(dx, dy))
    chroma = (7.5 + 7.49 * plane / (abs(plane) + merge_features.CHROMA_KNEE) for plane in (u, v))
    expected = np.uint8(np.dstack([(lightness * 0.16).clip(0, 15), *chroma, texture]))
    assert (merge_features.compute_merge_features(space).bins == expected).mean() > 0.999


def test_merge_tree_with_one_merge_a_round_matches_greedy_reference(monkeypatch):
    monkeypatch.setattr(merging, "ROUND_FRACTION", 1e-6)
    labels, totals = label_regions(make_random_modes(12, 16, 3)._replace(color=3.0), 1)
    sizes, _ = merge_small_regions(labels, totals, 2)
    random = np.random.default_rng(1)
    strength, bins = random.random(labels.shape, np.float32), random.integers(0, 16, (*labels.shape, 4), np.uint8)
    tree = merging.build_merge_tree(labels, sizes, merge_features.MergeFeatures(strength, bins))
    pixels = list_adjacent_pixels(labels >= 0)

    def compute_cost(a, b):
        border = strength.take(pixels[:, ((a, b) == np.sort(labels.take(pixels), 0).T).all(1)])
        p, q = (np.eye(16)[bins[labels == label]].mean(0) for label in (a, b))
        distance = (1 - np.sqrt(p * q).sum(1)) @ merging.HISTOGRAM_WEIGHTS
        area = 2 / (1 / (labels == a).sum() + 1 / (labels == b).sum()) / sizes.sum()
        cost = (distance + merging.DISTANCE_FLOOR) ** merging.DISTANCE_POWER * np.sqrt(area) / merging.UNIT_COST
        cost *= (border.mean() + merging.BORDER_FLOOR) ** merging.BORDER_POWER
        return cost * (np.sqrt(area * labels.size) / border.shape[1]) ** merging.BORDER_LENGTH_POWER

    merges = []
    while edges := {(a, b) for a, b in np.sort(labels.take(pixels), 0).T.tolist() if a != b}:
        merges.append(min((compute_cost(a, b), a, b) for a, b in edges))
        labels[labels == merges[-1][2]] = merges[-1][1]
    assert len(merges) > 20
    np.testing.assert_array_equal(tree.pairs, np.array(merges)[:, 1:])
    np.testing.assert_allclose(tree.heights, np.maximum.accumulate(np.array(merges)[:, 0]), rtol=1e-4)
