"""`track_video`: existing outputs when it fails or is stopped, exits, and the frames to check."""

import csv
import threading

import cv2
import numpy as np
import pytest

import mstrack
from tests.synthetic import RETURNING_PATH, draw_paths, encode_video, make_linear_motion_clip, make_path, run_mstrack

FRAMES, TRUE_BOXES = make_linear_motion_clip(40)


def test_failed_run_preserves_the_existing_output(tmp_path):
    for index, frame in enumerate([*FRAMES[:5], FRAMES[5][:100]]):
        cv2.imwrite(tmp_path / f"{index}.png", frame)
    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(ValueError, match=r"5\.png is 320 x 100"):
        mstrack.track_video(tmp_path, TRUE_BOXES[0], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "old"


def test_stopped_run_preserves_the_existing_output(tmp_path):
    video_path = encode_video(tmp_path / "clip.mp4", FRAMES)
    (tmp_path / "a.csv").write_text("old")
    stop = threading.Event()
    run = mstrack.track_video(video_path, TRUE_BOXES[0], tmp_path / "a.csv", on_frame=lambda *_: stop.set(), stop=stop)
    assert (tmp_path / "a.csv").read_text() == "old"
    assert [len(list(csv.DictReader(path.read_text().splitlines()))) for path in run.outputs] == [1]


def test_the_run_names_where_a_loss_begins_but_not_an_exit(tmp_path):
    vanishing_path = make_path(60, {0: (40, 30), 59: (100, 30)})
    vanishing_path[35:] = np.nan
    video_path = encode_video(tmp_path / "clip.mp4", draw_paths(vanishing_path, RETURNING_PATH[:60]))
    run = mstrack.track_video(video_path, [vanishing_path[5], RETURNING_PATH[5]], tmp_path / "a.csv", start=5)
    assert run.doubts[0][:2] == (35, 1)
    assert sum(doubt for _, track_id, doubt in run.doubts if track_id == 2) < 10
    result = run_mstrack("track", video_path, "--box", "40,30,40,32", "--out", tmp_path / "a.mp4")
    assert "Review first: frame 35 of track 1" in result.stderr


def test_a_box_slides_out_of_the_frame_and_is_then_lost(tmp_path):
    video_path, rows = encode_video(tmp_path / "clip.mp4", draw_paths(RETURNING_PATH[:60])), []
    mstrack.track_video(video_path, RETURNING_PATH[0], tmp_path / "a.mp4", on_frame=lambda _, new: rows.extend(new))
    assert (rows[19].state, rows[19].box) == ("tracked", pytest.approx(RETURNING_PATH[19], abs=4))
    assert {row.state for row in rows[25:]} == {"lost"}
