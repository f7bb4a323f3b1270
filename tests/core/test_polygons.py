import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from mstrack.core.masks import EMPTY_MASK, CroppedMask
from mstrack.core.polygons import compute_outlines, compute_polygons, compute_single_polygon

SIDE = 240
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]


def make_disk(x, y, radius):
    return np.hypot(COLUMNS - x, ROWS - y) < radius


def rasterize_polygons(polygons):
    encoded = coco_mask.frPyObjects([polygon.ravel().tolist() for polygon in polygons], SIDE, SIDE)
    return coco_mask.decode(coco_mask.merge(encoded)).astype(bool)


EXACT_MASKS = {
    "pixel": (ROWS == 3) & (COLUMNS == 5),
    "corner pixel": ROWS + COLUMNS == 0,
    "row": ROWS == 7,
    "diagonal": ROWS == COLUMNS,
    "small disk": make_disk(20, 30, 4),
    "thin annulus": make_disk(120, 120, 100) & ~make_disk(120, 120, 98),
    "whole image": ROWS >= 0,
    "checkerboard": ((ROWS + COLUMNS) % 2 == 0) & (ROWS < 20),
    "noise": (np.random.default_rng(0).random((SIDE, SIDE)) < 0.5) & (ROWS < 60),
}
NESTED_MASK = make_disk(90, 90, 80) & ~make_disk(90, 90, 40) | make_disk(90, 90, 20) | make_disk(200, 200, 30)
SIMPLIFIED_MASKS = {f"disk {radius}": make_disk(120.3, 119.6, radius) for radius in (6, 10, 16, 25, 100)}


@pytest.mark.parametrize(("name", "pixels"), (EXACT_MASKS | SIMPLIFIED_MASKS | {"nested": NESTED_MASK}).items())
def test_rasterized_polygons_match_mask(name, pixels):
    mask = CroppedMask.from_array(pixels)
    for polygons in compute_polygons(mask), [compute_single_polygon(mask)]:
        rasterized = rasterize_polygons(polygons)
        assert (rasterized & pixels).sum() / (rasterized | pixels).sum() >= (1 if name in EXACT_MASKS else 0.96)


@pytest.mark.parametrize(("w", "h"), [(1, 1), (1, 50), (3, 2), (90, 40)])
def test_rectangle_has_its_four_corners(w, h):
    (polygon,) = compute_polygons(CroppedMask(5, 7, np.ones((h, w), bool)))
    assert sorted(polygon.tolist()) == [[5, 7], [5, 7 + h], [5 + w, 7], [5 + w, 7 + h]]


def test_smooth_outline_has_few_vertices():
    assert len(compute_single_polygon(CroppedMask.from_array(make_disk(120, 120, 100)))) < 50


def test_parts_are_sorted_by_area_and_exclude_their_holes():
    mask = CroppedMask.from_array(NESTED_MASK)
    areas = [cv2.contourArea(polygon.astype(np.float32)) for polygon in compute_polygons(mask)]
    assert areas == pytest.approx(np.pi * np.array([80**2 - 40**2, 30**2, 20**2]), rel=0.04)
    assert cv2.contourArea(compute_single_polygon(mask).astype(np.float32)) == pytest.approx(sum(areas))
    assert len(compute_outlines(mask)) == 4


def test_empty_mask_has_no_polygons():
    assert compute_outlines(EMPTY_MASK) == compute_polygons(EMPTY_MASK) == []
    assert compute_single_polygon(EMPTY_MASK).shape == (0, 2)
