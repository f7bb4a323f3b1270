"""Each benchmark script runs to completion on small generated data. No timing is asserted.

Third-party baselines that the development environment lacks are replaced by stubs. The tracking benchmarks are tested
in tests/tracking.
"""

import os
import shutil
import subprocess
import sys
from textwrap import dedent

import cv2
import numpy as np
import pytest

from tests.synthetic import ROOT, encode_video, make_linear_motion_clip

COMMON_SETUP = """
import sys
from unittest import mock
sys.modules.update(dict.fromkeys(["skimage", "skimage.segmentation"], mock.MagicMock()))

def patch(module, **values):
    mock.patch.multiple(f"benchmarks.{module}", **values).start()  # raises AttributeError for an unknown name

patch("survey.inputs", LOOP_LENGTH=10, TINY=(96, 72), SD=(128, 96), HD=(160, 90), UHD=(192, 108))
patch("survey.timing", MAX_ROUND_COUNT=1)
"""


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """A miniature of the layout in docs/benchmarks.md, with the clip names that the scripts refer to."""
    directory = tmp_path_factory.mktemp("data")
    for name in "tracking", "multi", "detections", "segmentation", "footage":
        (directory / name).mkdir()
    frames, boxes = make_linear_motion_clip(12)
    clip = encode_video(directory / "multi/PETS09-S3MF1.mp4", frames)
    shutil.copy(clip, directory / "footage/car-detection.mp4")
    mot_rows = [(index + 1, 1, *(box + np.array((1, 1, 0, 0)))) for index, box in enumerate(boxes)]
    np.savetxt(clip.with_suffix(".txt"), mot_rows, delimiter=",")
    for name in "a", "b":
        shutil.copy(clip, directory / f"detections/{name}.mp4")
        for kind in "det", "gt":
            np.savetxt(directory / f"detections/{name}.{kind}.txt", [(*row, 1) for row in mot_rows], delimiter=",")
    for name in "basketball", "bear", "bolt", "david":
        shutil.copy(clip, directory / f"tracking/{name}.mp4")
        np.savetxt(directory / f"tracking/{name}.txt", boxes, delimiter=",")
    labels = np.zeros((48, 64), np.uint8)
    labels[:, 32:] = 1
    cv2.imwrite(directory / "segmentation/a.jpg", np.uint8([(200, 60, 20), (20, 60, 200)])[labels])
    cv2.imwrite(directory / "segmentation/a.gt0.png", labels)
    return directory


@pytest.fixture
def run_benchmark(data_directory, monkeypatch):
    """A function that runs `setup` and then a script in a new process, and returns its table rows by first cell."""
    monkeypatch.setenv("MSTRACK_DATA", str(data_directory))

    def run_script(module, *arguments, setup=""):
        program = f"{COMMON_SETUP}\n{dedent(setup)}\nfrom benchmarks.{module} import main\nmain()"
        result = subprocess.run(
            [sys.executable, "-c", program, *arguments], cwd=ROOT, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0, result.stderr
        lines = (line for line in result.stdout.splitlines() if line.startswith("|"))
        return {name: cells for name, *cells in ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)}

    return run_script


@pytest.fixture
def display(monkeypatch):
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"], stdout=subprocess.PIPE) as server:
        monkeypatch.setenv("DISPLAY", f":{int(server.stdout.readline())}")
        yield
        server.terminate()


def test_annotation(run_benchmark, tmp_path):
    (tmp_path / "cars.csv").write_text("frame,id,x,y,w,h\n0,1,60,80,40,32\n")
    setup = 'patch("annotation", CAR_PASSAGES={1: range(10)})'
    rows = run_benchmark("annotation", "--minutes", "0.01", "--car-keyframes", tmp_path / "cars.csv", setup=setup)
    assert (rows["off the target"], rows["car 1"]) == (["0 of 0"] * 3, ["2", "1.000", "0"])
    assert min(map(float, rows["mean IoU"])) > 0.8
    assert rows["keyframes for 0.8"] == ["8", "8"]  # both ends of four clips
    assert "0.01" in rows


def test_annotation_masks(run_benchmark, tmp_path, monkeypatch):
    frames, boxes = make_linear_motion_clip(12, velocity=(2, 1))
    true_masks = np.zeros((12, 240, 320), bool)
    for mask, (x, y, w, h) in zip(true_masks, boxes, strict=True):
        mask[y : y + h, x : x + w] = True
    (tmp_path / "masks").mkdir()
    np.savez(encode_video(tmp_path / "masks/a.mp4", frames).with_suffix(".npz"), masks=true_masks)
    monkeypatch.setenv("MSTRACK_DATA", str(tmp_path))
    assert min(map(float, run_benchmark("annotation_masks")["mean"][:2])) > 0.6


