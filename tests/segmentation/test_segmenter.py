"""`segment` and its result."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from tests.reference import KERNELS
from tests.segmentation.helpers import (
    TRUE_LABELS,
    assert_matches_true_labels,
    make_multispectral_image,
    make_shapes_image,
)
from tests.synthetic import make_texture


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image / 255,
        lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA),
        lambda image: image[..., 1],
        lambda image: image[..., 1:2],
        np.asfortranarray,
    ],
)
def test_supported_dtypes_channels_and_memory_layouts(convert):
    image = convert(make_shapes_image(((20, 20, 20), (90, 90, 90), (160, 160, 160), (240, 240, 240))))
    original, smoothed, result = image.copy(), mstrack.smooth(image), mstrack.segment(image)
    for output in smoothed, result.painted:
        assert (output.shape, output.dtype) == (image.shape, image.dtype)
        assert np.abs(output - image.astype(float)).mean() < 0.015 * image.max()
    assert_matches_true_labels(result.labels)
    np.testing.assert_array_equal(image, original)


@pytest.mark.parametrize("options", [*({"kernel": name} for name in KERNELS), {"color": "auto"}, {"adaptive": True}])
def test_kernel_and_bandwidth_options_recover_true_labels(options):
    assert_matches_true_labels(mstrack.segment(make_shapes_image(), **options).labels)


def test_auto_bandwidth_increases_with_noise():
    assert (
        mstrack.segment(make_shapes_image(noise=15), color="auto").color
        > 2 * mstrack.segment(make_shapes_image(), color="auto").color
    )


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 60), st.sampled_from([0, 0.3, 1]), st.floats(0.3, 12))
def test_regions_are_connected_respect_min_size_and_are_labeled_in_order(width, height, min_size, merge, spatial):
    result = mstrack.segment(make_texture(width, width, height, 0, 255), spatial, min_size=min_size, merge=merge)
    values, first_indices, sizes = np.unique(result.labels, return_index=True, return_counts=True)
    assert values.tolist() == list(range(result.count))
    assert (np.diff(first_indices) > 0).all()
    assert sizes.min() >= min(min_size, width * height)
    assert all(cv2.connectedComponents(np.uint8(result.labels == label), connectivity=4)[0] == 2 for label in values)


def test_labels_are_independent_of_thread_count_and_cuts_are_nested():
    image = make_texture(0, 400, 300, 0, 255, 30)
    result = mstrack.segment(image, threads=1)
    np.testing.assert_array_equal(mstrack.segment(image, threads=3).labels, result.labels)
    np.testing.assert_array_equal(result.cut(0).labels, mstrack.segment(image, merge=0).labels)
    fine, coarse = result.cut(regions=40), result.cut(regions=7)
    assert (fine.count, coarse.count, len(np.unique(fine.labels * 7 + coarse.labels))) == (40, 7, 40)


def test_region_table_and_boundaries():
    result = mstrack.segment(make_shapes_image(noise=0))
    assert result.regions[1] == (1, 3500, 20, 20, 70, 50, 55, 45, (40, 60, 220))
    assert result.boundaries[45].nonzero()[0][:2].tolist() == [19, 89]


def test_multispectral_image_with_nodata():
    labels = mstrack.segment(make_multispectral_image(), nodata=0).labels
    np.testing.assert_array_equal(labels[:140], TRUE_LABELS[:140])
    assert (labels[140:] == -1).all()
    assert not mstrack.smooth(make_multispectral_image(), nodata=0)[140:].any()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"image": np.full((5, 5), np.nan)}, "NaN"),
        ({"image": np.zeros((0, 5), np.uint8)}, "empty"),
        ({"image": np.broadcast_to(np.uint8(0), (20_000, 20_000))}, "limit"),
        ({"spatial": 0}, "spatial bandwidth must be positive"),
        ({"color": -1}, "color bandwidth must be positive"),
        ({"min_size": -1}, "min_size"),
        ({"merge": np.nan}, "merge"),
        ({"kernel": "box"}, "unknown kernel"),
        ({"nodata": 0}, "every pixel"),
    ],
)
def test_invalid_arguments_raise_value_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        mstrack.segment(**{"image": np.zeros((5, 5), np.uint8)} | overrides)
