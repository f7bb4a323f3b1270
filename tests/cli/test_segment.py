"""The `mstrack segment` command."""

import csv

import cv2
import numpy as np

import mstrack
from tests.segmentation.helpers import (
    make_shapes_image,
)
from tests.synthetic import ROOT, assert_command_failed, run_mstrack


def test_writes_all_outputs_and_preserves_alpha(tmp_path):
    image = cv2.cvtColor(make_shapes_image(), cv2.COLOR_BGR2BGRA)
    image[140:, :, 3] = 0
    cv2.imwrite(tmp_path / "a.png", image)
    outputs = "--out=p.png", "--out=t.csv", "--outline=o.jpg", "--labels=l.png", "--labels=l.tif"
    assert run_mstrack("segment", "a.png", *outputs, cwd=tmp_path).returncode == 0
    result = mstrack.segment(image)
    for name, expected in {"p.png": result.painted, "l.png": np.uint16(result.labels), "l.tif": result.labels}.items():
        np.testing.assert_array_equal(cv2.imread(tmp_path / name, cv2.IMREAD_UNCHANGED), expected)
    assert [row["area"] for row in csv.DictReader((tmp_path / "t.csv").read_text().splitlines())][1] == "3500"
    assert cv2.imread(tmp_path / "o.jpg")[19, 50, 1] > 180


def test_directory_continues_after_unreadable_image(tmp_path):
    cv2.imwrite(tmp_path / "b.png", make_shapes_image())
    (tmp_path / "a.png").write_text("not image data")
    assert_command_failed(run_mstrack("segment", tmp_path, "--out", tmp_path / "out"), "a.png is not an image")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b.png"]
    assert_command_failed(run_mstrack("segment", tmp_path, "--out", tmp_path), "would replace the input")


def test_parameter_sweep_of_video_frame(tmp_path):
    result = run_mstrack("segment", ROOT / "videos/demo.mp4", "--frame", "2s", "--sweep", "--out", tmp_path / "a.png")
    assert result.returncode == 0
    assert cv2.imread(tmp_path / "a.png").shape == (3 * 230, 6 * 368, 3)
