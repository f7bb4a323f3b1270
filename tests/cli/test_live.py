"""The `mstrack live` command."""

import csv
import json
import os
import signal
import subprocess

import pytest

import mstrack
from tests.synthetic import (
    ROOT,
    assert_command_failed,
    encode_video,
    make_command,
    make_linear_motion_clip,
    run_mstrack,
)

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))
LOOPED_FRAMES = FRAMES + FRAMES[-2:0:-1]


def test_json_lines_are_flushed_and_outputs_survive_a_kill(tmp_path):
    clip = encode_video(tmp_path / "clip.mp4", LOOPED_FRAMES * 10)
    (tmp_path / "log.csv").write_text("old")
    arguments = "live", clip, "--no-window", "--box", "60,80,40,32", "--out=log.csv", "--out=log.mp4"
    with subprocess.Popen(make_command(*arguments), stdout=subprocess.PIPE, cwd=tmp_path) as process:
        lines = [json.loads(process.stdout.readline()) for _ in range(50)]
        process.kill()
    assert lines[0]["targets"] == [
        {"id": 1, "label": "object", "x": 60, "y": 80, "w": 40, "h": 32, "confidence": 1, "state": "tracked"}
    ]
    logged_times = [float(row["time"]) for row in csv.DictReader((tmp_path / "log.csv").read_text().splitlines())]
    assert (
        logged_times[:50] == [line["time"] for line in lines] == pytest.approx([line["frame"] / 25 for line in lines])
    )
    assert [frame.time for frame in mstrack.open_video(tmp_path / "log.mp4")][:25] == pytest.approx(logged_times[:25])
    assert (tmp_path / "log.earlier1.csv").read_text() == "old"


def test_json_lines_have_polygons_with_masks(tmp_path):
    clip = encode_video(tmp_path / "a.mp4", FRAMES[:5])
    result = run_mstrack("live", clip, "--no-window", "--box=60,80,40,32", "--masks")
    (target,) = json.loads(result.stdout.splitlines()[0])["targets"]
    assert (target["rotated_center_x"], target["rotated_center_y"]) == pytest.approx((80, 96), abs=3)
    assert all(55 < x < 105 and 75 < y < 117 for x, y in target["polygons"][0])


def test_ctrl_c_quits_cleanly(tmp_path):
    arguments = "live", encode_video(tmp_path / "a.mp4", LOOPED_FRAMES * 5), "--no-window", "--box=60,80,40,32"
    with subprocess.Popen(make_command(*arguments), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert len(process.stdout.readlines()) < 100
    assert process.returncode == 0


@pytest.mark.parametrize("arguments", [["live"], ["track", ROOT / "videos/demo.mp4"]])
def test_missing_display_is_reported_without_an_abort(arguments):
    environment = {
        name: value for name, value in os.environ.items() if "DISPLAY" not in name and name != "QT_QPA_PLATFORM"
    }
    assert_command_failed(run_mstrack(*arguments, env=environment), "no display", "--box")
