"""The mask of one object in one image."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mstrack
from benchmarks.evaluation import compute_mask_iou
from mstrack.segmentation.foreground.probability_map import ProbabilityMap, threshold_probability
from tests.synthetic import draw_star, make_background

IMAGE, TRUE_MASK = draw_star(make_background(), (150, 110), (60, 50))
BOX = cv2.boundingRect(TRUE_MASK.view(np.uint8))


@pytest.mark.parametrize(
    "image",
    [IMAGE, IMAGE[..., 2], IMAGE * np.uint16(257), IMAGE / 255, cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA)],
    ids=["BGR", "gray", "uint16", "float", "BGRA"],
)
@pytest.mark.parametrize("prompt", [{"box": BOX}, {"point": (155, 105)}], ids=["box", "point"])
def test_the_mask_follows_a_concave_outline(image, prompt):
    mask = mstrack.segment_object(image, **prompt)
    assert (mask.shape, mask.dtype) == (TRUE_MASK.shape, bool)
    assert compute_mask_iou(mask, TRUE_MASK) > 0.9


def test_the_boundary_of_a_large_object_is_exact_to_a_pixel():
    image, true_mask = draw_star(make_background((1600, 1200)), (800, 600), (500, 450))
    mask = mstrack.segment_object(image, cv2.boundingRect(true_mask.view(np.uint8)))
    boundary = cv2.morphologyEx(true_mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    assert np.count_nonzero(mask != true_mask) < 0.5 * boundary.sum()


@pytest.mark.parametrize(("center", "radii"), [((0, 120), (60, 50)), ((100, 100), (6, 6))], ids=["cut off", "tiny"])
def test_unusual_objects(center, radii):
    image, true_mask = draw_star(make_background(), center, radii)
    box = *np.subtract(center, radii), *np.multiply(radii, 2)
    assert compute_mask_iou(mstrack.segment_object(image, box), true_mask) > 0.7


def test_a_box_with_no_contrast_gives_its_ellipse():
    mask = mstrack.segment_object(np.full((100, 100), 90, np.uint8), (20, 30, 60, 40))
    assert mask.sum() == pytest.approx(np.pi * 30 * 20, rel=0.05)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 60), st.integers(1, 60), st.lists(st.floats(0, 0.99), min_size=4, max_size=4))
def test_any_box_or_point_in_any_image_gives_a_mask(width, height, fractions):
    image, (x, y, w, h) = IMAGE[80 : 80 + height, 90 : 90 + width], np.multiply(fractions, (width, height) * 2)
    rows, columns = np.nonzero(mstrack.segment_object(image, (x, y, w + 1, h + 1)))
    assert x - 1 < columns.min() <= columns.max() < x + w + 1
    assert y - 1 < rows.min() <= rows.max() < y + h + 1
    assert mstrack.segment_object(image, point=(x, y)).any()


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ({"box": (400, 0, 10, 10)}, "box 400,0,10,10 is outside the 320 x 240 image"),
        ({"point": (-1, 5)}, "point -1,5 is outside the 320 x 240 image"),
        ({"point": (1, 2, 3)}, "point must be two numbers"),
        ({}, "give either box or point"),
        ({"box": BOX, "point": (1, 1)}, "give either box or point"),
    ],
)
def test_a_bad_prompt_is_refused(prompt, message):
    with pytest.raises(ValueError, match=message):
        mstrack.segment_object(IMAGE, **prompt)


def test_tiny_parts_and_holes_are_removed():
    expected = np.zeros((100, 140), np.uint8)
    expected[10:90, 10:90], expected[30:50, 30:50], expected[10:30, 110:130] = 255, 0, 255
    values = expected.copy()
    values[70:72, 70:72], values[80:83, 120:122], values[40, 40] = 0, 255, 255
    assert np.array_equal(threshold_probability(0, 0, values).to_array((140, 100)), expected > 0)


def test_maps_on_different_grids_blend_in_the_image():
    fine, coarse = np.zeros((40, 40), np.uint8), np.zeros((20, 20), np.uint8)
    fine[10:30, 10:30], coarse[7:17, 7:17] = 200, 100
    blended = ProbabilityMap(4, 4, 1, fine).blend(ProbabilityMap(0, 0, 2, coarse), 0.25)
    assert blended.values[[20, 5, 35], 20].tolist() == [175, 0, 0]
