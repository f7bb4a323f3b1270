"""`track_live` and its session."""

import json
import subprocess
import sys
import threading

import numpy as np
import pytest

import mstrack
from mstrack.core.boxes import compute_iou
from mstrack.pipelines.live_session import LiveSession
from mstrack.ui import window
from tests.synthetic import (
    ROOT,
    encode_video,
    make_linear_motion_clip,
)
from tests.video.live.servers import CameraServer

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))


@pytest.mark.parametrize("scheme", ["http", "rtsp"])
def test_a_dropped_stream_reconnects_and_tracking_resumes(scheme, caplog):
    stop, rows = threading.Event(), []
    with CameraServer([FRAMES[0]], scheme) as server:

        def on_frame(_, frame_rows):
            rows.extend(frame_rows)
            if len(rows) == 10:
                server.is_available, server.images = False, [FRAMES[20]]
                threading.Timer(1, setattr, (server, "is_available", True)).start()
            if len(rows) == 60:
                stop.set()

        mstrack.track_live(server.url, TRUE_BOXES[0], window=False, on_frame=on_frame, stop=stop)
    assert "Reconnecting" in caplog.text
    assert "s3cret" not in caplog.text
    assert np.diff([row.time for row in rows]).max() > 0.8
    assert compute_iou(rows[-1].box, TRUE_BOXES[20]) > 0.8


def test_the_log_has_the_first_row_of_each_added_target(tmp_path):
    with (
        mstrack.LiveFeed(encode_video(tmp_path / "a.mp4", FRAMES)) as source,
        LiveSession(source, [], [tmp_path / "log.jsonl"], mstrack.Settings()) as session,
    ):
        session.write_frame()
        session.add_target(TRUE_BOXES[0])
        session.add_target((5, 5, 20, 20))
        session.remove_target(2)
        assert session.track_next_frame(10)
        session.write_frame()
        session.add_target((200, 100, 30, 40))
    rows = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [(row["frame"], row["id"]) for row in rows] == [(0, 1), (session.frame.index, 1), (session.frame.index, 3)]
    assert [[row[column] for column in "xywh"] for row in rows[::2]] == [[60, 80, 40, 32], [200, 100, 30, 40]]


def test_hiding_outlines_keeps_the_masks_in_the_log(tmp_path):
    with (
        mstrack.LiveFeed(encode_video(tmp_path / "a.mp4", FRAMES)) as source,
        LiveSession(source, [], [tmp_path / "log.jsonl"], mstrack.Settings(masks=True)) as session,
    ):
        session.add_target(TRUE_BOXES[0])
        session.toggle_outlines()
        assert session.track_next_frame(10)
        session.write_frame()
    rows = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert [bool(row["polygons"]) for row in rows] == [True, True]


def test_headless_opencv_is_reported(monkeypatch):
    monkeypatch.setattr(
        window, "_PROBE_SCRIPT", "raise RuntimeError('The function is not implemented. Rebuild the library')"
    )
    with pytest.raises(ValueError, match="headless"):
        mstrack.track_live()


@pytest.mark.parametrize("masks", [False, True])
def test_after_the_warm_up_a_large_target_loads_no_loop_of_the_masks(masks):
    script = f"""
import sys, mstrack
from mstrack.pipelines.live_session import warm_up_tracker
from tests.synthetic import make_linear_motion_clip

def count_loaded_loops():
    modules = [module for name, module in list(sys.modules.items()) if ".foreground." in name]
    return len({{each for module in modules for each in vars(module).values() if getattr(each, "overloads", None)}})

warm_up_tracker(mstrack.Settings(), uses_detections=False, masks={masks})
count, (frames, boxes) = count_loaded_loops(), make_linear_motion_clip(8, (40, 40, 150, 150))
list(map(mstrack.Tracker(frames[0], boxes[0], masks={masks}).update, frames[1:]))
assert count_loaded_loops() == count > 0
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=False).returncode == 0