@pytest.mark.skipif(os.process_cpu_count() < 2 or sys.platform != "linux", reason="needs Linux and two cores")
def test_batch(run_benchmark):
    setup = """
    import os, pathlib
    patch("batch", ROUND_COUNT=1, DEMO_PATH=pathlib.Path(os.environ["MSTRACK_DATA"], "tracking/bear.mp4"))
    """
    assert {"1", "2"} <= run_benchmark("batch", "--jobs", "2", setup=setup).keys()


def test_clustering(run_benchmark):
    setup = 'patch("clustering", run_mlpack=lambda points, bandwidth: (1.0, [0] * len(points)))'
    _, mstrack_cell, _, sklearn_cell, _ = run_benchmark("clustering", "200x2", setup=setup)["200"]
    assert mstrack_cell.endswith("(1.000)")
    assert sklearn_cell.endswith("(1.000)")


def test_datumaro_check(run_benchmark):
    setup = """
    from xml.etree import ElementTree

    import numpy as np
    from pycocotools import mask as coco_mask

    def read_shapes(path, project):
        shapes = []
        for track in ElementTree.parse(path).findall("track"):
            for element in track:
                shape = {"track_id": int(track.get("id")), "label": track.get("label")}
                shape |= {"frame": int(element.get("frame")), "outside": element.get("outside") == "1"}
                if element.tag == "box":
                    left, top, right, bottom = (float(element.get(name)) for name in ("xtl", "ytl", "xbr", "ybr"))
                    shape["box"] = [left, top, right - left, bottom - top]
                else:
                    points = [float(value) for value in element.get("points").replace(";", ",").split(",")]
                    mask = coco_mask.decode(coco_mask.frPyObjects([points], project.height, project.width))
                    shape["pixels"] = np.flatnonzero(mask)
                shapes.append(shape)
        return "stub", shapes

    patch("datumaro_check", read_with_datumaro=read_shapes)
    """
    assert run_benchmark("datumaro_check", setup=setup)["fish"][-1] == "True"


def test_detections(run_benchmark):
    own, *peers, held_out, _, _ = run_benchmark("detections", "--intervals", "2", "--leave-one-out")["2"]
    assert min(float(own.split()[0]), float(held_out)) > 0.9
    assert all(float(peer.split()[0]) > 0.5 for peer in peers)


@pytest.mark.usefixtures("display")
def test_live(run_benchmark):
    rows = run_benchmark("live", setup='patch("live", MEMORY_FRAME_COUNT=10)')
    assert "regions in the window" in rows
    assert len(rows["MB"]) == 5


def test_multi(run_benchmark):
    rows = run_benchmark("multi", setup='patch("multi", TARGET_COUNTS=(1, 2), MEMORY_FRAME_COUNT=50)')
    assert rows["PETS09-S3MF1"][1:] == ["0", "1.000"]  # no identity switch, and always on the target
    assert {"ms a frame", "ratio", "fifth of the run"} <= rows.keys()


def test_scaling(run_benchmark):
    setup = 'patch("scaling", PRESETS=["fast"], MEMORY_FRAME_COUNTS=(2, 2), COMMAND_FRAME_COUNT=3)'
    assert {"preset", "3 frames of 1080p to CSV", "fast"} <= run_benchmark("scaling", setup=setup).keys()


def test_segmentation(run_benchmark):
    rows = run_benchmark("segmentation", "--methods", "mstrack", "hierarchical (Ward)")
    assert float(rows["mstrack"][0]) > 0.9
    assert {"hierarchical (Ward)", "smooth, ms", "megapixels"} <= rows.keys()


def test_survey(run_benchmark, tmp_path, monkeypatch):
    (tmp_path / "ffmpeg").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    setup = """
    from benchmarks.trackers import TRACKERS
    patch("survey.arrays", FRAME_COUNT=3, POINT_COUNTS=[100], start_nano=TRACKERS["fast"])
    patch("survey.files", IMAGE_COUNT=3, BASELINE_SCRIPT="", _make_empty_cache_variables=lambda name: {})
    patch("survey.projects", LOOPS_PER_HOUR=3, SHORT_TRACK_LOOP_COUNTS=[2])
    """
    rows = run_benchmark("survey.__main__", setup=setup)
    assert {"tracker", "images", "points", "start-up", "video", "filling", "hour", "editor: doubtful"} <= rows.keys()
