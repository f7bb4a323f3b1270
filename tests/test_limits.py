"""Input past a limit of docs/limits.md raises an error that names the limit."""

import numpy as np
import pytest
import tifffile

import mstrack
from mstrack.io.images import read_stored_image
from mstrack.pipelines.settings import Settings
from tests.synthetic import ROOT, assert_command_failed, read_keyframes, run_mstrack


@pytest.mark.parametrize(
    ("name", "prefix", "repeated_text", "count", "cause"),
    [
        ("a.csv", "frame,id,x,y,w,h\n", "0,1\n", 1_000_001, "1,000,000 rows"),
        ("a.txt", "", "1,1\n", 1_000_001, "1,000,000 rows"),
        ("a.csv", "frame,id,x,y,w,h\n", "0,", 16_384, "16,384 columns"),
        ("a.csv", "frame,id,x,y,w,h\n", "0", 131_073, "row 2: field larger"),
        ("a.xml", "<a>", '<box keyframe="1"/>', 1_000_001, "1,000,000 keyframes"),
        ("a.xml", "", "<a>", 51, "50 levels"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>', "&b;", 1, "declares entities"),
    ],
)
def test_keyframe_file_limits(tmp_path, name, prefix, repeated_text, count, cause):
    (tmp_path / name).write_text(prefix + repeated_text * count)
    with pytest.raises(ValueError, match=cause):
        read_keyframes(tmp_path / name, 640, 360, 210)


@pytest.mark.parametrize(("name", "megabytes"), [("a.csv", 500), ("a.xml", 500), ("a.toml", 1)])
def test_file_size_limits(tmp_path, name, megabytes):
    with (path := tmp_path / name).open("wb") as file:
        file.truncate(megabytes * 10**6 + 1)
    with pytest.raises(ValueError, match=f"limit of {megabytes} MB"):
        Settings.load(path) if name == "a.toml" else read_keyframes(path, 640, 360, 210)


@pytest.mark.parametrize("side", [12_248, 1_000_000])
def test_image_size_is_checked_from_the_header(tmp_path, side):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255\n")
    with pytest.raises(ValueError, match="150 megapixels"):
        read_stored_image(tmp_path / "a.pgm")


def test_band_count_limit(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8, 513), np.uint8), planarconfig="contig")
    with pytest.raises(ValueError, match="513 bands"):
        read_stored_image(tmp_path / "a.tif")


def test_stride_limit(tmp_path):
    wide = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=(2, 2**31))
    with pytest.raises(ValueError, match="2 GB apart"):
        mstrack.Tracker(wide[:, :50], (1, 0, 9, 2))


def test_target_count_limit():
    with pytest.raises(ValueError, match="1,000 targets"):
        mstrack.track_video(ROOT / "videos/demo.mp4", [(1, 1, 9, 9)] * 1001)


@pytest.mark.parametrize("side", [12_300, 60_000])
def test_video_frame_size_is_checked_from_the_header(tmp_path, side):
    (tmp_path / "a.y4m").write_text(f"YUV4MPEG2 W{side} H{side} F25:1 Ip A1:1 C420\nFRAME\n" + "0" * 999)
    with pytest.raises(ValueError, match="150 megapixels"):
        mstrack.open_video(tmp_path / "a.y4m")


@pytest.mark.parametrize(
    ("function", "shape", "cause"),
    [
        (mstrack.smooth, (10_000, 10_000, 21), "2,000,000,000 values"),
        (lambda points: mstrack.shift([0, 0], points, 1), (100_000_001, 2), "100,000,000"),
    ],
)
def test_oversized_array_is_rejected_before_it_is_copied(function, shape, cause):
    with pytest.raises(ValueError, match=cause):
        function(np.broadcast_to(np.uint8(0), shape))


@pytest.mark.parametrize(
    ("name", "line", "count", "cause"),
    [
        ("a.txt", "1,-1,1,1,9,9,0.9\n", 1_000_001, "1,000,000 rows"),
        ("a.txt", "1,-1,1,1,9,9,0.9\n", 10_001, "limit of 10,000"),
        ("a.jsonl", "{}\n", 1_000_001, "1,000,000 rows"),
    ],
)
def test_detection_and_track_file_limits(tmp_path, name, line, count, cause):
    (path := tmp_path / name).write_text(line * count)
    arguments = (
        ["render", path, "--effect", "blur", "--video"] if name == "a.jsonl" else ["track", "--detections", path]
    )
    assert_command_failed(run_mstrack(*arguments, ROOT / "videos/demo.mp4", "--out", tmp_path / "a.mp4"), cause)
