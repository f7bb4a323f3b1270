"""The rows, masks and plot of a tracking run."""

import errno
import json
import pickle
import tempfile
import tracemalloc

import cv2
import numpy as np
import pandas as pd
import pytest

import mstrack
from mstrack.core.boxes import compute_iou, enclose_points
from mstrack.core.masks import create_rotated_box
from mstrack.core.polygons import compute_polygons
from mstrack.io import row_table
from mstrack.io.detection_file import read_detection_file
from mstrack.io.track_records import COLUMNS, ROTATED_COLUMNS
from tests.synthetic import RETURNING_PATH, ROOT, draw_paths, encode_video, read_keyframes, run_mstrack

TRUE_BOXES = RETURNING_PATH[:30]  # the target is lost at the end


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("results") / "clip.mp4", draw_paths(TRUE_BOXES))


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("max_memory_bytes", [100, row_table.MAX_MEMORY_BYTES])
def test_data_frame_of_rows_equals_the_csv(clip, tmp_path, monkeypatch, masks, max_memory_bytes):
    monkeypatch.setattr(row_table, "MAX_MEMORY_BYTES", max_memory_bytes)
    boxes = [TRUE_BOXES[0], (20, 20, 30, 30)]
    run = mstrack.track_video(clip, boxes, tmp_path / "a.csv", labels=["fish", "Stein ä"], masks=masks)
    table = pd.DataFrame(run.rows)
    assert tuple(table.columns) == COLUMNS + ROTATED_COLUMNS * masks
    pd.testing.assert_frame_equal(table, pd.read_csv(tmp_path / "a.csv"))
    assert (run.rows[0].box, run.rows[-1].label) == (tuple(TRUE_BOXES[0]), "Stein ä")
    assert run.rows[1::2] == [row for row in run.rows if row.id == 2]
    assert pickle.loads(pickle.dumps(run)) == run


def test_many_rows_are_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(row_table, "MAX_MEMORY_BYTES", 10_000)
    writer, box = row_table.RowTableWriter(masks=False), mstrack.Box(1, 2, 3, 4)
    tracemalloc.start()
    for frame in range(10_000):
        writer.write_rows(mstrack.FrameRows([mstrack.Row(frame, 0, 1, "fish", box, 1, "tracked")]))
    table = writer.create_table()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    writer.close()
    assert peak_bytes < 360_000  # half of the records' size
    assert [row.frame for row in table] == list(range(10_000))


def test_masks_reach_the_callback_and_the_files(clip, tmp_path):
    frames, paths = [], [tmp_path / name for name in ("a.jsonl", "a.csv", "a.mp4")]
    mstrack.track_video(clip, TRUE_BOXES[0], paths, masks=True, on_frame=lambda _, rows: frames.append(rows))
    lines = [json.loads(line) for line in paths[0].read_text().splitlines()]
    mask, line = frames[5].masks[1], lines[5]
    assert compute_iou(mask.box, TRUE_BOXES[5]) > 0.7
    assert frames[5].rotated_boxes[1] == mask.compute_rotated_box()
    assert line["polygons"] == [polygon.tolist() for polygon in compute_polygons(mask)]
    x, y, w, h, angle = (line[name] for name in ROTATED_COLUMNS)
    assert compute_iou(enclose_points(cv2.boxPoints(((x, y), (w, h), angle))), mask.box) > 0.5
    assert (frames[-1].masks, lines[-1]["state"], lines[-1]["polygons"], lines[-1]["rotated_w"]) == (
        {},
        "lost",
        [],
        None,
    )

    mstrack.track_video(clip, TRUE_BOXES[0], tmp_path / "plain.jsonl", end=1)
    assert tuple(json.loads((tmp_path / "plain.jsonl").read_text())) == COLUMNS
    expected_box = [line[name] for name in "xywh"]
    assert read_keyframes(paths[1], 320, 240, 30)[5].box == pytest.approx(expected_box)
    assert read_detection_file(paths[1], 30, (320, 240))[5].boxes[0] == pytest.approx(expected_box)


@pytest.mark.parametrize(
    ("degrees", "expected"),
    [(0, (40, 10, 0)), (30, (40, 10, 30)), (-30, (40, 10, -30)), (60, (10, 40, -30)), (90, (10, 40, 0))],
)
def test_rotated_columns_are_in_box_coordinates_with_the_smallest_angle(degrees, expected):
    rows = mstrack.FrameRows()
    rows.rotated_boxes[1] = create_rotated_box(100, 50, 40, 10, np.radians(degrees))
    assert rows.get_rotated_cells(1) == (100, 50, *expected)


def test_command_takes_masks_from_settings_and_writes_a_plot(clip, tmp_path):
    (tmp_path / "a.toml").write_text("masks = true")
    arguments = "track", clip, "--box=200,100,40,32", "--end=5", "--config=a.toml"
    assert run_mstrack(*arguments, cwd=tmp_path).stdout.splitlines()[0] == ",".join(COLUMNS + ROTATED_COLUMNS)
    assert run_mstrack(*arguments, "--no-masks", "--out=a.csv", "--out=a.PNG", cwd=tmp_path).returncode == 0
    assert (tmp_path / "a.csv").read_text().splitlines()[0] == ",".join(COLUMNS)
    assert cv2.imread(tmp_path / "a.PNG").shape == (825, 1650, 3)


def test_a_full_temporary_directory_is_named(monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", raise_disk_full)
    with pytest.raises(OSError, match="cannot write a file in the temporary directory"):
        mstrack.track_video(ROOT / "videos/demo.mp4", (48, 166, 64, 38), end=2)
