"""The `mstrack track` command."""

import csv
import io
import json
import signal
import subprocess
import time

import pytest

import mstrack
from mstrack.core.boxes import compute_iou
from tests.synthetic import assert_command_failed, encode_video, make_command, make_linear_motion_clip, run_mstrack

FRAMES, TRUE_BOXES = make_linear_motion_clip(40)
BOX = "60,80,40,32"


@pytest.fixture
def clip(tmp_path):
    return encode_video(tmp_path / "clip.mp4", FRAMES)


def parse_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def extract_boxes(rows):
    return [[float(row[column]) for column in "xywh"] for row in rows]


def test_writes_every_output_format(clip, tmp_path):
    output_paths = [tmp_path / "new" / name for name in ("a.csv", "a.JSONL", "a.mp4")]
    result = run_mstrack("track", clip, "--box", BOX, *(f"--out={path}" for path in output_paths))
    assert (result.returncode, result.stdout) == (0, "")
    assert "frames/s" in result.stderr
    assert output_paths[0].read_text().splitlines()[:2] == [
        "frame,time,id,label,x,y,w,h,confidence,state",
        "0,0.0,1,object,60.0,80.0,40.0,32.0,1.0,tracked",
    ]
    boxes = extract_boxes(parse_rows(output_paths[0].read_text()))
    assert compute_iou(boxes, TRUE_BOXES).min() > 0.6
    assert extract_boxes(map(json.loads, output_paths[1].read_text().splitlines())) == boxes
    rendered_video = mstrack.open_video(output_paths[2])
    x, y, w, h = map(round, boxes[30])
    assert len(rendered_video) == 40
    assert rendered_video.frame(30).image[y + h - 1 : y + h + 1, x + w // 2, 1].max() > 190
    assert sorted(output_paths[0].parent.iterdir()) == sorted(output_paths)


def test_frame_range_is_written_to_stdout(clip):
    result = run_mstrack("track", clip, "--box", "(85, 92.5, 40, 32)", "--start", "10", "--end", "0.8s")
    rows = parse_rows(result.stdout)
    assert [(int(row["frame"]), float(row["time"])) for row in rows] == [(index, index / 25) for index in range(10, 20)]
    assert compute_iou(extract_boxes(rows), TRUE_BOXES[10:20]).min() > 0.6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.mp4", "--box", BOX], "missing.mp4 does not exist"),
        (["empty.mp4", "--box", BOX], "empty.mp4 is empty"),
        (["notes.txt", "--box", BOX], "notes.txt is not a video"),
        ([".", "--box", BOX], "no images"),
        (["clip.mp4", "--box", "1,2,3"], "not four numbers"),
        (["clip.mp4", "--box", "1,2,0,4"], "empty"),
        (["clip.mp4", "--box", "900,2,3,4"], "outside"),
        (["clip.mp4", "--box", BOX, "--start", "40"], "past the end"),
        (["clip.mp4", "--box", BOX, "--start", "9", "--end", "9"], "must come after"),
        (["clip.mp4", "--box", BOX, "--start", "soon"], "'soon' is not a frame number"),
        (["clip.mp4", "--box", BOX, "--preset", "best"], "preset cannot be 'best'"),
        (["clip.mp4", "--box", BOX, "--config", "typo.toml"], "unknown setting 'trial': did you mean trail?"),
        (["clip.mp4", "--box", BOX, "--config", "notes.txt"], "not TOML"),
        (["clip.mp4", "--box", BOX, "--out", "a.gif"], "a.gif"),
        (["clip.mp4", "--box", BOX, "--out", "link.mp4"], "would replace the input"),
    ],
)
def test_invalid_input_is_reported_and_changes_no_file(clip, tmp_path, arguments, cause):
    for name, text in {"empty.mp4": "", "notes.txt": "words\n" * 900, "typo.toml": "trial = 3", "a.csv": "old"}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.mp4").symlink_to(clip)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert_command_failed(run_mstrack("track", *arguments, "--out", "a.csv", cwd=tmp_path), cause)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_leaves_valid_outputs(tmp_path):
    clip = encode_video(tmp_path / "long.mp4", (FRAMES + FRAMES[::-1]) * 50, options={"preset": "ultrafast"})
    with subprocess.Popen(
        make_command("track", clip, "--box", BOX, "--out=a.csv", "--out=a.mp4"), cwd=tmp_path
    ) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*/files/a.csv")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert (
        0
        < len(parse_rows((tmp_path / "a.csv").read_text()))
        == len(list(mstrack.open_video(tmp_path / "a.mp4")))
        < 4000
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["--box", f"a, b={BOX}", "--box", "=1+1=200,20,50,50"],
        ["--box", BOX, "--box", "200,20,50,50", "--label=a, b", "--label==1+1"],
    ],
)
def test_multiple_labeled_boxes_and_formula_escaping(clip, arguments):
    rows = parse_rows(run_mstrack("track", clip, *arguments).stdout)
    assert [(row["id"], row["label"]) for row in rows] == [("1", "a, b"), ("2", "'=1+1")] * 40
