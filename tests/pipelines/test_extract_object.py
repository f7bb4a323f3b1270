"""`extract_object`, and `mstrack segment` with a box or a point."""

import json

import cv2
import numpy as np
import pytest
import tifffile

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.core.polygons import compute_polygons
from tests.synthetic import ROOT, assert_command_failed, draw_target, make_background, run_mstrack

BOX = 100, 80, 60, 50
IMAGE = draw_target(make_background(), BOX)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("a.png", IMAGE)


def read_image(path):
    return cv2.imread(path, cv2.IMREAD_UNCHANGED)


def test_all_outputs_have_the_same_mask(tmp_path):
    result = mstrack.extract_object("a.png", BOX, ["b.png", "b.json", "b.npy"], mask="m.png", outline="o.png")
    expected = mstrack.segment_object(IMAGE, BOX)
    assert compute_iou(result.box, BOX) > 0.8
    for mask in result.to_array((320, 240)), np.load("b.npy"), read_image("m.png") / 255:
        np.testing.assert_array_equal(mask, expected)
    np.testing.assert_array_equal(read_image("b.png"), cv2.cvtColor(IMAGE, cv2.COLOR_BGR2BGRA) * expected[..., None])
    polygons = [polygon.tolist() for polygon in compute_polygons(result)]
    assert json.loads((tmp_path / "b.json").read_text()) == {
        "width": 320,
        "height": 240,
        "box": [*result.box],
        "polygons": polygons,
    }
    outline_pixels = (read_image("o.png") != IMAGE).any(2)
    assert compute_iou(mstrack.CroppedMask.from_array(outline_pixels).box, result.box) > 0.8


@pytest.mark.parametrize(
    ("pixel", "dtype", "expected"),
    [
        ([200], np.uint8, [200, 200, 200, 255]),
        ([900, 2000, 4000], np.uint16, [900, 2000, 4000, 65535]),
        ([90, 200, 250, 128], np.uint8, [90, 200, 250, 128]),
        ([90, 200, 250, 0], np.uint8, [90, 200, 250, 255]),
    ],
)
def test_cutout_keeps_the_depth_and_alpha(pixel, dtype, expected):
    image = np.zeros((240, 320, len(pixel)), dtype)
    image[80:130, 100:160] = pixel
    cv2.imwrite("a.png", image)
    mstrack.extract_object("a.png", BOX, "b.png", outline="o.png")
    assert read_image("b.png")[105, 130].tolist() == expected
    assert read_image("o.png")[105, 130].max() > 190


def test_object_in_multispectral_bands():
    tifffile.imwrite("a.tif", np.tile(IMAGE * np.float32(40), 2), photometric="minisblack", planarconfig="contig")
    assert compute_iou(mstrack.extract_object("a.tif", BOX, "b.png").box, BOX) > 0.8


def test_default_output_never_replaces_a_file(tmp_path):
    (tmp_path / "object.png").write_text("old")
    result = run_mstrack("segment", ROOT / "videos/demo.mp4", "--frame=0", "--point", "(80, 185)")
    assert "Wrote object.1.png" in result.stderr
    assert (tmp_path / "object.png").read_text() == "old"
    assert read_image("object.1.png")[[185, 5], [80, 5], 3].tolist() == [255, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": (400, 10, 20, 20)}, "outside the 320 x 240 image"),
        ({"point": (320, 10)}, "outside the 320 x 240 image"),
        ({"point": (10, -1)}, "outside the 320 x 240 image"),
        ({"point": (1, 2, 3)}, "two numbers"),
        ({"box": BOX, "point": (1, 2)}, "box or point"),
        ({"box": BOX, "out": "b.jpg"}, r"end its name with \.png"),
        ({"box": BOX, "out": "a.png"}, "would replace the input"),
    ],
)
def test_invalid_arguments_write_nothing(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        mstrack.extract_object("a.png", mask="m.png", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--point=1"], "not two numbers"),
        (["--box=1,2,3,4", "--box=5,6,7,8"], "one --box or one --point"),
        (["--point=1,2", "--merge=0"], "--merge is for regions"),
        (["--mask=m.png"], "--mask is for one object"),
    ],
)
def test_invalid_options_are_named(arguments, message):
    assert_command_failed(run_mstrack("segment", "a.png", *arguments), message)
